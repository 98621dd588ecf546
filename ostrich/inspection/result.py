"""`ostrich.read_result`: a slide's results in Python."""

import html
import math
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import geopandas
import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from ostrich.errors import SettingsError
from ostrich.inspection.stored import Bounds, Stored
from ostrich.results import files
from ostrich.results.classes import Classes
from ostrich.results.columns import CLASS_COLUMNS
from ostrich.results.pages import figure
from ostrich.results.parquet import PIECE_ROWS
from ostrich.results.plots import FIGURES
from ostrich.scanlines import paint_spans
from ostrich.slides.coverage import polygon_spans
from ostrich.slides.source import Box

if TYPE_CHECKING:
    from anndata import AnnData

MOST_LABEL_PX, WIDEST_UM, _SHOWN_PX = 500_000_000, 2000, 800


def read_result(folder: str | PathLike, *, slide: str | PathLike | None = None) -> Result:
    """The results of one slide. `slide` is its path now, if it has moved since."""
    place = Path(slide).expanduser() if slide else None
    return Result(Stored(Path(folder).expanduser(), place, "Give its path as `slide`."))


def rectangle(region: Any) -> Bounds:
    """From x, y, width and height."""
    try:
        x, y, width, height = map(float, region)
        if min(width, height) > 0 and math.isfinite(x + y + width + height):
            return x, y, x + width, y + height
    except TypeError, ValueError:
        pass
    raise SettingsError(f"`region` is {region!r}. Give x, y, width and height in level 0 pixels.")


def _positive(name: str, value: Any, most: float) -> float:
    if not (isinstance(value, int | float | np.number) and 0 < value <= most):
        raise SettingsError(f"`{name}` is {value!r}. Give a number above 0, and up to {most:g}.")
    return float(value)


class Result:
    def __init__(self, stored: Stored) -> None:
        self._stored, self._frame = stored, stored.frame
        self.summary: dict[str, Any] = stored.summary

    @cached_property
    def nuclei(self) -> geopandas.GeoDataFrame:
        return geopandas.read_parquet(self._stored.folder / files.TABLE)

    def to_anndata(self) -> AnnData:
        from ostrich.results.h5ad import as_anndata

        return as_anndata(self._stored.table, (self._frame.mpp_x, self._frame.mpp_y))

    def labels(self, mpp: float | None = None, region: Any = None) -> NDArray[np.uint32]:
        """An image of each nucleus's `label`, at `mpp` µm per pixel or else the slide's own.

        `region` is x, y, width and height in level 0 pixels; by default the whole slide.
        """
        frame, stored = self._frame, self._stored
        bounds = rectangle((0, 0, frame.width_px, frame.height_px) if region is None else region)
        own = frame.mpp_x, frame.mpp_y
        scale = np.divide(own if mpp is None else _positive("mpp", mpp, 1000), own)
        columns, rows = (max(1, round(one)) for one in np.subtract(bounds[2:], bounds[:2]) / scale)
        if rows * columns > MOST_LABEL_PX:
            raise SettingsError(
                f"{stored.folder}: those labels would have over {MOST_LABEL_PX:,} pixels. Give a "
                f"larger `mpp` or a smaller `region`, or open {files.ZARR}."
            )
        labels, near = np.zeros((rows, columns), np.uint32), stored.rows_near(bounds)
        for first in range(0, len(near), PIECE_ROWS):
            some = near[first : first + PIECE_ROWS]
            moved = shapely.transform(stored.outlines(some), lambda xy: xy - bounds[:2])
            paint_spans(labels, polygon_spans(moved, tuple(scale), rows), some + 1)
        return labels

    def show(
        self, x_px: float | None = None, y_px: float | None = None, *, width_um: float = 200
    ) -> Image.Image:
        """Outlines over the tissue around a point of level 0; by default the most crowded place."""
        frame, stored = self._frame, self._stored
        if x_px is None and y_px is None and stored.table.rows:
            x_px, y_px = stored.xy_px[:, stored.table.column("neighbours_50um").argmax()].tolist()
        elif x_px is None and y_px is None:
            x_px, y_px = frame.width_px / 2, frame.height_px / 2
        if (
            x_px is None
            or y_px is None
            or not (0 <= x_px <= frame.width_px and 0 <= y_px <= frame.height_px)
        ):
            raise SettingsError(
                f"{stored.folder}: x {x_px}, y {y_px} is no place on the slide. Give level 0 "
                f"pixels up to {frame.width_px} and {frame.height_px}."
            )
        scale = _positive("width_um", width_um, WIDEST_UM) / frame.mpp_x / _SHOWN_PX
        left, top = (round(one / scale - _SHOWN_PX / 2) for one in (x_px, y_px))
        picture = stored.display.picture(Box(top, left, *[_SHOWN_PX] * 2), scale, stored.channels)
        rows = stored.rows_near(tuple(scale * np.add((left, top) * 2, (0, 0, *picture.size))))
        classed, pen = Classes(stored.table.cell_types), ImageDraw.Draw(picture)
        places = classed.of(stored.table.take(rows, ["label", *CLASS_COLUMNS]))
        colours = classed.drawn(places)
        for outline, place in zip(stored.outlines(rows), places, strict=True):
            corners = shapely.get_coordinates(outline) / scale - (left, top)
            pen.line(corners.ravel().tolist(), colours[place], 2 if width_um <= 300 else 1)
        return picture

    def __repr__(self) -> str:
        return f"<Result of {self.summary['slide']}: {self.summary['nuclei']:,} nuclei>"

    def _repr_html_(self) -> str:
        rows = (
            f"<tr><th>{title}</th><td>{figure(self.summary[key])}</td></tr>"
            for key, title in FIGURES.items()
            if self.summary.get(key) is not None
        )
        return f"<b>{html.escape(self.summary['slide'])}</b><table>{''.join(rows)}</table>"
