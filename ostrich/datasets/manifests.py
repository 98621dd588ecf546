"""Reads labelled images from a manifest."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from PIL import Image

from ostrich.datasets.examples import Example, Points
from ostrich.datasets.pictures import read_image, read_labels
from ostrich.errors import DataError
from ostrich.tables import read_table

_ANSWERS = {"": True, "yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}
_SYNONYMS = {"lymphocyte": "immune"}


def read_manifest(
    manifest: Path,
    channels: int | None = None,
    only: Mapping[str, str] | None = None,
    *,
    hematoxylin: bool = False,
) -> list[Example]:
    """Read a CSV of images with `labels` or `points`, whose paths are relative to it.

    One channel means fluorescence, or with `hematoxylin` that stain made to look like it. `only`
    keeps the rows that have these values in these columns.
    """

    def read(line: int) -> Example:
        try:
            return _example(manifest.parent, rows[line], channels, hematoxylin)
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise DataError(
                f"{manifest}, line {line}: {error}. Give the paths of an image and of its `labels` "
                "or `points`, relative to this file, and the µm per pixel as `mpp`."
            ) from error

    rows = read_table(manifest, ("image", "mpp"), ("labels", "points", "group", "complete"))
    lines = [line for line, row in rows.items() if row.items() >= (only or {}).items()]
    if not lines:
        raise DataError(
            f"{manifest}: it lists no image{f' with {only}' if only else ''}. Add some."
        )
    if not rows[lines[0]].keys() & {"labels", "points"}:
        raise DataError(f"{manifest}: it has no column `labels` or `points`. Add one.")
    with ThreadPoolExecutor() as pool:
        return list(pool.map(read, lines))


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def manifest_mpp(row: dict[str, str]) -> float:
    if not 0.05 <= (mpp := _number(row["mpp"])) <= 2:
        raise ValueError(f"{mpp} µm per pixel is not between 0.05 and 2")
    return mpp


def _example(folder: Path, row: dict[str, str], channels: int | None, hematoxylin: bool) -> Example:
    mpp = manifest_mpp(row)
    if (complete := _ANSWERS.get(row.get("complete", "").lower())) is None:
        raise ValueError(f"`complete` is yes or no, not {row['complete']!r}")
    image = read_image(folder / row["image"], channels, mpp, hematoxylin=hematoxylin)
    shape = image.shape[:2]
    points = read_points(folder / row["points"], shape) if row.get("points") else Points()
    labels = (
        read_labels(folder / row["labels"], shape)
        if row.get("labels")
        else np.full(shape, 0 if row.get("points") else -1, np.int32)
    )
    group = row.get("group") or row["image"]
    return Example(image, labels, mpp, group, row["image"], points, complete)


def read_points(path: Path, shape: tuple[int, ...]) -> Points:
    """A CSV with `x` and `y` in pixels of the image, and perhaps `class`."""
    rows, pixels = read_table(path, ("x", "y"), ("class",)), []
    for line, row in rows.items():
        try:
            at = _number(row["y"]), _number(row["x"])
        except ValueError:
            at = (-1, -1)
        if not (0 <= at[0] <= shape[0] and 0 <= at[1] <= shape[1]):
            raise DataError(
                f"{path}, line {line}: x {row['x']!r}, y {row['y']!r} is no place in its image of "
                f"{shape[1]} × {shape[0]} px. Give pixels from the top left corner."
            )
        pixels.append(np.minimum(at, np.subtract(shape, 1)))
    classes = [row.get("class", "").lower() for row in rows.values()]
    return Points(
        np.array(pixels, int).reshape(-1, 2), np.array([_SYNONYMS.get(c, c) for c in classes], str)
    )
