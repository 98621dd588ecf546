"""The Ostrich generator F, with its exact inverse G beside each forward pass."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ostrich.models.spec import LOGIT_GAIN, OFFSETS, Topology

Halves = tuple[Tensor, Tensor]


class Mix(nn.Module):
    """An invertible 1 × 1 convolution."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(nn.init.orthogonal_(torch.empty(channels, channels)))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(x, self.weight[:, :, None, None])

    def inverse(self, y: Tensor) -> Tensor:
        weight = self.weight.double()
        inverse = weight.T
        for _ in range(4):  # Newton's method is exact this near orthogonal, and stalls no GPU
            inverse = 2 * inverse - inverse @ weight @ inverse
        return F.conv2d(y, inverse.to(y.dtype)[:, :, None, None])

    @torch.no_grad()
    def orthogonalise(self) -> None:
        """One Newton-Schulz step. Left free, the matrix drifts until its inverse is useless."""
        w = self.weight
        w.copy_(torch.addmm(w, w, w.T @ w, beta=1.5, alpha=-0.5))


class Coupling(nn.Module):
    """Adds a function of one half of the channels to the other half, then swaps the halves."""

    def __init__(self, half: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.Conv2d(half, hidden, 3, padding=1, bias=False)
        self.norm = nn.BatchNorm2d(hidden)
        self.last = nn.Conv2d(hidden, half, 3, padding=1)
        for parameter in self.last.parameters():
            nn.init.zeros_(parameter)

    def shift(self, kept: Tensor) -> Tensor:
        return self.last(F.relu(self.norm(self.first(kept))))

    def forward(self, kept: Tensor, moved: Tensor) -> Halves:
        return moved + self.shift(kept), kept

    def inverse(self, moved: Tensor, kept: Tensor) -> Halves:
        return kept, moved - self.shift(kept)


class Couplings(nn.ModuleList):
    def __init__(self, count: int, half: int, hidden: int) -> None:
        super().__init__(Coupling(half, hidden) for _ in range(count))

    def forward(self, a: Tensor, b: Tensor) -> Halves:
        for coupling in self:
            a, b = coupling(a, b)
        return a, b

    def inverse(self, a: Tensor, b: Tensor) -> Halves:
        for coupling in reversed(self):
            a, b = cast(Coupling, coupling).inverse(a, b)
        return a, b


class Level(nn.Module):
    """Squeeze, mix, couplings, the inner level on half the channels, couplings, mix, unsqueeze."""

    def __init__(self, topology: Topology, depth: int = 0) -> None:
        super().__init__()
        channels, hidden = topology.width << depth, topology.hidden[depth]
        before, after = topology.couplings[depth]
        self.entry = Mix(channels)
        self.before = Couplings(before, channels // 2, hidden)
        self.inner = Level(topology, depth + 1) if depth + 1 < len(topology.hidden) else None
        self.after = Couplings(after, channels // 2, hidden)
        self.exit = Mix(channels)

    def couple(self, a: Tensor, b: Tensor) -> Halves:
        a, b = self.before(a, b)
        if self.inner is not None:
            a = self.inner(a)
        return self.after(a, b)

    def uncouple(self, a: Tensor, b: Tensor) -> Halves:
        a, b = self.after.inverse(a, b)
        if self.inner is not None:
            a = self.inner.inverse(a)
        return self.before.inverse(a, b)

    def forward(self, x: Tensor) -> Tensor:
        a, b = self.entry(F.pixel_unshuffle(x, 2)).chunk(2, 1)
        return F.pixel_shuffle(self.exit(torch.cat(self.couple(a, b), 1)), 2)

    def inverse(self, y: Tensor) -> Tensor:
        a, b = self.exit.inverse(F.pixel_unshuffle(y, 2)).chunk(2, 1)
        return F.pixel_shuffle(self.entry.inverse(torch.cat(self.uncouple(a, b), 1)), 2)


class Generator(nn.Module):
    """Maps an image in [-1, 1] to the maps y and to the rest of its information, and back."""

    def __init__(self, topology: Topology) -> None:
        super().__init__()
        self.topology = topology
        self.levels = Level(topology)

    def forward(self, image: Tensor) -> Halves:
        padding = self.topology.width // 4 - self.topology.image_channels
        padded = F.pad(woven(image, self.topology), (0, 0, 0, 0, 0, padding))
        out = unwoven(self.levels(padded), self.topology)
        return out[:, : self.topology.map_channels], out[:, self.topology.map_channels :]

    def inverse(self, maps: Tensor, rest: Tensor) -> Tensor:
        padded = self.levels.inverse(woven(torch.cat([maps, rest], 1), self.topology))
        return unwoven(padded[:, : self.topology.image_channels], self.topology)


def woven(x: Tensor, topology: Topology) -> Tensor:
    """The spatially-constrained squeeze: lay x out so that squeezing it stacks its quadrants."""
    if topology.squeeze == "checkerboard":
        return x
    channels, rows, columns = map(int, x.shape[1:])
    quadrants = x.reshape(-1, 2, rows // 2, 2, columns // 2)
    return quadrants.permute(0, 2, 1, 4, 3).reshape(-1, channels, rows, columns)


def unwoven(x: Tensor, topology: Topology) -> Tensor:
    if topology.squeeze == "checkerboard":
        return x
    channels, rows, columns = map(int, x.shape[1:])
    cells = x.reshape(-1, rows // 2, 2, columns // 2, 2)
    return cells.permute(0, 2, 1, 4, 3).reshape(-1, channels, rows, columns)


def bounded(y: Tensor) -> Tensor:
    """y on the scale of a drawn map, with the foreground as a probability."""
    y = smoothed(y.to(torch.float32, memory_format=torch.contiguous_format))
    return torch.cat([(LOGIT_GAIN * y[:, :1]).sigmoid(), y[:, 1:]], 1)


def smoothed(y: Tensor) -> Tensor:
    """The maps that are decoded: y without the 2 × 2 pattern that unsqueezing leaves in it.

    Offsets stay as they are, since they jump from one nucleus to the next.
    """
    if int(y.shape[1]) == OFFSETS:
        return torch.cat([smoothed(y[:, :1]), y[:, 1:]], 1)
    for padding in (1, 0):
        y = F.avg_pool2d(y, 2, 1, padding, count_include_pad=False)
    return y
