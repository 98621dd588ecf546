"""From the likelihood of sliding windows to one detection for each nucleus."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ostrich.models.compositional.likelihood import Templates

_PRIOR_SD = 0.5  # of a candidate's radius
_STEPS = np.array([(r, c) for r in (-1, 0, 1) for c in (-1, 0, 1)]) / 2  # in standard deviations


@dataclass(frozen=True)
class Detections:
    places: NDArray[np.int64]  # (row, column)
    scores: NDArray[np.float64]  # log-likelihood, plus the log prior if there is one
    mixtures: NDArray[np.int64]
    rotations: NDArray[np.int64]

    def take(self, which: NDArray) -> Detections:
        return Detections(
            self.places[which], self.scores[which], self.mixtures[which], self.rotations[which]
        )


def near_candidates(
    maps: NDArray[np.float32], parts: NDArray[np.int32], templates: Templates
) -> Detections:
    """For each part, the best window under a Gaussian prior at its centre."""
    rows, columns = np.nonzero(parts)
    owner = parts[rows, columns] - 1
    areas_px = np.bincount(owner)
    # Whole numbers until the last, so that no result depends on where the maps were cut.
    centres = np.column_stack([np.bincount(owner, axis) for axis in (rows, columns)]).astype(
        np.int64
    )
    centres = (2 * centres + areas_px[:, None]) // (2 * areas_px[:, None])
    sd_px = _PRIOR_SD * np.sqrt(areas_px / np.pi)
    moves = np.round(sd_px[:, None, None] * _STEPS).astype(np.int64)
    places = (centres[:, None] + moves).reshape(-1, 2)
    likelihoods, mixtures, rotations = templates.match(maps, places, areas_px.repeat(len(_STEPS)))
    scores = likelihoods.reshape(-1, len(_STEPS)) - (moves**2).sum(2) / (2 * sd_px[:, None] ** 2)
    best = scores.argmax(1) + len(_STEPS) * np.arange(len(scores))
    return Detections(places, scores.ravel(), mixtures, rotations).take(best)


def unsuppressed(found: Detections, radii_px: NDArray) -> NDArray[np.bool_]:
    """Non-maximum suppression: a detection goes if a better one lies within both their radii."""
    pairs = KDTree(found.places).query_pairs(radii_px.max(initial=0), output_type="ndarray")
    apart_px = np.hypot(*(found.places[pairs[:, 0]] - found.places[pairs[:, 1]]).T)
    first, second = pairs[apart_px <= radii_px[pairs].min(1, initial=np.inf)].T
    kept = np.ones(len(radii_px), bool)
    kept[np.where(found.scores[first] < found.scores[second], first, second)] = False
    return kept
