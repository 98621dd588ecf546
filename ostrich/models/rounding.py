"""Rounds a network's weights to the steps of int8, so that its outputs move the least.

Each weight's error is made up for by those not yet rounded, as in GPTQ (Frantar et al. 2022), and
last by the bias. Plain rounding shifts the maps of bright, even areas: glass would grow nuclei.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

STEPS = 64  # to either side of zero: CPUs without VNNI saturate on full 8-bit weights
_SAMPLES, _DAMPING = 1000, 0.003  # places in each patch, at most; of the inputs' mean variance


def _places(layer: nn.Conv2d, inputs: Tensor) -> Tensor:
    """What the layer sees at some places, with a 1 for its bias, as (place, input)."""
    (tall, wide), (down, across) = layer.kernel_size, layer.stride
    windows = inputs[0].unfold(1, tall, down).unfold(2, wide, across)
    count, lots = windows.shape[1] * windows.shape[2], torch.Generator().manual_seed(0)
    places = torch.randperm(count, generator=lots)[: min(_SAMPLES, count // 4 + 1)]
    rows, columns = places // windows.shape[2], places % windows.shape[2]
    return F.pad(windows[:, rows, columns].transpose(0, 1).flatten(1), (0, 1), value=1)


def _round(layer: nn.Conv2d, moments: Tensor) -> None:
    weight, exact = layer.weight.flatten(1).double(), layer.weight.flatten(1).double()
    mean = moments[-1, :-1] / moments[-1, -1]
    spread = moments[:-1, :-1] / moments[-1, -1]
    if layer.bias is not None:
        spread = spread - mean.outer(mean)
    spread = spread + (_DAMPING * spread.diag().mean() + 1e-9) * torch.eye(len(spread))
    carry = torch.linalg.cholesky(torch.cholesky_inverse(torch.linalg.cholesky(spread)), upper=True)
    largest, where = weight.abs().max(1)
    step = largest.clamp(min=1e-12) / STEPS
    for at in range(weight.shape[1]):
        rounded = (weight[:, at] / step).round().clamp(-STEPS, STEPS) * step
        rounded = torch.where(where == at, exact[:, at], rounded)  # the largest one sets the step
        error = (weight[:, at] - rounded) / carry[at, at]
        weight[:, at:].addr_(error, carry[at, at:], alpha=-1)
    layer.weight.copy_(weight.view(layer.weight.shape))
    if layer.bias is not None:
        layer.bias += ((exact - weight) @ mean).float()


@torch.no_grad()
def round_weights(network: nn.Module, patches: Tensor) -> None:
    """In place, in every convolution that `network` runs on these patches."""
    moments: dict[nn.Conv2d, Tensor] = {}

    def record(layer: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        places = _places(layer, inputs[0])
        moments[layer] = moments.get(layer, 0) + (places.T @ places).double()

    layers = (one for one in network.modules() if isinstance(one, nn.Conv2d))
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    for patch in patches:
        network(patch[None])
    for hook in hooks:
        hook.remove()
    for layer, own in moments.items():
        _round(layer, own)
