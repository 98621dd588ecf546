"""The foreground-masked likelihood of windows, under the mixtures at every rotation."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit
from numpy.typing import NDArray

SIGMA = 30.0
ROTATIONS = 12
GRID = 13  # a mixture has GRID × GRID positions, spaced to suit the size of its nuclei
_FAINT_MASK = 0.05
_SUITED = 4  # mixtures are tried on a candidate whose area is known


def offsets(spacings_px: NDArray) -> NDArray[np.int32]:
    """The (row, column) from a window's centre, by mixture, rotation and position."""
    row, column = np.indices((GRID, GRID)).reshape(2, -1) - GRID // 2
    turns = np.exp(2j * np.pi * np.arange(ROTATIONS) / ROTATIONS)
    turned = spacings_px[:, None, None] * turns[:, None] * (column + 1j * row)
    return np.stack([turned.imag, turned.real], 3).round().astype(np.int32)


@dataclass(frozen=True)
class Templates:
    offsets: NDArray[np.int32]
    masks: NDArray[np.float32]  # (mixture, position), each summing to 1
    log_alphas: NDArray[np.float32]  # (mixture, position, kernel)
    areas_px: NDArray[np.float64]  # of each mixture's nucleus

    @classmethod
    def of(cls, alphas: NDArray, spacings_px: NDArray, is_foreground: NDArray) -> Self:
        masks = alphas[..., is_foreground.astype(bool)].sum(2)
        areas_px = masks.sum(1) * spacings_px**2
        masks = np.where(masks >= _FAINT_MASK * masks.max(1, keepdims=True), masks, 0)
        masks /= masks.sum(1, keepdims=True)
        return cls(
            offsets(spacings_px),
            masks.astype(np.float32),
            np.log(alphas).astype(np.float32),
            areas_px,
        )

    def match(
        self, maps: NDArray[np.float32], places: NDArray, areas_px: NDArray | None = None
    ) -> tuple[NDArray, NDArray, NDArray]:
        """For the window at each (row, column): its log-likelihood, its mixture and its rotation.

        At σ = 30 one kernel outweighs the rest in nearly every pixel, so only that one is summed.
        """
        tried = np.tile(np.arange(len(self.masks)), (len(places), 1))
        if areas_px is not None:
            misfits = np.abs(np.log(areas_px[:, None] / (self.areas_px + 1e-6)))
            tried = misfits.argsort(1, kind="stable")[:, :_SUITED].copy()
        return _match(maps[1], maps[2], places, tried, self.offsets, self.masks, self.log_alphas)


@njit(cache=True, nogil=True, fastmath=True)
def _match(
    kernels: NDArray,
    misfits: NDArray,
    places: NDArray,
    tried: NDArray,
    offsets: NDArray,
    masks: NDArray,
    log_alphas: NDArray,
) -> tuple[NDArray, NDArray, NDArray]:
    best = np.full(len(places), -1e30)
    mixtures, rotations = np.zeros(len(places), np.int64), np.zeros(len(places), np.int64)
    rows, columns = kernels.shape
    heaviest = [np.argsort(-mask, kind="mergesort")[: np.count_nonzero(mask)] for mask in masks]
    for place in range(len(places)):
        row, column = places[place, 0], places[place, 1]
        for mixture in tried[place]:
            for rotation in range(ROTATIONS):
                total = 0.0
                for position in heaviest[mixture]:
                    r = row + offsets[mixture, rotation, position, 0]
                    c = column + offsets[mixture, rotation, position, 1]
                    kernel, misfit = 0, np.float32(0)
                    if 0 <= r < rows and 0 <= c < columns:
                        kernel, misfit = int(kernels[r, c]), misfits[r, c]
                    total += masks[mixture, position] * (
                        log_alphas[mixture, position, kernel] - misfit
                    )
                    if total <= best[place]:  # every term is negative, so it cannot recover
                        break
                if total > best[place]:
                    best[place], mixtures[place], rotations[place] = total, mixture, rotation
    return best, mixtures, rotations
