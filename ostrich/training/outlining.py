"""Outlines for nuclei that have only a point, from a model that finds them.

Points alone say where nuclei end but never how far they reach, so a network learns to shrink them.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from ostrich.datasets.examples import Example
from ostrich.datasets.split import Split
from ostrich.evaluation.scoring import found_in
from ostrich.models.cpu import CpuGenerator
from ostrich.models.storage import ModelFile

_REACH_UM = 10.0  # from a point to its outline
_LEAST_UM2 = 8.0  # a smaller outline is likelier a part of the nucleus than all of it


def outlined(example: Example, found: NDArray[np.integer]) -> Example:
    """Each point takes the found nucleus that it lies in. Several points share one by distance."""
    labels, points = example.labels.astype(np.int32), example.bare_points.pixels
    found = np.where(labels == 0, found, 0).astype(np.int32)
    owners, boxes, last = found[tuple(points.T)], ndimage.find_objects(found), labels.max(initial=0)
    for owner in np.unique(owners[owners > 0]):
        box, (own,) = boxes[owner - 1], np.nonzero(owners == owner)
        pixels = np.argwhere(found[box] == owner) + [side.start for side in box]
        apart_px, nearest = KDTree(points[own]).query(pixels)
        for index, point in enumerate(own):
            part = pixels[(nearest == index) & (apart_px * example.mpp <= _REACH_UM)]
            if len(part) * example.mpp**2 >= _LEAST_UM2:
                labels[tuple(part.T)] = last + 1 + point
    return replace(example, labels=labels)


def with_outlines(split: Split, file: ModelFile) -> Split:
    """Validation keeps its points, so that no model is judged on its own outlines."""
    model = CpuGenerator(file)
    # A point vouches for the nucleus. A growth that was learned would be added twice.
    model.thresholds = replace(model.thresholds, min_score=0.5, growth=0)
    pairs = [
        (
            [outlined(one, found_in(one, model)) if len(one.bare_points) else one for one in own],
            share,
        )
        for own, share in split.training["pairs"]
    ]
    return replace(split, training=split.training | {"pairs": pairs})
