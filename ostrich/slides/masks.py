"""Operations on masks of an overview, which has about 4 µm per pixel, and on its cells."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.slides.source import Box

Mask = NDArray[np.bool_]

CELL_PX = 8  # of the overview: smooth fields have one value for each such square
_HOLE_PX = 1900  # 0.03 mm²: a fat cell 195 µm across
_WINDOW_PX, _MARGIN_PX = 1024, 72


def grown(mask: Mask, steps: int) -> Mask:
    """Dilation by a square, in shifts that grow with what is done."""
    mask, done = mask.copy(), 0
    while done < steps:
        shift = min(done + 1, steps - done)
        for view in (mask, mask.T):
            view[shift:] |= view[:-shift].copy("K")
            view[:-shift] |= view[shift:].copy("K")
        done += shift
    return mask


def shrunk(mask: Mask, steps: int) -> Mask:
    return ~grown(~mask, steps)


def closed(mask: Mask, steps: int) -> Mask:
    return shrunk(grown(mask, steps), steps)


def opened(mask: Mask, steps: int) -> Mask:
    """What is over twice `steps` wide."""
    cores = shrunk(mask, steps) if mask.any() else mask
    return grown(cores, steps) if cores.any() else cores


def without_holes(mask: Mask) -> Mask:
    holes, _ = ndimage.label(~mask)
    small = np.bincount(holes.ravel()) <= _HOLE_PX
    small[np.concatenate([holes[0], holes[-1], holes[:, 0], holes[:, -1]])] = False
    return mask | small[holes]


def box_mean(values: NDArray, side: int) -> NDArray[np.float32]:
    values = values.astype(np.float32, copy=False)
    return ndimage.uniform_filter(values, side, mode="nearest", axes=(0, 1))


def by_cell(values: NDArray, join: np.ufunc, side: int = CELL_PX) -> NDArray:
    """Joins the values in each square, as `np.minimum` does. Those at the far edges are smaller."""
    for axis in (0, 1):
        values = join.reduceat(values, np.arange(0, values.shape[axis], side), axis)
    return values


def by_pixel(cells: NDArray, shape: tuple[int, ...], side: int = CELL_PX) -> NDArray:
    return cells.repeat(side, 0)[: shape[0]].repeat(side, 1)[:, : shape[1]]


def spread(values: NDArray, known: Mask) -> NDArray[np.float32]:
    """Fills in (rows, columns, channels), more smoothly the farther from any known value."""

    def filled(sums: NDArray, weights: NDArray) -> NDArray:
        if weights.all():
            return sums / weights
        coarse = filled(*(by_cell(one, np.add, 2) for one in (sums, weights)))
        around = box_mean(by_pixel(coarse, sums.shape, 2), 3)
        return np.where(weights > 0, sums / np.maximum(weights, 1), around)

    weights = known[..., None].astype(np.float32)
    return filled(np.where(weights > 0, values, 0).astype(np.float32), weights)


def in_windows(
    classify: Callable[[Box], NDArray], shape: tuple[int, ...], dtype: type = np.uint8
) -> NDArray:
    """Classify piece by piece, so that memory does not follow the slide's size."""
    classes: NDArray = np.zeros(shape[:2], dtype)
    everything = Box(0, 0, *shape[:2])
    for piece in everything.pieces(_WINDOW_PX):
        window = piece.grown(_MARGIN_PX) & everything
        classes[piece.slices] = classify(window)[piece.within(window).slices]
    return classes
