"""The paired transport cost: how far F(x) lies from the maps of x's own labels."""

import torch
from torch import Tensor
from torch.nn import functional as F

from ostrich.models import spec
from ostrich.models.generator import smoothed
from ostrich.training.recipe import LossWeights
from ostrich.training.targets import DOWN, RIGHT, TYPE


def paired_loss(maps: Tensor, targets: Tensor, weights: LossWeights) -> Tensor:
    maps = smoothed(maps.to(torch.float32, memory_format=torch.contiguous_format))
    inside, depth, _, _, pull, contact, known, _, _ = targets.unbind(1)
    logit, stress = spec.LOGIT_GAIN * maps[:, 0], 1 + weights.contact * contact
    probability = logit.sigmoid()
    found, true = probability * known, inside * known
    dice = (2 * (found * inside).sum() + 1) / (found.sum() + true.sum() + 1)
    error = weights.foreground * F.binary_cross_entropy_with_logits(logit, inside, reduction="none")
    error = error * known * (1 + weights.small * pull**2)
    if maps.shape[1] == spec.DISTANCE:
        depth_error = F.smooth_l1_loss(maps[:, 1], depth, reduction="none", beta=0.2)
        error = error + weights.distance * stress * known * depth_error
    elif maps.shape[1] == spec.OFFSETS:
        miss_px = spec.OFFSET_GAIN * maps[:, 1:] - targets[:, DOWN : RIGHT + 1]
        miss_px = (miss_px.square().sum(1) + 0.25).sqrt() - 0.5
        # Only pixels that will vote need to know where to.
        voting = torch.maximum(inside, probability.detach())
        error = error + weights.offsets * stress * pull * voting * miss_px
    return error.mean() + weights.dice * (1 - dice)


def type_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The cross-entropy of coarse maps of cell types, around the points that have one."""
    stride_px = targets.shape[-1] // logits.shape[-1]
    types = (255 * targets[:, TYPE, None]).round()
    numbers = torch.arange(1, logits.shape[1] + 1, device=logits.device)[:, None, None]
    shares = F.avg_pool2d((types == numbers).float(), stride_px)
    return -(shares * logits.float().log_softmax(1)).sum(1).mean()
