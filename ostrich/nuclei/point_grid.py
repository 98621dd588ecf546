"""Finds the points around a place without a tree."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

CELL_UM = 25.0


class PointGrid:
    """Points sorted into square cells, row by row, so that a row of cells is one slice."""

    def __init__(self, xy_um: NDArray[np.float64]) -> None:
        self.corner = xy_um.min(0) if len(xy_um) else np.zeros(2)
        column, row = ((xy_um - self.corner) // CELL_UM).astype(np.int64).T
        self.shape = int(row.max(initial=0)) + 1, int(column.max(initial=0)) + 1
        cell = row * self.shape[1] + column
        self.order = np.argsort(cell, kind="stable")
        self.starts = np.append(0, np.bincount(cell, minlength=np.prod(self.shape)).cumsum())
        self.x, self.y = np.ascontiguousarray((xy_um - self.corner)[self.order].T)

    def middle_um(self, row: int, column: int) -> NDArray[np.float64]:
        """The (x, y) of a cell."""
        return self.corner + (np.array([column, row]) + 0.5) * CELL_UM


@njit(cache=True, nogil=True, inline="always")
def row_of_cells(
    starts: NDArray, columns: int, row: int, column: int, reach: int
) -> tuple[int, int]:
    return (
        starts[row * columns + max(column - reach, 0)],
        starts[row * columns + min(column + reach + 1, columns)],
    )
