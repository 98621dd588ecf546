"""A watershed whose result around a nucleus does not depend on how the maps were cropped.

Each foreground pixel climbs to a peak, and peaks with only a shallow pass between them are joined.
Position breaks all ties. Background costs one comparison a pixel, and no pixel enters a queue.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray


@njit(cache=True, nogil=True)
def _climb(foreground: NDArray, height: NDArray) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Label each pixel by the peak that it climbs to. Returns the peaks' flat indices from 1."""
    rows, columns = foreground.shape
    basins = np.zeros((rows, columns), np.int32)
    flat, peaks = basins.ravel(), [0]
    for row in range(rows):
        for column in range(columns):
            if not foreground[row, column] > 0:
                continue
            r, c = row, column
            while not basins[r, c]:
                up_r, up_c, top = r, c, height[r, c]
                if c and foreground[r, c - 1] > 0 and height[r, c - 1] >= top:
                    up_r, up_c, top = r, c - 1, height[r, c - 1]
                if r and foreground[r - 1, c] > 0 and height[r - 1, c] >= top:
                    up_r, up_c, top = r - 1, c, height[r - 1, c]
                if c + 1 < columns and foreground[r, c + 1] > 0 and height[r, c + 1] > top:
                    up_r, up_c, top = r, c + 1, height[r, c + 1]
                if r + 1 < rows and foreground[r + 1, c] > 0 and height[r + 1, c] > top:
                    up_r, up_c = r + 1, c
                if up_r == r and up_c == c:
                    basins[r, c] = len(peaks)
                    peaks.append(r * columns + c)
                else:  # until its peak is known, a pixel points to the next
                    basins[r, c] = -1 - (up_r * columns + up_c)
                r, c = up_r, up_c
            at = row * columns + column
            while flat[at] < 0:
                flat[at], at = basins[r, c], -1 - flat[at]
    return basins, np.array(peaks)


@njit(cache=True, nogil=True)
def _passes(basins: NDArray, height: NDArray) -> tuple[NDArray, NDArray]:
    """The two basins and the height of every step from one basin into another."""
    rows, columns = basins.shape
    pairs, heights = [(np.int32(0), np.int32(0))], [np.float32(0)]
    for row in range(rows):
        for column in range(columns):
            basin = basins[row, column]
            if basin:
                for r, c in ((row, column + 1), (row + 1, column)):
                    if r < rows and c < columns and basins[r, c] and basins[r, c] != basin:
                        pairs.append((basin, basins[r, c]))
                        heights.append(min(height[row, column], height[r, c]))
    return np.array(pairs)[1:], np.array(heights)[1:]


@njit(cache=True, nogil=True)
def _root(parents: NDArray, basin: int) -> int:
    while parents[basin] != basin:
        parents[basin] = parents[parents[basin]]
        basin = parents[basin]
    return basin


@njit(cache=True, nogil=True)
def _join(
    pairs: NDArray, heights: NDArray, peaks: NDArray, tops: NDArray, prominence: float, core: float
) -> NDArray[np.int32]:
    """For each basin, the basin with the highest peak among those that it is joined to."""
    parents = np.arange(len(peaks), dtype=np.int32)
    for index in range(len(pairs)):
        high, low = _root(parents, pairs[index, 0]), _root(parents, pairs[index, 1])
        if (tops[low], -peaks[low]) > (tops[high], -peaks[high]):
            high, low = low, high
        if heights[index] > core or tops[low] - heights[index] < prominence:
            parents[low] = high
    for basin in range(len(parents)):
        parents[basin] = _root(parents, basin)
    return parents


@njit(cache=True, nogil=True)
def relabel(labels: NDArray[np.int32], renumbered: NDArray[np.int32]) -> None:
    """`labels[...] = renumbered[labels]`, without the copies."""
    flat = labels.ravel()
    for at in range(flat.size):
        flat[at] = renumbered[flat[at]]


def watershed(
    foreground: NDArray[np.float32], height: NDArray[np.float32], prominence: float, core: float
) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
    """Split `foreground > 0` along the valleys of `height`.

    Two peaks stay apart if the pass between them is under `core`, and `prominence` below both.
    Returns 4-connected labels from 1, in the order of their peaks, and the peaks' flat indices.
    """
    labels, peaks = _climb(foreground, height)
    pairs, heights = _passes(labels, height)
    order = np.argsort(-heights, kind="stable")
    roots = _join(pairs[order], heights[order], peaks, height.ravel()[peaks], prominence, core)
    kept = np.unique(roots[1:])
    kept = kept[np.argsort(peaks[kept])]
    numbers = np.zeros(len(peaks), np.int32)
    numbers[kept] = np.arange(1, len(kept) + 1)
    relabel(labels, numbers[roots])
    return labels, peaks[kept]
