"""The compositional model, behind the same `predict` and `decode` as a generator."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.models.compositional.decomposition import decompose, first_pixels
from ostrich.models.compositional.detection import Detections, near_candidates, unsuppressed
from ostrich.models.compositional.features import cosines
from ostrich.models.compositional.likelihood import SIGMA, Templates
from ostrich.models.model import Instances, Model, Prediction
from ostrich.models.storage import ModelFile
from ostrich.models.watershed import relabel


def kernel_maps(fits: NDArray[np.float32], threshold: float) -> NDArray[np.float32]:
    """From `cosines`: the foreground, each pixel's best kernel, and its misfit σ(1 - cosine)."""
    best = fits.max(0)
    return np.stack(
        [1 - fits[0] - threshold, (fits == best).argmax(0), SIGMA * np.maximum(1 - best, 0)],
        dtype=np.float32,
    )


class CompositionalModel(Model):
    precision, batch, map_channels, score_name = "float32", 8, 3, "likelihood"

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self.arrays = file.arrays
        self.threshold, self.min_area_px = file.header["threshold"], file.header["min_area_px"]
        self.templates = Templates.of(
            *(file.arrays[name] for name in ("alphas", "spacings_px", "is_foreground"))
        )

    def predict(self, patches: NDArray[np.uint8]) -> Prediction:
        maps = [kernel_maps(cosines(one[..., 0], self.arrays), self.threshold) for one in patches]
        return Prediction(np.stack(maps))

    def detect(self, maps: NDArray[np.float32]) -> tuple[NDArray[np.int32], Detections]:
        """The near-convex parts that survive as nuclei, and the detection of each."""
        parts = decompose(ndimage.label(maps[0] > 0)[0], maps[0])
        areas_px = np.bincount(parts.ravel())[1:]
        large = areas_px >= self.min_area_px
        _keep(parts, large)
        found = near_candidates(maps, parts, self.templates)
        kept = unsuppressed(found, np.sqrt(areas_px[large] / np.pi))
        _keep(parts, kept)
        return parts, found.take(kept)

    def decode(self, maps: NDArray[np.float32]) -> Instances:
        labels, found = self.detect(maps)
        return Instances(labels, maps[0], first_pixels(labels), found.scores)


def _keep(labels: NDArray[np.int32], kept: NDArray[np.bool_]) -> None:
    relabel(labels, np.append(0, kept.cumsum() * kept).astype(np.int32))
