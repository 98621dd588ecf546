"""Trains the feature layer to tell nuclei from what lies around and between them."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn import functional as F

from ostrich.models.compositional.features import filtered
from ostrich.training.compositional.boxes import Crop
from ostrich.training.compositional.crowds import Nucleus, crowd

_CROWDS, _PIXELS_A_CROWD = 3000, 250
_ZOOMED, _LARGE_PX = 0.35, 45
_HIDDEN, _FEATURES = 48, 12
_STEPS, _BATCH = 4000, 1024


def pretrain(sets: list[list[Crop]], random: np.random.Generator) -> dict[str, NDArray]:
    """A set with more boxes is drawn from more often, though not in proportion."""

    def varied(crop: Crop) -> Crop:
        grows = random.random() < _ZOOMED and crop.sides_px.max() < _LARGE_PX
        return crop.zoomed(2 ** random.uniform(0, 1.1)) if grows else crop

    nuclei = [[Nucleus.guessed(varied(crop)) for crop in crops] for crops in sets]
    odds, responses, labels = np.sqrt([len(crops) for crops in sets]), [], []
    for index in random.choice(
        len(sets), min(_CROWDS, 20 * sum(map(len, sets))), p=odds / odds.sum()
    ):
        image, inside, weights = crowd(nuclei[index], random)
        picked = random.choice(image.size, _PIXELS_A_CROWD, p=weights.ravel() / weights.sum())
        responses.append(filtered(image)[:, picked].T)
        labels.append(inside.ravel()[picked])
    x, y = (torch.from_numpy(np.concatenate(one)).float() for one in (responses, labels))
    light = (x - x.mean(0)) / x.std(0)
    light = torch.stack([light[:, 0], 2 * (light[:, 1] - light[:, 3])], 1)  # and its contrast
    # Neighbouring filters are nearly alike, so the layer learns on their whitened responses.
    mean, (variances, axes) = x.mean(0), torch.linalg.eigh(torch.cov(x.T))
    whitening = axes / (variances + 1e-6).sqrt()
    x = (x - mean) @ whitening

    torch.manual_seed(int(random.integers(2**31)))
    first, second = nn.Linear(x.shape[1], _HIDDEN), nn.Linear(_HIDDEN, _FEATURES)
    # This keeps the features from shrinking to one dimension.
    recall = nn.Linear(_FEATURES, light.shape[1])
    optimiser = torch.optim.Adam(nn.ModuleList([first, second, recall]).parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=_STEPS)
    for _ in range(_STEPS):
        batch = torch.randint(len(x), (_BATCH,))
        vectors = F.normalize(second(F.relu(first(x[batch]))))
        loss = F.binary_cross_entropy_with_logits(12 * (0.55 - vectors[:, 0]), y[batch])
        loss = (
            loss
            + 0.02 * F.smooth_l1_loss(4 * recall(vectors), light[batch])
            + 0.3 * ((1 - y[batch]) * (1 - vectors[:, 0])).mean()
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    weight = first.weight @ whitening.T
    layers = {
        "first.weight": weight,
        "first.bias": first.bias - weight @ mean,
        "second.weight": second.weight,
        "second.bias": second.bias,
    }
    return {name: tensor.detach().numpy() for name, tensor in layers.items()}
