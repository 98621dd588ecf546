"""Tells dust, fibres, bubbles and printed rings from small pieces of a specimen."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.slides.masks import Mask, box_mean, closed, shrunk

_FRAGMENT_PX, _CRUMB_PX, _CLUSTER_PX = 1250, 100, 40  # 0.02 mm², 40 µm square, and a few cells
_SMEAR_PX, _SMEAR_CELLS = 81, 4  # the side of a square, and how many cells in it make a smear


def without_dirt(coloured: Mask, density: list[NDArray]) -> tuple[Mask, Mask]:
    """Judges each piece by its optical `density` in red, green and blue, and by its shape.

    Stains are clear and colourful, where dirt is dull. A speck or a thin chain could be either, and
    is a cell if it lies in a smear of them. Gives the specimen, and the lone specks of stain.
    """
    labels, count = ndimage.label(closed(coloured, 2), np.ones((3, 3)))
    at = np.nonzero(coloured)
    owners = labels[at] - 1
    area = np.maximum(np.bincount(owners, minlength=count), 1)

    def mean(values: NDArray) -> NDArray:
        return np.bincount(owners, values, count) / area

    red, green, blue = colour = np.array([mean(one[at]) for one in density])
    darkness = colour.mean(0)
    saturation = np.ptp(colour, axis=0) / np.maximum(darkness, 1e-6)
    centres = np.array([mean(side) for side in at])
    radii = np.hypot(*(at - centres[:, owners]))
    radius, reach = mean(radii), np.sqrt(mean(radii**2))
    is_ring = (radius > 4) & (reach < 1.022 * radius) & (darkness > 0.06)
    is_line = (reach > 5) & (area < 30 * reach) & (darkness > 0.12)
    is_line &= mean(shrunk(coloured, 1)[at]) < 0.2
    is_line &= green < 1.25 * np.maximum(red, blue)  # unlike the walls of fat, in eosin
    is_small, is_brown = area < _FRAGMENT_PX, (blue > green) & (green > red)
    is_stain = np.where(is_brown, (saturation > 0.55) & (area >= _CLUSTER_PX), saturation > 0.38)
    is_stain |= (area >= _CRUMB_PX) & (darkness < 0.4)  # blue and brown together are dull too
    sure = (is_stain | ~is_small) & ~is_line & ~is_ring

    def around(which: Mask) -> NDArray:
        places, tally = tuple(centres.astype(int)), np.zeros(coloured.shape, np.float32)
        np.add.at(tally, places, which)
        return box_mean(tally, _SMEAR_PX)[places] * _SMEAR_PX**2

    doubtful, specks = ~sure & ~is_ring & (saturation > 0.25), sure & (area < _CLUSTER_PX)
    if doubtful.any() or specks.any():
        cells = around(sure & is_small)
        in_smear = (cells > _SMEAR_CELLS - 0.5) & (cells > 0.1 * around(doubtful))
        specks &= ~in_smear
        sure = (sure | (doubtful & in_smear)) & ~specks
    return coloured & np.append(False, sure)[labels], coloured & np.append(False, specks)[labels]
