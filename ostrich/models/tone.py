"""The curve through which a network sees an image."""

import numpy as np
from numpy.typing import NDArray


def toned(pixels: NDArray[np.uint8], gamma: float) -> NDArray[np.uint8]:
    if gamma == 1:
        return pixels
    return (255 * (np.arange(256) / 255) ** gamma).round().astype(np.uint8).take(pixels)
