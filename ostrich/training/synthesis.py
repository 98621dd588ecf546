"""Draws the tissue that belongs to a label image."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional as F

from ostrich.datasets.examples import resized
from ostrich.models.embedding import Z_STRIDE_PX, Embedding
from ostrich.models.generator import Generator, smoothed
from ostrich.training.targets import target_maps


@torch.no_grad()
def synthesize(
    generator: Generator,
    embedding: Embedding,
    labels: NDArray[np.integer],
    *,
    mpp: float,
    zoom: float,
    like: NDArray[np.uint8] | None = None,
) -> NDArray[np.uint8]:
    """An image of the labels' size. z is sampled, or embedded from `like`, mirrored to fit.

    `zoom` takes the labels to the model's scale, at which `like` is given.
    """
    topology = generator.topology
    drawn = resized(target_maps(labels, mpp=mpp)[..., : topology.map_channels], zoom)
    rows, columns = drawn.shape[:2]
    size = np.array([rows, columns]) + np.negative([rows, columns]) % max(
        topology.stride_px, Z_STRIDE_PX
    )

    def fitted(pixels: NDArray[np.uint8]) -> torch.Tensor:
        short = np.maximum(size - pixels.shape[:2], 0)
        padded = np.pad(pixels, ((0, short[0]), (0, short[1]), (0, 0)), "symmetric")
        return torch.tensor(padded[: size[0], : size[1]]).permute(2, 0, 1)[None] / 255

    z = (
        torch.randn(1, embedding.channels, *size // Z_STRIDE_PX)
        if like is None
        else embedding(2 * fitted(like) - 1)
    )
    image = smoothed(embedding.draw(generator, fitted(drawn), z))[..., :rows, :columns]
    image = F.interpolate(image, labels.shape, mode="bicubic")
    return (127.5 * (image[0] + 1)).round().clamp(0, 255).byte().permute(1, 2, 0).numpy()
