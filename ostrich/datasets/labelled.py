"""Cuts examples for training and evaluation out of users' slides and their annotations."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.datasets.annotation_files import PICTURES, annotated_slides
from ostrich.datasets.aperio import read_aperio
from ostrich.datasets.examples import Example, Points
from ostrich.datasets.manifests import read_manifest
from ostrich.datasets.markup import Markup, Nuclei, partly_marked, sorted_markup
from ostrich.datasets.pictures import read_labels
from ostrich.errors import DataError, SlideError
from ostrich.models.devices import usable_cores
from ostrich.scanlines import paint_spans
from ostrich.slides.annotations import read_annotations
from ostrich.slides.coverage import polygon_spans
from ostrich.slides.opening import open_source
from ostrich.slides.reading import Reading
from ostrich.slides.regions import whole_slide
from ostrich.slides.slide import Frame, View, pixel_size
from ostrich.slides.source import Box, Source
from ostrich.slides.survey import survey

MOST_MM2 = 16  # of boxes, in all: they are held in memory
_WHOLE_IMAGE_MM2 = 1  # an image up to this size may be outlined in full, without a box
_FINEST_MPP, _CONTEXT_UM, _CELL_PX = 0.25, 16, 256


@dataclass(frozen=True)
class Labelled:
    """An example, and where it lies in level 0 of its slide."""

    example: Example
    slide: str
    corner_px: tuple[float, float] = (0, 0)  # (x, y), as is `scale`
    scale: tuple[float, float] = (1, 1)
    numbered: bool = False  # whether labels are the numbers of features in a file
    untouched: int = 0  # how many of its outlines are still as Ostrich drew them

    @property
    def footprint(self) -> shapely.Polygon:
        size_px = np.multiply(self.example.image.shape[1::-1], self.scale)
        return shapely.box(*self.corner_px, *np.add(self.corner_px, size_px))

    def cover(self, labels: NDArray, geometries: NDArray, values: NDArray) -> None:
        moved = shapely.transform(geometries, lambda xy: xy - self.corner_px)
        paint_spans(labels, polygon_spans(moved, self.scale, len(labels)), values)

    def painted(self, nuclei: Nuclei) -> NDArray[np.int32]:
        """Where outlines overlap, the smaller has the pixel."""
        labels = np.zeros(self.example.image.shape[:2], np.int32)
        near = np.flatnonzero(shapely.intersects(self.footprint, nuclei.outlines))
        near = near[np.argsort(-shapely.area(nuclei.outlines[near]), kind="stable")]
        self.cover(labels, nuclei.outlines[near], nuclei.numbers[near])
        return labels


def open_slide(path: Path, mpp: float | None, channel: str | None) -> tuple[Source, Frame, Reading]:
    """A slide, read as the workflow reads it."""
    try:
        source = open_source(path)
        frame = Frame.of(source, pixel_size(source, mpp, None))
        return source, frame, survey(source, frame, usable_cores(), channel=channel).reading
    except SlideError as error:
        raise SlideError(f"{path}: {error}") from error


def read_labelled(
    data: Path,
    annotations: Path | None,
    mpp: float | None,
    channel: str | None,
    *,
    boxed: bool = True,
) -> list[Labelled]:
    """Without `boxed`, nuclei need lie in no box, and nothing is taken for background."""
    if data.suffix.lower() == ".csv":
        found = [Labelled(example, example.name) for example in read_manifest(data)]
    else:
        found = read_slides(data, annotations, mpp, channel, boxed=boxed)
    if len({one.example.image.shape[2] for one in found}) > 1:
        raise DataError(f"{data}: it mixes brightfield and fluorescence. Give one kind at a time.")
    if not any(one.example.count for one in found):
        raise DataError(
            f"{annotations or data}: no nucleus is outlined or marked. "
            "Export all objects, not only the boxes."
        )
    return found


def untouched_words(found: list[Labelled]) -> str:
    """Empty if no outline is Ostrich's own."""
    own, marked = sum(one.untouched for one in found), sum(one.example.count for one in found)
    words = (
        f"{own:,} of the {marked:,} marked nuclei ({own / marked:.0%}) are Ostrich's own outlines, "
        "untouched. Scores against those flatter it."
    )
    return words if own else ""


def read_slides(
    data: Path,
    annotations: Path | None,
    mpp: float | None = None,
    channel: str | None = None,
    *,
    boxed: bool = True,
) -> list[Labelled]:
    """A box with no nucleus in it is all background."""
    found: list[Labelled] = []
    for name, (slide, file) in annotated_slides(data, annotations).items():
        taken_mm2 = sum(one.example.labels.size * one.example.mpp**2 for one in found) / 1e6
        found += _of_slide(name, slide, file, mpp, channel, boxed, MOST_MM2 - taken_mm2)
    return found


