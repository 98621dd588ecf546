"""`ostrich evaluate`: scores of models, and of any tool's GeoJSON, against annotations."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ostrich.atomic import write_text
from ostrich.datasets.labelled import Labelled, read_labelled, untouched_words
from ostrich.datasets.markup import read_predictions
from ostrich.errors import DataError, SettingsError
from ostrich.evaluation.figures import figure_errors, positive_rule
from ostrich.evaluation.metrics import SCORES, mean_scores
from ostrich.evaluation.score_table import score_table
from ostrich.evaluation.scoring import found_in, score_example
from ostrich.models.catalogue import DEFAULT_MODELS
from ostrich.models.compositional.decomposition import decompose
from ostrich.models.devices import choose_device
from ostrich.models.loading import load_model
from ostrich.results.files import GEOJSON
from ostrich.slides.companions import match_files
from ostrich.tables import csv_text

_SHOWN_DOUBTS, _DECOMPOSITION_MPP, _SMALLEST_PART_PX = 20, 0.5, 20
_SCORED, _DOUBTED = ("method", "image"), ("image", "feature", "x_px", "y_px")


def _doubts_path(out: Path) -> Path:
    return out.with_name(f"{out.stem}-doubts.csv")


def _refuse_loss(out: Path) -> None:
    """Earlier scores may be replaced, but no other file, nor doubts with a column of notes."""
    starts = {out: ",".join(_SCORED) + ",", _doubts_path(out): csv_text([_DOUBTED])}
    for path, start in starts.items():
        if path.is_file():
            with path.open("rb") as file:
                if file.read(len(start)) not in (b"", start.encode()):
                    raise SettingsError(
                        f"{path}: Ostrich did not write this file, or its columns were changed "
                        "since. Move it away, or give another name with -o."
                    )


def main(arguments: Namespace) -> None:
    if arguments.out:
        _refuse_loss(arguments.out)
    data = read_labelled(arguments.data, arguments.annotations, arguments.mpp, arguments.channel)
    channels = data[0].example.image.shape[2]
    rule = positive_rule(text, data[0].example.modality) if (text := arguments.positive) else None
    found: dict[str, Iterator[NDArray]] = {}
    for name in arguments.model or [DEFAULT_MODELS[data[0].example.modality]]:
        model = load_model(name, choose_device(arguments.device))
        if model.channels != channels:
            raise DataError(
                f"{arguments.data}: the model {name} is for another kind of image. "
                "Leave out --model."
            )
        found[name] = map(found_in, (one.example for one in data), [model] * len(data), strict=True)
    found |= {f"{path} (predictions)": _predicted(path, data) for path in arguments.predictions}
    scores = {
        name: [
            score_example(one.example, labels) | figure_errors(one.example, labels, rule)
            for one, labels in zip(data, each, strict=True)
        ]
        for name, each in found.items()
    }
    print(f"Means over {len(data)} images or boxes:")
    print(score_table({name: mean_scores(each) for name, each in scores.items()}))
    if words := untouched_words(data):
        print(words)
    doubts = [doubt for one in data for doubt in _doubts(one)]
    if doubts:
        print(
            f"\n{len(doubts)} annotated outlines are concave enough to be several nuclei. "
            "Check them:"
        )
        for name, feature, x, y in doubts[:_SHOWN_DOUBTS]:
            print(f"  {name}: {f'feature {feature}, ' if feature else ''}at x {x}, y {y}")
        print(
            "  With -o, all are written to a file."
            if len(doubts) > _SHOWN_DOUBTS and not arguments.out
            else ""
        )
    if arguments.out:
        rows = [
            [name, one.example.name, *map(mean_scores([own]).get, SCORES)]
            for name, each in scores.items()
            for one, own in zip(data, each, strict=True)
        ]
        beside = _doubts_path(arguments.out)
        write_text(arguments.out, csv_text([[*_SCORED, *SCORES], *rows]))
        write_text(beside, csv_text([_DOUBTED, *doubts]))
        print(f"Wrote {arguments.out} and {beside}")


def _predicted(place: Path, data: list[Labelled]) -> Iterator[NDArray]:
    slides = {one.slide: one.slide for one in data}
    matched = match_files(place, slides).files if place.is_dir() else {}
    for slide, pieces in groupby(data, lambda one: one.slide):
        whole = [place] * (len(slides) == 1) + [
            place / slide / GEOJSON,
            place / Path(slide).name / GEOJSON,
        ]
        paths = matched.get(slide) or [path for path in whole if path.is_file()][:1]
        if len(paths) != 1:
            raise DataError(
                f"{place}: it has no one file for {slide}. Keep one, as {Path(slide).stem}.geojson."
            )
        nuclei = read_predictions(paths[0])
        yield from (piece.painted(nuclei) for piece in pieces)


def _doubts(one: Labelled) -> Iterator[tuple[str, int | None, int, int]]:
    """The outlines that near-convex decomposition would cut: image, feature, x and y."""
    zoom = one.example.mpp / _DECOMPOSITION_MPP
    size = [max(1, round(side * zoom)) for side in one.example.labels.shape[::-1]]
    labels = np.array(
        Image.fromarray(one.example.labels.clip(0).astype(np.int32)).resize(
            size, Image.Resampling.NEAREST
        )
    )
    parts = decompose(labels, np.zeros(labels.shape, np.float32))
    owner = np.zeros(parts.max() + 1, int)
    owner[parts[labels > 0]] = labels[labels > 0]
    large = np.bincount(parts.ravel()) >= _SMALLEST_PART_PX
    cut = np.flatnonzero(np.bincount(owner[1:][large[1:]]) > 1)
    for label, (row, column) in zip(
        cut, ndimage.center_of_mass(labels > 0, labels, cut), strict=True
    ):
        x, y = (
            np.add(one.corner_px, (np.array([column, row]) + 0.5) / zoom * one.scale)
            .round()
            .astype(int)
        )
        yield one.slide, int(label) if one.numbered else None, int(x), int(y)
