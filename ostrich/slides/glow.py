"""Finds tissue in the overview of a nuclear channel, against a floor that may be uneven."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.slides import masks
from ostrich.slides.masks import Mask, by_cell, closed, grown, opened
from ostrich.slides.source import Box, sample

_CLEAR = 5  # the contrast of noise alone is about three times its mean step
_DIMMEST, _FAR_BRIGHTER = 0.035, 25  # of the bright nuclei
_GROUND_PX, _LINE_PX = 15, 49


@dataclass(frozen=True)
class Glow:
    """`floor` and `peaks` have a value for each cell, and the masks one for each pixel."""

    floor: NDArray[np.float32]
    peaks: NDArray[np.float32]  # above their surroundings; 0 without nuclei
    bright: float  # the peak of bright nuclei
    tissue: Mask
    specks: Mask  # far too bright for nuclei, or saturated over more than one
    unusual: Mask  # those, wide areas that outshine the rest, and margins that were not scanned


def _missing(plane: NDArray) -> Mask:
    """Margins that were never scanned, and the pixels that are partly in them."""

    def classify(window: Box) -> Mask:
        pixels = plane[window.slices]
        return grown(opened(pixels == 0, 2) | ~np.isfinite(pixels), 1)

    return masks.in_windows(classify, plane.shape) > 0


def _noise(plane: NDArray, missing: Mask) -> float:
    """The mean step between pixels in the darkest parts that were scanned."""
    here, beside = (sample(part).astype(np.float32) for part in (plane[:, :-1], plane[:, 1:]))
    scanned = ~(sample(missing[:, :-1]) | sample(missing[:, 1:]))
    if not scanned.any():
        return 0.0
    level, step = (here + beside)[scanned], (here - beside)[scanned]
    step = step[level <= np.percentile(level, 10)]
    return float(np.abs(step - np.median(step)).mean())


def _floor(darkest: NDArray) -> NDArray[np.float32]:
    """From each cell's darkest pixel. Neither a dead column nor a clump of nuclei moves it."""
    known = np.isfinite(darkest)
    if not known.any():
        return np.zeros(darkest.shape, np.float32)
    filled = masks.spread(darkest[..., None], known)[..., 0]
    return ndimage.grey_opening(
        ndimage.rank_filter(filled, 3, 3, mode="nearest"), 7, mode="nearest"
    )


def _without_lines(lit: Mask) -> Mask:
    """A reduced level holds a hot column as a long, straight, thin line."""
    thin = lit & ~opened(lit, 1)
    for axis in (0, 1):
        share = ndimage.uniform_filter1d(thin.astype(np.float32), _LINE_PX, axis, mode="reflect")
        lit = lit & ~(thin & ndimage.maximum_filter1d(share > 0.9, _LINE_PX, axis))
    return lit


def _rise(pixels: NDArray, missing: Mask) -> NDArray[np.float32]:
    """How far each pixel stands above the 60 µm around it. On a slope that is nothing."""
    if missing.all():
        return np.zeros(pixels.shape, np.float32)
    values = pixels.astype(np.float32)
    if missing.any():
        nearest = ndimage.distance_transform_edt(
            missing, return_distances=False, return_indices=True
        )
        values = values[tuple(nearest)]
    inner = slice(_GROUND_PX, -_GROUND_PX)  # or else a slope would be a ridge at the edge
    wider = np.pad(values, _GROUND_PX, "edge")
    ground = ndimage.grey_opening(wider, _GROUND_PX)[inner, inner]
    return np.where(missing, 0, values - ground)


def find_glow(plane: NDArray, grain: float) -> Glow:
    """Tissue is the land between nuclei that are less than 50 µm apart.

    `grain` is the mean step between pixels of 0.5 µm. Averaged into the overview, such noise stays
    under it, so where even the darkest parts are rougher than that, they are tissue too.
    """
    missing, rounding = _missing(plane), float(plane.dtype.kind != "f")
    noise = max(_noise(plane, missing), rounding)
    if missing.any() and _has_zero_floor(plane, missing):
        noise, missing = rounding, ~np.isfinite(plane)
    top, bias = np.nanmax(plane, initial=0), np.float32(2 * min(noise, grain / 8))
    unit = np.float32(max(abs(top) / 1000, 1e-30))  # which lets float16 hold any range

    def rise(window: Box) -> NDArray:
        return np.minimum((_rise(plane[window.slices], missing[window.slices]) - bias) / unit, 6e4)

    rises = masks.in_windows(rise, plane.shape, np.float16)
    peaks = by_cell(rises, np.maximum).astype(np.float32) * unit
    margin = min(8 * noise, max(grain, 2 * rounding))
    if not (peaks > _CLEAR * noise + margin / 4).any():
        margin = 8 * noise
    bright = _bright(peaks[peaks > margin])
    darkest = by_cell(np.where(missing, top, plane), np.minimum).astype(np.float32)
    floor = _floor(np.where(by_cell(missing, np.minimum), np.inf, darkest)) + bias
    usual, full = np.median(floor), np.iinfo(plane.dtype).max if rounding else np.inf

    def classify(window: Box) -> NDArray:
        lit = rises[window.slices] * unit > max(_DIMMEST * bright, margin)
        if not lit.any():
            return lit
        pixels = plane[window.slices]
        signal = (pixels - usual) / max(bright, 1e-30)
        level = (pixels >= 0.995 * top) & (signal > 0.5)
        specks = opened(level, 3) | opened(level & (signal > 5), 1)
        specks |= signal > np.where(pixels > full / 4, _FAR_BRIGHTER, 8 * _FAR_BRIGHTER)
        specks = grown(specks, 2) & (lit | (signal > 1)) if specks.any() else specks
        glare = specks | grown(opened(signal > 3, 3), 2)
        tissue = masks.without_holes(grown(closed(_without_lines(lit & ~specks), 6), 1))
        return tissue + 2 * specks + 4 * glare

    classes = masks.in_windows(classify, plane.shape)
    tissue, specks, glare = ((classes & bit) > 0 for bit in (1, 2, 4))
    has_nuclei = (peaks > max(_DIMMEST * bright, margin)) & ~by_cell(specks, np.maximum)
    return Glow(
        floor, peaks * has_nuclei, bright, tissue & ~_wide(missing), specks, glare | missing
    )


def _wide(missing: Mask) -> Mask:
    return masks.shrunk(missing, 1) if missing.any() else missing


def _has_zero_floor(plane: NDArray, missing: Mask) -> bool:
    """Whether the zeros are the background itself: what was scanned comes down to them too."""
    values = sample(plane, 1_000_000)[~sample(missing, 1_000_000)]
    if len(values) < 10:
        return True
    low, high = np.percentile(values, [3, 99])
    return bool(low <= 0.04 * high)


def _bright(peaks: NDArray) -> float:
    """Each cell has one vote, so that a speck has few, however bright."""
    if not len(peaks):
        return 0.0
    return float(np.percentile(peaks[peaks <= 6 * np.percentile(peaks, 70)], 85))
