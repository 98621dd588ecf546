"""What other laboratories do to a brightfield patch: other stains, immunostains and dirt."""

from functools import cache, partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ostrich import stains
from ostrich.training.patches import blurred, redrawn
from ostrich.training.randomness import chance, field, for_some, log_uniform, uniform
from ostrich.training.recipe import Augmentation
from ostrich.training.targets import FOREGROUND, LOT

_ABSORBED = np.array([stains.HEMATOXYLIN, (0.07, 0.99, 0.11), stains.DAB])  # eosin as it looks
_LITTER = {
    "dust and carbon": (0.58, 0.58, 0.58),
    "melanin and iron": (0.35, 0.55, 0.76),
    "red cells": (0.1, 0.8, 0.58),
    "green dye": (0.88, 0.27, 0.38),
    "yellow dye and bile": (0.1, 0.25, 0.95),
}


@cache
def _constants(device: torch.device) -> dict[str, Tensor]:
    arrays = {
        "mix": _ABSORBED.T,
        "unmix": np.linalg.inv(_ABSORBED.T),
        "bluer": np.outer((0.2, -0.24, -0.14), (1, 0, 0)),  # haematoxylin as a counterstain
        "litter": np.array([*_LITTER.values()]),
    }
    return {name: torch.tensor(array, device=device).float() for name, array in arrays.items()}


def recolour(matrix: Tensor, image: Tensor) -> Tensor:
    return (matrix @ image.flatten(2)).view(image.shape)


def _shifted(density: Tensor) -> Tensor:
    constants = _constants(density.device)
    drift = 0.06 * torch.randn(len(density), 3, 3, device=density.device)
    mix = (constants["mix"] + drift) * log_uniform(density, 1 / 1.5, 1.5, 3).view(-1, 1, 3)
    return recolour(mix @ constants["unmix"], density)


def _nuclear_dab(texture: Tensor, inside: Tensor, lot: Tensor, mpp: float) -> Tensor:
    """From faint grains to nearly black, in none of the nuclei or in all."""
    positive = (lot > 0) * (redrawn(lot) < uniform(lot, -0.1, 1.1))
    strength = log_uniform(lot, 1, 7) * (-uniform(lot, 0.5, 2.5) * redrawn(lot)).exp()
    grains = (uniform(lot, 0, 0.5) * field(lot, 1.2 / mpp)).exp()
    stained = blurred(inside * positive * strength, 3) * grains
    return stained * torch.lerp(texture, torch.ones_like(texture), uniform(lot, 0, 0.6))


def _cellular_dab(texture: Tensor, inside: Tensor, lot: Tensor, mpp: float) -> Tensor:
    """In the cytoplasm and on the membranes, also of cells whose nucleus is in another section."""

    def membranes(cells: Tensor) -> Tensor:
        cells = F.pad(cells, (0, 1, 0, 1), "replicate")
        here = cells[..., :-1, :-1]
        return ((here != cells[..., 1:, :-1]) | (here != cells[..., :-1, 1:])).float()

    picked = lot * (redrawn(lot) < uniform(lot, 0.3, 1.5))
    lines = membranes(picked) + membranes(picked.mT) * (picked == 0) * chance(lot, 0.5)
    lines = blurred(lines, 2 * round(0.5 / mpp) + 1) * (0.5 / mpp)
    lines = lines * (1.5 * field(lot, 6 / mpp) + uniform(lot, -1, 2)).sigmoid()
    within = blurred((picked > 0) * (0.5 + redrawn(picked)), 5)
    within = torch.where(chance(lot, 0.5) > 0, within, (2 * field(lot, 30 / mpp) + 1).sigmoid())
    brown = lines * log_uniform(lot, 0.5, 6) * chance(lot, 0.7) * (0.4 + 0.6 * texture)
    brown = brown + within * texture * log_uniform(lot, 0.1, 1.6)
    grains = (uniform(lot, 0.1, 0.4) * field(lot, 1.2 / mpp)).exp()
    return brown * grains * (1 - blurred(inside, 3) * uniform(lot, 0.6, 1))


