"""Stain vectors and colour deconvolution, by QuPath's definitions."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Rgb = tuple[float, float, float]

HEMATOXYLIN: Rgb = (0.65, 0.70, 0.29)
EOSIN: Rgb = (0.2159, 0.8012, 0.5581)
DAB: Rgb = (0.27, 0.57, 0.78)
WHITE: Rgb = (255, 255, 255)


@dataclass(frozen=True)
class Stains:
    """Two stains, by name and direction in optical density, and the colour of bare glass."""

    names: tuple[str, str]
    vectors: tuple[Rgb, Rgb]
    background: Rgb = WHITE

    def mixing(self) -> NDArray[np.float64]:
        """Rows are the unit vectors of the two stains and of their residual."""
        rows = np.array([*self.vectors, np.cross(*self.vectors)])
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def lookup(self) -> NDArray[np.float64]:
        """What each value of each colour channel adds to each stain: (stain, channel, value)."""
        density = optical_density(np.arange(256)[:, None], self.background)
        return np.linalg.inv(self.mixing()).T[:2, :, None] * density.T


HE = Stains(("Hematoxylin", "Eosin"), (HEMATOXYLIN, EOSIN))
HDAB = Stains(("Hematoxylin", "DAB"), (HEMATOXYLIN, DAB))


def has_eosin(names: Iterable[str] | None) -> bool:
    """Whether stains of these names make a slide H&E."""
    return any("eosin" in name.casefold() for name in names or ())


def density_table(background: Rgb) -> NDArray[np.float32]:
    """The optical density of each value of each colour channel: (channel, value)."""
    return optical_density(np.arange(256)[:, None], background).T.astype(np.float32)


def optical_density(rgb: NDArray, background: Rgb = WHITE) -> NDArray[np.float64]:
    """Base 10, and never negative. Colour is the last axis."""
    return np.maximum(0, -np.log10(np.maximum(rgb, 1) / np.array(background)))
