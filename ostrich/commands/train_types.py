"""`ostrich train --recipe types`: from nuclei that users have classed to a classifier."""

from argparse import Namespace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ostrich.cell_types.classifier import FILE, Classifier, read_classifier
from ostrich.cell_types.fitting import Labels, fit_labels
from ostrich.datasets.classed import ClassedSlide, read_classed
from ostrich.errors import DataError, ModelError, OstrichError, SettingsError
from ostrich.models.devices import usable_cores
from ostrich.nuclei.appearance import APPEARANCE
from ostrich.study.paths import located
from ostrich.study.settings import checked
from ostrich.study.task import Task
from ostrich.workflow.labelling import Needs, labelled_nuclei

MOST_MM2, MOST_OF_A_CLASS, FEWEST_OF_A_CLASS = 20, 4000, 3


def main(arguments: Namespace) -> None:
    path = arguments.out / FILE
    _refuse_loss(path)
    slides, classes = read_classed(arguments.data, arguments.annotations)
    labels, needs = _labels(slides, classes, arguments)
    for name, count in zip(classes, np.bincount(labels.kinds, minlength=len(classes)), strict=True):
        if count < FEWEST_OF_A_CLASS:
            raise DataError(
                f"{arguments.annotations or arguments.data}: the class {name!r} marks {count} of "
                f"the nuclei that were found, and needs {FEWEST_OF_A_CLASS}. Mark more, or none."
            )
    fit = fit_labels(labels := _thinned(labels))
    assert fit.guesses is not None
    Classifier(
        classes, needs.model, needs.cell_um, needs.columns, [*APPEARANCE], fit.inputs, fit.layers
    ).write(path)
    print(
        "On slides that were held out:"
        if fit.by_slide
        else "On nuclei that were held out. This flatters, since other nuclei of the same slides "
        "were learned from; mark each class on two slides or more to see how it does on a new one."
    )
    print(confusion_table(classes, labels.kinds, fit.guesses))
    print(f"Wrote {path}. Use it with types={arguments.out}")


def _refuse_loss(path: Path) -> None:
    try:
        if path.exists():
            read_classifier(path)
    except ModelError as error:
        raise SettingsError(
            f"{path}: this is no classifier that Ostrich can read. Give another folder with -o."
        ) from error


def _labels(
    slides: list[ClassedSlide], classes: list[str], arguments: Namespace
) -> tuple[Labels, Needs]:
    stated = {key: getattr(arguments, key) for key in ("mpp", "stain", "channel", "cell_um")}
    settings = checked(stated | {"model": arguments.start}, "the command line")
    settings |= located(settings, Path.cwd())
    parts: list[Labels] = []
    for slide in tqdm(slides, unit="slide", disable=None, leave=False):
        task = Task(slide.name, str(slide.path.absolute()), "", [], own_mpp=slide.mpp, **settings)
        shares = MOST_MM2 / len(slides), usable_cores(), arguments.device
        try:
            labels, own = labelled_nuclei(task, slide.numbered(classes), slide.group, *shares)
        except OstrichError as error:
            raise DataError(f"{slide.path}, marked in {slide.file}: {error}") from error
        if not parts:
            needs = own
        elif own != needs:
            raise DataError(
                f"{slide.path}: its stains or channels are not those of {slides[0].path}. Train on "
                "slides of one stain or panel; if these are, say which with --stain."
            )
        parts.append(labels)
    return Labels.joined(parts), needs


def _thinned(labels: Labels) -> Labels:
    """An annotation around a tumour would otherwise take minutes to learn."""
    members = (np.flatnonzero(labels.kinds == kind) for kind in np.unique(labels.kinds))
    kept = [rows[:: -(-len(rows) // MOST_OF_A_CLASS)] for rows in members]
    return labels.take(np.sort(np.concatenate(kept)))


def confusion_table(classes: list[str], kinds: NDArray, guesses: NDArray) -> str:
    counts = np.zeros((len(classes), len(classes)), int)
    np.add.at(counts, (kinds, guesses), 1)
    recalls = counts.diagonal() / counts.sum(1)
    rows = [["marked \\ found", *classes, "right"]] + [
        [name, *map(str, own), f"{recall:.0%}"]
        for name, own, recall in zip(classes, counts, recalls, strict=True)
    ]
    first, *widths = (max(map(len, column)) + 2 for column in zip(*rows, strict=True))
    lines = [
        name.ljust(first) + "".join(map(str.rjust, cells, widths, strict=True))
        for name, *cells in rows
    ]
    return "\n".join([*lines, f"Balanced accuracy: {recalls.mean():.0%}"])
