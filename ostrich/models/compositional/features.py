"""The feature layer.

Its filters are round, so turning a template is the same as turning the image.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
from numba import njit
from numpy.typing import NDArray

REACH_PX = 24  # of the widest filter
_DARK = 8.0  # of 255; below this, ratios of intensity are noise
_CHUNK = 2048  # pixels, whose layers stay in the cache


@njit(cache=True, nogil=True, fastmath=True)
def _correlated(padded: NDArray[np.float32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    rows, columns = padded.shape[0] - len(weights) + 1, padded.shape[1] - len(weights) + 1
    result, line = np.zeros((rows, columns), np.float32), np.empty(padded.shape[1], np.float32)
    for row in range(rows):
        line[:] = 0
        for step, weight in enumerate(weights):
            source = padded[row + step]
            for column in range(len(line)):
                line[column] += weight * source[column]
        for step, weight in enumerate(weights):
            source, target = line[step:], result[row]
            for column in range(columns):
                target[column] += weight * source[column]
    return result


def blurred(plane: NDArray[np.float32], sigma_px: float, most_px: int = 12) -> NDArray[np.float32]:
    """As SciPy's Gaussian filter, in a fifth of its time."""
    radius_px = min(round(3 * sigma_px), most_px)
    weights = np.exp(-0.5 * (np.arange(-radius_px, radius_px + 1) / sigma_px) ** 2)
    weights = (weights / weights.sum()).astype(np.float32)
    return _correlated(np.pad(plane, radius_px, "symmetric"), weights)


def _relief(plane: NDArray[np.float32]) -> Iterator[NDArray[np.float32]]:
    """Its slope, how unevenly it bends, and how much more it bends along the slope than across."""
    around = np.pad(plane, 1, "edge")
    down, right = around[2:] - around[:-2], around[1:-1, 2:] - around[1:-1, :-2]
    twist, down = (down[:, 2:] - down[:, :-2]) / 2, down[:, 1:-1]
    saddle = around[1:-1, 2:] + around[1:-1, :-2] - around[2:, 1:-1] - around[:-2, 1:-1]
    steepness = down**2 + right**2
    yield np.sqrt(steepness)
    yield np.sqrt(saddle**2 + twist**2)
    yield (saddle * (right**2 - down**2) + 2 * twist * right * down) / (steepness + 4e-4)


def _responses(image: NDArray[np.uint8]) -> Iterator[NDArray]:
    lit = (image + np.float32(_DARK)) / np.float32(64)
    yield from (means := [np.log(blurred(lit, sigma_px)) for sigma_px in (0.6, 1.2, 2.5, 5)])
    square = lit * lit
    for power, plane, widest_px in ((4, square * square, 5), (-2, 1 / square, 7)):
        yield from (np.log(blurred(plane, sigma_px)) / power for sigma_px in (2.5, widest_px))
    for plane in means[1:3]:
        yield from _relief(plane)
    yield np.log(blurred(np.abs(means[0] - means[1]), 2.5) + 0.01)
    yield np.log(blurred(1 / square, 14, REACH_PX)) / -2  # tells a large nucleus from a glow


def filtered(image: NDArray[np.uint8], count: int | None = None) -> NDArray[np.float32]:
    """The first `count` of: local power means, relief, grain and the floor. As (filter, pixel)."""
    return np.stack([plane.ravel() for plane in islice(_responses(image), count)])


def features(responses: NDArray[np.float32], layers: dict[str, NDArray]) -> NDArray[np.float32]:
    """Unit vectors (feature, pixel) from filter responses (filter, pixel)."""
    hidden = layers["first.weight"] @ responses
    hidden += layers["first.bias"][:, None]
    vectors = layers["second.weight"] @ hidden.clip(0, out=hidden) + layers["second.bias"][:, None]
    return vectors / np.sqrt(np.einsum("ij,ij->j", vectors, vectors))


def cosines(image: NDArray[np.uint8], arrays: dict[str, NDArray]) -> NDArray[np.float32]:
    """How well each pixel fits each kernel, as (kernel, rows, columns). The first is background."""
    responses = filtered(image, arrays["first.weight"].shape[1])
    chunks = np.split(responses, range(_CHUNK, image.size, _CHUNK), 1)
    fits = np.hstack([arrays["kernels"] @ features(chunk, arrays) for chunk in chunks])
    return fits.reshape(-1, *image.shape)


def foreground(fits: NDArray[np.float32], smoothing_px: float) -> NDArray[np.float32]:
    """How unlike the background each pixel is, from its `cosines`."""
    return blurred(1 - fits[0], smoothing_px) if smoothing_px else 1 - fits[0]
