"""A trained generator rewritten for speed: the same maps, with no inverse.

BatchNorm is folded into the convolution before it, each squeeze and mix into one strided
convolution per half, and the last mix computes only the channels that become maps.
"""

import copy
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ostrich.models.generator import Coupling, Generator, Level, smoothed, unwoven, woven
from ostrich.models.layouts import Entry, abreast, planes, unsqueezed


def _convolution(weight: Tensor, bias: Tensor | None = None) -> nn.Conv2d:
    outputs, inputs, size, _ = weight.shape
    layer = nn.Conv2d(inputs, outputs, size, stride=size, bias=bias is not None)
    layer.load_state_dict({"weight": weight} | ({} if bias is None else {"bias": bias}))
    return layer


def _by_position(mix: Tensor, channels: int) -> Tensor:
    """The rows of a mix that unsqueeze into the first `channels`, as (down, across, c)."""
    return mix.unflatten(0, (-1, 2, 2))[:channels].permute(1, 2, 0, 3)


class _InnerLevel(nn.Module):
    def __init__(self, level: Level) -> None:
        super().__init__()
        entry = level.entry.weight.unflatten(1, (-1, 2, 2))
        self.entries = nn.ModuleList(_convolution(half) for half in entry.chunk(2))
        self.level = level
        exits = _by_position(level.exit.weight, entry.shape[1]).flatten(0, 2)
        self.exit = _convolution(exits[:, :, None, None])

    def forward(self, x: Tensor) -> Tensor:
        halves = self.level.couple(*(entry(x) for entry in self.entries))
        joined = torch.cat([half.permute(0, 2, 3, 1) for half in halves], 3).permute(0, 3, 1, 2)
        return unsqueezed(self.exit(joined).permute(0, 2, 3, 1))


class FoldedGenerator(nn.Module):
    """From uint8 patches (n, rows, columns, channels) to the fields of a `Prediction`."""

    @torch.no_grad()
    def __init__(self, generator: Generator, head: nn.Conv2d | None = None) -> None:
        super().__init__()
        topology = self.topology = generator.topology
        self.level = copy.deepcopy(generator.levels).cpu().eval()
        for module in list(self.level.modules()):
            if isinstance(module, Coupling):
                module.first = fuse_conv_bn_eval(module.first, module.norm)
                module.norm = cast(nn.BatchNorm2d, nn.Identity())
            elif isinstance(module, Level) and module.inner is not None:
                module.inner = cast(Level, _InnerLevel(module.inner))
        entry = self.level.entry.weight.unflatten(1, (-1, 2, 2))[:, : topology.image_channels]
        self.entries = nn.ModuleList(
            Entry(half / 127.5, -half.sum((1, 2, 3))) for half in entry.chunk(2)
        )
        exits = _by_position(self.level.exit.weight, topology.map_channels).transpose(0, 1)
        self.exits = nn.ParameterList(half.contiguous() for half in exits.flatten(0, 2).T.chunk(2))
        self.types = nn.ModuleList()
        if head is not None and topology.squeeze == "checkerboard":
            squeezed = torch.pixel_unshuffle(head.weight, 2)
            rest = self.level.exit.weight[4 * topology.map_channels :]
            halves = torch.einsum("tsrc,sh->thrc", squeezed, rest).chunk(2, 1)
            self.types.extend(_convolution(half, head.get_parameter("bias") / 2) for half in halves)
        self.requires_grad_(False).eval()

    def forward(self, patches: Tensor) -> tuple[Tensor, ...]:
        image = patches.to(next(self.entries.parameters()).dtype).permute(0, 3, 1, 2)
        image = abreast(woven(image, self.topology))
        halves = self.level.couple(*(entry(image) for entry in self.entries))
        types = (
            [(self.types[0](halves[0]) + self.types[1](halves[1])).float()] if self.types else []
        )
        a, b = (
            # Coarse maps would have ties, so the last layer stays in float32.
            half.permute(0, 2, 3, 1).float() @ matrix.float()
            for half, matrix in zip(halves, self.exits, strict=True)
        )
        return smoothed(unwoven(planes(a + b, 2), self.topology)), *types
