"""The viewer's answers for one slide. They know nothing of HTTP."""

import io
import math
from collections.abc import Mapping
from dataclasses import asdict

import shapely

from ostrich.errors import SlideError
from ostrich.inspection.layers import Json, Layers
from ostrich.inspection.stored import Stored
from ostrich.results import files
from ostrich.results.columns import title
from ostrich.results.flags import slide_flags
from ostrich.results.tissue import CLASSES, TISSUE
from ostrich.slides.display import Channel
from ostrich.slides.source import Box
from ostrich.workflow.freshness import read_json

TILE_PX = 256
_MOST_SHRINKING, _SMALL_LEVEL_PX, _MOST_CHANNELS = 8, 64_000_000, 12
Query = Mapping[str, str]


def _number(text: str) -> float:
    if not math.isfinite(value := float(text)):
        raise ValueError(text)
    return value


class Answers:
    """Each public method is an address. A wrong query raises a ValueError or a LookupError."""

    def __init__(self, stored: Stored) -> None:
        self._stored, self._layers = stored, Layers(stored)

    def about(self, _: Query) -> Json:
        summary, layers = self._stored.summary, self._layers
        about = {key: summary[key] for key in ("slide", "nuclei", "width_px", "height_px", "mpp_x")}
        about |= {
            "flags": slide_flags(summary),
            "classes": [[name, title(name)] for name in layers.classes],
            "measurements": [[name, title(name)] for name in layers.measurements],
            "has_cells": layers.has_cells,
            "threshold": layers.stated_threshold(),
            "tile_px": TILE_PX,
        }
        try:
            channels = [*map(asdict, self._stored.channels)]
            return about | {"names": self._stored.display.names, "channels": channels}
        except SlideError as error:
            return about | {"names": [], "channels": [], "missing": str(error)}

    def areas(self, _: Query) -> Json:
        drawn = read_json(self._stored.folder / files.TISSUE) or {"features": []}
        regions = [
            {"name": one.title, "geometry": shapely.geometry.mapping(one.geometry)}
            for one in self._stored.tiling.regions
            if not one.geometry.is_empty
        ]
        return {"features": drawn["features"], "tissue": CLASSES[TISSUE][0], "regions": regions}

    def thumbnail(self, _: Query) -> bytes:
        return (self._stored.tiling.folder / "thumbnail.jpg").read_bytes()

    def tile(self, query: Query) -> bytes:
        """Empty where no level is coarse enough to be quick. The thumbnail then shows through."""
        display, scale = self._stored.display, 2 ** -int(query["z"])
        if not 1 <= scale <= 4096:
            raise ValueError(scale)
        view = display.scaled(scale)
        level = view.source.levels[view.level]
        is_large = level.rows * level.columns > _SMALL_LEVEL_PX
        if is_large and scale / level.downsample > _MOST_SHRINKING:
            return b""
        channels = [
            Channel(range(len(display.names))[int(n)], f"#{colour}", _number(low), _number(high))
            for one in filter(None, query.get("channels", "").split(";")[:_MOST_CHANNELS])
            for n, colour, low, high in [one.split(",")]
        ]
        box = Box(int(query["y"]) * TILE_PX, int(query["x"]) * TILE_PX, TILE_PX, TILE_PX)
        display.picture(box, scale, channels).save(buffer := io.BytesIO(), "jpeg", quality=88)
        return buffer.getvalue()

    def channel(self, query: Query) -> Json:
        display = self._stored.display
        return asdict(display.channel(range(len(display.names))[int(query["index"])]))

    def key(self, query: Query) -> Json:
        return self._layers.key(query["by"])

    def index(self, query: Query) -> Json:
        return self._layers.index(query["by"], _number(query["threshold"]))

    def layer(self, query: Query) -> Json:
        left, top, right, bottom = map(_number, query["bounds"].split(","))
        threshold = _number(query["threshold"]) if query.get("threshold") else None
        screen_px, cells = _number(query["screen_px"]), query.get("cells") == "true"
        bounds = left, top, right, bottom
        return self._layers.layer(bounds, screen_px, query["by"], threshold, cells=cells)

    def nucleus(self, query: Query) -> Json:
        return self._layers.nucleus(_number(query["x"]), _number(query["y"]))
