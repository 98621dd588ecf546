"""What a network learns to draw from outlines and from points."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.datasets.examples import Example
from ostrich.models.spec import CELL_TYPES

TARGETS = ("foreground", "distance", "down", "right", "pull", "contact", "known", "lot", "type")
FOREGROUND, DISTANCE, DOWN, RIGHT, PULL, CONTACT, KNOWN, LOT, TYPE = range(len(TARGETS))
ZERO = 128  # the byte for no offset
_CONTACT_UM, _PULLED_UM, _CELL_UM = 0.75, 1.5, 4.5  # beyond an outline
_SURE_UM, _TYPED_UM, _OPEN_UM, _NEAR_UM, _REACH_UM = 1.5, 2.5, 4.0, 5.0, 8.0  # around a point
_SMALL_UM = 2.0  # the radius of a nucleus with the whole pull
_POINT_PULL = 0.25  # a point is seldom at the very centre


def target_maps(labels: NDArray[np.integer], *, mpp: float) -> NDArray[np.uint8]:
    """One plane for each of `TARGETS`, scaled to 255.

    `distance` is to the outline, over the nucleus's greatest. `down` and `right` lead to the centre
    of the nearest nucleus, in pixels from `ZERO`, and `pull` says how much they count. `contact`
    marks where two nuclei nearly touch. `known` is 0 where labels are negative: nobody has said
    what lies there. `lot` is arbitrary but constant over a cell, for augmentation to pick by.
    """
    maps = np.zeros((*labels.shape, len(TARGETS)), np.uint8)
    maps[..., FOREGROUND], maps[..., KNOWN] = 255 * (labels > 0), 255 * (labels >= 0)
    maps[..., [DOWN, RIGHT]] = ZERO
    if not (labels > 0).any():
        return maps
    centres, pulls = np.zeros((labels.max() + 1, 2), np.float32), np.zeros(labels.max() + 1)
    nearby, reach_px = np.zeros(labels.shape, np.uint8), max(1, round(_CONTACT_UM / mpp))
    for label, box in enumerate(ndimage.find_objects(labels.clip(0)), 1):
        if box is None:
            continue
        around = tuple(slice(max(side.start - reach_px, 0), side.stop + reach_px) for side in box)
        nucleus = labels[around] == label
        depth = ndimage.distance_transform_edt(nucleus)[nucleus] - 0.5
        maps[around][nucleus, DISTANCE] = np.round(255 * depth / depth.max())
        nearby[around] += ndimage.binary_dilation(nucleus, iterations=reach_px)
        pulls[label] = min(1, _SMALL_UM / (mpp * (len(depth) / np.pi) ** 0.5))
        for axis, (at, size) in enumerate(zip(np.nonzero(nucleus), labels.shape, strict=True)):
            # Beyond its edge an image is mirrored, which puts a cut nucleus's centre on that edge.
            edges = [-0.5] * (box[axis].start == 0) + [size - 0.5] * (box[axis].stop == size)
            centres[label, axis] = np.mean(edges or at + around[axis].start)
    apart_um, nearest = _nearest(labels, mpp)
    maps[..., [DOWN, RIGHT]] = _offsets(centres, nearest)
    maps[..., PULL] = np.round(255 * pulls)[nearest] * (apart_um <= _PULLED_UM)
    maps[..., CONTACT] = 255 * (nearby > 1)
    maps[..., LOT] = (1 + nearest * 157 % 255) * (apart_um <= _CELL_UM)
    return maps


def example_targets(example: Example) -> NDArray[np.uint8]:
    """`target_maps`, with what the points add: their types, and the nuclei that lack an outline.

    Such a nucleus is foreground right at its point, and its surroundings lead there. How far it
    reaches is left open, except that it holds nothing clearly paler than the marked nuclei.
    """
    labels, mpp, points = example.labels, example.mpp, example.points
    maps = target_maps(labels, mpp=mpp)
    rows, columns = points.pixels.T
    marked = labels > 0
    if len(rows):
        numbered = np.zeros(labels.shape, np.int32)
        numbered[rows, columns] = np.arange(len(rows)) + 1
        apart_um, nearest = _nearest(numbered, mpp)
        types = [CELL_TYPES.index(one) + 1 if one in CELL_TYPES else 0 for one in points.classes]
        maps[..., TYPE] = np.array([0, *types])[nearest] * (apart_um <= _TYPED_UM)
        bare = np.append(False, labels[rows, columns] == 0)[nearest] & (labels == 0)
        sure, near = (bare & (apart_um <= reach_um) for reach_um in (_SURE_UM, _NEAR_UM))
        open_ = bare & (apart_um <= _REACH_UM)
        marked = marked | sure
        if open_.any():
            maps[open_ & ~(_pale(example, marked) & (apart_um > _OPEN_UM)), KNOWN] = 0
        maps[sure, FOREGROUND] = maps[sure, KNOWN] = 255
        maps[near, DOWN : RIGHT + 1] = _offsets(np.vstack([(0, 0), points.pixels]), nearest)[near]
        maps[near, PULL] = round(255 * _POINT_PULL)
    if not example.complete:
        outlined = (labels > 0).any() and _nearest(labels, mpp)[0] <= _PULLED_UM
        maps[~(marked | outlined | _pale(example, marked)), KNOWN] = 0
    return maps


def _nearest(labels: NDArray, mpp: float) -> tuple[NDArray, NDArray]:
    """How many µm each pixel is from a label, and which that is."""
    apart_px, (rows, columns) = ndimage.distance_transform_edt(labels <= 0, return_indices=True)
    return mpp * apart_px, labels[rows, columns].astype(np.int64)


def _offsets(centres: NDArray, nearest: NDArray) -> NDArray[np.uint8]:
    offsets_px = centres[nearest] - np.moveaxis(np.indices(nearest.shape), 0, 2)
    return (offsets_px.round() + ZERO).clip(0, 255).astype(np.uint8)


def _pale(example: Example, marked: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Where there is less nuclear stain than in nearly all that is marked."""
    if not marked.any():
        return marked
    # Haematoxylin and DAB take red; eosin does not.
    first = example.image[..., 0].astype(np.float32)
    stain = -first if example.modality == "brightfield" else first
    stain = ndimage.gaussian_filter(stain, 0.6 / example.mpp)
    return stain < min(np.percentile(stain[marked], 7), np.percentile(stain, 80))
