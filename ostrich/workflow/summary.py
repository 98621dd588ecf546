"""summary.json: the figures of a slide and of its regions, and where they came from."""

from dataclasses import asdict
from typing import Any

import numpy as np
import shapely

from ostrich.results import files
from ostrich.results.parquet import Table
from ostrich.study.task import Task
from ostrich.workflow.figures import slide_figures
from ostrich.workflow.freshness import classing_settings
from ostrich.workflow.tiling import Tiling


def summarise(table: Table, tiling: Tiling, task: Task, threads: int) -> dict[str, Any]:
    decided, frame, outcome, stains = (
        tiling.decisions,
        tiling.frame,
        tiling.outcome,
        tiling.reading.stains,
    )
    slide, regions, classes = slide_figures(table, tiling, threads)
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
        "cell_um": decided.cell_um or 0,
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
        "classes": classes,
        "provenance": {
            "version": decided.version,
            "model": decided.model,
            "model_hash": decided.model_hash,
            "model_licence": decided.model_licence,
            "device": outcome["device"],
            "precision": outcome["precision"],
            "slide_hash": decided.slide_hash,
            "segmented_at_mpp": frame.grid_mpp,
            "stains": stains and asdict(stains),
            "intensity_window": tiling.reading.window,
            "glass": tiling.reading.glass and tiling.reading.glass[0],
            "light_corrected": tiling.reading.light is not None,
            "settings": decided.dependencies | {"regions": task.regions} | classing_settings(task),
        },
    }
