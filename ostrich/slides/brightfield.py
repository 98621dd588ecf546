"""The first look at a brightfield slide."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ostrich import stains
from ostrich.slides.arrays import ArraySource
from ostrich.slides.glass import find_glass
from ostrich.slides.intensity import Light, full_scale, to_bytes
from ostrich.slides.overview import Survey, cell_px, overview_frame, read_overview
from ostrich.slides.reading import Reading
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import Box, sample
from ostrich.slides.staining import detect_stains
from ostrich.slides.tissue import brightfield_tissue

Stain = str | dict[str, Any] | None
_PIECE_PX = 1024


def brightfield_reading(raw: NDArray, frame: Frame) -> tuple[Reading, NDArray[np.uint8]]:
    """From a raw overview in RGB: how the slide is read, and the overview as a model sees it."""
    window = None if raw.dtype == np.uint8 else (0.0, full_scale(sample(raw)))
    pieces = Box(0, 0, *raw.shape[:2]).pieces(_PIECE_PX)
    overview = raw if window is None else np.empty(raw.shape, np.uint8)
    for piece in pieces if window else ():
        overview[piece.slices] = to_bytes(raw[piece.slices], window)  # type: ignore[arg-type]
    glass = find_glass(overview)
    reading = Reading(
        "brightfield",
        [0, 1, 2],
        [value * (window[1] / 255 if window else 1) for value in glass.colour],
        window,
        glass=(glass.colour, glass.corrected),
        padding=glass.padding,
        light=None if glass.gains is None else Light(glass.gains, cell_px(frame)),
    )
    for piece in pieces if reading.light or reading.padding else ():
        overview[piece.slices] = reading.as_bytes(raw[piece.slices], overview_frame(frame), piece)
    return reading, overview


def array_reading(pixels: NDArray, mpp: tuple[float, float]) -> Reading:
    """How RGB or grey in memory is read: as its slide would be."""
    source, channels = ArraySource(pixels), [0, 1, 2] if pixels.shape[2] == 3 else [0, 0, 0]
    frame = Frame.of(source, mpp)
    raw, _ = read_overview(View(source, frame, channels, [0] * 3), 1)
    return replace(brightfield_reading(raw, frame)[0], channels=channels)


def _stated_stains(stain: str | dict[str, Any]) -> stains.Stains:
    if isinstance(stain, str):
        return {"he": stains.HE, "hdab": stains.HDAB}[stain]
    names, vectors = (stain["Stain 1"], stain["Stain 2"]), (stain["Values 1"], stain["Values 2"])
    return stains.Stains(names, vectors, stain.get("Background", stains.WHITE))


def brightfield_survey(raw: NDArray, lost: list[Box], frame: Frame, stain: Stain) -> Survey:
    reading, overview = brightfield_reading(raw, frame)
    assert reading.glass
    tissue, ink = brightfield_tissue(overview, reading.glass[1])
    found = _stated_stains(stain) if stain else detect_stains(overview, tissue, reading.glass[1])
    return Survey(replace(reading, stains=found), overview, tissue, ink, lost, {})
