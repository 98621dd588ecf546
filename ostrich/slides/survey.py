"""A first look at a slide: what kind it is, and where its tissue lies."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ostrich import stains
from ostrich.errors import SlideError
from ostrich.slides import staining
from ostrich.slides.arrays import ArraySource
from ostrich.slides.intensity import colour_window, intensity_window
from ostrich.slides.reading import Reading
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import Box, Source, sample
from ostrich.slides.tissue import Mask, brightfield_tissue, fluorescence_tissue, glass_colour

Stain = str | dict[str, Any] | None

MAX_SLIDE_MM2 = 4000  # over a 75 × 50 mm slide
_INTENSITY_SAMPLES, _GRAIN_SAMPLES, _FEWEST_LEVELS = 64, 9, 12


def overview_frame(frame: Frame) -> Frame:
    return frame.at_mpp(0.5).coarser(8)


@dataclass(frozen=True)
class Survey:
    reading: Reading
    overview: NDArray[np.uint8]
    tissue: Mask  # on the overview's grid, as are the next two
    ink: Mask
    lost: list[Box]


def _read_whole(view: View, threads: int) -> tuple[NDArray, list[Box]]:
    everything = view.frame.box
    pixels = np.empty((everything.rows, everything.columns, len(view.channels)), view.source.dtype)

    def read(piece: Box) -> list[Box]:
        pixels[piece.slices], lost = view.read(piece, salvage_px=8)
        return lost

    coarsest = max(
        one.downsample for one in view.source.levels if one.downsample <= view.frame.scale_x * 1.03
    )
    side = 1 << int(np.log2(1024 * coarsest / view.frame.scale_x))  # about 1024 stored pixels
    with ThreadPoolExecutor(threads) as pool:
        lost = [box for boxes in pool.map(read, everything.pieces(side)) for box in boxes]
    if sum(box.rows * box.columns for box in lost) == everything.rows * everything.columns:
        raise SlideError("none of its tiles can be decoded. Copy or export the slide again.")
    return pixels, lost


def survey(
    source: Source, frame: Frame, threads: int, *, stain: Stain = None, channel: str | None = None
) -> Survey:
    if frame.width_px * frame.mpp_x * frame.height_px * frame.mpp_y > MAX_SLIDE_MM2 * 1e6:
        raise SlideError(f"it measures over {MAX_SLIDE_MM2} mm². Check its `mpp`, or split it.")
    coarse, overview = overview_frame(frame), None
    if staining.may_be_brightfield(source) and (len(source.channels) == 3 or channel is None):
        count = len(source.channels)
        overview, lost = _read_whole(
            View(source, coarse, range(count), [source.blank] * count), threads
        )
        if not staining.is_dark_field(overview):
            return _brightfield(overview, lost, stain)
    nuclear = staining.nuclear_channel(source.channels, channel, overview)
    return _fluorescence(View(source, frame, [nuclear], [0]), threads, vouched=channel is not None)


def _stated_stains(stain: str | dict[str, Any]) -> stains.Stains:
    if isinstance(stain, str):
        return {"he": stains.HE, "hdab": stains.HDAB}[stain]
    names, vectors = (stain["Stain 1"], stain["Stain 2"]), (stain["Values 1"], stain["Values 2"])
    return stains.Stains(names, vectors, stain.get("Background", stains.WHITE))


def _brightfield(raw: NDArray, lost: list[Box], stain: Stain) -> Survey:
    if raw.shape[2] == 1 or (staining.is_grey(raw) and np.ptp(sample(raw)) > 40):
        raise SlideError(
            "it is a brightfield image in grey, which has no stains to measure. "
            "Export it in colour; or, if it is fluorescence, set `channel`."
        )
    reading = Reading("brightfield", [0, 1, 2], [], colour_window(sample(raw)))
    overview = reading.as_bytes(raw)
    glass = glass_colour(overview)
    tissue, ink = brightfield_tissue(overview, glass)
    found = _stated_stains(stain) if stain else staining.detect_stains(overview, tissue, glass)
    blank = [value * (reading.window[1] / 255 if reading.window else 1) for value in glass]
    return Survey(replace(reading, blank=blank, stains=found), overview, tissue, ink, lost)


def fluorescence_reading(pixels: NDArray, mpp: tuple[float, float]) -> Reading:
    """How one channel in memory (rows, columns, 1) is read: as its slide would be."""
    source = ArraySource(pixels)
    return _fluorescence(View(source, Frame.of(source, mpp), [0], [0]), 1, vouched=True).reading


def _patches(fine: View, mask: Mask, most: int) -> list[NDArray]:
    """Spread evenly over a mask on the overview's grid."""
    places = np.flatnonzero(mask)
    spots = places[np.linspace(0, len(places) - 1, min(len(places), most)).astype(int)]
    corners = (divmod(int(spot), mask.shape[1]) for spot in spots)
    boxes = (Box(8 * row, 8 * column, 0, 0).grown(64) for row, column in corners)
    return [fine.read(box & fine.frame.box)[0] for box in boxes]


def _fluorescence(view: View, threads: int, *, vouched: bool) -> Survey:
    """One window of intensity for the whole slide, from patches spread over its tissue."""
    view.source.blank = 0
    raw, lost = _read_whole(replace(view, frame=overview_frame(view.frame)), threads)
    fine = replace(view, frame=view.frame.at_mpp(0.5))
    anywhere = _patches(fine, np.ones(raw.shape[:2], bool), _GRAIN_SAMPLES)
    steps = [np.diff(one.astype(np.float32).ravel(), append=one.flat[-1]) for one in anywhere]
    tissue = fluorescence_tissue(raw, float(np.median([np.abs(one).mean() for one in steps])))
    on_tissue = _patches(fine, tissue, _INTENSITY_SAMPLES)
    values = np.concatenate([one.ravel() for one in on_tissue or [raw]])
    if on_tissue and not vouched and len(np.unique(values)) < _FEWEST_LEVELS:
        raise SlideError(
            f"it has under {_FEWEST_LEVELS} levels of grey, like a mask. "
            "If it is a slide, set `channel` to its nuclear stain."
        )
    low, high = intensity_window(values)
    reading = Reading("fluorescence", list(view.channels), [low], (low, high))
    return Survey(reading, reading.as_bytes(raw), tissue, np.zeros_like(tissue), lost)
