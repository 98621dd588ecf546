"""The first look at a fluorescence slide: its tissue, and the window and light for a model."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.errors import SlideError
from ostrich.slides import masks
from ostrich.slides.arrays import ArraySource
from ostrich.slides.glow import Glow, find_glow
from ostrich.slides.intensity import Light
from ostrich.slides.mending import Despiked
from ostrich.slides.overview import SHRINK, Survey, cell_px, overview_frame, read_overview, samples
from ostrich.slides.reading import Reading
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import Box
from ostrich.slides.spikes import despiked
from ostrich.slides.staining import GREY, bright_share, is_dark_field

_INTENSITY_SAMPLES, _GRAIN_SAMPLES, _FEWEST_LEVELS = 64, 16, 12
_HEADROOM = 255 / 200  # for nuclei that are brighter than most
_BRIGHT_SHARES = 0.5, 0.605  # the least in fluorescence whose darkest parts are black, and are not
_DARK_BLOBS = 0.43  # a share that noise alone does not fall to
_SMOOTH = 0.25  # a camera has a larger grain than this, and a mask a smaller
_SPIKE_GRAINS, _SPIKE_LEVELS = 16, 30
_FAINTEST = 0.05  # the dimmest nuclei, as a share of the bright ones
_GAINS = 1.6, 6.0  # the least that is worth it, and the most
_DIM = 0.7  # an area under this share of the bright nuclei is brought up to it


def fluorescence_reading(
    pixels: NDArray, mpp: tuple[float, float], *, vouched: bool = True
) -> Reading:
    """How one channel in memory (rows, columns, 1) is read: as its slide would be."""
    source = ArraySource(pixels)
    if not vouched and not is_dark_field(pixels):
        raise SlideError(GREY)
    view = View(source, Frame.of(source, mpp), [0], [0])
    return fluorescence_survey(view, 1, vouched=vouched).reading


def _scanned(patches: dict[Box, NDArray]) -> list[NDArray]:
    planes = [one[..., 0].astype(np.float32) for one in patches.values()]
    return [one for one in planes if np.isfinite(one).all() and one.any()] or [np.zeros((1, 1))]


def _grain(planes: list[NDArray]) -> float:
    """The mean step between pixels, but for the largest, which hot pixels may have made."""
    steps = (np.abs(np.diff(one.ravel(), append=one.flat[-1])) for one in planes)
    return float(np.median([np.minimum(one, np.percentile(one, 96)).mean() for one in steps]))


def fluorescence_survey(view: View, threads: int, *, vouched: bool) -> Survey:
    """One window of intensity for the whole slide, from patches spread over its tissue."""
    view.source.blank, frame, coarse = 0, view.frame, overview_frame(view.frame)
    everywhere = np.broadcast_to(True, (coarse.box.rows, coarse.box.columns))
    anywhere = _scanned(samples(view, everywhere, _GRAIN_SAMPLES))
    grain, floor = _grain(anywhere), float(np.median([np.percentile(one, 10) for one in anywhere]))
    spikes = floor, max(_SPIKE_GRAINS * grain, _SPIKE_LEVELS * (view.source.dtype.kind != "f"))
    reading = Reading(
        "fluorescence", list(view.channels), [floor], spikes=spikes if spikes[1] else None
    )
    view = reading.view(view.source, frame)
    heat = np.median([(one - despiked(one, *spikes)).mean() for one in anywhere])
    if heat > grain / 50 and isinstance(view.source, Despiked):  # reduced levels hold it too
        view = replace(view, levels=view.source.fine)
    raw, lost = read_overview(view, threads)
    glow = find_glow(raw[..., 0], grain)
    patches = _on_tissue(view, glow)
    values = np.concatenate([np.zeros(0), *(one[np.isfinite(one)] for one in patches)])
    if len(values) and not vouched:
        _refuse_others(values, patches)
    elif not vouched and grain < _SMOOTH and np.ptp(raw) > 2 and raw.dtype.kind != "f":
        _refuse_others(raw, [])
    elif not vouched and bright_share(anywhere) < _DARK_BLOBS:
        raise SlideError(GREY)
    low, high = (
        np.percentile(values, [1, 99.8]).tolist() if len(values) else (floor, floor + 50 * grain)
    )
    window = low, low + (high - low) * _HEADROOM
    reading = replace(reading, blank=[low], window=window, light=_light(glow, window, grain, frame))
    overview = np.empty(raw.shape, np.uint8)
    for piece in coarse.box.pieces(1024):
        overview[piece.slices] = reading.as_bytes(raw[piece.slices], coarse, piece)
    spoiled = {"saturated": glow.specks & glow.tissue}
    return Survey(reading, overview, glow.tissue, np.zeros_like(glow.tissue), lost, spoiled)


def _on_tissue(view: View, glow: Glow) -> list[NDArray]:
    """Patches at 0.5 µm from all over the tissue, with NaN for specks and margins."""
    unfit, patches = glow.unusual, []
    for box, patch in samples(view, glow.tissue & ~unfit, _INTENSITY_SAMPLES).items():
        rows, columns = (
            np.minimum(np.arange(side.start, side.stop) // SHRINK, size - 1)
            for side, size in zip(box.slices, unfit.shape, strict=True)
        )
        patches.append(np.where(unfit[np.ix_(rows, columns)], np.float32(np.nan), patch[..., 0]))
    return patches


def _refuse_others(values: NDArray, patches: list[NDArray]) -> None:
    if len(np.unique(values)) < _FEWEST_LEVELS:
        raise SlideError(
            f"it has under {_FEWEST_LEVELS} levels of grey, like a mask. "
            "If it is a slide, set `channel` to its nuclear stain."
        )
    whole = [one for one in patches if np.isfinite(one).all()]
    low, middle, high = np.percentile(values, [1, 50, 99])
    has_dark_ground = np.mean(values < low + 0.08 * (high - low)) > 0.25
    reaches_black = low < 0.1 * high and middle < 0.7 * high
    share = bright_share(whole[:: len(whole) // _GRAIN_SAMPLES + 1])
    if not has_dark_ground and share < _BRIGHT_SHARES[not reaches_black]:
        raise SlideError(GREY)


def _light(glow: Glow, window: tuple[float, float], grain: float, frame: Frame) -> Light | None:
    """Takes off a floor that is clearly raised, and brightens areas whose nuclei are all dim."""
    span, has_nuclei = window[1] - window[0], glow.peaks > _FAINTEST * glow.bright
    if not has_nuclei.any() or span <= 0:
        return None
    lowest = np.percentile(glow.floor[has_nuclei], 5)
    floor = masks.box_mean(np.maximum(glow.floor - lowest - 0.04 * span, 0), 3)
    nearby = ndimage.maximum_filter(glow.peaks, 3)
    local = masks.box_mean(masks.spread(nearby[..., None], has_nuclei)[..., 0], 3)
    gain = np.clip(
        _DIM * glow.bright / local, 1, np.clip(0.03 * span / max(grain, 1e-30), 1, _GAINS[1])
    )
    if gain[has_nuclei].max() < _GAINS[0] and floor[has_nuclei].max() < 0.02 * span:
        return None
    return Light(np.dstack([gain, floor]).astype(np.float32), cell_px(frame))
