"""The steps from examples to a compositional model file."""

import numpy as np

from ostrich.datasets.examples import Example, resized
from ostrich.errors import DataError
from ostrich.models.compositional.features import cosines
from ostrich.models.storage import ModelFile
from ostrich.training.compositional.boxes import Crop, isolated_crops
from ostrich.training.compositional.kernels import foreground_threshold, learn_kernels
from ostrich.training.compositional.mixtures import MIXTURES, learn_mixtures
from ostrich.training.compositional.pretraining import pretrain

MPP = 0.5
MOST_BOXES = 3000


def chosen_crops(examples: list[Example], most_boxes: int) -> list[Crop]:
    crops = [crop for example in examples for crop in isolated_crops(example, MPP)]
    if len(crops) < MIXTURES:
        raise DataError(
            f"The annotations hold {len(crops)} boxes that touch neither another nor an edge. "
            f"Draw rectangles around at least {MIXTURES} isolated nuclei; 200 or more are better."
        )
    return [crops[n] for n in np.random.default_rng(0).permutation(len(crops))[:most_boxes]]


def fit_compositional(examples: list[Example], most_boxes: int = MOST_BOXES) -> ModelFile:
    crops, random = chosen_crops(examples, most_boxes), np.random.default_rng(0)
    arrays = pretrain([resized(one.image, one.mpp / MPP)[..., 0] for one in examples], random)
    arrays |= learn_kernels(crops, arrays, random)
    fits = [cosines(crop.pixels, arrays) for crop in crops]
    arrays |= learn_mixtures(crops, fits)
    header = {
        "mpp": MPP,
        "channels": 1,
        "boxes": len(crops),
        "threshold": foreground_threshold(crops, [1 - fit[0] for fit in fits]),
        "min_area_px": 0.6 * float(np.percentile([crop.sides_px.prod() for crop in crops], 3)),
    }
    return ModelFile(
        "compositional", header, {name: np.ascontiguousarray(one) for name, one in arrays.items()}
    )
