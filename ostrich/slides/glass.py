"""Finds the bare glass of a brightfield slide, whatever its tint and shading, and the padding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostrich.slides.masks import CELL_PX, Mask, by_cell, by_pixel, grown, opened, spread
from ostrich.slides.resampling import reduced
from ostrich.slides.source import sample
from ostrich.stains import Rgb

BLACK: Rgb = (0, 0, 0)
WHITE_ENOUGH = 240  # darker glass is brought up to this
_FLAT, _ROUGHEST = 0.012, 0.025  # the mean second difference of glass, and of very noisy glass
_SHADED = 1.035  # the ratio within one channel from which glass is uneven
_PADDING_LEVELS, _STRIP_PX = 5, 64 * CELL_PX


@dataclass(frozen=True)
class Glass:
    colour: Rgb  # its usual one; where there is no glass, a guess
    gains: NDArray[np.float32] | None  # for each cell, if it is too dark or uneven
    padding: list[Rgb]  # the colours of what was never scanned, unless they can pass for glass

    @property
    def corrected(self) -> Rgb:
        red, green, blue = np.maximum(self.colour, WHITE_ENOUGH * (self.gains is not None)).tolist()
        return red, green, blue


def padding_mask(pixels: NDArray[np.uint8], colours: list[Rgb], steps: int) -> Mask:
    """Where one of the colours covers over twice `steps` pixels each way."""
    found = np.zeros(pixels.shape[:2], bool)
    for colour in colours:
        near = [
            (plane >= level - _PADDING_LEVELS) & (plane <= level + _PADDING_LEVELS)
            for plane, level in zip(np.moveaxis(pixels, 2, 0), colour, strict=True)
        ]
        found |= opened(near[0] & near[1] & near[2], steps)
    return found


def _roughness(overview: NDArray[np.uint8]) -> NDArray[np.float32]:
    """For each cell, the mean second difference over the brightness. Shading adds nothing."""
    strips = []
    for top in range(0, len(overview), _STRIP_PX):
        pixels = overview[top : top + _STRIP_PX]
        level = pixels[..., 0].astype(np.int16) + pixels[..., 1] + pixels[..., 2]
        wide = np.pad(level, 2, "reflect", reflect_type="odd")
        bends = np.abs(wide[:-4, 2:-2] + wide[4:, 2:-2] - 2 * level)
        bends += np.abs(wide[2:-2, :-4] + wide[2:-2, 4:] - 2 * level)
        bend, light = (by_cell(one.astype(np.float32), np.add) for one in (bends, level))
        strips.append(bend / (2 * light + 1))
    return np.concatenate(strips)


def _axes(colours: NDArray, reference: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """How much darker, more magenta and more yellow than the reference, as logarithms."""
    red, green, blue = np.moveaxis(np.log((reference + 1.0) / (colours + np.float32(1))), -1, 0)
    return (red + green + blue) / 3, green - (red + blue) / 2, blue - red


def _glass_cells(cells: NDArray, flat: Mask, scanned: Mask, light: NDArray) -> Mask | None:
    """Those that shading could have made of the brightest flat ones, if these can be glass.

    `light` is what the brightest pixels let through. Nothing is clearly brighter than glass.
    """
    if flat.sum() < max(3, 0.01 * scanned.sum()):
        return None
    brightness = cells.sum(2)
    reference = np.median(cells[flat & (brightness >= np.percentile(brightness[flat], 90))], 0)
    dark, magenta, yellow = _axes(cells, reference)
    shade = np.abs(dark)
    glass = flat & (shade < 0.5) & (np.abs(magenta) < 0.025 + 0.2 * shade)
    glass &= np.abs(yellow) < 0.04 + 0.7 * shade
    tint = _axes(reference, np.full(3, 255))[1]
    # Smooth, faded eosin can pass for pink glass, but seldom covers as much.
    is_pink = tint > (0.15 if glass.sum() > 0.15 * scanned.sum() else 0.03)
    is_dark = reference.min() < 0.55 * reference.max() or reference.max() < 64
    return None if is_pink or is_dark or (light > 1.06 * reference + 1).any() else glass


def _fill_colour(cells: NDArray, roughness: NDArray) -> Rgb | None:
    """The commonest of the colours that have no noise at all."""
    even = cells[roughness == 0]
    colours, counts = np.unique(even[:: len(even) // 10_000 + 1], axis=0, return_counts=True)
    return tuple(colours[counts.argmax()].tolist()) if len(colours) else None


def find_glass(overview: NDArray[np.uint8]) -> Glass:
    cells, roughness = reduced(overview, (CELL_PX, CELL_PX)), _roughness(overview)
    black = cells.max(2) <= _PADDING_LEVELS
    roughness[black] = np.inf
    padding = [BLACK] * bool(padding_mask(sample(overview, 4_000_000), [BLACK], 1).any())
    fill = _fill_colour(cells, roughness)
    filled = (cells == fill).all(2) & (roughness < _FLAT / 4) if fill else np.zeros_like(black)

    def tried(left_out: Mask, least: float) -> Mask | None:
        scanned = ~left_out
        if not scanned.any():
            return None
        limit = np.clip(2 * np.percentile(roughness[scanned], 5), _FLAT, _ROUGHEST)
        within = ~grown(left_out, 1)
        inner = by_pixel(within, overview.shape)
        pixels = sample(overview)[sample(inner)]
        light = np.percentile(pixels, 99.5, 0) if len(pixels) else np.zeros(3)
        glass = _glass_cells(cells, within & (roughness < limit), scanned, light)
        return glass if glass is not None and glass.sum() >= least * scanned.sum() else None

    # What has no noise is padding if there is other glass, and else the glass itself.
    is_bright = fill is not None and min(fill) >= WHITE_ENOUGH - 8
    glass = tried(black | filled, 0.2 if is_bright else 0.05) if fill else None
    if glass is None:
        glass, fill = tried(black, 0), None
    if glass is None:
        level = max(float(np.percentile(sample(overview), 99.9)), 128.0)
        return Glass((level, level, level) if level < 200 else (245, 245, 245), None, padding)
    darkest, usual, brightest = np.percentile(cells[glass], [2, 50, 98], 0)
    colour = usual[0], usual[1], usual[2]
    gains = None
    if usual.min() < WHITE_ENOUGH - 2 or (brightest > _SHADED * darkest).any():
        gains = (np.maximum(usual, WHITE_ENOUGH) / spread(cells, glass)).astype(np.float32)
    if (
        fill
        and (gains is not None or not is_bright)
        and np.abs(usual - fill).max() > 2 * _PADDING_LEVELS
    ):
        padding.append(fill)
    return Glass(tuple(map(float, colour)), gains, padding)  # type: ignore[arg-type]
