"""Hot pixels and hot columns of a camera: far brighter than their surroundings, and too thin."""

import numpy as np
from numpy.typing import NDArray

_REACH_PX, _MOST_BRIGHT, _RATIO = 2, 6, 4


def despiked(plane: NDArray, floor: float, least: float) -> NDArray:
    """Spikes rise over `floor` by more than `least`, and give way to the median around them.

    Of the 25 pixels around one, at most six come near a quarter of its height.
    """
    padded = np.pad(plane, _REACH_PX, "reflect")
    width, flat = padded.shape[1], padded.ravel()
    limits = (plane.astype(np.float32) - np.float32(floor + least)) / _RATIO
    # Most pixels have such a neighbour on one of their diagonals, which a spike seldom has on both.
    diagonals = [
        np.maximum(padded[1:-3, 1:-3], padded[3:-1, 3:-1]),
        np.maximum(padded[1:-3, 3:-1], padded[3:-1, 1:-3]),
    ]
    rows, columns = np.nonzero((limits > 0) & (np.minimum(*diagonals) < limits + np.float32(floor)))
    if not len(rows):
        return plane
    steps = np.arange(2 * _REACH_PX + 1)
    around = flat[(rows * width + columns)[:, None] + (steps[:, None] * width + steps).ravel()]
    hot = (around >= (limits[rows, columns] + floor)[:, None]).sum(1) <= _MOST_BRIGHT
    plane = plane.copy()
    plane[rows[hot], columns[hot]] = np.sort(around[hot], 1)[:, around.shape[1] // 2]
    return plane
