"""Speed and memory: the ratio to the peers, flat memory, and inputs of every kind."""

import argparse

from benchmarks import breadth, peers
from benchmarks.feeding import feeding
from benchmarks.watch import Run, run_workflow
from benchmarks.workbench import Workbench, parse, print_table

CORES = 2


def _row(name: str, run: Run) -> list[object]:
    mm2 = run.total("tissue_mm2")
    figures = f"{mm2:.1f}", f"{run.total('nuclei'):,.0f}", f"{run.seconds:.1f}", run.seconds / mm2
    return [name, *figures, f"{run.peak_gib:.2f}", f"{run.scratch_mb:.0f}", f"{run.results_mb:.0f}"]


_HEADER = ["", "mm²", "Nuclei", "Seconds", "s per mm²", "Peak GiB", "Scratch MB", "Results MB"]


def headline(bench: Workbench) -> None:
    slide = bench.mosaic("64", grid=(32, 32))
    before = peers.instanseg(CORES)
    run = run_workflow(slide.parent, bench.work / "64", CORES)
    ours = run.seconds / run.total("tissue_mm2")
    print_table(_HEADER, [_row("32,000² px", run)])
    print_table(list(run.stages), [[f"{seconds:.1f} s" for seconds in run.stages.values()]])
    peer = min(before, peers.instanseg(CORES))
    print(f"\nInstanSeg's network takes {peer:.1f} s per mm²: {peer / ours:.1f} times as long.")


def large(bench: Workbench) -> None:
    slide = bench.mosaic("16", grid=(16, 16))
    run = run_workflow(slide.parent, bench.work / "large", CORES, model="he-large")
    ratio = peers.instanseg(CORES) / (run.seconds / run.total("tissue_mm2"))
    print_table(_HEADER, [_row("`he-large`", run)])
    print(f"\nThat is {ratio:.1f} times as fast as InstanSeg's network.")


def scale(bench: Workbench) -> None:
    """25 mm² against more than ten times as much, on a slide with over two million nuclei."""
    slides = {
        "20,000² px": bench.mosaic("25", grid=(20, 20)),
        "100,000² px": bench.mosaic("272", grid=(66, 66), margin_px=(17_000, 17_000)),
    }
    small, huge = runs = [
        run_workflow(one.parent, bench.work / one.parent.name, CORES) for one in slides.values()
    ]
    print_table(_HEADER, list(map(_row, slides, runs, strict=True)))
    print_table(list(huge.stages), [[f"{seconds:.1f} s" for seconds in huge.stages.values()]])
    print(f"\nPeak memory grows {huge.peak_gib / small.peak_gib:.2f}-fold.")


def inputs(bench: Workbench) -> None:
    rows = (
        _row(name, run_workflow(slides, bench.work / "inputs", CORES, **settings))
        for name, slides, settings in breadth.folders(bench)
    )
    print_table(_HEADER, rows)


def interfaces(bench: Workbench) -> None:
    print_table(["", "Seconds"], [list(row) for row in breadth.calls(bench)])


PARTS = {part.__name__: part for part in (headline, large, scale, inputs, interfaces, feeding)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default all")
    workbench, arguments = parse(parser)
    # The first run after an installation compiles some loops. That is done before the clock starts.
    run_workflow(workbench.mosaic("1", grid=(4, 4)).parent, workbench.work / "first", CORES)
    for name in arguments.parts or PARTS:
        PARTS[name](workbench)
