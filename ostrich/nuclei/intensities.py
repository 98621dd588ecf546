"""Statistics and texture of the pixels of each nucleus."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.nuclei.runs import Runs
from ostrich.stains import Stains

STATISTICS = ("mean", "median", "min", "max", "std")
TEXTURES = ("chromatin_contrast", "chromatin_correlation", "chromatin_entropy")
_GREY_LEVELS = 32


def gather(image: NDArray, runs: Runs) -> tuple[NDArray, NDArray[np.int64]]:
    """The pixels (pixel, channel) of one nucleus after another, and where each nucleus starts."""
    starts = runs.starts()
    pixels = np.empty((starts[-1], image.shape[2]), image.dtype)
    source = np.ascontiguousarray(image).view(np.uint8)
    _copy_runs(source, runs.spans, pixels.view(np.uint8).reshape(-1))
    return pixels, starts


def stain_amounts(rgb: NDArray[np.uint8], stains: Stains) -> NDArray[np.float32]:
    """The optical density of each stain, as (stain, pixel)."""
    return _look_up(rgb, stains.lookup())


def statistics(values: NDArray[np.float32], starts: NDArray[np.int64]) -> dict[str, NDArray]:
    """`STATISTICS` of each nucleus. The standard deviation divides by n - 1, as QuPath's does.

    NaNs are left out, and a nucleus with nothing else gets NaN.
    """
    if (missing := np.isnan(values)).any():
        values, starts = values[~missing], starts - np.append(0, missing.cumsum())[starts]
    return dict(zip(STATISTICS, _statistics(values, starts).T, strict=True))


def texture(
    values: NDArray[np.float32], runs: Runs, window: tuple[float, float]
) -> dict[str, NDArray]:
    """`TEXTURES` of each nucleus. Entropy is over 32 equal bins of `window`."""
    return dict(
        zip(
            TEXTURES, _texture(values, runs.spans, runs.offsets, *map(float, window)).T, strict=True
        )
    )


@njit(cache=True, nogil=True)
def _copy_runs(image: NDArray[np.uint8], spans: NDArray, out: NDArray[np.uint8]) -> None:
    at, depth = np.uint64(0), image.shape[2]
    rows = image.reshape(len(image), -1)
    for run in range(len(spans)):
        row = np.uint64(spans[run, 0])
        for byte in range(np.uint64(spans[run, 1] * depth), np.uint64(spans[run, 2] * depth)):
            out[at] = rows[row, byte]
            at += np.uint64(1)


@njit(cache=True, nogil=True)
def _look_up(rgb: NDArray[np.uint8], table: NDArray[np.float64]) -> NDArray[np.float32]:
    amounts = np.empty((len(table), len(rgb)), np.float32)
    for stain in range(len(table)):
        red, green, blue = table[stain]
        for at in range(len(rgb)):
            amounts[stain, at] = red[rgb[at, 0]] + green[rgb[at, 1]] + blue[rgb[at, 2]]
    return amounts


@njit(cache=True, nogil=True)
def _median(
    values: NDArray[np.float32], low: float, high: float, work: NDArray[np.float32]
) -> float:
    """A histogram finds the bins of the middle values, and only their members are sorted."""
    gain = 63.0 / (high - low) if high > low else 0.0
    counts = np.zeros(64, np.int64)
    for value in values:
        counts[int((value - low) * gain)] += 1
    lower, upper = (len(values) - 1) // 2, len(values) // 2
    first, below = 0, 0
    while below + counts[first] <= lower:
        below += counts[first]
        first += 1
    last, through = first, below + counts[first]
    while through <= upper:
        last += 1
        through += counts[last]
    size = 0
    for value in values:
        work[size] = value
        level = int((value - low) * gain)
        size += (level >= first) & (level <= last)
    for end in range(1, size):
        at, value = end, work[end]
        while at and work[at - 1] > value:
            work[at] = work[at - 1]
            at -= 1
        work[at] = value
    return (np.float64(work[lower - below]) + work[upper - below]) / 2


@njit(cache=True, nogil=True)
def _statistics(values: NDArray[np.float32], starts: NDArray) -> NDArray[np.float64]:
    rows, work = np.empty((len(starts) - 1, 5)), np.empty(len(values) + 1, np.float32)
    for index in range(len(rows)):
        own = values[starts[index] : starts[index + 1]]
        if not len(own):
            rows[index] = np.nan
            continue
        low = high = first = np.float64(own[0])
        total = squares = 0.0
        for value in own:
            low, high = min(low, value), max(high, value)
            total += value - first
            squares += (value - first) ** 2
        variance = max(squares - total * total / len(own), 0) / max(len(own) - 1, 1)
        rows[index] = (
            first + total / len(own),
            _median(own, low, high, work),
            low,
            high,
            variance**0.5,
        )
    return rows


@njit(cache=True, nogil=True)
def _texture(values: NDArray, spans: NDArray, offsets: NDArray, low: float, high: float) -> NDArray:
    """Haralick's contrast and correlation over all pairs of pixels that share a side."""
    rows, counts = np.empty((len(offsets) - 1, 3)), np.empty(_GREY_LEVELS)
    gain = _GREY_LEVELS / (high - low) if high > low else 0.0
    at = 0
    for index in range(len(rows)):
        counts[:] = 0
        base, start = np.float64(values[at]), at
        pairs = total = squares = contrast = 0.0
        for run in range(offsets[index], offsets[index + 1]):
            row, first, stop = spans[run]
            for pixel in range(at, at + stop - first):
                counts[int(min(max((values[pixel] - low) * gain, 0), _GREY_LEVELS - 1))] += 1
            other, other_at = run, at
            while other < offsets[index + 1] and spans[other, 0] <= row + 1:
                if other == run:  # each pixel with the next
                    here, there, length = at, at + 1, stop - first - 1
                else:  # with the one below; later runs of the same row share no column
                    column = max(first, spans[other, 1])
                    here, there = at + column - first, other_at + column - spans[other, 1]
                    length = min(stop, spans[other, 2]) - column
                for step in range(length):
                    a, b = values[here + step] - base, values[there + step] - base
                    pairs += 1
                    total += a + b
                    squares += a * a + b * b
                    contrast += (a - b) ** 2
                other_at += spans[other, 2] - spans[other, 1]
                other += 1
            at += stop - first
        pairs = max(pairs, 1)
        variance = squares / (2 * pairs) - (total / (2 * pairs)) ** 2
        entropy = 0.0
        for count in counts:
            if count:
                entropy -= count / (at - start) * np.log2(count / (at - start))
        correlation = 1 - contrast / pairs / (2 * variance) if variance > 1e-12 else 1.0
        rows[index] = contrast / pairs, correlation, entropy
    return rows
