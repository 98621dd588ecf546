"""From a label image to runs."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.nuclei.runs import Runs


def label_runs(labels: NDArray[np.int32], count: int) -> Runs:
    """The runs of labels 1 to `count`."""
    found = _scan(labels)
    sizes = np.bincount(found[:, 3], minlength=count + 1)
    return Runs(found[np.argsort(found[:, 3], kind="stable"), :3], sizes.cumsum())


@njit(cache=True, nogil=True)
def _scan(labels: NDArray[np.int32]) -> NDArray[np.int32]:
    found, count = np.empty((labels.shape[1], 4), np.int32), 0
    for row in range(labels.shape[0]):
        if count + labels.shape[1] > len(found):
            found = np.concatenate((found, np.empty_like(found)))
        current, start = 0, 0
        for column in range(labels.shape[1] + 1):
            label = max(labels[row, column], 0) if column < labels.shape[1] else 0
            if label != current:
                if current:
                    found[count] = row, start, column, current
                    count += 1
                current, start = label, column
    return found[:count]
