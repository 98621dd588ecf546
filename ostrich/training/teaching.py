"""Targets that a teacher has a share in, and that it fills in where nobody has annotated."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import expit, softmax
from torch import nn
from torch.nn import functional as F

from ostrich.datasets.examples import Example, resized, resized_labels
from ostrich.models.decoding import decode
from ostrich.models.generator import smoothed
from ostrich.models.model import Prediction
from ostrich.models.network_file import Network
from ostrich.models.spec import CELL_TYPES, LOGIT_GAIN, TYPE_STRIDE_PX, ModelSpec
from ostrich.models.tone import toned
from ostrich.training.precision import low_precision
from ostrich.training.targets import (
    CONTACT,
    DISTANCE,
    FOREGROUND,
    KNOWN,
    LOT,
    PULL,
    TYPE,
    example_targets,
    target_maps,
)

_MIRRORED_PX = 16
_SURE = 0.6  # the least probability of a type that is taught


@torch.no_grad()
def whole_maps(
    network: Network, spec: ModelSpec, example: Example, head: nn.Module | None = None
) -> Prediction:
    """The maps of a whole example in one pass, and with `head` those of types, equally fine."""
    device, topology = next(network.parameters()).device, spec.topology
    pixels = resized(example.image, example.mpp / spec.mpp * topology.detail)
    pixels = toned(pixels, spec.gamma)
    sides = np.array(pixels.shape[:2]) // topology.detail
    after = (_MIRRORED_PX + -sides % topology.stride_px + sides) * topology.detail
    margins = [(_MIRRORED_PX * topology.detail, one) for one in after - pixels.shape[:2]]
    padded = torch.tensor(np.pad(pixels, [*margins, (0, 0)], "symmetric"), device=device)
    with low_precision(device):
        maps, rest = network(padded[None].permute(0, 3, 1, 2) / 127.5 - 1)
        types = [F.interpolate(head(rest), scale_factor=TYPE_STRIDE_PX)] if head else []
    rows, columns = (slice(_MIRRORED_PX, _MIRRORED_PX + side) for side in sides)
    return Prediction(
        *(
            one[0, :, rows, columns].float().cpu().numpy()
            for one in (smoothed(maps.float()), *types)
        )
    )


def _sure_types(logits: NDArray[np.float32], labels: NDArray[np.int32]) -> NDArray[np.int64]:
    """For each label, its place in `CELL_TYPES` from 1, or 0."""
    sums = np.array([np.bincount(labels.ravel(), one.ravel()) for one in softmax(logits, 0)])
    sums[:, 0] = 0
    return (1 + sums.argmax(0)) * (sums.max(0) > _SURE * sums.sum(0))


@dataclass(frozen=True)
class Teacher:
    network: Network
    spec: ModelSpec
    share: float
    head: nn.Module | None = None  # with it, the teacher types the nuclei of examples without types

    def targets(self, example: Example) -> NDArray[np.uint8]:
        """The foreground is a blend. Offsets cannot be, so the teacher gives some of the cells."""
        own, shape = example_targets(example), example.labels.shape
        maps, types = whole_maps(self.network, self.spec, example, self.head)
        found = decode(maps, self.spec.thresholds, mpp=self.spec.mpp).labels
        labels = resized_labels(found, shape)
        if (
            types is not None
            and example.count
            and not np.isin(example.points.classes, CELL_TYPES).any()
        ):
            own[..., TYPE] = _sure_types(types, found)[labels]
        taught = target_maps(labels, mpp=example.mpp)
        logit = F.interpolate(torch.tensor(maps[None, :1]), shape, mode="bilinear")[0, 0].numpy()
        known, outlined = own[..., KNOWN] > 0, own[..., LOT] > 0
        # Where people marked nothing in a whole example, they mean to correct such a model.
        share = np.where(known, self.share * bool(example.count), 1)
        # Two points in one of the teacher's nuclei know better than it does.
        held = np.bincount(labels[tuple(example.bare_points.pixels.T)], minlength=labels.max() + 1)
        sound = (taught[..., PULL] > 0) & ((held[labels] < 2) | (labels == 0))
        yielded = (own[..., LOT] <= 255 * self.share) | (own[..., PULL] == 0)
        own[sound & yielded, DISTANCE : CONTACT + 1] = taught[
            sound & yielded, DISTANCE : CONTACT + 1
        ]
        blend = (1 - share) * own[..., FOREGROUND] + share * 255 * expit(LOGIT_GAIN * logit)
        own[..., FOREGROUND], own[..., KNOWN] = blend.round(), 255
        own[~outlined, LOT] = taught[~outlined, LOT]
        return own
