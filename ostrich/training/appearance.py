"""What other microscopes and scanners do to a patch: light, focus, noise and compression."""

from functools import cache, partial

import numpy as np
import torch
from scipy.fft import dct
from torch import Tensor
from torch.nn import functional as F

from ostrich.training.patches import blurred, redrawn
from ostrich.training.randomness import chance, field, for_some, log_uniform, uniform
from ostrich.training.recipe import Augmentation
from ostrich.training.staining import recolour, restain
from ostrich.training.targets import KNOWN, LOT, TARGETS

_YCC = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])


@cache
def _constants(device: torch.device) -> dict[str, Tensor]:
    arrays = {
        "to_ycc": _YCC,
        "to_rgb": np.linalg.inv(_YCC),
        "dct": np.kron(*[dct(np.eye(8), norm="ortho", axis=0)] * 2),
        "quantum": (12 + 8 * np.add.outer(np.arange(8), np.arange(8)).ravel()) / 255,
    }
    return {name: torch.tensor(array, device=device).float() for name, array in arrays.items()}


def cut_edge(image: Tensor, targets: Tensor, share: float) -> tuple[Tensor, Tensor]:
    """End the tissue along a straight line, as the edge of a scan does."""

    def cut(stack: Tensor) -> Tensor:
        line = torch.linspace(-1, 1, stack.shape[-1], device=stack.device)
        along = torch.where(chance(stack, 0.5) > 0, line[:, None], line[None, :])
        bare = along * (2 * chance(stack, 0.5) - 1) > uniform(stack, -0.8, 1)
        glass = torch.zeros_like(stack[..., :1, :1])
        glass[:, KNOWN] = 1
        glass[:, len(TARGETS) :] = uniform(
            stack, *((0.88, 1) if image.shape[1] == 3 else (0, 0.02))
        )
        return torch.where(bare, glass, stack)

    stack = for_some(share, cut, torch.cat([targets, image], 1))
    return stack[:, len(TARGETS) :], stack[:, : len(TARGETS)]


def _regained(image: Tensor, mpp: float) -> Tensor:
    image = image.clamp(min=1e-4) ** log_uniform(image, 1 / 1.5, 1.5)
    return image * log_uniform(image, 0.55, 1.8) * (0.25 * field(image, 25 / mpp)).exp()


def _uneven(image: Tensor, lot: Tensor) -> Tensor:
    """Dim nuclei beside bright ones."""
    change = uniform(lot, 0.3, 2.8) * (1.4 * redrawn(lot) - 0.3).clamp(-0.1, 0.9) * (lot > 0)
    return image * blurred(-change, 5).exp()


def _glowing(image: Tensor, mpp: float) -> Tensor:
    """Autofluorescence comes in dim patches of a nucleus's size, which are no nuclei."""
    shape = field(image, 7 / mpp) + 0.5 * field(image, 3 / mpp) - 0.4
    glow = uniform(image, 0, 0.08) * (uniform(image, 1, 6) * shape).sigmoid()
    return image + glow + uniform(image, 0, 0.08) * field(image, 25 / mpp).abs()


def _speckled(image: Tensor, mpp: float) -> Tensor:
    """Hot pixels, and bright grains far smaller than a nucleus."""
    grains = (8 * (field(image, 1 / mpp) - uniform(image, 2.6, 3.4))).sigmoid()
    return image + grains * uniform(image, 0.3, 1.5)


def relight(image: Tensor, targets: Tensor, settings: Augmentation, mpp: float) -> Tensor:
    """Vary a fluorescence channel's gain, curve and saturation, and add the glow of tissue."""
    image = for_some(settings.stain, partial(_regained, mpp=mpp), image)
    image = for_some(settings.stain / 2, _uneven, image, targets[:, LOT, None])
    image = for_some(0.5, partial(_glowing, mpp=mpp), image)
    image = image * torch.where(chance(image, settings.fade) > 0, uniform(image, 0.25, 1), 1)
    image = for_some(settings.litter, partial(_speckled, mpp=mpp), image)
    return image.minimum(torch.where(chance(image, 0.25) > 0, uniform(image, 0.7, 0.85), 1))


def _refocused(image: Tensor, mpp: float) -> Tensor:
    """Blur half the patches, and sharpen the others."""
    reach_px = round(1.5 / mpp)
    sigma_px = uniform(image, 0.15, 0.65).expand(-1, image.shape[1], 1, 1).reshape(-1, 1) / mpp
    steps = torch.arange(-reach_px, reach_px + 1, device=image.device)
    kernel = (-0.5 * (steps / sigma_px) ** 2).softmax(1)
    planes = F.pad(image, [reach_px] * 4, "reflect").flatten(0, 1)[None]
    for shaped in (kernel[:, None, :, None], kernel[:, None, None, :]):
        planes = F.conv2d(planes, shaped, groups=len(kernel))
    amount = torch.where(chance(image, 0.5) > 0, 1, uniform(image, -0.8, 0))
    return torch.lerp(image, planes.view(image.shape), amount)


def _compressed(image: Tensor) -> Tensor:
    """Quantise 8 × 8 cosine blocks and halve the colour resolution, as JPEG does."""
    constants = _constants(image.device)
    ycc = recolour(constants["to_ycc"], image)
    colour = F.interpolate(F.avg_pool2d(ycc[:, 1:], 2), scale_factor=2, mode="bilinear")
    ycc = torch.cat([ycc[:, :1], colour], 1)
    blocks = ycc.unflatten(3, (-1, 8)).unflatten(2, (-1, 8)).transpose(3, 4).flatten(4)
    quantum = constants["quantum"] * log_uniform(image, 0.15, 1.4)[..., None]
    blocks = ((blocks @ constants["dct"].T / quantum).round() * quantum) @ constants["dct"]
    ycc = blocks.unflatten(4, (8, 8)).transpose(3, 4).reshape(image.shape)
    return recolour(constants["to_rgb"], ycc)


def _bleeding(image: Tensor, mpp: float) -> Tensor:
    """Colour that is far coarser than brightness, as after strong or repeated compression."""
    constants = _constants(image.device)
    ycc = recolour(constants["to_ycc"], image)
    colour = torch.lerp(
        ycc[:, 1:], blurred(ycc[:, 1:], 2 * round(1 / mpp) + 1), uniform(image, 0.5, 1)
    )
    return recolour(constants["to_rgb"], torch.cat([ycc[:, :1], colour], 1))


def _at_20x(image: Tensor) -> Tensor:
    return F.interpolate(_compressed(F.avg_pool2d(image, 2)), scale_factor=2, mode="bicubic")


def vary(image: Tensor, targets: Tensor, settings: Augmentation, mpp: float) -> Tensor:
    """All changes of appearance, on patches in [0, 1] with pixels of `mpp` µm."""
    brightfield = image.shape[1] == 3
    image = (restain if brightfield else relight)(image, targets, settings, mpp)
    image = for_some(2 * settings.blur, partial(_refocused, mpp=mpp), image)

    def noisy(own: Tensor) -> Tensor:
        return own + uniform(own, 0, 1) ** 2 * (0.025 if brightfield else 0.06) * torch.randn_like(
            own
        )

    image = for_some(0.6, noisy, image)
    if brightfield:
        image = for_some(settings.jpeg, partial(_bleeding, mpp=mpp), image)
        image = for_some(settings.jpeg, _compressed, image)
        image = for_some(settings.blur / 2 * (mpp < 0.35), _at_20x, image)
    return image.clamp(0, 1)
