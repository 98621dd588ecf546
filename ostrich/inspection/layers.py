"""What the viewer draws over a slide: outlines close up, and a map of squares far out."""

import base64
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.cell_types.rules import Comparison, parse_rule
from ostrich.cell_types.scores import positivity
from ostrich.inspection.stored import Bounds, Stored
from ostrich.results import files
from ostrich.results.classes import score_key, type_colours, type_title
from ostrich.results.columns import CLASS_COLUMNS, find_column, measurement_names, title
from ostrich.results.extras import Extras
from ostrich.results.pictures import histogram
from ostrich.slides.source import sample

DENSITY = "density"
_MOST_OUTLINES, _COARSEST_OUTLINES_UM = 8000, 1.5  # of a pixel of the screen
_SQUARE_SCREEN_PX, _LEAST_SQUARE_UM, _MOST_SQUARES = 8, 50, 300_000
Json = dict[str, Any]


def _packed(values: NDArray) -> str:
    return base64.b64encode(np.ascontiguousarray(values, "<f4").tobytes()).decode()


def _rings(polygons: NDArray) -> Json:
    counts = shapely.get_num_coordinates(polygons)
    return {"xy": _packed(shapely.get_coordinates(polygons)), "counts": _packed(counts)}


class Layers:
    def __init__(self, stored: Stored) -> None:
        self.stored, self._table = stored, stored.table
        self.classes = [name for name in CLASS_COLUMNS if name in self._table.names]
        self.measurements = measurement_names(self._table.names)
        self.has_cells = "cell_area_um2" in self._table.names
        self.values = lru_cache(4)(self._values)

    @cached_property
    def _counted(self) -> NDArray[np.bool_]:
        return self._table.counted()

    def _values(self, name: str) -> NDArray[np.float32]:
        """Classes are their places in the key. NaN stands for none."""
        if name == "cell_type":
            kinds = self._table.kinds()
            return np.where(kinds < 0, np.float32(np.nan), kinds)
        if name not in (*self.classes, *self.measurements):
            raise KeyError(name)
        return self._table.column(name).astype(np.float32)

    def key(self, name: str) -> Json:
        """The names and colours of classes, or the range and the histogram of a measurement."""
        if name == "cell_type":
            types = self._table.cell_types
            return {"names": [*map(type_title, types)], "colours": type_colours(types)}
        if name in self.classes:
            key = score_key(graded=name == "grade")
            return {"names": [*key], "colours": [*key.values()]}
        values = sample(self.values(name)[:, None], 100_000).ravel()
        values = values[np.isfinite(values)]
        return histogram(values if len(values) else np.zeros(1))

    def stated_threshold(self) -> tuple[str | None, float] | None:
        """The column and the first threshold of the run's `positive`, if that is so simple."""
        text = self.stored.summary["provenance"]["settings"]["positive"]
        rule = parse_rule(text, graded=True) if isinstance(text, str) else None
        if isinstance(rule, Comparison) and rule.sign == ">":
            return find_column(rule.name, self._table.names), rule.thresholds[0]
        return None

    def index(self, name: str, threshold: float) -> Json:
        """The whole slide's figures under a `positive` rule, and that rule's text."""
        rule, values = Comparison(name, ">", (threshold,)), self.values(name)[self._counted]
        grades = rule.grades({name: values.astype(np.float64)})
        return positivity(grades, graded=False) | {"rule": str(rule)}

    def layer(
        self, bounds: Bounds, screen_px: float, name: str, threshold: float | None, *, cells: bool
    ) -> Json:
        """`screen_px` is a pixel of the screen in those of level 0."""
        mpp = self.stored.frame.mpp_x
        if screen_px * mpp <= _COARSEST_OUTLINES_UM:
            rows = self.stored.rows_in(bounds, 15 / mpp)
            if len(rows) <= _MOST_OUTLINES:
                return self._outlines(rows, name, cells=cells and self.has_cells)
        wanted_um = max(_SQUARE_SCREEN_PX * screen_px * mpp, _LEAST_SQUARE_UM)
        side_um = _LEAST_SQUARE_UM * 2 ** np.ceil(np.log2(wanted_um / _LEAST_SQUARE_UM))
        return self._map(bounds, float(side_um), name, threshold)

    def _outlines(self, rows: NDArray, name: str, *, cells: bool) -> Json:
        by = next(iter(self.classes), None) if name == DENSITY else name
        layer = {"outlines": _rings(self.stored.outlines(rows)), "by": by}
        if cells:
            layer["cells"] = _rings(Extras(self.stored.tiling.folder / files.EXTRAS).cells(rows))
        return layer | {"values": _packed(self.values(by)[rows] if by else np.zeros(len(rows)))}

    def _map(self, bounds: Bounds, side_um: float, name: str, threshold: float | None) -> Json:
        """Squares lie on one grid for the slide, so that they stay as they are in a move."""
        frame = self.stored.frame
        side = side_um / np.array([frame.mpp_x, frame.mpp_y])
        size = frame.width_px, frame.height_px
        first, last = (np.clip(one, 0, size) // side for one in (bounds[:2], bounds[2:]))
        columns, count = int(last[0] - first[0] + 1), int(np.prod(last - first + 1))
        if not 0 < count <= _MOST_SQUARES:
            raise ValueError("too many squares")
        covered = (*(first * side).tolist(), *((last + 1) * side).tolist())
        rows = self.stored.rows_in(covered)
        rows = rows[self._counted[rows]]
        x, y = (
            ((own[rows] - covered[n]) / np.float32(side[n])).astype(np.int32)
            for n, own in enumerate(self.stored.xy_px)
        )
        squares = np.minimum(y * columns + np.minimum(x, columns - 1), count - 1)
        if name == DENSITY:
            found = np.bincount(squares, minlength=count) / (side_um**2 / 1e6)
            found[found == 0] = np.nan
        else:
            values = self.values(name)[rows]
            squares, values = squares[known := np.isfinite(values)], values[known]
            found = self._by_square(squares, count, name, values, threshold)
        layer = {"bounds": covered, "columns": columns, "side_um": side_um}
        return layer | {"by": name, "values": _packed(found)}

    def _by_square(
        self, squares: NDArray, count: int, name: str, values: NDArray, threshold: float | None
    ) -> NDArray:
        """The commonest type, the fraction that is positive, or else the mean."""
        counts = np.bincount(squares, minlength=count)
        if name == "cell_type":
            kinds = len(self._table.cell_types)
            each = np.bincount(squares * kinds + values.astype(np.int32), minlength=count * kinds)
            return np.where(counts, each.reshape(count, kinds).argmax(1), np.nan)
        weights = values if threshold is None else values > np.float64(threshold)
        return np.bincount(squares, weights, count) / np.where(counts, counts, np.nan)

    def nucleus(self, x_px: float, y_px: float) -> Json:
        """The row of the nucleus at or beside a point, with a title for each column."""
        rows, point = self.stored.rows_near((x_px, y_px) * 2), shapely.Point(x_px, y_px)
        apart = shapely.distance(outlines := self.stored.outlines(rows), point)
        if apart.min(initial=np.inf) * self.stored.frame.mpp_x > 2:
            return {}
        names = [name for name in self._table.names if name != "geometry"]
        [row] = self._table.take(rows[[apart.argmin()]], names).to_pylist()
        cells = [[name, title(name), None if one != one else one] for name, one in row.items()]
        return {"row": cells, "outline": shapely.get_coordinates(outlines[apart.argmin()]).tolist()}
