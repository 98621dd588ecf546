"""Agreement between two label images, or two sets of points."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

METRICS = ("dice", "jaccard", "precision", "recall", "aji", "pq", "f1")
COUNT_ERROR = "count_error"  # found over marked, less 1
AREA_ERROR = "area_error"  # the same for the mean area
OUTLINE_ERROR = "outline_error"  # the same for the area of the nuclei that match
POSITIVE_ERROR = "positive_error"  # the positive fraction that was found, less the marked one
ERRORS = COUNT_ERROR, AREA_ERROR, OUTLINE_ERROR, POSITIVE_ERROR
SCORES = (*METRICS, "point_f1", "point_recall", *ERRORS)
RADIUS_UM = 4
Scores = dict[str, float]


def score(truth: NDArray[np.integer], found: NDArray[np.integer]) -> Scores:
    """Dice, Jaccard, precision and recall count pixels. PQ and F1 match nuclei at IoU over 0.5.

    Where `truth` is negative, nothing counts. `OUTLINE_ERROR` is left out if no nuclei match.
    """
    truth, found = truth[truth >= 0], found[truth >= 0]
    if not truth.any() or not found.any():
        return dict.fromkeys(METRICS, float(truth.any() == found.any()))
    either = (truth > 0) | (found > 0)
    t, f = (np.unique(np.append(0, a[either]), return_inverse=True)[1][1:] for a in (truth, found))
    true_px, found_px = np.bincount(t)[1:], np.bincount(f)[1:]
    both = (t > 0) & (f > 0)
    pairs = sparse.coo_array(
        (np.ones(both.sum()), (t[both] - 1, f[both] - 1)), shape=(len(true_px), len(found_px))
    )
    pairs.sum_duplicates()
    shared = pairs.data
    union = true_px[pairs.row] + found_px[pairs.col] - shared
    iou = shared / union

    by_iou = np.argsort(-iou, kind="stable")
    best = by_iou[np.unique(pairs.row[by_iou], return_index=True)[1]]
    unpaired = (
        np.delete(true_px, pairs.row[best]).sum() + np.delete(found_px, pairs.col[best]).sum()
    )
    mean_count = (len(true_px) + len(found_px)) / 2
    matched = iou > 0.5
    values = (
        2 * shared.sum() / (true_px.sum() + found_px.sum()),
        shared.sum() / either.sum(),
        shared.sum() / found_px.sum(),
        shared.sum() / true_px.sum(),
        shared[best].sum() / (union[best].sum() + unpaired),
        iou[matched].sum() / mean_count,
        matched.sum() / mean_count,
    )
    scores = dict(zip(METRICS, map(float, values), strict=True))
    if matched.any():
        ratio = found_px[pairs.col[matched]].sum() / true_px[pairs.row[matched]].sum()
        scores[OUTLINE_ERROR] = float(ratio - 1)
    return scores


def mean_scores(scores: Sequence[Scores]) -> Scores:
    """Each score's mean over the images that have it. The error of the count is pooled."""
    values = {name: [one[name] for one in scores if name in one] for name in SCORES}
    means = {name: float(np.mean(each)) for name, each in values.items() if each}
    marked, found = (sum(one.get(name, 0) for one in scores) for name in ("marked", "found"))
    return means | ({COUNT_ERROR: found / marked - 1} if marked else {})


def paired_points(marked_um: NDArray, found_um: NDArray) -> tuple[NDArray, NDArray]:
    """The indices of marked points and found centres that pair one to one within `RADIUS_UM`."""
    near = KDTree(marked_um).sparse_distance_matrix(
        KDTree(found_um), RADIUS_UM, output_type="coo_matrix"
    )
    # Each point may also take a stand-in of its own, at the greatest distance.
    count, found = len(marked_um), len(found_um)
    near.data += 1  # a distance of zero would be no edge
    costs = sparse.hstack([near, (RADIUS_UM + 1) * sparse.eye_array(count)], "csr")
    rows, columns = csgraph.min_weight_full_bipartite_matching(costs)
    return rows[columns < found], columns[columns < found]
