"""Random numbers for each patch of a batch, shaped to broadcast over it."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F


def uniform(batch: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return torch.empty(len(batch), channels, 1, 1, device=batch.device).uniform_(low, high)


def log_uniform(batch: Tensor, low: float, high: float, channels: int = 1) -> Tensor:
    return uniform(batch, math.log(low), math.log(high), channels).exp()


def chance(batch: Tensor, share: float) -> Tensor:
    """1 for that share of the patches, and 0 for the others."""
    return (uniform(batch, 0, 1) < share).float()


def field(batch: Tensor, grain_px: float) -> Tensor:
    """Smooth noise with a standard deviation near 1."""
    knots = int(batch.shape[-1] / grain_px) + 2
    noise = torch.randn(len(batch), 1, knots, knots, device=batch.device)
    return F.interpolate(noise, batch.shape[-2:], mode="bicubic")


def for_some(share: float, change: Callable[..., Tensor], batch: Tensor, *others: Tensor) -> Tensor:
    """The batch, with `change(batch, *others)` in place of that share of its patches.

    A GPU replays its steps with fixed shapes, so it changes the expected number of patches,
    rounded up, and keeps each change by the chance that makes up for the rounding.
    """
    if not share:
        return batch
    if batch.device.type == "cpu":
        if not len(which := chance(batch, share).flatten().nonzero()[:, 0]):
            return batch
        return batch.index_copy(0, which, change(*(one[which] for one in (batch, *others))))
    expected = min(share, 1) * len(batch)
    which = torch.rand(len(batch), device=batch.device).argsort()[: math.ceil(expected)]
    own = [one[which] for one in (batch, *others)]
    kept = chance(own[0], expected / len(which)) > 0
    return batch.index_copy(0, which, torch.where(kept, change(*own), batch[which]))
