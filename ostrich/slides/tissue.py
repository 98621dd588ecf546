"""Finds tissue in an overview of about 4 µm per pixel. It errs toward keeping."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.slides.source import Box, sample
from ostrich.stains import Rgb, optical_density

Mask = NDArray[np.bool_]

_HOLE_PX = 1900  # 0.03 mm²: a fat cell 195 µm across
_WINDOW_PX, _MARGIN_PX = 1024, 72
_FAINTEST = 0.014  # the least spread between the channels' optical densities that counts as stain
_CLEAR = 5  # the contrast of noise alone is about three times its mean step
_NO_GLASS: Rgb = (245, 245, 245)


def grown(mask: Mask, steps: int) -> Mask:
    """Dilation by a square, one cheap shift at a time."""
    mask = mask.copy()
    for view in (mask, mask.T):
        for _ in range(steps):
            view[1:] |= view[:-1].copy()
            view[:-1] |= view[1:].copy()
    return mask


def glass_colour(overview: NDArray[np.uint8]) -> Rgb:
    """The colour of the brightest featureless areas, leaving out the white of unscanned ones."""
    here, beside = (sample(part).astype(int) for part in (overview[:-2, :-2], overview[2:, 2:]))
    darkest = here.min(2, initial=255)
    glass = (darkest > 160) & (darkest < 255) & (here.max(2, initial=0) - darkest < 25)
    glass &= np.abs(here - beside).max(2, initial=0) <= 1
    if glass.any():
        glass &= here[..., 1] >= np.percentile(here[darkest < 255, 1], 99) - 3
    if glass.sum() <= 0.03 * (darkest < 255).sum():
        return _NO_GLASS
    red, green, blue = map(int, np.median(here[glass], axis=0))
    # Smooth, faded eosin can pass for glass. Glass with such a tint is more even.
    even = (np.abs(here - (red, green, blue)).max(2) <= 1).sum() > 0.15 * (darkest < 255).sum()
    return (red, green, blue) if even or green >= red - 4 else _NO_GLASS


def brightfield_tissue(overview: NDArray[np.uint8], glass: Rgb) -> tuple[Mask, Mask]:
    """Tissue, and ink. Stains have colour; dust, shadows and coverslip edges are grey."""
    table = optical_density(np.arange(256)[:, None], glass).T.astype(np.float32)

    def classify(pixels: NDArray) -> NDArray:
        red, green, blue = (table[channel][pixels[..., channel]] for channel in range(3))
        mean = (red + green + blue) / 3
        spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
        coloured = spread > np.maximum(_FAINTEST, 0.15 * mean)
        if not (coloured | (mean > 0.5)).any():
            return np.zeros(mean.shape, np.uint8)
        ink = _ink(red, green, blue, mean, spread)
        stained = coloured & (green > 0.85 * np.minimum(red, blue)) & ~ink  # no stain is green
        stained |= (mean > 0.03) & (_mean(stained, 9) > 0.25)
        return np.where(ink, 2, _without_holes(_closed(stained & ~ink, 2))).astype(np.uint8)

    classes = _in_windows(classify, overview)
    return classes == 1, classes == 2


def fluorescence_tissue(overview: NDArray, grain: float) -> Mask:
    """The land between nuclei that are less than 50 µm apart, from the nuclear channel.

    `grain` is the mean step between pixels of 0.5 µm. Averaged into the overview, such noise stays
    under it, so where even the darkest parts are rougher than that, they are tissue too.
    """
    channel = overview[..., 0]
    floor = np.percentile(sample(channel), 5)
    rounding = float(channel.dtype.kind != "f")
    contrast, noise = _brightest(channel) - floor, max(_noise(channel), rounding)
    margin = min(8 * noise, max(grain, 2 * rounding)) if contrast > _CLEAR * noise else 8 * noise
    level = floor + max(0.08 * contrast, margin)

    def classify(pixels: NDArray) -> NDArray:
        return _without_holes(grown(_closed(pixels > level, 6), 1))

    return _in_windows(classify, channel) > 0


def _brightest(channel: NDArray) -> float:
    """The level of bright nuclei, however little of the slide they cover."""
    values = sample(channel, 4_000_000).ravel()
    above = values[values > values.mean() + values.std()]
    return float(np.percentile(above, 90) if len(above) else values.max())


def _noise(channel: NDArray) -> float:
    """The standard deviation in the darkest parts that were scanned."""
    here, beside = (sample(part).astype(np.float32) for part in (channel[:, :-1], channel[:, 1:]))
    scanned = (here != 0) | (beside != 0)
    if scanned.sum() <= 0.3 * scanned.size:
        return 0.0
    level, step = (here + beside)[scanned], np.abs(here - beside)[scanned]
    return float(step[level <= np.percentile(level, 10)].mean())


def _mean(values: NDArray, side: int) -> NDArray[np.float32]:
    return ndimage.uniform_filter(values.astype(np.float32, copy=False), side, mode="nearest")


def _ink(red: NDArray, green: NDArray, blue: NDArray, mean: NDArray, spread: NDArray) -> Mask:
    """Strokes of pen: wide, smooth, and of a colour that tissue has only with texture."""
    cool = (red > 1.25 * green) & (red > 0.2)
    black = (mean > 0.5) & (spread < 0.25 * mean)
    warm = (green > 0.55) & (blue > 0.7 * green) & (red < 0.3 * green)
    suspect = cool | black | warm
    wide = ~grown(~suspect, 3)
    if not wide.any():
        return wide
    level = _mean(mean, 5)
    roughness = np.sqrt(np.maximum(_mean(mean * mean, 5) - level * level, 0)) / (level + 1e-6)
    smooth = wide & (roughness < np.where(warm, 0.04, 0.07))
    strokes = _mean(smooth, 9) > 0.3
    return grown(suspect & grown(strokes, 10), 2)


def _closed(mask: Mask, steps: int) -> Mask:
    return ~grown(~grown(mask, steps), steps)


def _without_holes(mask: Mask) -> Mask:
    holes, _ = ndimage.label(~mask)
    small = np.bincount(holes.ravel()) <= _HOLE_PX
    small[np.concatenate([holes[0], holes[-1], holes[:, 0], holes[:, -1]])] = False
    return mask | small[holes]


def _in_windows(classify: Callable[[NDArray], NDArray], overview: NDArray) -> NDArray[np.uint8]:
    """Classify piece by piece, so that memory does not follow the slide's size."""
    classes = np.zeros(overview.shape[:2], np.uint8)
    everything = Box(0, 0, len(overview), overview.shape[1])
    for piece in everything.pieces(_WINDOW_PX):
        window = piece.grown(_MARGIN_PX) & everything
        classes[piece.slices] = classify(overview[window.slices])[piece.within(window).slices]
    return classes
