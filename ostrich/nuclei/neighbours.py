"""Distances between the centroids of a whole slide."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.nuclei.point_grid import CELL_UM, PointGrid, row_of_cells

RADII_UM = 25.0, 50.0


def measure_neighbours(xy_um: NDArray[np.float64], threads: int = 1) -> dict[str, NDArray]:
    """The distance to the nearest other centroid, NaN if there is none, and counts within radii."""
    [nearest], [counts] = neighbours_by_kind(xy_um, np.zeros(len(xy_um), np.int8), 1, threads)
    names = (f"neighbours_{radius:.0f}um" for radius in RADII_UM)
    return {"nearest_neighbour_um": nearest} | dict(zip(names, counts, strict=True))


def neighbours_by_kind(
    xy_um: NDArray[np.float64], kinds: NDArray[np.int8], count: int, threads: int = 1
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """The distances (kind, point) to the nearest other point, and counts (kind, radius, point).

    Points of a negative kind are nobody's neighbours.
    """
    grid, nearest = PointGrid(xy_um), np.empty((count, len(xy_um)), np.float32)
    counts = np.empty((count, len(RADII_UM), len(xy_um)), np.int32)
    cuts, ordered = np.linspace(0, len(xy_um), threads + 1).astype(int), kinds[grid.order]

    def search(start: int, stop: int) -> None:
        ends = start, stop
        _search(grid.x, grid.y, grid.starts, grid.shape, grid.order, ordered, ends, nearest, counts)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(search, cuts[:-1], cuts[1:]))
    for kind, own in enumerate(nearest):
        if len(far := np.flatnonzero(own > RADII_UM[-1])):
            from scipy.spatial import KDTree

            tree = KDTree(xy_um[kinds == kind], balanced_tree=False)
            first, second = tree.query(xy_um[far], 2, workers=threads)[0].T
            own[far] = np.where(kinds[far] == kind, second, first)
    nearest[np.isinf(nearest)] = np.nan
    return nearest, counts


@njit(cache=True, nogil=True)
def _search(
    x: NDArray, y: NDArray, starts: NDArray, shape: tuple[int, int], order: NDArray,
    kinds: NDArray, ends: tuple[int, int], nearest: NDArray, counts: NDArray,
) -> None:  # fmt: skip
    reach, own = int(RADII_UM[1] / CELL_UM), np.empty((len(nearest), 3))
    for point in range(ends[0], ends[1]):
        row, column = int(y[point] // CELL_UM), int(x[point] // CELL_UM)
        own[:, 0], own[:, 1:] = np.inf, 0
        for r in range(max(row - reach, 0), min(row + reach + 1, shape[0])):
            begin, end = row_of_cells(starts, shape[1], r, column, reach)
            for other in range(begin, end):
                kind = kinds[other]
                if other != point and kind >= 0:
                    squared = (x[other] - x[point]) ** 2 + (y[other] - y[point]) ** 2
                    own[kind, 0] = min(own[kind, 0], squared)
                    own[kind, 1] += squared <= RADII_UM[0] ** 2
                    own[kind, 2] += squared <= RADII_UM[1] ** 2
        for kind in range(len(own)):
            nearest[kind, order[point]] = np.sqrt(own[kind, 0])
            counts[kind, 0, order[point]], counts[kind, 1, order[point]] = own[kind, 1:]
