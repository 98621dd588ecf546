"""Layers that give the usual values in ways that ONNX Runtime's int8 kernels are fast at.

Those keep channels last, want inputs in multiples of four, and pay for each run that they copy.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_ABREAST = 4


def _sides(x: Tensor) -> tuple[int, ...]:
    """Of all axes but the batch, as constants of an exported graph."""
    return tuple(map(int, x.shape[1:]))


def abreast(image: Tensor) -> Tensor:
    """(n, channels, rows, columns), with every four pixels of a row as the channels of one."""
    channels, rows, columns = _sides(image)
    grouped = image.permute(0, 2, 3, 1).reshape(-1, rows, columns // _ABREAST, _ABREAST * channels)
    return grouped.permute(0, 3, 1, 2)


class Entry(nn.Module):
    """A convolution of stride 2 with these weights, for an image that is `abreast`."""

    def __init__(
        self, weight: Tensor, bias: Tensor, padding: int = 0, *, rectified: bool = False
    ) -> None:
        super().__init__()
        self.rectified = rectified  # int8 keeps a bit more if that follows at once
        size, cells = weight.shape[3], -(-padding // _ABREAST)
        width, before = _ABREAST * (2 * cells + 1), _ABREAST * cells - padding
        both = torch.cat([F.pad(weight, (at, width - size - at)) for at in (before, before + 2)])
        both = both.unflatten(3, (-1, _ABREAST)).permute(0, 4, 1, 2, 3).flatten(1, 2)
        outputs, inputs, rows, columns = both.shape
        self.layer = nn.Conv2d(inputs, outputs, (rows, columns), (2, 1), (padding, cells))
        self.layer.load_state_dict({"weight": both, "bias": bias.repeat(2)})

    def forward(self, grouped: Tensor) -> Tensor:
        pairs = self.layer(grouped)
        pairs = (F.relu(pairs) if self.rectified else pairs).permute(0, 2, 3, 1)
        rows, columns, channels = _sides(pairs)
        return pairs.reshape(-1, rows, 2 * columns, channels // 2).permute(0, 3, 1, 2)


class Doubling(nn.Module):
    """Repeats each row and column."""

    def forward(self, x: Tensor) -> Tensor:
        channels, rows, columns = _sides(x)
        x = x.permute(0, 2, 3, 1)
        x = torch.cat([x, x], 3).reshape(-1, rows, 2 * columns * channels)
        return torch.cat([x, x], 2).reshape(-1, 2 * rows, 2 * columns, channels).permute(0, 3, 1, 2)


def unsqueezed(x: Tensor) -> Tensor:
    """(n, rows, columns, 2 down × 2 across × c) to (n, c, 2 × rows, 2 × columns), channels last."""
    rows, columns, channels = _sides(x)
    x = x.reshape(-1, rows, columns, 2, channels // 2).transpose(2, 3)
    return x.reshape(-1, 2 * rows, 2 * columns, channels // 4).permute(0, 3, 1, 2)


def planes(x: Tensor, side: int = 1) -> Tensor:
    """(n, rows, columns, `side` across × `side` down × c) to (n, c, rows, columns), each whole."""
    rows, columns, channels = _sides(x)
    x = x.reshape(-1, side * columns, channels // side).transpose(1, 2)
    x = x.reshape(-1, side * rows, channels // side**2, side * columns)
    return x.transpose(1, 2)
