"""Sums over a slide's finer pixels, from which `artefacts` tells blur and keratin."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.slides.artefacts import TALLIES

RIM_PX = 3.5  # of an image, which its tallies leave out
_COUNT, _STAINED_GREEN, _DARK_RED = len(TALLIES), 200, 86
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@njit(cache=True, nogil=True)
def _shrunk(seen: NDArray[np.uint8], step: int) -> NDArray[np.float32]:
    """Each channel's rounded means over whole squares, as planes."""
    rows, columns, channels = seen.shape[0] // step, seen.shape[1] // step, seen.shape[2]
    planes = np.zeros((channels, rows, columns), np.float32)
    for row in range(rows * step):
        for channel in range(channels):
            line, sums = seen[row, :, channel], planes[channel, row // step]
            for first in range(step):
                for column in range(columns):
                    sums[column] += line[column * step + first]
    return np.floor(planes / np.float32(step**2) + np.float32(0.5))


@njit(cache=True, nogil=True, inline="always")
def _laplacian(grey: NDArray, r: int, c: int, step: int) -> float:
    around = grey[r + step, c] + grey[r - step, c] + grey[r, c + step] + grey[r, c - step]
    return around - 4 * grey[r, c]


@njit(cache=True, nogil=True)
def tallies(seen: NDArray[np.uint8], step: int, rows: NDArray, columns: NDArray) -> NDArray:
    """`TALLIES` (rows, columns, tallies) of an image whose pixels are 1 / `step` µm wide.

    `rows` and `columns` give the cell of each µm inside the rim, rising from 0.
    """
    planes, is_colour = _shrunk(seen, step), seen.shape[2] == 3
    grey = planes[0]
    if is_colour:
        grey = _LUMA[0] * planes[0] + _LUMA[1] * planes[1] + _LUMA[2] * planes[2]
    grey = (grey[1:, 1:] + grey[:-1, 1:] + grey[1:, :-1] + grey[:-1, :-1]) / np.float32(4)
    sums = np.zeros((rows[-1] + 1, columns[-1] + 1, _COUNT))
    for r in range(3, len(rows) + 3):
        for c in range(3, len(columns) + 3):
            fine, coarse = _laplacian(grey, r, c, 1) ** 2, _laplacian(grey, r, c, 3) ** 2
            stained = is_colour and planes[1, r, c] < _STAINED_GREEN
            dark = is_colour and planes[0, r, c] < _DARK_RED
            own = 1.0, coarse, fine * coarse, coarse**2, 1.0 * stained, 1.0 * dark
            for n in range(_COUNT):
                sums[rows[r - 3], columns[c - 3], n] += own[n]
    return sums
