"""Reads plain images and label images."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ostrich import stains
from ostrich.errors import DataError, SlideError
from ostrich.slides.arrays import ArraySource, picture_source
from ostrich.slides.brightfield import array_reading
from ostrich.slides.fluorescence import fluorescence_reading
from ostrich.slides.scenes import TIFFS
from ostrich.slides.slide import Frame
from ostrich.slides.staining import is_grey
from ostrich.slides.tiff import TiffSource


def read_image(
    path: Path, channels: int | None, mpp: float, *, hematoxylin: bool = False
) -> NDArray[np.uint8]:
    """As a model sees it. With `channels` unset, an image without colour is fluorescence."""
    try:
        source = TiffSource(path) if path.suffix.lower() in TIFFS else picture_source(path)
        count = len(source.channels)
        if count not in (1, 3):
            raise SlideError(f"it has {count} channels. Save RGB, or the nuclear channel alone.")
        pixels = source.read(0, Frame.of(source, (mpp, mpp)).box, range(count))
        if hematoxylin:
            density = stains.optical_density(_seen(pixels, mpp, 3))
            pixels = (density @ np.linalg.inv(stains.HE.mixing())[:, :1]).astype(np.float32)
        return _seen(pixels, mpp, channels)
    except SlideError as error:
        raise DataError(f"{path}: {error}".replace("set `channel`", "use `dapi`")) from error


def _seen(pixels: NDArray, mpp: float, channels: int | None) -> NDArray[np.uint8]:
    if channels == 1 or (not channels and is_grey(pixels)):
        pixels = pixels.max(2, keepdims=True)
        reading = fluorescence_reading(pixels, (mpp, mpp), vouched=bool(channels))
    elif pixels.shape[2] == 1:
        raise SlideError("it is grey. For fluorescence, use `dapi` or `compositional`.")
    else:
        reading = array_reading(pixels, (mpp, mpp))
    frame = Frame.of(ArraySource(pixels), (mpp, mpp))
    view = reading.view(ArraySource(pixels), frame)
    return np.array(reading.seen(view, frame.box))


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
