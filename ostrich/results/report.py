"""report.html: one offline page that shows whether a slide's figures can be trusted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ostrich.results import pictures
from ostrich.results.columns import SHAPES, qupath_name
from ostrich.results.density import TILE_UM
from ostrich.results.flags import slide_flags
from ostrich.results.pages import render
from ostrich.results.parquet import Table
from ostrich.results.tissue import CLASSES

_HISTOGRAMS = (
    "area_um2",
    "circularity",
    "eccentricity",
    "nearest_neighbour_um",
    "confidence",
    "likelihood",
)
_MOST_STAINS = 6


@dataclass(frozen=True)
class Detail:
    """A piece of the slide at full resolution, and the nuclei on it."""

    picture: Image.Image
    corner_px: tuple[int, int]  # (x, y)
    polygons: NDArray
    positive: NDArray[np.bool_]


def report_html(
    summary: dict[str, Any],
    table: Table,
    overview: Image.Image,
    density: NDArray,
    details: list[Detail],
    regions: NDArray,
) -> str:
    """`density` is per mm² on the tiles of the density map, and `regions` holds their rings."""
    top = float(np.nanmax(density, initial=1))
    return render(
        "report.html",
        summary=summary,
        classes=CLASSES,
        flags=slide_flags(summary),
        overview=pictures.data_uri(overview),
        regions=pictures.svg_path(regions, (0, 0)),
        density={
            "uri": pictures.data_uri(pictures.heat_map(density, top), "png"),
            "top": top,
            "colours": pictures.DENSITY_COLOURS.tolist(),
            "tile_um": TILE_UM,
            "shape": density.shape,
        },
        details=[
            {
                "uri": pictures.data_uri(detail.picture),
                "size": detail.picture.size,
                "corner": detail.corner_px,
                "others": pictures.svg_path(detail.polygons[~detail.positive], detail.corner_px),
                "positive": pictures.svg_path(detail.polygons[detail.positive], detail.corner_px),
            }
            for detail in details
        ],
        histograms=_histograms(table),
    )


def _histograms(table: Table) -> dict[str, dict[str, Any]]:
    whole, drawn = ~table.column("on_edge"), {}
    stains = [name for name in table.names if name.endswith("_mean")][:_MOST_STAINS]
    for name in (name for name in (*_HISTOGRAMS, *stains) if name in table.names):
        values = table.column(name)
        values = values[np.isfinite(values) & (whole if name in SHAPES else True)]
        if len(values):
            drawn[qupath_name(name)] = pictures.histogram(values)
    return drawn
