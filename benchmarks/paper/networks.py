"""The networks that Ostrich is compared with."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ostrich.models.embedding import Z_STRIDE_PX, Embedding
from ostrich.models.generator import bounded
from ostrich.models.spec import Topology
from ostrich.training.critic import Critic
from ostrich.training.unpaired import Unpaired


def _block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        *(
            layer
            for channels in (inputs, outputs)
            for layer in (
                nn.Conv2d(channels, outputs, 3, padding=1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(),
            )
        )
    )


class UNet(nn.Module):
    """Gives a tuple, as the generator does. At these widths it has about as many parameters."""

    def __init__(
        self, inputs: int, outputs: int, widths: tuple[int, ...] = (16, 32, 64, 128)
    ) -> None:
        super().__init__()
        self.down = nn.ModuleList(map(_block, (inputs, *widths), widths, strict=False))
        self.up = nn.ModuleList(
            _block(fine + coarse, fine) for fine, coarse in zip(widths, widths[1:], strict=False)
        )
        self.head = nn.Conv2d(widths[0], outputs, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        skips = [self.down[0](x)]
        for block in self.down[1:]:
            skips.append(block(F.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for block in reversed(self.up):
            x = block(torch.cat([skips.pop(), F.interpolate(x, scale_factor=2)], 1))
        return self.head(x), x


class Cycles(Unpaired):
    """CycleGAN: G is a second network, with a critic of images and cycle losses.

    With an embedding it is Asym-CycleGAN, which has E and a critic of z as well.
    """

    def networks(self, topology: Topology) -> tuple[nn.ModuleDict, nn.ModuleDict]:
        z, hidden = self.terms.embedding, self.terms.hidden
        judged = {"maps": topology.map_channels, "images": topology.image_channels} | (
            {"z": z} if z else {}
        )
        helpers = nn.ModuleDict({"back": UNet(topology.map_channels + z, topology.image_channels)})
        if z:
            helpers["embed"] = nn.Sequential(
                nn.PixelUnshuffle(Z_STRIDE_PX), Embedding(topology, z, hidden).embed
            )
        return nn.ModuleDict(
            {name: Critic(channels, 0, hidden) for name, channels in judged.items()}
        ), helpers

    def _drawn(self, maps: Tensor, z: Tensor | None) -> Tensor:
        parts = [maps] if z is None else [maps, F.interpolate(z, scale_factor=Z_STRIDE_PX)]
        return self.helpers["back"](torch.cat(parts, 1))[0].tanh()

    def contests(
        self,
        generator: nn.Module,
        image: Tensor,
        outputs: tuple[Tensor, ...],
        maps: Tensor,
        real: Tensor,
    ) -> tuple[dict, Tensor]:
        z = self.helpers["embed"](image) if self.terms.embedding else None
        prior = None if z is None else torch.randn_like(z)
        drawn = self._drawn(real, prior)
        contests = {"maps": ((real,), (maps,)), "images": (((image + 1) / 2,), ((drawn + 1) / 2,))}
        cycles = F.l1_loss(self._drawn(maps, z), image) + F.l1_loss(
            bounded(generator(drawn)[0]), real
        )
        if z is not None:
            contests["z"] = (prior,), (z,)
            cycles = cycles + F.l1_loss(self.helpers["embed"](drawn), prior)
        return contests, 10 * self.terms.critic * cycles  # CycleGAN's own ratio to the critics
