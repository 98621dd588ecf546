"""Which of a TIFF's images are slides, and whether Ostrich can read them."""

import re
from pathlib import Path

from tifffile import PHOTOMETRIC, TiffFile, TiffPageSeries

from ostrich.errors import SlideError
from ostrich.slides.scenes import SIDE_IMAGES

COLOUR = PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR


def _scenes(tiff: TiffFile) -> list[int]:
    """Labels, thumbnails and reduced copies are none."""
    areas = [one.keyframe.imagelength * one.keyframe.imagewidth for one in tiff.series]
    named = [n for n, one in enumerate(tiff.series) if not one.name.lower().startswith(SIDE_IMAGES)]
    largest = max(named or range(len(areas)), key=areas.__getitem__)
    least = areas[largest] / (64 if tiff.series[largest].kind == "ome" else 3)
    return [n for n in named if areas[n] > least] or [largest]


def ome_scenes(path: Path) -> list[int]:
    with TiffFile(path) as tiff:
        several = tiff.is_ome and len(re.findall(r"[<:]Pixels\s", tiff.ome_metadata or "")) > 1
        return _scenes(tiff) if several else []


def chosen_series(tiff: TiffFile, scene: int | None) -> TiffPageSeries:
    scenes = _scenes(tiff)
    if scene is None and len(scenes) > 1:
        raise SlideError(f"it holds {len(scenes)} separate images. Export each as its own file.")
    if scene is not None and scene not in scenes:
        raise SlideError("the file has no such scene. Give the path of the file alone.")
    series = tiff.series[scenes[0] if scene is None else scene]
    photometric, sizes = series.keyframe.photometric, zip(series.axes, series.shape, strict=True)
    stacks = {axis: size for axis, size in sizes if axis not in "YXS" and size > 1}
    if set(stacks) & set("ZT") or len(stacks) > (photometric not in COLOUR):
        raise SlideError(f"it is a stack of planes ({stacks}). Export one plane or a projection.")
    if series.is_multifile or None in list(series.pages) or photometric == PHOTOMETRIC.PALETTE:
        raise SlideError("its pixels are in other files or in a palette. Export one OME-TIFF.")
    return series
