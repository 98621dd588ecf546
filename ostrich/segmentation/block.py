"""Finds the nuclei that one block owns. Slides and arrays of every size go through here."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ostrich.models.model import Model
from ostrich.nuclei.outlines import placed, trace
from ostrich.nuclei.runs import Runs
from ostrich.nuclei.scanning import label_runs
from ostrich.segmentation.grid import Block, Grid
from ostrich.slides.reading import Reading
from ostrich.slides.slide import View
from ostrich.slides.source import Box


@dataclass(frozen=True)
class Found:
    """Runs and pixels are measured from the corner of the block's window."""

    polygons: NDArray  # in level 0 pixels
    anchors: NDArray[np.int64]  # on the slide's grid
    scores: NDArray[np.float64]
    runs: Runs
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


def _infer(
    block: Block, view: View, model: Model, reading: Reading
) -> tuple[NDArray, NDArray[np.uint8], NDArray[np.float32], list[Box]]:
    """Of the block's window: `Found.pixels` and `seen`, the joined maps, and what is lost."""
    window, lost, grid = block.window, [], Grid(model.patch_px, model.halo_px)
    fine = replace(view, frame=view.frame.coarser(1 / model.detail))
    seen = np.zeros((window.rows, window.columns, len(view.channels)), np.uint8)
    pixels = np.zeros(seen.shape, view.source.dtype) if reading.modality == "fluorescence" else seen
    maps = np.zeros((model.map_channels, window.rows, window.columns), np.float32)
    for at in range(0, len(block.cores), model.batch):
        cores, patches = block.cores[at : at + model.batch], []
        for core in cores:
            raw, patch, unreadable = seen_patch(view, reading, box := grid.patch_of(core))
            seen[core.within(window).slices] = patch[core.within(box).slices]
            if pixels is not seen:
                pixels[core.within(window).slices] = raw[core.within(box & view.frame.box).slices]
            if model.detail > 1:  # what is measured stays the same as with any other model
                patch = seen_patch(fine, reading, box.scaled(model.detail))[1]
            patches.append(patch)
            lost += [box & core for box in unreadable if not (box & core).empty]
        for core, predicted in zip(cores, model.predict(np.stack(patches)), strict=True):
            inner = core.within(grid.patch_of(core))
            maps[:, *core.within(window).slices] = predicted[:, *inner.slices]
    return pixels, seen, maps, lost


def find_nuclei(block: Block, view: View, model: Model, reading: Reading) -> Found:
    pixels, seen, maps, lost = _infer(block, view, model, reading)
    instances = model.decode(maps)
    corner, frame, owned = (block.window.row, block.window.column), view.frame, block.owned
    anchors = instances.anchors + corner
    inside = anchors - (owned.row, owned.column)
    ours = np.flatnonzero(((inside >= 0) & (inside < (owned.rows, owned.columns))).all(1))
    runs = label_runs(instances.labels, len(anchors)).take(ours)
    outlines = trace(instances.labels, instances.foreground, runs, corner)
    polygons = placed(outlines, (frame.scale_x, frame.scale_y), (frame.width_px, frame.height_px))
    return Found(polygons, anchors[ours], instances.scores[ours], runs, pixels, seen, lost)
