"""The figures of a slide, of each of its regions, and of each class of regions."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.cell_types.scores import UNCLASSIFIED, is_ignored, positivity
from ostrich.nuclei.hot_spots import HotSpot, densest, most_positive
from ostrich.nuclei.summaries import axial_distribution, distribution, moments, ratio
from ostrich.results.columns import SHAPES, measurement_names, neighbour_columns
from ostrich.results.parquet import Table
from ostrich.slides.coverage import covered_mm2
from ostrich.slides.regions import by_class
from ostrich.workflow.artefacts import artefacts_mm2
from ostrich.workflow.region_columns import class_members, region_members
from ostrich.workflow.tiling import Tiling

Figures = dict[str, Any]
Rows = NDArray[np.int64] | slice


def slide_figures(
    table: Table, tiling: Tiling, threads: int
) -> tuple[Figures, list[Figures], dict[str, Figures]]:
    """Of the slide, of each region, and of each class."""
    nuclei, drawn = _Nuclei(table, tiling), [one.geometry for one in tiling.regions]
    members = region_members(drawn, nuclei.xy_px) if drawn else []
    classes = class_members(tiling.regions, members)
    pooled = [
        shapely.union_all([drawn[n] for n in own]) for own in by_class(tiling.regions).values()
    ]
    sets: list[Rows] = [slice(None), *members, *classes.values()]
    domains = tiling.readable(np.array([tiling.domain, *drawn, *pooled]))
    areas_mm2 = covered_mm2(tiling.counted, tiling.decisions.overview, domains).tolist()
    left_out, counted = artefacts_mm2(tiling, domains), list(map(nuclei.counted, sets))
    with ThreadPoolExecutor(threads) as pool:
        names = measurement_names(table.names)
        described = pool.map(lambda name: nuclei.described(name, counted), names)
        tallies = pool.map(nuclei.tally, sets, areas_mm2)
        by_name, figures = dict(zip(names, described, strict=True)), list(tallies)
    for n, one in enumerate(figures):
        area = by_name["area_um2"][n][0]
        one["artefact_mm2"] = float(sum(areas[n] for areas in left_out.values()))
        one["artefacts_mm2"] = {why: float(own[n]) for why, own in left_out.items() if own[n] > 0}
        one["pleomorphism"] = ratio(area["sd"], area["mean"])
        one["measurements"] = {name: by_name[name][n][0] for name in names}
        for kind, own in one.get("cell_types", {}).items():
            own["measurements"] = {
                name: by_name[name][n][1][kind] for name in names if by_name[name][n][1]
            }
    titles, last = [name or UNCLASSIFIED for name in classes], 1 + len(drawn)
    return figures[0], figures[1:last], dict(zip(titles, figures[last:], strict=True))


class _Nuclei:
    """A table's few columns that every figure needs. The others are read one at a time."""

    def __init__(self, table: Table, tiling: Tiling) -> None:
        self._table, self._mpp = table, np.array([tiling.frame.mpp_x, tiling.frame.mpp_y])
        self.xy_px, self._whole = table.centroids(), ~table.column("on_edge")
        self._kinds, self._counts = table.kinds(), table.counted()
        self._graded = "grade" in table.names
        scored = [name for name in ("grade", "positive") if name in table.names]
        self._grades = table.column(scored[0]) if scored else None
        self._types = {name: n for n, name in enumerate(table.cell_types) if not is_ignored(name)}
        self._by_type = {*SHAPES, *(name for one in self._types for name in neighbour_columns(one))}
        self._by_type = self._by_type - {"orientation_deg"} | {"cell_area_um2"}
        if table.cell_types and "cell_type_probability" not in table.names:  # rules may leave some
            self._types[UNCLASSIFIED] = -1
        self._all_count = bool(self._counts.all())

    def counted(self, rows: Rows) -> Rows:
        if self._all_count:
            return rows
        return np.flatnonzero(self._counts) if isinstance(rows, slice) else rows[self._counts[rows]]

    def described(self, name: str, sets: list[Rows]) -> list[tuple[Figures, dict[str, Figures]]]:
        """For each set, a column's distribution, and perhaps its moments for each type."""
        column, found = self._table.column(name), []
        describe = axial_distribution if name == "orientation_deg" else distribution
        types = self._types if name in self._by_type else {}
        for rows in sets:
            kept = self._whole[rows] if name in SHAPES else slice(None)
            values, kinds = column[rows][kept], self._kinds[rows][kept]
            each = {title: moments(values[kinds == kind]) for title, kind in types.items()}
            found.append((describe(values), each))
        return found

    def tally(self, held: Rows, area_mm2: float) -> Figures:
        rows = self.counted(held)
        xy_um, kinds = self.xy_px[rows] * self._mpp, self._kinds[rows]
        count, fullest = len(xy_um), densest(xy_um)
        # Tissue that is too small or too scattered to fill the circle has no hot spot.
        is_spot = count and fullest.value * area_mm2 >= count
        figures: Figures = {
            "nuclei": count,
            "tissue_mm2": area_mm2,
            "artefact_mm2": None,
            "density_per_mm2": ratio(count, area_mm2),
            **self._spot("hot_spot", "per_mm2", fullest if is_spot else None),
            "pleomorphism": None,
            "nuclei_on_edge": count - int(self._whole[rows].sum()),
        }
        if any(map(is_ignored, self._table.cell_types)):
            figures["nuclei_ignored"] = len(self._kinds[held]) - count
        if (grades := self._grades) is not None:
            grades = grades[rows]
            spot = most_positive(xy_um[grades >= 0], grades[grades >= 0] > 0)
            figures |= positivity(grades, graded=self._graded)
            figures |= self._spot("positive_hot_spot", "fraction", spot)
            figures["positive_hot_spot_radius_um"] = spot and spot.radius_um
        for name, kind in self._types.items():
            own = int((kinds == kind).sum())
            figures.setdefault("cell_types", {})[name] = {
                "nuclei": own,
                "fraction": ratio(own, count),
                "density_per_mm2": ratio(own, area_mm2),
            } | ({} if grades is None else positivity(grades[kinds == kind], graded=self._graded))
        return figures

    def _spot(self, name: str, unit: str, spot: HotSpot | None) -> Figures:
        x, y = (spot.xy_um / self._mpp).round(1).tolist() if spot else (None, None)
        return {f"{name}_{unit}": spot and spot.value, f"{name}_x_px": x, f"{name}_y_px": y}
