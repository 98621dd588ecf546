"""report.html: one offline page that shows whether a slide's figures can be trusted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ostrich.cell_types.scores import UNCLASSIFIED
from ostrich.results import pictures
from ostrich.results.classes import Classes, type_title
from ostrich.results.columns import SHAPES, mean_columns, qupath_name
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
_MOST_STAINS, _PLAIN = 6, (0, 224, 75)


@dataclass(frozen=True)
class Detail:
    """A piece of the slide at full resolution, and the nuclei on it."""

    picture: Image.Image
    corner_px: tuple[int, int]  # (x, y)
    polygons: NDArray
    classes: NDArray[np.int64]  # their places in `Classes`


def report_html(
    summary: dict[str, Any],
    table: Table,
    overview: Image.Image,
    density: NDArray,
    details: list[Detail],
    regions: NDArray,
    spot: tuple[float, int],
) -> str:
    """`density` is per mm² on the tiles of the density map, and `regions` holds their rings.

    `spot` has the radius in µm of the densest spot, and the nuclei of the most positive.
    """
    top, classed = float(np.nanmax(density, initial=1)), Classes(table.cell_types)
    shown = sorted({int(place) for detail in details for place in np.unique(detail.classes)})
    colours = {place: classed.colours[place] if any(shown) else _PLAIN for place in shown}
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
                "outlines": [
                    (colour, pictures.svg_path(detail.polygons[own], detail.corner_px))
                    for place, colour in colours.items()
                    if (own := detail.classes == place).any()
                ],
            }
            for detail in details
        ],
        key={classed.names[n] or UNCLASSIFIED: one for n, one in colours.items() if any(shown)},
        type_title=type_title,
        spot_radius_um=spot[0],
        spot_nuclei=spot[1],
        histograms=_histograms(table),
    )


def _histograms(table: Table) -> dict[str, dict[str, Any]]:
    whole, drawn = ~table.column("on_edge"), {}
    means = mean_columns(table.names).items()
    stains = [name for name, (_, part) in means if part == "nucleus"][:_MOST_STAINS]
    for name in (name for name in (*_HISTOGRAMS, *stains) if name in table.names):
        values = table.column(name)
        values = values[np.isfinite(values) & (whole if name in SHAPES else True)]
        if len(values):
            drawn[qupath_name(name)] = pictures.histogram(values)
    return drawn
