"""Sorts a file's objects into nuclei, points, boxes that were marked in full, and the ignored."""

import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.errors import DataError
from ostrich.slides.annotations import Annotation, read_annotations
from ostrich.slides.regions import whole_slide
from ostrich.slides.slide import Frame

LARGEST_NUCLEUS_UM2 = 5000
_SMALLEST_EMPTY_BOX_UM2 = 2500
_SQUARE_UM = 64


@dataclass(frozen=True)
class Nuclei:
    numbers: NDArray[np.int32]  # of their features in the file
    outlines: NDArray

    @classmethod
    def of(cls, objects: list[Annotation]) -> Nuclei:
        numbers = np.array([one.number for one in objects], np.int32)
        return cls(numbers, np.array([one.geometry for one in objects], object))


@dataclass(frozen=True)
class Markup:
    nuclei: Nuclei
    boxes: list[shapely.Geometry]
    ignored: shapely.Geometry
    points: NDArray[np.float64]  # (x, y) of nuclei
    untouched: list[int]  # the numbers of the outlines that are still as Ostrich drew them
    complete: bool = True  # whether every nucleus in the boxes is marked


def sorted_markup(path: Path, objects: list[Annotation], frame: Frame) -> Markup:
    """A box is classed `Region*`, or is a rectangle of no class that is large or holds an object.

    An area of another class, such as Tumor, says nothing of what is outlined in it.
    """
    objects = [one for one in objects if one.kind not in ("root", "tile", "tmacore")]
    # One object of QuPath holds all points of a class, in whichever box they lie.
    tree = shapely.STRtree(shapely.get_parts(np.array([one.geometry for one in objects], object)))
    nuclei, boxes, ignored, points, slide = [], [], [], [], whole_slide(frame)
    passed, untouched = 0, []
    for one in objects:
        outline, problem = one.geometry, f"{path}: feature {one.number}"
        if outline is None or not (outline.area or outline.geom_type.endswith("Point")):
            raise DataError(
                f"{problem} is a line or a cell without nucleus. Outline it, or delete it."
            )
        if not slide.intersects(outline):
            raise DataError(f"{problem} lies outside the image. Check that the file belongs to it.")
        area_um2 = outline.area * frame.mpp_x * frame.mpp_y
        is_frame = outline.area > 0.99 * outline.oriented_envelope.area and (
            area_um2 > _SMALLEST_EMPTY_BOX_UM2 or len(tree.query(outline, "contains_properly"))
        )
        if one.ignored and not one.is_box:
            ignored.append(outline)
        elif not outline.area:
            points.append(outline)
        elif one.is_box or (is_frame and not one.classification):
            boxes.append(outline & slide)
        elif one.classification and (is_frame or area_um2 > LARGEST_NUCLEUS_UM2):
            passed += 1
        elif area_um2 > LARGEST_NUCLEUS_UM2:
            raise DataError(
                f"{problem} measures {area_um2:,.0f} µm², too much for a nucleus. "
                "If every nucleus in it "
                "is outlined, class it as Region*. Otherwise delete it."
            )
        else:
            nuclei.append(one)
            is_same = math.isclose(one.area_um2 or area_um2, area_um2, rel_tol=0.005)
            untouched += [one.number] * (one.is_ostrichs and is_same)
    if passed:
        print(
            f"note: {path}: {passed} annotations have a class, so they are not taken for boxes. "
            "If every nucleus in one is marked, class it as Region*.",
            file=sys.stderr,
        )
    xy_px = shapely.get_coordinates(points)
    return Markup(Nuclei.of(nuclei), boxes, shapely.union_all(ignored), xy_px, untouched)


def partly_marked(markup: Markup, frame: Frame) -> Markup:
    """Points in no box mark only some nuclei. The squares that hold a mark stand in for boxes."""
    side = _SQUARE_UM / np.array([frame.mpp_x, frame.mpp_y])
    marks = np.vstack([markup.points, shapely.get_coordinates(markup.nuclei.outlines)])
    corners = np.unique(marks // side, axis=0) * side
    squares = shapely.box(*corners.T, *(corners + side + 0.01).T)
    squares = shapely.intersection(squares, whole_slide(frame))
    return replace(markup, boxes=list(squares[shapely.area(squares) > 0]), complete=False)


def read_predictions(path: Path) -> Nuclei:
    """A tool's detections and cells; if it made none, its annotations."""
    objects = [one for one in read_annotations(path) if one.geometry and one.geometry.area]
    detected = [one for one in objects if one.kind in ("detection", "cell")]
    return Nuclei.of(detected or [one for one in objects if one.kind == "annotation"])
