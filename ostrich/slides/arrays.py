"""Images that can be sliced like arrays: in memory, PNG, JPEG and JP2."""

from collections.abc import Sequence
from pathlib import Path

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ostrich.errors import SlideError, UnreadableError
from ostrich.slides.source import (
    RGB,
    Box,
    Source,
    in_microns,
    pyramid,
    refuse_untiled,
    select,
    unique_names,
)


class ArraySource(Source):
    """Pixels in memory, as (rows, columns, channels)."""

    def __init__(self, pixels: NDArray) -> None:
        self._pixels, self.dtype = pixels, pixels.dtype
        self.levels = pyramid([pixels.shape[:2]])
        self.channels = RGB if pixels.shape[2] == 3 else unique_names([None] * pixels.shape[2])

    def read(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        return select(self._pixels[box.slices], channels)


def without_alpha(pixels: NDArray) -> NDArray:
    """Grey or RGB. What is transparent was not scanned, unless everything is."""
    if pixels.shape[2] not in (2, 4):
        return pixels
    colours, alpha = pixels[..., :-1], pixels[..., -1:]
    white = 255 if pixels.dtype == np.uint8 and pixels.shape[2] == 4 else 0
    return np.where((alpha > 0) | ~alpha.any(), colours, pixels.dtype.type(white))


def picture_source(path: Path) -> ArraySource:
    Image.MAX_IMAGE_PIXELS = None
    with Image.open(path) as picture:
        refuse_untiled(picture.width * picture.height)
        if picture.format == "PNG":  # Pillow would cut 16 bits of colour to 8
            pixels = imagecodecs.png_decode(path.read_bytes())
        else:
            plain = picture.mode in ("L", "I;16", "I", "F", "RGB")
            pixels = np.asarray(picture if plain else picture.convert("RGBA"))
        source = ArraySource(without_alpha(np.atleast_3d(pixels)))
        x_dpi, y_dpi = picture.info.get("dpi", (0, 0))
    if x_dpi and y_dpi:
        source.mpp = in_microns(1 / float(x_dpi), 1 / float(y_dpi), "inch")
    return source


class Jp2Source(Source):
    def __init__(self, path: Path) -> None:
        import glymur

        if tuple(glymur.version.openjpeg_version_tuple) < (2, 4):
            raise SlideError("JP2 needs OpenJPEG. Install libopenjp2-7, or openjpeg with conda.")
        self._file = glymur.Jp2kr(path)
        rows, columns, count = (*self._file.shape, 1)[:3]
        coding = next(one for one in self._file.codestream.segment if one.marker_id == "COD")
        steps = [1 << level for level in range(coding.num_res + 1)]
        self.levels = pyramid(
            [(-(-rows // n), -(-columns // n)) for n in steps if n <= min(rows, columns)]
        )
        self.dtype = np.dtype(self._file.dtype)
        self.channels = RGB if count in (3, 4) else unique_names([None] * count)
        boxes = [inner for box in self._file.box for inner in getattr(box, "box", [])]
        for box in (leaf for inner in boxes for leaf in getattr(inner, "box", [])):
            if box.box_id == "resc":
                self.mpp = in_microns(
                    1 / box.horizontal_resolution, 1 / box.vertical_resolution, "m"
                )

    def read(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        step = 1 << level
        rows, columns = (
            slice(side.start * step, min(side.stop * step, size), step)
            for side, size in zip(box.slices, self._file.shape, strict=False)
        )
        try:
            return select(np.atleast_3d(self._file[rows, columns]), channels)
        except OSError as error:  # glymur's errors are of this kind
            raise UnreadableError(str(error)) from error
