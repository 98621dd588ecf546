"""Reads plain images and label images."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ostrich import stains
from ostrich.errors import DataError
from ostrich.slides.survey import fluorescence_reading


def read_image(
    path: Path, channels: int | None, mpp: float, *, hematoxylin: bool = False
) -> NDArray[np.uint8]:
    """As a model sees it. With `channels` unset, an image without colour is fluorescence."""
    with Image.open(path) as picture:
        if hematoxylin:
            density = stains.optical_density(np.array(picture.convert("RGB")))
            glow = (density @ np.linalg.inv(stains.HE.mixing())[:, :1]).astype(np.float32)
        elif channels == 1 or not (channels or np.diff(np.array(picture.convert("RGB"))).any()):
            glow = np.array(picture.convert("F"))[..., None]
        elif picture.mode[0] in "LIF":
            raise DataError(f"{path}: it is grey. For fluorescence, use `dapi` or `compositional`.")
        else:
            return np.array(picture.convert("RGB"))
    return fluorescence_reading(glow, (mpp, mpp)).as_bytes(glow)


def read_labels(path: Path, shape: tuple[int, ...] | None = None) -> NDArray[np.int32]:
    """Nuclei numbered from 1. A mask with a single value gives its connected parts."""
    with Image.open(path) as picture:
        labels = np.array(picture)
        lossy = picture.format == "JPEG"
    if labels.ndim != 2 or lossy or labels.min() < 0 or (labels % 1).any():
        raise DataError(
            f"{path}: it is not a label image. Save a PNG or TIFF with one whole number per pixel: "
            "0 for background, and another for each nucleus."
        )
    if shape and labels.shape != shape:
        raise DataError(
            f"{path}: its shape {labels.shape} is not its image's, {shape}. Save it at that size."
        )
    values = np.union1d(0, labels[labels > 0])
    if len(values) == 2:
        return ndimage.label(labels)[0]
    return np.searchsorted(values, labels).astype(np.int32)
