"""summary.json: the figures of a slide and of each of its regions."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.nuclei.neighbours import hot_spot_density
from ostrich.nuclei.summaries import axial_distribution, distribution, ratio
from ostrich.results import files
from ostrich.results.columns import SHAPES, measurement_names
from ostrich.results.parquet import Table
from ostrich.slides.coverage import covered_mm2
from ostrich.slides.regions import Region
from ostrich.study.task import Task
from ostrich.workflow.artefacts import artefacts_mm2
from ostrich.workflow.tiling import Tiling


def region_members(regions: list[Region], xy_px: NDArray) -> list[NDArray[np.int64]]:
    """For each region, the nuclei whose centroid it holds."""
    by_x = np.argsort(xy_px[:, 0])
    x, y = xy_px[by_x].T.copy()
    members = []
    for region in regions:
        shapely.prepare(region.geometry)
        left, top, right, bottom = region.geometry.bounds
        near = np.arange(x.searchsorted(left), x.searchsorted(right, "right"))
        near = near[(y[near] >= top) & (y[near] <= bottom)]
        members.append(
            np.sort(by_x[near[shapely.intersects_xy(region.geometry, x[near], y[near])]])
        )
    return members


def _figures(table: Table, tiling: Tiling, threads: int) -> list[dict[str, Any]]:
    """For the slide, and then for each region. Columns are read one at a time."""
    frame = tiling.frame
    xy_px = table.centroids()
    sets: list[Any] = [
        slice(None),
        *(region_members(tiling.regions, xy_px) if tiling.regions else []),
    ]
    domains = tiling.readable(np.array([tiling.domain, *(one.geometry for one in tiling.regions)]))
    areas_mm2 = covered_mm2(tiling.counted, tiling.decisions.overview, domains).tolist()
    left_out = artefacts_mm2(tiling, domains)
    whole = ~table.column("on_edge")
    positive = table.column("positive") if "positive" in table.names else None

    def distributions(name: str) -> list[dict[str, Any]]:
        values = table.column(name)
        describe = axial_distribution if name == "orientation_deg" else distribution
        return [
            describe(values[one][whole[one]] if name in SHAPES else values[one]) for one in sets
        ]

    names = measurement_names(table.names)
    with ThreadPoolExecutor(threads) as pool:
        hot_spots = pool.map(
            lambda one: hot_spot_density(xy_px[one] * (frame.mpp_x, frame.mpp_y)), sets
        )
        by_name = dict(zip(names, pool.map(distributions, names), strict=True))
    figures = []
    for n, (members, area_mm2, hot_spot) in enumerate(zip(sets, areas_mm2, hot_spots, strict=True)):
        count, area = len(whole[members]), by_name["area_um2"][n]
        one: dict[str, Any] = {
            "nuclei": count,
            "tissue_mm2": area_mm2,
            "artefact_mm2": float(sum(areas[n] for areas in left_out.values())),
            "artefacts_mm2": {
                reason: float(areas[n]) for reason, areas in left_out.items() if areas[n] > 0
            },
            "density_per_mm2": ratio(count, area_mm2),
            # Tissue that is too small or too scattered to fill the circle has no hot spot.
            "hot_spot_per_mm2": hot_spot if count and hot_spot * area_mm2 >= count else None,
            "pleomorphism": ratio(area["sd"], area["mean"]),
            "nuclei_on_edge": count - int(whole[members].sum()),
        }
        if positive is not None:
            positives, classed = (
                int((positive[members] == 1).sum()),
                int((positive[members] >= 0).sum()),
            )
            one |= {"positive_nuclei": positives, "positive_fraction": ratio(positives, classed)}
        figures.append(one | {"measurements": {name: by_name[name][n] for name in names}})
    return figures


def summarise(table: Table, tiling: Tiling, task: Task, threads: int) -> dict[str, Any]:
    decided, frame, outcome, stains = (
        tiling.decisions,
        tiling.frame,
        tiling.outcome,
        tiling.reading.stains,
    )
    slide, *regions = _figures(table, tiling, threads)
    pixel_mm2 = frame.mpp_x * frame.mpp_y / 1e6
    lost = tiling.unreadable & tiling.domain
    left, top, right, bottom = shapely.bounds(shapely.get_parts(lost)).T
    nuclear = None if stains else decided.channel_names[tiling.reading.channels[0]]
    return {
        "format": files.FORMAT,
        "slide": task.name,
        "path": task.slide,
        "note": ""
        if slide["nuclei"]
        else "no nuclei were found"
        if slide["tissue_mm2"]
        else "no tissue was found",
        **{key: value for key, value in slide.items() if key != "measurements"},
        "nuclei_oversized": outcome["oversized"],
        "mpp_x": frame.mpp_x,
        "mpp_y": frame.mpp_y,
        "mpp_source": "sheet" if task.own_mpp else "file" if decided.states_mpp else "setting",
        "width_px": frame.width_px,
        "height_px": frame.height_px,
        "bounds_px": decided.bounds,
        "modality": tiling.reading.modality,
        "stain": " and ".join(stains.names) if stains else nuclear,
        "stain_detected": not decided.dependencies["stain" if stains else "channel"],
        "ink_mm2": decided.ink_mm2,
        "unreadable_mm2": lost.area * pixel_mm2,
        "unreadable": [
            dict(zip(("x_px", "y_px", "width_px", "height_px"), box, strict=True))
            for box in np.column_stack([left, top, right - left, bottom - top]).tolist()
            if box[2] * box[3] > 0
        ],
        "measurements": slide["measurements"],
        "regions": [
            {"number": number, "region": region.name, "class": region.classification}
            | {"region_mm2": region.geometry.area * pixel_mm2}
            | figures
            for number, (region, figures) in enumerate(zip(tiling.regions, regions, strict=True), 1)
        ],
        "provenance": {
            "version": decided.version,
            "model": decided.model,
            "model_hash": decided.model_hash,
            "device": outcome["device"],
            "precision": outcome["precision"],
            "slide_hash": decided.slide_hash,
            "segmented_at_mpp": frame.grid_mpp,
            "stains": stains and asdict(stains),
            "intensity_window": tiling.reading.window,
            "glass": tiling.reading.glass and tiling.reading.glass[0],
            "light_corrected": tiling.reading.light is not None,
            "settings": decided.dependencies | {"regions": task.regions, "positive": task.positive},
        },
    }