def _of_slide(
    name: str,
    path: Path,
    file: Path,
    mpp: float | None,
    channel: str | None,
    boxed: bool,
    room_mm2: float,
) -> list[Labelled]:
    is_picture, is_xml = re.search(PICTURES, file.name.lower()), file.suffix.lower() == ".xml"
    objects, stated = (
        read_aperio(file) if is_xml else ([] if is_picture else read_annotations(file), None)
    )
    source, frame, reading = open_slide(path, mpp or stated, channel)
    size_mm2 = frame.width_px * frame.mpp_x * frame.height_px * frame.mpp_y / 1e6
    if is_picture:
        markup, windows = None, [frame.box]
    else:
        markup = sorted_markup(file, objects, frame)
        if is_xml and not markup.boxes and size_mm2 <= _WHOLE_IMAGE_MM2:
            markup = replace(markup, boxes=[whole_slide(frame)])
        if len(markup.points) and not markup.boxes:
            markup = partly_marked(markup, frame)
        if boxed and not markup.boxes:
            raise DataError(
                f"{file}: it marks no box. "
                "Draw a rectangle of no class around each area in which every nucleus is "
                "outlined or has a point, and export all objects."
            )
        markup = markup if boxed else replace(markup, boxes=[])
        frame = frame.at_mpp(max(_FINEST_MPP, frame.mpp_x, frame.mpp_y))
        windows = _windows(markup, frame)
    if sum(box.rows * box.columns for box in windows) * np.prod(frame.grid_mpp) / 1e6 > room_mm2:
        raise DataError(
            f"{file}: with it, the boxes cover over {MOST_MM2} mm². Use fewer or smaller ones."
        )
    view = reading.view(source, frame)
    pieces = [_piece(name, view, reading, window) for window in windows]
    if markup is not None:
        return [_marked(piece, markup) for piece in pieces]
    labels = read_labels(file, pieces[0].example.image.shape[:2])
    return [replace(pieces[0], example=replace(pieces[0].example, labels=labels))]


def _windows(markup: Markup, frame: Frame) -> list[Box]:
    """Each group of boxes with its surroundings; without boxes, cells around the nuclei."""
    scale, context_px = (
        np.array([frame.scale_x, frame.scale_y] * 2),
        round(_CONTEXT_UM / frame.grid_mpp[0]),
    )
    areas = (
        shapely.get_parts(shapely.union_all(markup.boxes))
        if markup.boxes
        else markup.nuclei.outlines
    )
    bounds = (shapely.bounds(areas).reshape(-1, 4) / scale).astype(int).tolist()
    boxes = [
        Box(top, left, bottom - top + 1, right - left + 1) for left, top, right, bottom in bounds
    ]
    if not markup.boxes:
        boxes = list(dict.fromkeys(cell for box in boxes for cell in box.cells(_CELL_PX, _CELL_PX)))
    return [box.grown(context_px) & frame.box for box in boxes if not (box & frame.box).empty]


def _piece(name: str, view: View, reading: Reading, window: Box) -> Labelled:
    pixels, lost = view.read(window)
    frame = view.frame
    x, y, *_ = frame.on_slide(window)
    if lost:
        raise SlideError(
            f"{name}: it cannot be decoded near x {x:.0f}, y {y:.0f}. Copy the slide again."
        )
    title = name if window == frame.box else f"{name} at {x:.0f}, {y:.0f}"
    example = Example(
        reading.as_bytes(pixels, frame, window),
        np.zeros((0, 0), np.int32),
        frame.grid_mpp[0],
        name,
        title,
    )
    return Labelled(example, name, (x, y), (frame.scale_x, frame.scale_y))


def _marked(piece: Labelled, markup: Markup) -> Labelled:
    """Outside the boxes nothing is known, except the rest of a nucleus that reaches into one."""
    labels = piece.painted(markup.nuclei)
    known = np.zeros(labels.shape, bool) if markup.boxes else labels > 0
    if markup.boxes:
        reach = piece.footprint.buffer(max(piece.scale))
        # A neighbouring box that only reaches into the surroundings has its own example.
        own = [
            box for box in shapely.get_parts(shapely.union_all(markup.boxes)) if reach.covers(box)
        ]
        piece.cover(known, np.array([shapely.union_all(own) - markup.ignored]), np.ones(1, bool))
        known |= np.isin(labels, labels[known & (labels > 0)])
    pixels = np.floor((markup.points - piece.corner_px) / piece.scale).astype(int)[:, ::-1]
    pixels = pixels[((pixels >= 0) & (pixels < labels.shape)).all(1)]
    example = replace(
        piece.example,
        labels=np.where(known, labels, -1),
        points=Points(pixels, np.full(len(pixels), "")),
        complete=markup.complete,
    )
    untouched = int(np.isin(markup.untouched, example.labels).sum())
    return replace(piece, example=example, numbered=True, untouched=untouched)
