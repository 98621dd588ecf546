"""Colours that are stored as YCbCr, whether or not the file says so."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ostrich.errors import SlideError
from ostrich.slides.source import sample


def from_ycbcr(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Pure white and black, which are no colours in YCbCr, stay: they stand for missing tiles."""
    size = pixels.shape[1::-1]
    colours = np.asarray(Image.frombytes("YCbCr", size, pixels.tobytes()).convert("RGB"))
    return np.where(_is_missing(pixels)[..., None], pixels, colours)


def _is_missing(pixels: NDArray) -> NDArray[np.bool_]:
    red, green, blue = np.moveaxis(pixels, -1, 0)
    return ((red & green & blue) == 255) | ((red | green | blue) == 0)


def is_ycbcr(overview: NDArray) -> bool:
    """Whether what the file calls RGB is brightness and two differences of colour.

    Glass is then salmon, and tissue darkens only the first channel, as no stain does.
    """
    pixels = sample(overview, 2_000_000)
    if pixels.dtype != np.uint8 or pixels.shape[2] != 3:
        return False
    pixels = pixels[~_is_missing(pixels)]
    if not len(pixels):
        return False
    darkest, brightest = np.percentile(pixels[:, 0], [0.3, 90])
    dark, bright = (
        np.median(pixels[which], 0)
        for which in (pixels[:, 0] <= darkest, pixels[:, 0] >= brightest)
    )
    if bright[1] < 160 and min(bright[0], bright[2]) >= 254 and (pixels[:, 1] > 200).mean() < 0.01:
        raise SlideError(
            "its glass is bright magenta, as when RGB is tagged as YCbCr. Export the slide again."
        )
    loss = bright - dark
    is_level = (
        95 < bright[1] < 150 and 115 < bright[2] < 165 and (pixels[:, 1:] > 215).mean() < 0.02
    )
    return bool(is_level and loss[0] > 12 and loss[1:].mean() < 0.2 * loss[0])
