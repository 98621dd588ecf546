"""The compositional model, behind the same `predict` and `decode` as a generator."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.models.compositional.decomposition import TOLERANCE_PX, decompose, first_pixels
from ostrich.models.compositional.detection import Detections, near_candidates, unsuppressed
from ostrich.models.compositional.features import cosines, foreground
from ostrich.models.compositional.likelihood import SIGMA, Templates
from ostrich.models.model import Instances, Model, Prediction
from ostrich.models.storage import ModelFile
from ostrich.models.watershed import relabel


class CompositionalModel(Model):
    precision, batch, map_channels, score_name = "float32", 8, 3, "likelihood"

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self.arrays = file.arrays
        self.threshold, self.min_area_px = file.header["threshold"], file.header["min_area_px"]
        self.smoothing_px = file.header.get("smoothing_px", 0)
        self.tolerance_px = file.header.get("tolerance_px", TOLERANCE_PX)
        self.hole_depth = file.header.get("hole_depth", 0)
        self.templates = Templates.of(
            *(file.arrays[name] for name in ("alphas", "spacings_px", "is_foreground"))
        )

    def predict(self, patches: NDArray[np.uint8]) -> Prediction:
        """The foreground, each pixel's best kernel, and its misfit σ(1 - cosine)."""
        maps = np.zeros((len(patches), self.map_channels, *patches.shape[1:3]), np.float32)
        for patch, (level, kernels, misfit) in zip(patches, maps, strict=True):
            fits = cosines(patch[..., 0], self.arrays)
            best = fits.max(0)
            for kernel, fit in enumerate(fits):
                np.maximum(kernels, (fit == best) * np.float32(kernel), out=kernels)
            level[:] = foreground(fits, self.smoothing_px) - self.threshold
            misfit[:] = SIGMA * np.maximum(1 - best, 0)
        return Prediction(maps)

    def objects(self, level: NDArray[np.float32]) -> NDArray[np.int32]:
        """The connected parts of the foreground, with the holes that are only shallow."""
        gaps, count = ndimage.label(level <= 0, np.ones((3, 3)))
        filled = np.ones(count + 1, bool)
        filled[gaps[(level <= -self.hole_depth) | (level == 0)]] = False
        return ndimage.label(filled[gaps])[0]

    def detect(self, maps: NDArray[np.float32]) -> tuple[NDArray[np.int32], Detections]:
        """The near-convex parts that survive as nuclei, and the detection of each."""
        parts = decompose(self.objects(maps[0]), maps[0], self.tolerance_px)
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
