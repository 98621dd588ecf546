"""From patches to a network's maps, and from those to nuclei."""

from abc import abstractmethod

import numpy as np
from numba import njit
from numpy.typing import NDArray

from ostrich.models.holes import fill_holes
from ostrich.models.model import Instances, Model, Prediction
from ostrich.models.spec import DISTANCE, LOGIT_GAIN, OFFSETS, ModelSpec, Thresholds
from ostrich.models.storage import ModelFile
from ostrich.models.tone import toned
from ostrich.models.votes import elect
from ostrich.models.watershed import relabel, watershed


class GeneratorModel(Model):
    """What every way of running a generator shares."""

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        spec = ModelSpec.parse(file.header)
        self.thresholds, self.map_channels = spec.thresholds, spec.topology.map_channels
        self.gamma = spec.gamma

    @abstractmethod
    def run(self, patches: NDArray[np.uint8]) -> Prediction:
        """The network's own maps, in arrays that the caller may change."""

    def predict(self, patches: NDArray[np.uint8]) -> Prediction:
        prediction = self.run(toned(patches, self.gamma))
        prediction.maps[:, 0] += self.thresholds.growth / LOGIT_GAIN
        return prediction

    def decode(self, maps: NDArray[np.float32]) -> Instances:
        return decode(maps, self.thresholds, mpp=self.mpp)


def decode(maps: NDArray[np.float32], thresholds: Thresholds, *, mpp: float) -> Instances:
    """Find the nuclei in maps (maps, rows, columns); a score is a mean probability.

    A binary map, which has no distance, gives its connected parts.
    """
    foreground = np.ascontiguousarray(maps[0], np.float32)
    if len(maps) == OFFSETS:
        labels, peaks = elect(maps, thresholds.prominence)
    else:
        distance = np.ascontiguousarray(maps[-1], np.float32)
        core = thresholds.core if len(maps) == DISTANCE else 0.0
        labels, peaks = watershed(foreground, distance, thresholds.prominence, core)
    fill_holes(labels, len(peaks))
    areas_px, probability = _tally(labels.ravel(), foreground.ravel(), len(peaks))
    scores = probability / np.maximum(areas_px, 1)
    kept = np.flatnonzero(
        (labels.ravel()[peaks] == np.arange(1, len(peaks) + 1))
        & (areas_px * mpp**2 >= thresholds.min_area_um2)
        & (scores >= thresholds.min_score)
    )
    kept = kept[np.argsort(peaks[kept])]
    renumbered = np.zeros(len(peaks) + 1, np.int32)
    renumbered[kept + 1] = np.arange(1, len(kept) + 1)
    relabel(labels, renumbered)
    anchors = np.column_stack(np.divmod(peaks[kept], labels.shape[1]))
    return Instances(labels, foreground, anchors, scores[kept])


@njit(cache=True, nogil=True)
def _tally(labels: NDArray, foreground: NDArray, count: int) -> tuple[NDArray, NDArray]:
    areas_px, probability = np.zeros(count, np.int64), np.zeros(count)
    for at in range(labels.size):
        if labels[at]:
            areas_px[labels[at] - 1] += 1
            probability[labels[at] - 1] += 1 / (1 + np.exp(-LOGIT_GAIN * foreground[at]))
    return areas_px, probability
