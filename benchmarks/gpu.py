"""Checks a GPU's results against the CPU's, and reports mm² per second.

For any machine with a GPU.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.watch import run_workflow
from benchmarks.workbench import parse, print_table
from ostrich.models.devices import usable_cores

_TOLERANCE = 0.005

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("slides", type=Path, nargs="?", help="by default, a mosaic of 256 mm²")
    bench, arguments = parse(parser)
    slides = (arguments.slides or bench.mosaic("256", grid=(64, 64)).parent).resolve()
    runs = {
        device: run_workflow(slides, bench.work / device, usable_cores(), device=device)
        for device in ("cpu", "cuda")
    }
    figures = {
        device: [run.total("nuclei"), run.total("area_um2_mean")] for device, run in runs.items()
    }
    rows = [
        [device, f"{figures[device][0]:,.0f}", figures[device][1], f"{run.seconds:.1f}"]
        + [
            run.seconds / run.total("tissue_mm2"),
            f"{run.total('tissue_mm2') / run.seconds:.1f}",
            f"{run.peak_gib:.1f}",
        ]
        + [", ".join(f"{stage} {seconds:.1f}" for stage, seconds in run.stages.items())]
        for device, run in runs.items()
    ]
    print_table(
        [
            f"{usable_cores()} cores",
            "Nuclei",
            "Mean area µm²",
            "Seconds",
            "s per mm²",
            "mm² per s",
            "Peak GiB",
            "Stages, s",
        ],
        rows,
    )
    gap = max(abs(gpu / cpu - 1) for cpu, gpu in zip(figures["cpu"], figures["cuda"], strict=True))
    print(f"\nCount and mean area agree within {gap:.2%}; the limit is {_TOLERANCE:.1%}.")
    sys.exit(gap > _TOLERANCE)
