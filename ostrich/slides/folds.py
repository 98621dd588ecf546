"""Finds folds: areas that look like two or three layers of the tissue around them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.slides.masks import Mask, box_mean, by_cell, by_pixel, closed, grown, opened, shrunk

_COARSE, _SMOOTH_PX, _AROUND_PX, _GAP_PX = 4, 9, 28, 3
_LEAST_PX, _WIDEST_PX = 400, 200  # 0.0064 mm², and 0.8 mm
_LEVELS = 0.17 * 1.17 ** np.arange(13)  # of optical density: one lies between a fold and its ground
# By how dark its paler parts are at least: the most layers, and the most that its hue may differ.
_KINDS = (0.3, 3.5, 1.16), (0.15, 2.6, 1.1)
_FEWEST_LAYERS, _EVENER, _SUDDEN = 1.55, 0.85, 0.65
_MOST_NUCLEI = 2.5  # the area that they cover in a fold, over that around it
_BORDER_PX, _AGREEING = 41, 0.8  # a stretch of the border, and the share of them that must fit


def find_folds(density: NDArray[np.float32], tissue: Mask) -> Mask:
    """`density` is the optical density of an overview, in red, green and blue."""
    folds, darkness = np.zeros(tissue.shape, bool), density @ np.full(3, 1 / 3, np.float32)
    solid = tissue & (box_mean(darkness, 3) > 0.05)
    for level, near, rough in _candidates(darkness, solid):
        weights = np.maximum(box_mean(solid[near], _SMOOTH_PX), 0.3)
        dark = box_mean(darkness[near] * solid[near], _SMOOTH_PX) > level * weights
        area = opened(closed(rough & solid[near] & dark, 3), 4)
        if (area & ~folds[near]).any() and _is_fold(
            area, density[near], darkness[near], solid[near], level
        ):
            folds[near] |= grown(area, _GAP_PX) & tissue[near]
    return folds


def confirmed(folds: Mask, tissue: Mask, xy_px: NDArray, areas_um2: NDArray) -> Mask:
    """Without those that hold more nuclei than their layers would, as tumour beside necrosis does.

    `xy_px` are the overview's pixels of the nuclei, in the `tissue` that was searched for them.
    """
    labels, _ = ndimage.label(folds)
    by_row = np.argsort(xy_px[:, 1], kind="stable")
    (x, y), areas_um2, folds = xy_px[by_row].T, areas_um2[by_row], folds.copy()
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        rows, columns = near = tuple(
            slice(max(side.start - _AROUND_PX, 0), side.stop + _AROUND_PX) for side in box
        )
        area, nuclei = labels[near] == label, np.zeros(labels[near].shape)
        own = np.arange(*y.searchsorted([rows.start, rows.stop]))
        own = own[(x[own] >= columns.start) & (x[own] < columns.stop)]
        np.add.at(nuclei, (y[own] - rows.start, x[own] - columns.start), areas_um2[own])
        inside, around = (
            area & tissue[near],
            grown(area, _AROUND_PX) & (labels[near] == 0) & tissue[near],
        )
        if (
            inside.any()
            and around.any()
            and nuclei[inside].mean() > _MOST_NUCLEI * nuclei[around].mean() + 0.3
        ):
            folds[near] &= ~area
    return folds


def _candidates(darkness: NDArray, solid: Mask) -> Iterator[tuple[float, tuple[slice, ...], Mask]]:
    """Areas that are far darker than their surroundings, found quickly on a coarser grid."""
    sums, counts = (
        by_cell(one, np.add, _COARSE) for one in (darkness * solid, solid.astype(np.float32))
    )
    means, is_solid, reach = (
        sums / np.maximum(counts, 1),
        counts > _COARSE**2 / 2,
        _AROUND_PX // _COARSE,
    )
    smooth = box_mean(sums, 3) / np.maximum(box_mean(counts, 3), 1)
    for level in _LEVELS.tolist():
        labels, _ = ndimage.label(opened(closed(is_solid & (smooth > level), 1), 1))
        large = np.bincount(labels.ravel()) * _COARSE**2 >= _LEAST_PX / 2
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            if not large[label]:
                continue
            near = tuple(
                slice(max(side.start - reach - 1, 0), side.stop + reach + 1) for side in box
            )
            area = labels[near] == label
            around = grown(area, reach) & ~grown(area, 1) & is_solid[near]
            own, other = (
                means[near][area].mean(),
                means[near][around].mean() if around.any() else np.inf,
            )
            if own > _FEWEST_LAYERS * other and 0.2 < (level - other) / (own - other) < 0.8:
                if shrunk(np.pad(area, 1), _WIDEST_PX // _COARSE // 2).any():
                    continue
                fine = tuple(slice(_COARSE * side.start, _COARSE * side.stop) for side in near)
                yield level, fine, by_pixel(grown(area, 1), darkness[fine].shape, _COARSE)


def _is_fold(area: Mask, density: NDArray, darkness: NDArray, solid: Mask, level: float) -> bool:
    """Layers keep the hue and even each other out, and the second begins all at once."""
    inside, apart = shrunk(area, 1) & solid, grown(area, _GAP_PX)
    around = grown(area, _AROUND_PX) & ~apart & solid
    if inside.sum() < _LEAST_PX / 2 or around.sum() < np.clip(inside.sum() / 4, _LEAST_PX, 4000):
        return False
    own, other = darkness[inside], darkness[around]
    step, pale = own.mean() - other.mean(), np.percentile(own, 20)
    inner, outer = inside & grown(around, 2 * _GAP_PX + 1), around & grown(apart, _GAP_PX)
    if not (
        (kinds := [one for one in _KINDS if pale > one[0]])
        and own.std() / own.mean() < _EVENER * other.std() / other.mean()
        and 0.25 * step < level - other.mean() < 0.75 * step
        and min(inner.sum(), outer.sum()) > _LEAST_PX / 10
        and darkness[inner].mean() - darkness[outer].mean() > _SUDDEN * step
    ):
        return False
    here, there = (
        box_mean(density * side[..., None], _BORDER_PX)[inner]
        / box_mean(side, _BORDER_PX)[inner, None]
        for side in (inside, around)
    )
    ratios, (_, most, hue) = (here + 0.02) / (there + 0.01), kinds[0]
    layers = ratios.mean(1)
    agrees = (layers > _FEWEST_LAYERS) & (layers < most) & (ratios.max(1) < hue * ratios.min(1))
    return bool(agrees.mean() > _AGREEING)
