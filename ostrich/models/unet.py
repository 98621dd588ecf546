"""A U-Net on a ResNet-18, whose maps are half as fine as its image.

The encoder's layers are named as timm names them, so that it can start from ImageNet's weights.
"""

import copy

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

from ostrich.models.generator import smoothed
from ostrich.models.layouts import Doubling, Entry, abreast, planes
from ostrich.models.spec import UNetTopology

_STEM = 64
_CONTRAST = 2.2  # takes [-1, 1] to about the scale of ImageNet's images


def _convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)


def _normed(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(_convolution(inputs, outputs, size, stride), nn.BatchNorm2d(outputs))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = _normed(inputs, outputs, 3, stride)
        self.conv2, self.bn2 = _normed(outputs, outputs, 3)
        self.downsample = _normed(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        change = self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x)))))
        return F.relu(change + self.downsample(x))


class _Encoder(nn.Module):
    def __init__(self, topology: UNetTopology) -> None:
        super().__init__()
        self.conv1, self.bn1 = _normed(topology.image_channels, _STEM, 7, 2)
        self.relu: nn.Module = nn.ReLU()
        self.channels = [_STEM, *(_STEM << depth for depth in range(len(topology.blocks)))]
        for depth, count in enumerate(topology.blocks, 1):
            inputs, outputs = self.channels[depth - 1 : depth + 1]
            blocks = (_Residual(outputs if n else inputs, outputs) for n in range(count))
            self.add_module(f"layer{depth}", nn.Sequential(*blocks))

    def forward(self, image: Tensor) -> list[Tensor]:
        levels = [self.relu(self.bn1(self.conv1(image)))]
        x = F.max_pool2d(levels[0], 3, 2, 1)
        for depth in range(1, len(self.channels)):
            x = self.get_submodule(f"layer{depth}")(x)
            levels.append(x)
        return levels


class _Rise(nn.Module):
    """Doubles the resolution, and joins the encoder's level beside it."""

    def __init__(self, below: int, beside: int, outputs: int) -> None:
        super().__init__()
        self.below, self.beside = _normed(below, outputs, 1), _normed(beside, outputs, 1)
        self.doubled: nn.Module = nn.Upsample(scale_factor=2)
        self.mix = _normed(outputs, outputs, 3)

    def forward(self, below: Tensor, beside: Tensor) -> Tensor:
        joined = self.doubled(self.below(below)) + self.beside(beside)
        return F.relu(self.mix(F.relu(joined)))


class UNet(nn.Module):
    """Maps an image in [-1, 1] to the maps, and to the features that they were read from."""

    def __init__(self, topology: UNetTopology) -> None:
        super().__init__()
        self.topology = topology
        self.encoder = _Encoder(topology)
        *beside, deepest = self.encoder.channels
        below = [*topology.decoder[1:], deepest]
        self.rises = nn.ModuleList(map(_Rise, below, beside, topology.decoder, strict=True))
        self.exit = nn.Conv2d(topology.decoder[0], topology.map_channels, 1)

    def features(self, image: Tensor) -> Tensor:
        *levels, x = self.encoder(image)
        for rise, level in zip(reversed(self.rises), reversed(levels), strict=True):
            x = rise(x, level)
        return x

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(_CONTRAST * image)
        return self.exit(features), features


class FoldedUNet(nn.Module):
    """From uint8 patches (n, rows, columns, channels) to the fields of a `Prediction`."""

    @torch.no_grad()
    def __init__(self, network: UNet, head: nn.Conv2d | None = None) -> None:
        super().__init__()
        self.network, self.types = copy.deepcopy(network).cpu().eval(), copy.deepcopy(head)
        for module in list(self.network.modules()):
            layers = list(module.named_children())
            for (first, convolution), (second, norm) in zip(layers, layers[1:], strict=False):
                if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                    module.add_module(first, fuse_conv_bn_eval(convolution, norm))
                    module.add_module(second, nn.Identity())
            if isinstance(module, _Rise):
                module.doubled = Doubling()
        encoder = self.network.encoder
        weight, bias = encoder.conv1.parameters()
        bias.add_(weight.mul_(_CONTRAST / 127.5).sum((1, 2, 3)) / 2)
        encoder.conv1 = Entry(weight, bias, weight.shape[3] // 2, rectified=True)
        encoder.relu = nn.Identity()
        self.requires_grad_(False).eval()

    def forward(self, patches: Tensor) -> tuple[Tensor, ...]:
        last = self.network.exit
        image = patches.to(last.weight.dtype).permute(0, 3, 1, 2) - 128  # whole, for int8
        features = self.network.features(abreast(image))
        types = [] if self.types is None else [self.types(features).float()]
        features = features.permute(0, 2, 3, 1).float()
        maps = planes(features @ last.weight.flatten(1).T.float())
        return smoothed(maps + last.get_parameter("bias").float()[:, None, None]), *types
