"""How much tissue one core can prepare for a GPU and finish after it."""

import shutil
import time
from unittest.mock import patch

from benchmarks.workbench import Workbench
from ostrich.models.cpu import CpuGenerator
from ostrich.results import files
from ostrich.study.task import Task
from ostrich.workflow.freshness import read_json
from ostrich.workflow.in_process import through_measure
from ostrich.workflow.stages import export, report, stitch

GOAL_S_PER_MM2 = 0.1
_SEAMS = "ostrich.workflow.worker.SeamFiles"  # a GPU runs shared patches again


def feeding(bench: Workbench) -> None:
    """Every stage on one thread, with `predict` replaced by the maps of an earlier pass."""
    slide, result = bench.mosaic("16", grid=(16, 16)), bench.work / "feeding"
    task, recorded = Task("a", str(slide), str(result), ["geojson", "qupath", "zarr"]), []
    predict = CpuGenerator.predict

    def record(*arguments: object) -> object:
        recorded.append(predict(*arguments))
        return recorded[-1]

    for stand_in in (record, lambda *_: recorded.pop(0)):
        shutil.rmtree(result, ignore_errors=True)
        with patch.object(CpuGenerator, "predict", stand_in), patch(_SEAMS, return_value=None):
            start = time.process_time()
            through_measure(task, 1, "cpu")
            for stage in (stitch, export, report):
                stage.run(task, 1)
    rate = read_json(result / files.SUMMARY)["tissue_mm2"] / (time.process_time() - start)
    cores = 1 / GOAL_S_PER_MM2 / rate
    print(
        f"\nA core feeds {rate:.2f} mm² per second; {GOAL_S_PER_MM2} s per mm² needs {cores:.0f}."
    )
