"""Finds the nuclei that one block owns. Slides and arrays of every size go through here."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import batched

import numpy as np
from numpy.typing import NDArray

from ostrich.models.model import Model, Prediction
from ostrich.models.spec import CELL_TYPES, TYPE_STRIDE_PX
from ostrich.nuclei.outlines import placed, trace
from ostrich.nuclei.runs import Runs
from ostrich.nuclei.scanning import label_runs
from ostrich.segmentation.grid import Block, Grid
from ostrich.segmentation.seams import Seams
from ostrich.slides.reading import Reading
from ostrich.slides.slide import View
from ostrich.slides.source import Box


@dataclass(frozen=True)
class Found:
    """Runs and images are measured from the corner of the block's window."""

    polygons: NDArray  # in level 0 pixels
    anchors: NDArray[np.int64]  # on the slide's grid
    scores: NDArray[np.float64]
    numbers: NDArray[np.int64]  # in `labels`
    labels: NDArray[np.int32]  # of the other blocks' nuclei too; -1 where nothing was read
    runs: Runs  # of all the labels
    types: NDArray[np.float32] | None  # as in a `Prediction`
    pixels: NDArray  # to measure: raw fluorescence, or else as seen
    seen: NDArray[np.uint8]  # by the model
    lost: list[Box]  # on the slide's grid


def seen_patch(
    view: View, reading: Reading, box: Box
) -> tuple[NDArray, NDArray[np.uint8], list[Box]]:
    """The raw pixels of a box that are on the slide, what the model sees, and what is lost.

    Beyond the slide it sees a mirror image, as in training. A false edge would spoil outlines.
    """
    inside = box & view.frame.box
    raw, lost = view.read(inside)
    seen = reading.as_bytes(raw, view.frame, inside)
    if inside != box:
        rows, columns = inside.within(box).slices
        margins = (rows.start, box.rows - rows.stop), (columns.start, box.columns - columns.stop)
        seen = np.pad(seen, (*margins, (0, 0)), "symmetric")
    return raw, seen, lost


def _coarse(box: Box, corner: Box) -> Box:
    """The box's size at the corner's place, on the maps of types."""
    rows, columns = (-(-side // TYPE_STRIDE_PX) for side in (box.rows, box.columns))
    return Box(corner.row // TYPE_STRIDE_PX, corner.column // TYPE_STRIDE_PX, rows, columns)


def _of_cores(
    patches: dict[Box, NDArray[np.uint8]], model: Model, grid: Grid
) -> Iterator[tuple[Box, Prediction]]:
    if not patches:
        return
    maps, types = model.predict(np.stack([*patches.values()]))
    for n, core in enumerate(patches):
        inner = core.within(grid.patch_of(core))
        own = None if types is None else types[n, :, *_coarse(core, inner).slices]
        yield core, Prediction(maps[n, :, *inner.slices], own)


def _infer(
    block: Block, view: View, model: Model, reading: Reading, seams: Seams | None
) -> tuple[NDArray, NDArray[np.uint8], Prediction, list[Box]]:
    """Of the block's window: `Found.pixels` and `seen`, the joined maps, and what is lost."""
    window, lost, grid = block.window, [], Grid(model.patch_px, model.halo_px)
    fine = replace(view, frame=view.frame.coarser(1 / model.detail))
    seen = np.zeros((window.rows, window.columns, len(view.channels)), np.uint8)
    pixels = np.zeros(seen.shape, view.source.dtype) if reading.modality == "fluorescence" else seen
    maps = np.zeros((model.map_channels, window.rows, window.columns), np.float32)
    coarse, is_typed = _coarse(window, window), False
    types = np.zeros((len(CELL_TYPES), coarse.rows, coarse.columns), np.float32)
    for cores in batched(block.cores, model.batch, strict=False):
        patches, predicted = {}, {}
        for core in cores:
            raw, patch, unreadable = seen_patch(view, reading, box := grid.patch_of(core))
            seen[core.within(window).slices] = patch[core.within(box).slices]
            if pixels is not seen:
                pixels[core.within(window).slices] = raw[core.within(box & view.frame.box).slices]
            lost += [box & core for box in unreadable if not (box & core).empty]
            if seams and block.shares(core) and (left := seams.take(core)):
                predicted[core] = left
            elif model.detail > 1:  # what is measured stays the same as with any other model
                patches[core] = seen_patch(fine, reading, box.scaled(model.detail))[1]
            else:
                patches[core] = patch
        for core, own in _of_cores(patches, model, grid):
            predicted[core] = own
            if seams and block.shares(core) and not lost:  # the next block may read it better
                seams.leave(core, own)
        for core, own in predicted.items():
            maps[:, *core.within(window).slices] = own.maps
            if own.types is not None:
                is_typed = True
                types[:, *_coarse(core, core.within(window)).slices] = own.types
    return pixels, seen, Prediction(maps, types if is_typed else None), lost


def _mark_unread(labels: NDArray[np.int32], block: Block, lost: list[Box], core_px: int) -> None:
    window, run = block.window, {(core.row, core.column) for core in block.cores}
    skipped = [one for one in window.cells(core_px, core_px) if (one.row, one.column) not in run]
    for box in skipped + lost:
        area = labels[(box & window).within(window).slices]
        area[area == 0] = -1


def find_nuclei(
    block: Block, view: View, model: Model, reading: Reading, seams: Seams | None = None
) -> Found:
    pixels, seen, (maps, types), lost = _infer(block, view, model, reading, seams)
    instances = model.decode(maps)
    corner, frame, owned = (block.window.row, block.window.column), view.frame, block.owned
    anchors = instances.anchors + corner
    inside = anchors - (owned.row, owned.column)
    ours = np.flatnonzero(((inside >= 0) & (inside < (owned.rows, owned.columns))).all(1))
    runs = label_runs(instances.labels, len(anchors))
    outlines = trace(instances.labels, instances.foreground, runs.take(ours), corner)
    polygons = placed(outlines, (frame.scale_x, frame.scale_y), (frame.width_px, frame.height_px))
    labels, scores = instances.labels, instances.scores[ours]
    _mark_unread(labels, block, lost, Grid(model.patch_px, model.halo_px).core_px)
    return Found(polygons, anchors[ours], scores, ours + 1, labels, runs, types, pixels, seen, lost)
