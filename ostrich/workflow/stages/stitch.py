"""stitch: paints the parts into one OME-Zarr, with a task for each shard."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ostrich.atomic import writing
from ostrich.nuclei.runs import Runs
from ostrich.results.files import ZARR
from ostrich.results.ome_zarr import write_labels
from ostrich.scanlines import paint_runs
from ostrich.slides.source import Box
from ostrich.study.task import Task
from ostrich.workflow.artefacts import kept_rows
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.parts import read_runs
from ostrich.workflow.tiling import Tiling


def run(task: Task, threads: int) -> None:
    tiling = Tiling(Freshness(task).current)
    firsts = 1 + np.cumsum([0, *tiling.outcome["counts"]])
    filled = [
        (block.window, tiling.part(block), int(first))
        for block, first, count in zip(
            tiling.blocks, firsts, tiling.outcome["counts"], strict=False
        )
        if count
    ]

    @lru_cache(maxsize=8)
    def runs_of(part: Path) -> Runs:
        runs, rows = read_runs(part), kept_rows(tiling, part)
        return runs if rows is None else runs.take(rows)

    def labels_in(row: int, column: int, rows: int, columns: int) -> NDArray[np.uint32] | None:
        shard = Box(row, column, rows, columns)
        near = [(part, first) for window, part, first in filled if not (window & shard).empty]
        labels = np.zeros((rows, columns), np.uint32)
        for part, first in near:
            runs = runs_of(part)
            numbers = np.repeat(
                first + np.arange(len(runs), dtype=np.uint32), np.diff(runs.offsets)
            )
            paint_runs(labels, runs.spans - (row, column, column), numbers)
        return labels if near else None

    box = tiling.frame.box
    with writing(Path(task.result) / ZARR) as unfinished:
        write_labels(unfinished, (box.rows, box.columns), tiling.frame.grid_mpp, labels_in, threads)
