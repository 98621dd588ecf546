"""report.html: one offline page that shows whether a slide's figures can be trusted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray
from PIL import Image

from ostrich.cell_types.rules import parse_rule
from ostrich.cell_types.scores import UNCLASSIFIED
from ostrich.results import pictures
from ostrich.results.classes import Classes, type_title
from ostrich.results.columns import SHAPES, find_column, mean_columns, title
from ostrich.results.density import TILE_UM
from ostrich.results.flags import slide_flags
from ostrich.results.pages import render
from ostrich.results.parquet import Table
from ostrich.results.tissue import CLASSES

_HISTOGRAMS = "area_um2", "circularity", "eccentricity", "nearest_neighbour_um", "confidence"
_MOST_NAMED_REGIONS, _HISTOGRAM_NUCLEI = 40, 100_000


@dataclass(frozen=True)
class Detail:
    """A piece of the slide at full resolution, and the nuclei on it."""

    picture: Image.Image
    corner_px: tuple[int, int]  # (x, y)
    reason: str
    nuclei: pa.Table  # their geometry and classes


def thresholds(settings: dict[str, Any], columns: list[str]) -> dict[str, list[float]]:
    """Each column that `positive` or `types` compares, and the numbers that it is compared with."""
    rules = [rule for _, rule in settings["types"]] if isinstance(settings["types"], list) else []
    found: dict[str, list[float]] = {}
    for text in filter(None, [settings["positive"], *rules]):
        for one in parse_rule(text, graded=True).comparisons():
            name = find_column(one.name, columns) or one.name
            found[name] = sorted({*found.get(name, ()), *one.thresholds})
    return found


def report_html(
    summary: dict[str, Any],
    table: Table,
    overview: Image.Image,
    density: NDArray,
    details: list[Detail],
    regions: list[tuple[str, shapely.Geometry]],
    **values: Any,
) -> str:
    """`density` is per mm² on the tiles of the density map. `values` go to the template."""
    top, classed = float(np.nanmax(density, initial=1)), Classes(table.cell_types)
    places = [classed.of(detail.nuclei) for detail in details]
    colours = classed.drawn(np.concatenate([np.zeros(0, int), *places]))
    borders = shapely.get_rings(shapely.get_parts(np.array([one for _, one in regions], object)))

    def shown(detail: Detail, own: NDArray) -> dict[str, Any]:
        corner, polygons = detail.corner_px, shapely.from_wkb(detail.nuclei["geometry"].to_numpy())
        near = shapely.clip_by_rect(borders, *corner, *np.add(corner, detail.picture.size))
        return {
            "uri": pictures.data_uri(detail.picture),
            "size": detail.picture.size,
            "corner": corner,
            "reason": detail.reason,
            "borders": pictures.svg_path(shapely.get_parts(near), corner),
            "outlines": [
                (colours[n], pictures.svg_path(polygons[own == n], corner)) for n in np.unique(own)
            ],
        }

    return render(
        "report.html",
        summary=summary,
        classes=CLASSES,
        flags=slide_flags(summary),
        overview=pictures.data_uri(overview),
        borders=pictures.svg_path(borders, (0, 0)),
        names=[
            (f"{number}. {name}" if len(regions) <= _MOST_NAMED_REGIONS else number, *place)
            for number, (name, one) in enumerate(regions, 1)
            for place in shapely.get_coordinates(shapely.point_on_surface(one)).tolist()
        ],
        density={
            "uri": pictures.data_uri(pictures.heat_map(density, top), "png"),
            "top": top,
            "colours": pictures.DENSITY_COLOURS.tolist(),
            "tile_um": TILE_UM,
            "shape": density.shape,
        },
        details=list(map(shown, details, places, strict=False)),
        key={classed.names[n] or UNCLASSIFIED: one for n, one in colours.items() if any(colours)},
        type_title=type_title,
        in_words=lambda rule: _in_words(rule, table, summary),
        histograms=dict(_histograms(table, summary)),
        **values,
    )


def _titled(column: str, table: Table, summary: dict[str, Any]) -> str:
    unit = "optical density" if summary["modality"] == "brightfield" else "raw units"
    return title(column) + f" ({unit})" * (column in mean_columns(table.names))


def _in_words(text: str, table: Table, summary: dict[str, Any]) -> str:
    """A rule, with titles in place of the names of columns."""
    return parse_rule(text, graded=True).worded(
        lambda name: _titled(find_column(name, table.names) or name, table, summary)
    )


def _histograms(table: Table, summary: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Those that rules compare come first."""
    ruled = thresholds(summary["provenance"]["settings"], table.names)
    means = [name for name, (_, part) in mean_columns(table.names).items() if part == "nucleus"]
    some = slice(None, None, table.rows // _HISTOGRAM_NUCLEI + 1)
    whole = ~table.column("on_edge")[some]
    for name in dict.fromkeys([*ruled, *_HISTOGRAMS, "likelihood", *means]):
        values = table.column(name)[some].astype(float) if name in table.names else whole * np.nan
        if len(values := values[np.isfinite(values) & (whole if name in SHAPES else True)]):
            yield _titled(name, table, summary), pictures.histogram(values, ruled.get(name, []))
