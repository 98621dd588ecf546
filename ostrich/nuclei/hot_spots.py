"""Where nuclei are densest, and where the most are positive. Centres are tried every 25 µm."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.nuclei.point_grid import CELL_UM, PointGrid, row_of_cells
from ostrich.nuclei.summaries import LEAST_NUCLEI, RADIUS_UM


@dataclass(frozen=True)
class HotSpot:
    value: float
    xy_um: NDArray[np.float64]
    radius_um: float


def densest(xy_um: NDArray[np.float64]) -> HotSpot:
    """The fullest circle of `RADIUS_UM`, with its nuclei per mm²."""
    grid = PointGrid(xy_um)
    most, row, column = _fullest(grid.x, grid.y, grid.starts, grid.shape)
    return HotSpot(most / (np.pi * RADIUS_UM**2 / 1e6), grid.middle_um(row, column), RADIUS_UM)


def most_positive(xy_um: NDArray[np.float64], positive: NDArray[np.bool_]) -> HotSpot | None:
    """Among the least circles that hold `LEAST_NUCLEI`, that with the highest positive fraction."""
    if len(xy_um) < LEAST_NUCLEI:
        return None
    grid = PointGrid(xy_um)
    best = _reddest(grid.x, grid.y, grid.starts, grid.shape, positive[grid.order])
    fraction, radius_um, row, column = best
    return HotSpot(fraction, grid.middle_um(row, column), radius_um)


@njit(cache=True, nogil=True, inline="always")
def _chord(
    starts: NDArray, columns: int, r: int, row: int, column: int, reach: float
) -> tuple[int, int]:
    """The points of row `r` that may lie within `reach` cells of a cell's middle."""
    half = np.sqrt(max(reach**2 - max(abs(r - row) - 0.5, 0) ** 2, 0))
    return row_of_cells(starts, columns, r, column, int(half + 0.5))


@njit(cache=True, nogil=True)
def _fullest(
    x: NDArray, y: NDArray, starts: NDArray, shape: tuple[int, int]
) -> tuple[int, int, int]:
    """Count exactly only around cells whose surroundings could beat the best so far."""
    reach, best = int(RADIUS_UM / CELL_UM), (0, 0, 0)
    for row in range(shape[0]):
        rows = range(max(row - reach, 0), min(row + reach + 1, shape[0]))
        for column in range(shape[1]):
            for exact in (False, True):
                count = 0
                for r in rows:
                    begin, end = _chord(starts, shape[1], r, row, column, reach)
                    if not exact:
                        count += end - begin
                        continue
                    for other in range(begin, end):
                        dx, dy = (
                            x[other] - (column + 0.5) * CELL_UM,
                            y[other] - (row + 0.5) * CELL_UM,
                        )
                        count += dx * dx + dy * dy <= RADIUS_UM**2
                if count <= best[0]:
                    break
                if exact:
                    best = count, row, column
    return best


@njit(cache=True, nogil=True)
def _reddest(
    x: NDArray, y: NDArray, starts: NDArray, shape: tuple[int, int], positive: NDArray
) -> tuple[float, float, int, int]:
    """Of equal fractions, the smallest circle wins. Only cells with a nucleus are centres."""
    squares, flags = np.empty(len(x)), np.empty(len(x), np.bool_)
    best, radius = (-1.0, 0.0, 0, 0), CELL_UM
    for cell in np.flatnonzero(np.diff(starts)):
        row, column = divmod(int(cell), shape[1])
        count, positives, limit = 0, 0, 0.0
        while count < LEAST_NUCLEI:  # the last radius is a good guess
            limit, count, positives = max(1.3 * limit, 1.06 * radius), 0, 0
            reach = int(limit / CELL_UM + 0.5)
            for r in range(max(row - reach, 0), min(row + reach + 1, shape[0])):
                begin, end = _chord(starts, shape[1], r, row, column, limit / CELL_UM)
                for other in range(begin, end):
                    dx, dy = x[other] - (column + 0.5) * CELL_UM, y[other] - (row + 0.5) * CELL_UM
                    squares[count], flags[count] = dx * dx + dy * dy, positive[other]
                    inside = squares[count] <= limit**2
                    count, positives = count + inside, positives + (inside & positive[other])
        radius = limit * np.sqrt(LEAST_NUCLEI / count)
        if positives >= best[0] * LEAST_NUCLEI:
            farthest = np.partition(squares[:count], LEAST_NUCLEI - 1)[LEAST_NUCLEI - 1]
            held, radius = flags[:count][squares[:count] <= farthest], max(np.sqrt(farthest), 1)
            if (held.mean(), -radius) > (best[0], -best[1]):
                best = held.mean(), radius, row, column
    return best
