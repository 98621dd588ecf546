"""Isolated nuclei, put together into crowds in which it is known where each one ends."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.training.compositional.boxes import Crop

_SKEWS = np.linspace(-0.9, 0.9, 19)[:, None, None]  # of the ellipses that touch a box's four sides
_CROWDED, _MOST_NEIGHBOURS, _GLOWING = 0.6, 6, 0.3


@dataclass(frozen=True)
class Nucleus:
    """A crop, with what its box says of its pixels."""

    crop: Crop
    mask: NDArray[np.bool_]
    known: NDArray[
        np.bool_
    ]  # beyond the box, what is nearly as bright as its edge may be a nucleus

    @classmethod
    def guessed(cls, crop: Crop) -> Self:
        """The ellipse in the box that best holds the light, with its edge drawn to the light's."""
        smooth = ndimage.gaussian_filter(crop.pixels.astype(np.float32), 0.7)
        y, x = np.ix_(*((2 * np.arange(side) + 1) / side - 1 for side in crop.sides_px))
        radii = (x * x - 2 * _SKEWS * x * y + y * y) / (1 - _SKEWS**2)  # squared; 1 on the edge
        light, inside = smooth[crop.box], radii < 1.05
        even, share = np.minimum(light, np.percentile(light, 70)), inside.mean((1, 2))
        fit = (inside * (even - even.mean())).sum((1, 2)) / np.sqrt(share * (1 - share) + 1e-3)
        radius = radii[fit.argmax()]
        off_edge = np.abs(radius - 1.05)
        level = np.median(light[off_edge <= max(0.2, off_edge.min())])
        mask, box = np.zeros((2, *smooth.shape), bool)
        box[crop.box] = True
        mask[crop.box] = (radius < 0.7) | (radius < 1.5) & (light * np.exp(1.05 - radius) > level)
        return cls(crop, mask, ndimage.binary_dilation(box) | (smooth < 0.85 * level))

    @property
    def brightness(self) -> float:
        return float(self.crop.pixels[self.mask].mean()) + 1


def _neighbour(
    other: Nucleus, labels: NDArray, centre: NDArray, random: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The light and the mask of `other`, turned, and pushed out from `centre` until it is clear."""
    turns, angle = random.integers(4), random.uniform(0, 2 * np.pi)
    pixels, mask = np.rot90(other.crop.pixels, turns), np.rot90(other.mask, turns)
    own, way = np.argwhere(mask), np.array([np.cos(angle), np.sin(angle)])
    shift = centre - own.mean(0)
    while ndimage.map_coordinates(labels, (own + shift).T, order=0).any():
        shift += way
    shift += way * random.uniform(-2, 1)
    fading = np.exp(-((ndimage.distance_transform_edt(~mask) - 1).clip(0) ** 2) / 8)
    light, moved = (
        ndimage.affine_transform(plane, [1, 1], -shift, labels.shape, np.float32, order=0)
        for plane in (pixels * fading, mask)
    )
    return light, moved > 0


def crowd(
    nuclei: list[Nucleus], random: np.random.Generator
) -> tuple[NDArray[np.uint8], NDArray[np.bool_], NDArray[np.float64]]:
    """An image, its foreground with a gap between any two nuclei, and how much each pixel tells."""
    first = nuclei[random.integers(len(nuclei))]
    image: NDArray
    image, labels = first.crop.pixels.astype(np.float32), first.mask.astype(np.uint8)
    for label in range(
        2, 2 + random.integers(1, _MOST_NEIGHBOURS + 1) * (random.random() < _CROWDED)
    ):
        other = nuclei[random.integers(len(nuclei))]
        other = first if other.crop.sides_px.max() > 1.6 * first.crop.sides_px.max() else other
        light, mask = _neighbour(other, labels, first.crop.centre, random)
        light *= first.brightness / other.brightness * random.lognormal(-0.1, 0.35)
        power = random.uniform(2, 6)  # from nearly their sum to nearly the brighter
        image = (image**power + light**power) ** (1 / power)
        labels[mask & (labels == 0)] = label
    between = ndimage.minimum_filter(labels - 1, 3).astype(int) + 1 < ndimage.maximum_filter(
        labels, 3
    )
    overtopped = ndimage.grey_dilation(labels, footprint=ndimage.generate_binary_structure(2, 1))
    gap = between & (overtopped > labels)
    near = np.zeros_like(gap)
    near[tuple(slice(max(side.start - 3, 0), side.stop + 3) for side in first.crop.box)] = True
    glow = (random.random() < _GLOWING) * random.uniform(0, 0.2) * first.brightness
    image = (image * 2 ** random.uniform(-1, 1) + glow).clip(0, 255).round().astype(np.uint8)
    return image, (labels > 0) & ~gap, (first.known | (labels > 0)) * (1.0 + 2 * near + 9 * gap)
