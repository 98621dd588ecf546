"""Tells brightfield from fluorescence and H&E from immunostains, and finds the nuclear channel."""

import re

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich import stains
from ostrich.errors import SlideError
from ostrich.slides.intensity import full_scale
from ostrich.slides.source import RGB, Source, sample

_NUCLEAR = re.compile(r"dapi|hoechst|h3334\d", re.IGNORECASE)
_EOSIN_SHARE, _NOISE_OD = 0.025, 0.005
_BLOB_PX = 3
GREY = (
    "it looks like brightfield in grey, which has no stains to measure. "
    "Export it in colour; or, if it is fluorescence, set `channel`."
)


def names_nuclei(channels: tuple[str, ...]) -> bool:
    return any(map(_NUCLEAR.search, channels))


def may_be_brightfield(source: Source) -> bool:
    """Whether a slide's channels could be grey, or red, green and blue."""
    fits = len(source.channels) in (1, 3) or source.channels[:3] == RGB
    return fits and not names_nuclei(source.channels)


def is_grey(overview: NDArray) -> bool:
    pixels = np.nan_to_num(sample(overview))
    return bool((pixels == pixels[..., :1]).all())


def is_dark_field(overview: NDArray) -> bool:
    """Whether light comes from the specimen, rather than through it."""
    pixels = np.nan_to_num(sample(overview))
    darkest, brightest = (
        one / np.float32(full_scale(pixels)) for one in (pixels.min(2), pixels.max(2))
    )
    if is_grey(pixels):  # nuclei are the few pixels that stand out
        scanned = brightest[brightest > 0]
        low, middle, high = np.percentile(scanned if len(scanned) else 0, [0.2, 50, 99.8])
        is_lit = np.mean(brightest == 0) < 0.5 or low > 0.05
        few_are_dark = middle > 0.25 and middle - low > 2 * (high - middle) + 0.04
        return not (is_lit and (few_are_dark or (pixels.dtype == np.uint8 and middle > 0.6)))
    if (scanned := darkest < 1).mean() > 0.02:  # pure white may stand for tiles that are not there
        darkest, brightest = darkest[scanned], brightest[scanned]
    lit_through = (darkest > 0.25).sum() > 0.3 * (brightest > 0.14).sum()
    has_dark = np.percentile(brightest, 10) < 0.14 or np.percentile(darkest, 99) < 0.1
    return bool(has_dark and not lit_through)


def bright_share(planes: list[NDArray]) -> float:
    """Of what is round and of a nucleus's size, how much is brighter than its surroundings.

    `planes` are at 0.5 µm. In crowds, whichever way they are shown, the land between is thin.
    """
    bright = total = 0.0
    for plane in planes:
        smooth = ndimage.gaussian_filter(plane, _BLOB_PX)
        down, across = np.diff(smooth, 2, 0)[:, 1:-1], np.diff(smooth, 2, 1)[1:-1]
        twist = (smooth[2:, 2:] + smooth[:-2, :-2] - smooth[2:, :-2] - smooth[:-2, 2:]) / 4
        roundness = np.maximum(down.astype(float) * across - twist.astype(float) ** 2, 0)
        bright, total = bright + roundness[down + across < 0].sum(), total + roundness.sum()
    return float(bright / total) if total else 1.0


def detect_stains(
    overview: NDArray[np.uint8], tissue: NDArray[np.bool_], glass: stains.Rgb
) -> stains.Stains:
    """H&E if there is eosin.

    So a DAB-negative slide is an immunostain, like the rest of its cohort.
    """
    pixels = sample(overview, 4_000_000)[sample(tissue, 4_000_000)]
    density = stains.optical_density(pixels[:: len(pixels) // 100_000 + 1], glass)
    density = density[np.linalg.norm(density, axis=1) > 0.05]
    if not len(density):
        return stains.HE
    beyond_hdab = (-density @ stains.HDAB.mixing()[2] - _NOISE_OD) / np.linalg.norm(density, axis=1)
    return stains.HE if np.percentile(beyond_hdab, 80) > _EOSIN_SHARE else stains.HDAB


def nuclear_channel(names: tuple[str, ...], wanted: str | None, overview: NDArray | None) -> int:
    """`wanted` is a name, or an index from 0. `overview` holds every channel, if it was read."""
    if wanted is not None:
        matches = [n for n, name in enumerate(names) if name.casefold() == wanted.casefold()]
        if not matches and wanted.isdecimal() and int(wanted) < len(names):
            matches = [int(wanted)]
    elif names == RGB and overview is not None:
        peaks = np.nanpercentile(sample(overview), 99.9, axis=(0, 1))
        matches = [0] if is_grey(overview) else list(np.flatnonzero(peaks >= 0.2 * peaks.max()))
    else:
        matches = [n for n, name in enumerate(names) if _NUCLEAR.search(name) or len(names) == 1]
    if len(matches) != 1:
        cause = (
            f"no channel {wanted!r}" if wanted else "no one channel that is clearly the nuclear one"
        )
        listed = ", ".join(f"{index} ({name})" for index, name in enumerate(names))
        raise SlideError(f"this fluorescence slide has {cause}. Set `channel` to one of {listed}.")
    return int(matches[0])
