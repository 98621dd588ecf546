"""The steps from examples to a compositional model file."""

import numpy as np

from ostrich.blas import one_blas_thread
from ostrich.datasets.examples import Example
from ostrich.errors import DataError
from ostrich.models.compositional.features import REACH_PX, cosines, foreground
from ostrich.models.spec import PATCH_PX
from ostrich.models.storage import ModelFile
from ostrich.training.compositional.boxes import Crop, isolated_crops
from ostrich.training.compositional.kernels import foreground_threshold, learn_kernels
from ostrich.training.compositional.mixtures import MIXTURES, learn_mixtures
from ostrich.training.compositional.pretraining import pretrain

MPP = 0.5
MOST_BOXES = 3000
_SMOOTHING_PX, _TOLERANCE_PX, _HOLE_DEPTH = 0.8, 2.0, 0.25


def chosen_crops(sets: list[list[Example]], most_boxes: int) -> list[list[Crop]]:
    """Equally many of each set, as far as it has them."""
    found = [[crop for one in own for crop in isolated_crops(one, MPP)] for own in sets]
    if (count := sum(map(len, found))) < MIXTURES:
        raise DataError(
            f"The annotations hold {count} boxes that touch neither another nor an edge. "
            f"Draw rectangles around at least {MIXTURES} isolated nuclei; 200 or more are better."
        )
    chosen: list[list[Crop]] = []
    for done, crops in enumerate(sorted(found, key=len)):
        quota = (most_boxes - sum(map(len, chosen))) // (len(found) - done)
        chosen.append([crops[n] for n in np.random.default_rng(0).permutation(len(crops))[:quota]])
    return chosen


@one_blas_thread()
def fit_compositional(sets: list[list[Example]], most_boxes: int = MOST_BOXES) -> ModelFile:
    chosen, random = chosen_crops(sets, most_boxes), np.random.default_rng(0)
    crops, arrays = [crop for own in chosen for crop in own], pretrain(chosen, random)
    arrays |= learn_kernels(crops, arrays, random)
    fits = [cosines(crop.pixels, arrays) for crop in crops]
    arrays |= learn_mixtures(crops, fits)
    header = {
        "mpp": MPP,
        "channels": 1,
        "detail": 1,
        "patch_px": PATCH_PX,
        "halo_px": REACH_PX + 4,  # with the smoothing
        "boxes": len(crops),
        "smoothing_px": _SMOOTHING_PX,
        "tolerance_px": _TOLERANCE_PX,
        "hole_depth": _HOLE_DEPTH,
        "threshold": foreground_threshold(crops, [foreground(fit, _SMOOTHING_PX) for fit in fits]),
        "min_area_px": 0.5 * float(np.percentile([crop.sides_px.prod() for crop in crops], 1)),
    }
    return ModelFile(
        "compositional", header, {name: np.ascontiguousarray(one) for name, one in arrays.items()}
    )
