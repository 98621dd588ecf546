"""A file of several scenes is as many slides, whose paths end in `.scene-1`, `.scene-2`..."""

import os
import re
from contextlib import suppress
from pathlib import Path

TIFFS = (".tif", ".tiff", ".btf", ".tf8")
SIDE_IMAGES = ("label", "macro", "thumbnail", "overview", "map", "preview")


def file_and_scene(path: Path) -> tuple[Path, int | None]:
    """The scene is the index of an image in the file, from 0, or None for a whole file."""
    match = re.fullmatch(r"\.scene-([1-9]\d*)", path.suffix)
    if match and not os.path.lexists(path):
        return path.with_suffix(""), int(match[1]) - 1
    return path, None


def slides_in(path: Path) -> dict[str, Path]:
    """By what each adds to the file's name. A damaged file is one slide, which fails when read."""
    scenes: list[int] = []
    with suppress(Exception):  # on damaged files, the readers raise anything
        if path.suffix.lower() == ".zarr":
            from ostrich.slides.ome_zarr import zarr_scenes

            scenes = zarr_scenes(path)
        elif path.suffix.lower() in TIFFS and path.is_file():
            from ostrich.slides.tiff_series import ome_scenes

            scenes = ome_scenes(path)
    endings = [f".scene-{index + 1}" for index in scenes] if len(scenes) > 1 else [""]
    return {ending: path.with_name(path.name + ending) for ending in endings}
