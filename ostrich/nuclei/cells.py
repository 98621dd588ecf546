"""Grows nuclei into cells, and parts those into cytoplasm and membrane."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.nuclei.intensities import gather
from ostrich.nuclei.runs import Runs
from ostrich.nuclei.scanning import label_runs

COMPARTMENTS = ("cytoplasm", "membrane", "cell")
_NONE = 1 << 62


def grow(labels: NDArray[np.int32], reach_px: float) -> NDArray[np.int32]:
    """Each pixel within reach takes the nearest label, and of equals the lowest.

    Negative pixels stay. This is scikit-image's `expand_labels`, but faster.
    """
    return _grow(labels, float(reach_px))


@dataclass(frozen=True)
class Cells:
    """Some cells of an image, with what each of their pixels belongs to."""

    runs: Runs
    members: NDArray[np.bool_]  # (compartment, pixel), in the order of `gather`

    @classmethod
    def of(cls, nuclei: NDArray[np.int32], cells: NDArray[np.int32], numbers: NDArray) -> Cells:
        """The membrane is a cell's outermost pixels, but not those beside unread ones."""
        runs = label_runs(cells, int(nuclei.max(initial=0))).take(numbers - 1)
        outside = gather(nuclei[..., None], runs)[0][:, 0] == 0
        border = _borders(cells, runs.spans, len(outside))
        return cls(runs, np.stack([outside, border, np.ones_like(outside)]))

    def means(self, values: NDArray[np.float32]) -> dict[str, NDArray[np.float64]]:
        """Of gathered pixels, without NaNs. A compartment with no other pixel gets NaN."""
        means = _means(values, self.members, self.runs.starts())
        return dict(zip(COMPARTMENTS, means, strict=True))


def outer_starts(cells: NDArray[np.int32], nuclei: Runs) -> NDArray[np.int64]:
    """For each nucleus, a pixel at the top of its cell. The cell's first pixel may be a stray."""
    return _tops(cells, nuclei.spans[nuclei.offsets[:-1], :2].astype(np.int64))


@njit(cache=True, nogil=True)
def _grow(labels: NDArray[np.int32], reach_px: float) -> NDArray[np.int32]:
    """A key holds a squared distance above a label, so the least key is the nearest label."""
    rows, columns = labels.shape
    grown, reach = np.empty_like(labels), int(reach_px)
    upright, least = np.full(columns + 2 * reach, _NONE), np.empty(columns, np.int64)
    inner = upright[reach : reach + columns]
    for row in range(rows):
        inner[:] = _NONE
        for other in range(max(row - reach, 0), min(row + reach + 1, rows)):
            line, cost = labels[other], (other - row) ** 2 << 32
            for column in range(columns):
                inner[column] = min(
                    inner[column], cost + line[column] if line[column] > 0 else _NONE
                )
        least[:] = _NONE
        for shift in range(2 * reach + 1):
            keys, cost = upright[shift : shift + columns], (shift - reach) ** 2 << 32
            for column in range(columns):
                least[column] = min(least[column], keys[column] + cost)
        for column in range(columns):
            takes = labels[row, column] == 0 and least[column] >> 32 <= reach_px**2
            grown[row, column] = least[column] & 0xFFFFFFFF if takes else labels[row, column]
    return grown


@njit(cache=True, nogil=True)
def _borders(cells: NDArray[np.int32], spans: NDArray, count: int) -> NDArray[np.bool_]:
    border, at = np.zeros(count, np.bool_), 0
    rows, columns = cells.shape
    for run in range(len(spans)):
        row = np.int64(spans[run, 0])
        for column in range(np.int64(spans[run, 1]), spans[run, 2]):
            for r, c in (
                (row - 1, column),
                (row + 1, column),
                (row, column - 1),
                (row, column + 1),
            ):
                if 0 <= r < rows and 0 <= c < columns:
                    border[at] |= cells[r, c] >= 0 and cells[r, c] != cells[row, column]
            at += 1
    return border


@njit(cache=True, nogil=True)
def _means(values: NDArray[np.float32], members: NDArray, starts: NDArray) -> NDArray[np.float64]:
    means = np.empty((len(members), len(starts) - 1))
    for part in range(len(members)):
        for index in range(len(starts) - 1):
            total, count = 0.0, 0
            for at in range(starts[index], starts[index + 1]):
                counts = members[part, at] & (values[at] == values[at])
                total += values[at] if counts else 0
                count += counts
            means[part, index] = total / count if count else np.nan
    return means


@njit(cache=True, nogil=True)
def _tops(cells: NDArray[np.int32], starts: NDArray[np.int64]) -> NDArray[np.int64]:
    for start in starts:
        row, column = start
        label = cells[row, column]
        while column < cells.shape[1] and cells[row, column] == label:
            while column and cells[row, column - 1] == label:
                column -= 1
            start[0], start[1] = row, column
            while column < cells.shape[1] and cells[row, column] == label:
                if row and cells[row - 1, column] == label:
                    row -= 1
                    break
                column += 1
    return starts
