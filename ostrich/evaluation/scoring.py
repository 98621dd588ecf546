"""Scores of what was found in an example, against its outlines or its points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ostrich.datasets.examples import Example
from ostrich.evaluation.metrics import Scores, mean_scores, paired_points, score
from ostrich.models.model import Model
from ostrich.segmentation.arrays import segment_prepared


def _centres(labels: NDArray[np.integer]) -> NDArray[np.float64]:
    """The row and column of each label that is there, in their order."""
    at = np.nonzero(labels > 0)
    owners = np.unique(labels[at], return_inverse=True)[1]
    return np.column_stack([np.bincount(owners, side) / np.bincount(owners) for side in at])


def score_example(example: Example, found: NDArray[np.integer]) -> Scores:
    """Outlines give `METRICS`; with any nucleus that has only a point, centres are paired instead.

    Where only some nuclei are marked, there is no count, and points give recall alone. Outlines are
    then scored on the nuclei that touch them.
    """
    truth, points = example.labels, example.bare_points
    centres = _centres(found)
    centres = centres[truth[tuple(centres.round().astype(int).T)] >= 0]
    counts = {"marked": example.count, "found": len(centres)} if example.complete else {}
    if not len(points):
        touching = example.complete or np.isin(found, found[truth > 0])
        return score(truth, found * touching) | counts
    marked = np.vstack([points.pixels, _centres(truth)])
    pairs = len(paired_points(marked * example.mpp, centres * example.mpp)[0])
    whole = {"point_f1": 2 * pairs / (len(marked) + len(centres))} if example.complete else {}
    return {"point_recall": pairs / len(marked)} | whole | counts


def found_in(example: Example, model: Model) -> NDArray[np.uint32]:
    return segment_prepared(example.image, example.mpp, model)


def score_model(model: Model, examples: Sequence[Example]) -> Scores:
    """Through the workflow's own patches, decoding and outlines."""
    return mean_scores([score_example(one, found_in(one, model)) for one in examples])
