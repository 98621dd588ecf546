"""Scores on the test sets. They are for reporting: choose nothing by them."""

import argparse

from benchmarks.morphometrics import agreement_table
from benchmarks.watch import run_workflow
from benchmarks.workbench import Workbench, parse, print_table
from ostrich.datasets.manifests import read_manifest
from ostrich.evaluation.metrics import METRICS
from ostrich.evaluation.scoring import score_model
from ostrich.models.loading import load_model

BRIGHTFIELD = ("he", "he-large", "he-open")
FLUORESCENT = ("intestine", "bitdepth", "kromp", "dsb2018")


def mosaic_scores(bench: Workbench) -> None:
    """The GeoJSON of the whole workflow, scored by a tool that shares no code with it."""
    slide, tool, rows = (
        bench.mosaic("test", gap_px=200, lossless=True),
        bench.tool("score_results"),
        [],
    )
    for model in (*BRIGHTFIELD, "paper"):
        result = (
            run_workflow(slide.parent, bench.work / f"test-{model}", model=model).results
            / slide.name
        )
        rows.append([f"`{model}`", *tool.mean(tool.score_cells(slide, result)).values()])
    print_table(["MoNuSeg test, as a slide", "Dice", "AJI", "PQ", "F1"], rows)


def image_scores(bench: Workbench) -> None:
    cases = [
        ("paper", "monuseg/train", {"paper_split": "test"}),
        *(("compositional", f"{name}/test", None) for name in FLUORESCENT),
    ]
    rows = []
    for name, folder, only in cases:
        model = load_model(name)
        examples = read_manifest(bench.data / folder / "manifest.csv", model.channels, only)
        scores = score_model(model, examples)
        rows.append([f"`{name}`", f"{len(examples)} of {folder}", *map(scores.get, METRICS)])
    print_table(["Model", "Images", *METRICS], rows)


def set_scores(bench: Workbench) -> None:
    """The workflow's tables for each image, scored by such a tool too."""
    tool = bench.tool("score_set")

    def row(title: str, folder: str, names: tuple[str, ...], *options: str) -> list[object]:
        scores = tool.score_set(bench.data / folder / "manifest.csv", *options)
        return [title, *map(scores.get, names), f"{scores['count']:+.0%}"]

    outlines = ("dice", "aji", "pq", "f1")
    print_table(
        ["`dapi`", "Dice", "AJI", "PQ", "F1", "Count"],
        (row(name, f"{name}/test", outlines) for name in FLUORESCENT),
    )
    index = ("recall_negative", "recall_positive", "index_error")
    typed = "detection_f1", "type_f1", "balanced_accuracy"
    options = "--stain", "hdab", "--positive", "dab_mean > 0.2"
    print_table(
        ["BCData, Ki-67", "Recall of negatives", "Of positives", "Error of the index", "Count"],
        (row(f"`{m}`", "bcdata/test", index, "--model", m, *options) for m in BRIGHTFIELD),
    )
    print_table(
        ["BRCA-M2C, H&E at 20×", "F1 of points", "Type F1", "Balanced accuracy", "Count"],
        (row(f"`{m}`", "brca-m2c/test", typed, "--model", m) for m in BRIGHTFIELD),
    )


if __name__ == "__main__":
    workbench, _ = parse(argparse.ArgumentParser(description=__doc__))
    mosaic_scores(workbench)
    set_scores(workbench)
    image_scores(workbench)
    agreement_table(workbench, workbench.mosaic("test"), workbench.work / "test-he")
