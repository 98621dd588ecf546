"""Opens the holes of clumps, so that a single ring runs around all that is not nucleus."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from skimage.draw import line

from ostrich.models.holes import fill_holes

_SMALLEST_HOLE_PX = 10  # smaller ones are nucleoli or noise, and are filled


def opened(labels: NDArray[np.int32]) -> NDArray[np.int32]:
    """Each hole is joined to the outside, or to another hole, by the shortest slit."""
    filled, result = labels.copy(), labels.copy()
    fill_holes(filled, int(labels.max()))
    boxes = ndimage.find_objects(labels)
    for label in np.unique(filled[filled != labels]):
        box = boxes[label - 1]
        own = labels[box] == label
        mask = _slit(np.pad(own, 1))[1:-1, 1:-1]
        result[box][own & ~mask] = 0
        result[box][mask & (labels[box] == 0)] = label
    return result


def _slit(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Every pixel has a nearest gap. Where that changes, a slit could join the two gaps."""
    gaps, count = ndimage.label(~mask, np.ones((3, 3)))
    small = np.bincount(gaps.ravel()) < _SMALLEST_HOLE_PX
    mask = mask | small[gaps]
    if small[2:].all():  # the first gap is the outside
        return mask
    nearest = np.moveaxis(ndimage.distance_transform_edt(mask, None, False, True), 0, 2)
    ends = np.concatenate(
        [
            np.stack([one[:-1], one[1:]], 2).reshape(-1, 2, 2)
            for one in (nearest, nearest.swapaxes(0, 1))
        ]
    )
    joined = np.sort(gaps[ends[..., 0], ends[..., 1]], 1)
    order = np.flatnonzero(joined[:, 0] != joined[:, 1])
    order = order[np.argsort(((ends[order, 0] - ends[order, 1]) ** 2).sum(1), kind="stable")]
    pairs, ranks = np.unique(joined[order], return_index=True, axis=0)
    graph = sparse.csr_matrix((ranks + 1, pairs.T), (count + 1, count + 1))
    for start, stop in ends[
        order[sparse.csgraph.minimum_spanning_tree(graph).data.astype(int) - 1]
    ]:
        mask[line(*start, *stop)] = False
    return mask