def _immunostained(density: Tensor, inside: Tensor, lot: Tensor, mpp: float) -> Tensor:
    """H&E without its eosin, with a counterstain that may be very pale, and with DAB."""
    constants, sides = _constants(density.device), (2, 3)
    glass = density.amin((1, 2, 3), keepdim=True).clamp(max=0.5)
    h, e, dab = recolour(constants["unmix"], density - glass).clamp(min=0).split(1, 1)
    is_he = (lot.amax(sides, True) > 0) & (e.mean(sides, True) > 0.5 * dab.mean(sides, True))
    h = h * (inside.sum(sides, True) + 1) / ((h * inside).sum(sides, True) + 1).clamp(min=1)
    e = (e / (e.mean(sides, True) + 0.1)).clamp(max=3)
    cellular = chance(lot, 0.45)
    brown = torch.where(
        cellular > 0,
        _cellular_dab(0.6 * e + 0.6 * h, inside, lot, mpp),
        _nuclear_dab(h.clamp(max=2), inside, lot, mpp) + e * uniform(lot, 0, 1) ** 3 * 0.25,
    )
    palest = torch.lerp(log_uniform(lot, 0.16, 1.4), log_uniform(lot, 0.3, 1.6), cellular)
    blue = (h ** uniform(lot, 0.8, 1.5) + e * uniform(lot, 0, 0.15)) * palest
    amounts = torch.cat([blue, e * uniform(lot, -0.01, 0.03), brown], 1)
    mix = constants["mix"] + constants["bluer"] * uniform(lot, 0, 1.1)[:, 0]
    # A real immunostain stays as it is, and so does a patch with no outline to scale by.
    return torch.where(is_he, recolour(mix, amounts), density)


def _littered(density: Tensor, inside: Tensor, mpp: float) -> Tensor:
    """Specks, grains, smears and fibres of something that is no nucleus, beside those that are."""
    colours = _constants(density.device)["litter"]
    kind = torch.randint(len(colours), (len(density),), device=density.device)
    coarse = uniform(density, 0, 1) * torch.where(kind < 2, 0.45, 1)[:, None, None, None]
    shape = torch.lerp(field(density, 1 / mpp), field(density, 4.5 / mpp), coarse)
    shape = shape + 0.7 * field(density, 14 / mpp) - uniform(density, 1.1, 2.2)
    fibres = uniform(density, 0.2, 1) - 10 * field(density, 40 / mpp).abs()
    shape = torch.where(chance(density, 0.2) > 0, fibres, shape)
    amount = (log_uniform(density, 3, 14) * shape).sigmoid() * log_uniform(density, 0.6, 4)
    return density + colours[kind][:, :, None, None] * amount * (1 - inside)


def _overstained(density: Tensor) -> Tensor:
    """So dark that stray light in the scanner leaves nuclei nearly black, with little colour."""
    flare = uniform(density, 0.04, 0.13)
    return -((1 - flare) * (-density * log_uniform(density, 1.3, 2.6)).exp() + flare).log()


def restain(image: Tensor, targets: Tensor, settings: Augmentation, mpp: float) -> Tensor:
    """Shift, fade and deepen the stains, turn some patches into immunostains, and soil some."""
    inside, lot = targets[:, FOREGROUND, None], targets[:, LOT, None]
    density = -image.clamp(min=0.01).log()
    faded = torch.where(chance(image, settings.fade) > 0, uniform(image, 0.25, 1), 1)
    density = for_some(settings.dab, partial(_immunostained, mpp=mpp), density * faded, inside, lot)
    density = for_some(settings.stain, _shifted, density)
    density = for_some(settings.fade / 2, _overstained, density)
    density = for_some(settings.litter, partial(_littered, mpp=mpp), density, inside)
    tint = uniform(image, -0.06, 0.16) + uniform(image, -0.04, 0.04, 3)
    image = (-density - tint * chance(image, settings.stain)).exp().clamp(0, 1)
    return for_some(settings.grey, lambda own: own.mean(1, True).expand_as(own), image)
