"""OME-Zarr 0.4 and 0.5."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from ostrich.errors import SlideError, UnreadableError
from ostrich.slides.scenes import SIDE_IMAGES
from ostrich.slides.source import Box, Source, in_microns, pyramid, unique_names


def _stated(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)


def zarr_scenes(path: Path) -> list[int]:
    """Those of a converted file, which lie in numbered groups."""
    root = zarr.open_group(path, mode="r")
    names: list[str] = []
    while "bioformats2raw.layout" in _stated(root) and str(len(names)) in root:
        names.append(_stated(root[str(len(names))])["multiscales"][0].get("name") or "")
    return [n for n, name in enumerate(names) if not name.lower().startswith(SIDE_IMAGES)]


class ZarrSource(Source):
    def __init__(self, path: Path, scene: int | None = None) -> None:
        group: Any = zarr.open_group(path, mode="r")
        scenes = zarr_scenes(path)
        if "plate" in _stated(group) or (scene is None and len(scenes) > 1):
            raise SlideError("it holds separate images. Export each as its own file.")
        if scene is not None and scene not in scenes:
            raise SlideError("the file has no such scene. Give the path of the file alone.")
        if scenes:
            group = group[str(scenes[0] if scene is None else scene)]
        stated = _stated(group)
        image = stated["multiscales"][0]
        self._axes = [axis["name"].lower() for axis in image["axes"]]
        self._arrays = [group[level["path"]] for level in image["datasets"]]
        sizes = [dict(zip(self._axes, array.shape, strict=True)) for array in self._arrays]
        if any(size > 1 for axis, size in sizes[0].items() if axis not in "cyx"):
            raise SlideError(
                f"it is a stack of planes ({sizes[0]}). Export one plane or a projection."
            )
        self.levels = pyramid([(size["y"], size["x"]) for size in sizes])
        self.dtype = self._arrays[0].dtype.newbyteorder("=")
        steps = image["datasets"][0]["coordinateTransformations"] + image.get(
            "coordinateTransformations", []
        )
        scale = np.prod([step["scale"] for step in steps if step["type"] == "scale"], axis=0)
        x, y = self._axes.index("x"), self._axes.index("y")
        units = (image["axes"][axis].get("unit", "") for axis in (x, y))
        self.mpp = in_microns(scale[x], scale[y], *units)
        count = sizes[0].get("c", 1)
        names = [channel.get("label") for channel in stated.get("omero", {}).get("channels", [])]
        self.channels = unique_names(names if len(names) == count else [None] * count)

    def read(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        wanted = {"y": box.slices[0], "x": box.slices[1], "c": list(channels)}
        try:
            pixels = self._arrays[level].oindex[tuple(wanted.get(axis, 0) for axis in self._axes)]
        except (ValueError, RuntimeError) as error:
            raise UnreadableError(str(error)) from error
        kept = [axis for axis in self._axes if axis in wanted]
        return np.atleast_3d(pixels.transpose([kept.index(axis) for axis in "yxc" if axis in kept]))
