"""Checks a GPU's results against float32 on the CPU, and reports mm² per second.

For any machine with a GPU.
"""

import argparse
import sys
from pathlib import Path
from unittest.mock import patch

import pyarrow.parquet as pq
from numpy.typing import NDArray

import ostrich
from benchmarks.exact import Float32
from benchmarks.watch import run_workflow
from benchmarks.workbench import parse, print_table
from ostrich.models.devices import usable_cores
from ostrich.results.files import TABLE
from ostrich.slides.finding import find_slides

_TOLERANCE = 0.005


def gap(exact: NDArray, found: NDArray) -> float:
    """The larger of the relative errors of the count and of the mean, for two sets of areas."""
    if not (len(exact) and len(found)):
        return float(len(exact) != len(found))
    return float(max(abs(len(found) / len(exact) - 1), abs(found.mean() / exact.mean() - 1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", type=Path, nargs="?", help="by default, a mosaic of 256 mm²")
    parser.add_argument("--device", default="cuda", help="with cpu, it checks int8")
    bench, arguments = parse(parser)
    slides = (arguments.slides or bench.mosaic("256", grid=(64, 64)).parent).resolve()
    run = run_workflow(slides, bench.work / "gpu", usable_cores(), device=arguments.device)
    mm2 = run.total("tissue_mm2")
    print_table(
        ["Cores", "Seconds", "mm² per second", "Peak GiB", *run.stages],
        [[usable_cores(), run.seconds, mm2 / run.seconds, run.peak_gib, *run.stages.values()]],
    )
    gaps = {}
    with patch("ostrich.workflow.worker.load_model", Float32.load):
        for name, path in find_slides(slides).items():
            found = pq.read_table(run.results / name / TABLE)["area_um2"].to_numpy()
            gaps[name] = gap(ostrich.measure(path, device="cpu").area_um2.to_numpy(), found)
    print_table(
        ["Slide", "Count and mean area agree within"], ([n, f"{g:.2%}"] for n, g in gaps.items())
    )
    print(f"\nThe limit is {_TOLERANCE:.1%} on each slide.")
    sys.exit(max(gaps.values()) > _TOLERANCE)


if __name__ == "__main__":
    main()
