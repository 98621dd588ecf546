"""Sums over a slide's finer pixels, from which `artefacts` tells blur and keratin."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.slides.artefacts import TALLIES

RIM_PX = 3.5  # of an image, which its tallies leave out
_COUNT, _STAINED_GREEN, _DARK_RED = len(TALLIES), 200, 86
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


@njit(cache=True, nogil=True, inline="always")
def _laplacian(grey: NDArray, r: int, c: int, step: int) -> float:
    around = grey[r + step, c] + grey[r - step, c] + grey[r, c + step] + grey[r, c - step]
    return around - 4 * grey[r, c]


@njit(cache=True, nogil=True)
def tallies(seen: NDArray[np.uint8], rows: NDArray, columns: NDArray) -> NDArray:
    """`TALLIES` (rows, columns, tallies) of an image at 1 µm per pixel.

    `rows` and `columns` give the cell of each pixel inside the rim, rising from 0.
    """
    grey, is_colour = seen[..., 0].astype(np.float32), seen.shape[2] == 3
    if is_colour:
        grey = _LUMA[0] * grey + _LUMA[1] * seen[..., 1] + _LUMA[2] * seen[..., 2]
    grey = (grey[1:, 1:] + grey[:-1, 1:] + grey[1:, :-1] + grey[:-1, :-1]) / np.float32(4)
    sums = np.zeros((rows[-1] + 1, columns[-1] + 1, _COUNT))
    for r in range(3, len(rows) + 3):
        for c in range(3, len(columns) + 3):
            fine, coarse = _laplacian(grey, r, c, 1) ** 2, _laplacian(grey, r, c, 3) ** 2
            stained = is_colour and seen[r, c, 1] < _STAINED_GREEN
            dark = is_colour and seen[r, c, 0] < _DARK_RED
            own = 1.0, coarse, fine * coarse, coarse**2, 1.0 * stained, 1.0 * dark
            for n in range(_COUNT):
                sums[rows[r - 3], columns[c - 3], n] += own[n]
    return sums
