"""From offsets to nuclei: each foreground pixel votes for a centre, and joins the peak it finds.

All of it is in whole numbers and relative to the pixel, so cropping the maps changes nothing.
"""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.models.spec import OFFSET_GAIN
from ostrich.models.watershed import watershed

_HOPS = 2  # offsets are more exact near a centre, so the one that is found there is followed too
_SPREAD = np.array([1, 4, 6, 4, 1], np.float32)
_FARTHEST_PX = 48  # of a hop


@njit(cache=True, nogil=True)
def _cast(maps: NDArray[np.float32]) -> NDArray[np.int32]:
    """The flat index of each foreground pixel's centre, and -1 elsewhere."""
    _, rows, columns = maps.shape
    centres = np.full((rows, columns), -1, np.int32)
    for row in range(rows):
        for column in range(columns):
            r, c = row, column
            for _ in range(_HOPS):
                if not maps[0, r, c] > 0:
                    break
                down = min(max(OFFSET_GAIN * maps[1, r, c], -_FARTHEST_PX), _FARTHEST_PX)
                right = min(max(OFFSET_GAIN * maps[2, r, c], -_FARTHEST_PX), _FARTHEST_PX)
                r = min(max(r + int(np.rint(down)), 0), rows - 1)
                c = min(max(c + int(np.rint(right)), 0), columns - 1)
                centres[row, column] = r * columns + c
    return centres


@njit(cache=True, nogil=True)
def _heights(centres: NDArray[np.int32]) -> NDArray[np.float32]:
    """The logarithm of the smoothed number of votes for each pixel; 0 far from any."""
    rows, columns = centres.shape
    votes, heights = np.zeros(centres.size, np.uint16), np.zeros((rows, columns), np.float32)
    for centre in centres.ravel():
        if centre >= 0:
            votes[centre] += 1
    for at in range(votes.size):
        if votes[at]:
            row, column = divmod(at, columns)
            for r in range(max(row - 2, 0), min(row + 3, rows)):
                for c in range(max(column - 2, 0), min(column + 3, columns)):
                    heights[r, c] += votes[at] * _SPREAD[r - row + 2] * _SPREAD[c - column + 2]
    flat = heights.ravel()
    for at in range(flat.size):
        if flat[at]:
            flat[at] = np.log(1 + flat[at])
    return heights


@njit(cache=True, nogil=True)
def _parts(centres: NDArray, peaks: NDArray, voters: int) -> tuple[NDArray, NDArray]:
    """The 4-connected pixels that vote for one peak, and the flat index of each part's middle."""
    rows, columns = centres.shape
    labels, middles = np.zeros((rows, columns), np.int32), [0]
    stack = np.empty((voters + 1, 2), np.int32)
    for row in range(rows):
        for column in range(columns):
            if centres[row, column] < 0 or labels[row, column]:
                continue
            peak, label, size = peaks[centres[row, column]], len(middles), 1
            least, middle = np.iinfo(np.int64).max, 0
            labels[row, column], stack[0, 0], stack[0, 1] = label, row, column
            while size:
                size -= 1
                y, x = np.int64(stack[size, 0]), np.int64(stack[size, 1])
                r = np.int64(np.uint32(centres[y, x]) // np.uint32(columns))
                c = centres[y, x] - r * columns
                apart = (r - y) ** 2 + (c - x) ** 2
                if (apart, y * columns + x) < (least, middle):
                    least, middle = apart, y * columns + x
                for r, c in ((y - 1, x), (y, x - 1), (y, x + 1), (y + 1, x)):
                    if (
                        0 <= r < rows
                        and 0 <= c < columns
                        and not labels[r, c]
                        and centres[r, c] >= 0
                        and peaks[centres[r, c]] == peak
                    ):
                        labels[r, c], stack[size, 0], stack[size, 1] = label, r, c
                        size += 1
            middles.append(middle)
    return labels, np.array(middles)[1:]


def elect(maps: NDArray[np.float32], prominence: float) -> tuple[NDArray[np.int32], NDArray]:
    """4-connected labels from 1, and the flat index of each one's pixel nearest to its centre."""
    centres = _cast(np.ascontiguousarray(maps, np.float32))
    heights = _heights(centres)
    peaks = watershed(heights, heights, prominence, np.inf)[0].ravel()
    del heights
    return _parts(centres, peaks, int(np.count_nonzero(centres >= 0)))
