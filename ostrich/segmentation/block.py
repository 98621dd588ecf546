"""Finds the nuclei that one block owns. Slides and arrays of every size go through here."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ostrich.models.model import Model
from ostrich.nuclei.outlines import placed, trace
from ostrich.nuclei.runs import Runs
from ostrich.nuclei.scanning import label_runs
from ostrich.segmentation.grid import Block, Grid
from ostrich.slides.slide import View
from ostrich.slides.source import Box


@dataclass(frozen=True)
class Found:
    """Runs and pixels are measured from the corner of the block's window."""

    polygons: NDArray  # in level 0 pixels
    anchors: NDArray[np.int64]  # on the slide's grid
    scores: NDArray[np.float64]
    runs: Runs
    pixels: NDArray  # raw
    lost: list[Box]  # on the slide's grid


def _mirrored(view: View, box: Box) -> tuple[NDArray, list[Box]]:
    """Beyond the slide lies its mirror image, as in training. A false edge would spoil outlines."""
    inside = box & view.frame.box
    pixels, lost = view.read(inside)
    if inside == box:
        return pixels, lost
    rows, columns = inside.within(box).slices
    margins = (rows.start, box.rows - rows.stop), (columns.start, box.columns - columns.stop)
    return np.pad(pixels, (*margins, (0, 0)), "symmetric"), lost


def _infer(
    block: Block, view: View, model: Model, as_bytes: Callable[[NDArray], NDArray]
) -> tuple[NDArray, NDArray[np.float32], list[Box]]:
    """The pixels and the joined maps of the block's window, and what could not be read."""
    window, lost, grid = block.window, [], Grid(model.patch_px, model.halo_px)
    fine = replace(view, frame=view.frame.coarser(1 / model.detail))
    pixels = np.zeros((window.rows, window.columns, len(view.channels)), view.source.dtype)
    maps = np.zeros((model.map_channels, window.rows, window.columns), np.float32)
    for at in range(0, len(block.cores), model.batch):
        cores, patches = block.cores[at : at + model.batch], []
        for core in cores:
            patch, unreadable = _mirrored(view, box := grid.patch_of(core))
            pixels[core.within(window).slices] = patch[core.within(box).slices]
            if model.detail > 1:  # what is measured stays the same as with any other model
                patch = _mirrored(fine, box.scaled(model.detail))[0]
            patches.append(as_bytes(patch))
            lost += [box & core for box in unreadable if not (box & core).empty]
        for core, predicted in zip(cores, model.predict(np.stack(patches)), strict=True):
            inner = core.within(grid.patch_of(core))
            maps[:, *core.within(window).slices] = predicted[:, *inner.slices]
    return pixels, maps, lost


def find_nuclei(
    block: Block, view: View, model: Model, as_bytes: Callable[[NDArray], NDArray]
) -> Found:
    pixels, maps, lost = _infer(block, view, model, as_bytes)
    instances = model.decode(maps)
    corner, frame, owned = (block.window.row, block.window.column), view.frame, block.owned
    anchors = instances.anchors + corner
    inside = anchors - (owned.row, owned.column)
    ours = np.flatnonzero(((inside >= 0) & (inside < (owned.rows, owned.columns))).all(1))
    runs = label_runs(instances.labels, len(anchors)).take(ours)
    outlines = trace(instances.labels, instances.foreground, runs, corner)
    polygons = placed(outlines, (frame.scale_x, frame.scale_y), (frame.width_px, frame.height_px))
    return Found(polygons, anchors[ours], instances.scores[ours], runs, pixels, lost)
