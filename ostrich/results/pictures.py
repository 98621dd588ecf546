"""The pictures of a slide's report, as data for its SVG elements."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageFilter

from ostrich.results.tissue import CLASSES, TISSUE

DENSITY_COLOURS = np.array(
    [(255, 247, 214), (253, 187, 110), (222, 80, 72), (122, 28, 110), (30, 16, 70)]
)
_BINS = 40


def data_uri(picture: Image.Image, kind: str = "jpeg") -> str:
    buffer = io.BytesIO()
    picture.save(buffer, kind, quality=85, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"


def with_outlines(thumbnail: Image.Image, masks: dict[str, NDArray[np.bool_]]) -> Image.Image:
    """`masks` are named as in tissue.geojson. What is not tissue is hatched too."""
    pixels = np.array(thumbnail.convert("RGB"))
    hatching = np.add.outer(np.arange(len(pixels)), np.arange(pixels.shape[1])) % 5 == 0
    for kind, mask in masks.items():
        small = Image.fromarray(mask.view(np.uint8)).resize(
            thumbnail.size, Image.Resampling.NEAREST
        )
        inside, wider = np.asarray(small), np.asarray(small.filter(ImageFilter.MaxFilter(3)))
        pixels[(wider > inside) | (hatching & (inside > 0) & (kind != TISSUE))] = CLASSES[kind][1]
    return Image.fromarray(pixels)


def heat_map(values: NDArray, top: float) -> Image.Image:
    """Transparent where there is no value."""
    stops = np.linspace(0, top, len(DENSITY_COLOURS))
    planes = [np.interp(np.nan_to_num(values), stops, channel) for channel in DENSITY_COLOURS.T]
    return Image.fromarray(np.dstack([*planes, 255 * np.isfinite(values)]).astype(np.uint8))


def svg_path(polygons: NDArray, corner: tuple[float, float]) -> str:
    xy, owner = shapely.get_coordinates(polygons, return_index=True)
    commands = np.where(np.diff(owner, prepend=-1) > 0, "M", " ").tolist()
    return "".join(
        f"{c}{x:.1f} {y:.1f}" for c, (x, y) in zip(commands, (xy - corner).tolist(), strict=True)
    )


def histogram(values: NDArray, marks: Sequence[float] = ()) -> dict[str, Any]:
    """Bars in a box of 100 × 40, and the place of each mark.

    The half per cent at each end, which would squash them, is left out.
    """
    low, high = map(float, np.percentile(values, [0.5, 99.5]))
    low, high = min([low, *marks]), max([high, *marks])
    counts, edges = np.histogram(values, _BINS, (low, high))
    steps = "".join(
        f"V{40 - 40 * count / counts.max(initial=1):.1f}h{100 / _BINS}" for count in counts
    )
    places = np.interp(marks, edges[[0, -1]], (0, 100)).tolist()
    return {
        "path": f"M0 40{steps}V40",
        "ticks": edges[:: _BINS // 2].tolist(),
        "marks": list(zip(marks, places, strict=True)),
    }
