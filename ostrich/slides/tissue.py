"""Finds tissue and pen in a brightfield overview whose glass is even. It errs toward keeping."""

import numpy as np
from numpy.typing import NDArray

from ostrich.slides.dirt import without_dirt
from ostrich.slides.masks import Mask, box_mean, closed, grown, in_windows, shrunk, without_holes
from ostrich.slides.source import Box
from ostrich.stains import Rgb, density_table

_FAINTEST = 0.014  # the least spread between the channels' optical densities that counts as stain
_SPARSE_SMEAR = 0.15  # lone specks of stain are cells if they have this share of the other tissue
_TISSUE, _INK, _LONE = 1, 2, 3


def brightfield_tissue(overview: NDArray[np.uint8], glass: Rgb) -> tuple[Mask, Mask]:
    """Tissue, and ink. Stains have colour; shadows and coverslip edges are grey."""
    table = density_table(glass)

    def classify(window: Box) -> NDArray:
        pixels = overview[window.slices]
        red, green, blue = (table[channel][pixels[..., channel]] for channel in range(3))
        mean = (red + green + blue) / 3
        spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
        coloured = spread > np.maximum(_FAINTEST, 0.15 * mean)
        if not (coloured | (mean > 0.5)).any():
            return np.zeros(mean.shape, np.uint8)
        ink = _ink(red, green, blue, mean, spread)
        stained = coloured & (green > 0.85 * np.minimum(red, blue)) & ~ink  # no stain is green
        stained, lone = without_dirt(stained, [red, green, blue])
        stained |= (mean > 0.03) & (box_mean(stained, 9) > 0.25)
        tissue = without_holes(closed(stained & ~ink, 2))
        return np.select([ink, tissue, lone], [_INK, _TISSUE, _LONE]).astype(np.uint8)

    classes = in_windows(classify, overview.shape)
    tissue, lone = classes == _TISSUE, classes == _LONE
    is_smear = np.count_nonzero(lone) > _SPARSE_SMEAR * np.count_nonzero(tissue)
    return tissue | lone if is_smear else tissue, classes == _INK


def _ink(red: NDArray, green: NDArray, blue: NDArray, mean: NDArray, spread: NDArray) -> Mask:
    """Strokes of pen: wide, smooth, and of a colour that tissue has only with texture."""
    cool = (red > 1.25 * green) & (red > 0.2)
    black = (mean > 0.5) & (spread < 0.25 * mean)
    warm = (green > 0.55) & (blue > 0.7 * green) & (red < 0.3 * green)
    suspect = cool | black | warm
    wide = shrunk(suspect, 3)
    if not wide.any():
        return wide
    level = box_mean(mean, 5)
    roughness = np.sqrt(np.maximum(box_mean(mean * mean, 5) - level * level, 0)) / (level + 1e-6)
    smooth = wide & (roughness < np.where(warm, 0.04, 0.07))
    strokes = box_mean(smooth, 9) > 0.3
    return grown(suspect & grown(strokes, 10), 2)
