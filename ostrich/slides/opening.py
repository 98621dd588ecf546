"""Chooses the reader for a slide's format."""

from pathlib import Path

import openslide
from tifffile import COMPRESSION, TiffFile

from ostrich.errors import SlideError
from ostrich.slides.arrays import Jp2Source, picture_source
from ostrich.slides.finding import UNSUPPORTED
from ostrich.slides.scenes import TIFFS, file_and_scene
from ostrich.slides.source import Source
from ostrich.slides.tiff import TiffSource
from ostrich.slides.vendor import VendorSource


def open_source(path: Path) -> Source:
    path, scene = file_and_scene(path)
    if not path.exists():
        raise SlideError("the file does not exist. Check the path, or the link that points to it.")
    try:
        return _open(path, scene)
    except SlideError, MemoryError:
        raise
    except PermissionError as error:
        raise SlideError("the file may not be read. Change its permissions.") from error
    except Exception as error:  # on damaged files, the readers raise anything
        raise SlideError(
            f"the file is damaged, truncated or no image ({error}). Copy or export it again."
        ) from error


def _open(path: Path, scene: int | None) -> Source:
    suffix = path.suffix.lower()
    if suffix in UNSUPPORTED:
        raise SlideError(f"Ostrich cannot read {suffix} files. Export the slide as OME-TIFF.")
    if suffix == ".zarr":
        from ostrich.slides.ome_zarr import ZarrSource

        return ZarrSource(path, scene)
    if scene is not None:
        return TiffSource(path, scene)
    if suffix == ".czi":
        return _czi(path)
    if suffix == ".jp2":
        return Jp2Source(path)
    if suffix in (".png", ".jpg", ".jpeg"):
        return picture_source(path)
    vendor = openslide.OpenSlide.detect_format(path)
    if vendor == "aperio":
        return _aperio(path)
    # OpenSlide would lose an OME-TIFF's pyramid and pixel size, and all channels but three.
    if vendor == "generic-tiff" or (vendor is None and suffix.endswith((*TIFFS, ".qptiff"))):
        return TiffSource(path)
    return VendorSource(path)


def _czi(path: Path) -> Source:
    try:
        return VendorSource(path)
    except openslide.OpenSlideError as error:
        raise SlideError(
            f"OpenSlide cannot read this CZI file ({error}): it takes only brightfield, and no "
            "JPEG XR. Export the slide as OME-TIFF."
        ) from error


def _aperio(path: Path) -> Source:
    """OpenSlide's metadata, and where that is faster, tiles that are decoded directly."""
    source, direct = VendorSource(path), TiffSource(path)  # the second refuses truncated files
    with TiffFile(path) as tiff:
        if tiff.pages.first.compression in (
            COMPRESSION.APERIO_JP2000_YCBC,
            COMPRESSION.APERIO_JP2000_RGB,
        ):
            return source
    direct.mpp = source.mpp
    return direct
