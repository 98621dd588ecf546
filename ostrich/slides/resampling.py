"""Brings pixels of any type and number of channels to another size."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def _by_planes(pixels: NDArray, change: Callable[[Image.Image], Image.Image]) -> NDArray:
    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return np.asarray(change(Image.fromarray(pixels)))
    floats = np.moveaxis(pixels, 2, 0).astype(np.float32, order="C")
    planes = np.dstack([np.asarray(change(Image.fromarray(plane))) for plane in floats])
    if pixels.dtype.kind == "f":
        return planes
    limits = np.iinfo(pixels.dtype)
    return np.clip(planes.round(), limits.min, limits.max).astype(pixels.dtype)


def reduced(pixels: NDArray, steps: tuple[int, int]) -> NDArray:
    """The means of boxes that measure `steps` in x and y."""
    return _by_planes(pixels, lambda picture: picture.reduce(steps))


def resampled(
    pixels: NDArray, shape: tuple[int, int], area: tuple[float, float, float, float] | None = None
) -> NDArray:
    """`area` is the left, top, right and bottom of the part to take, if not all."""
    kind = Image.Resampling.BICUBIC
    return _by_planes(pixels, lambda picture: picture.resize(shape[::-1], kind, area))
