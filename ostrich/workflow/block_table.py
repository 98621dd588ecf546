"""Measures a block's nuclei while its pixels are in memory."""

from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ostrich.models.spec import TYPE_STRIDE_PX
from ostrich.nuclei.appearance import describe
from ostrich.nuclei.cells import Cells, grow, outer_starts
from ostrich.nuclei.identity import uuids
from ostrich.nuclei.intensities import gather
from ostrich.nuclei.outlines import Outlines, placed, trace
from ostrich.nuclei.runs import Runs
from ostrich.nuclei.shapes import measure_shapes
from ostrich.results.extras import APPEARANCE, CELL, appearance_column
from ostrich.segmentation.block import Found
from ostrich.segmentation.grid import Block
from ostrich.slides.slide import View
from ostrich.slides.source import Box
from ostrich.stains import density_table
from ostrich.workflow.block_intensities import block_intensities, marked
from ostrich.workflow.parts import RUNS, runs_column
from ostrich.workflow.tiling import Tiling

_GLOW = np.tile(np.linspace(0, 1, 256, dtype=np.float32), (3, 1))  # stands for optical density


def block_table(
    found: Found, block: Block, view: View, tiling: Tiling, score_name: str
) -> tuple[pa.Table, dict[str, Any]]:
    """A row for each nucleus that lies on tissue and in the regions, and notes on the block."""
    frame, window = tiling.frame, block.window
    shapes = measure_shapes(Outlines.of(found.polygons), mpp=(frame.mpp_x, frame.mpp_y))
    kept = _on_tissue(found.anchors, tiling)
    if tiling.regions:
        kept &= shapely.intersects_xy(
            shapely.from_wkb(tiling.domain.wkb), shapes["x_px"], shapes["y_px"]
        )
    runs = found.runs.take(found.numbers[kept] - 1)
    cells, cell_polygons = (
        _cells(found, kept, runs, block, tiling) if tiling.decisions.cell_um else (None, None)
    )
    intensities, lost = block_intensities(found.pixels, runs, cells, block, view, tiling)
    lost, extras = found.lost + lost, {}
    if cells:
        area_um2 = cells.runs.areas_px() * np.prod(frame.grid_mpp)
        intensities = {
            "cell_area_um2": np.maximum(area_um2, shapes["area_um2"][kept])
        } | intensities
        extras[CELL] = pa.array(shapely.to_wkb(cell_polygons), pa.binary())
    if lost:  # what could not be decoded, in any channel, leaves the nuclei as it does the tissue
        read = ~marked(lost, window)[tuple((found.anchors[kept] - (window.row, window.column)).T)]
        kept[kept], runs = read, runs.take(np.flatnonzero(read))
        intensities = {name: values[read] for name, values in intensities.items()}
        extras = {name: values.filter(read) for name, values in extras.items()}
    extras[APPEARANCE] = appearance_column(_appearance(found, tiling)[found.numbers[kept] - 1])
    measured = {name: values[kept] for name, values in shapes.items()} | intensities
    measured[score_name] = found.scores[kept]

    at_slide_edge = _touches_edge(runs, frame.box.within(window))
    oversized = _touches_edge(runs, block.reach.within(window)) & ~at_slide_edge
    columns = {
        "uuid": uuids(tiling.decisions.slide_hash, found.anchors[kept]),
        "geometry": pa.array(shapely.to_wkb(found.polygons[kept]), pa.binary()),
        **{
            name: values if name.endswith("_px") else values.astype(np.float32)
            for name, values in measured.items()
        },
        "on_edge": at_slide_edge | oversized | _touches_any(runs, lost, window),
        **extras,
        RUNS: runs_column(runs, (window.row, window.column)),
    }
    unreadable = [
        frame.on_slide(box & block.owned) for box in lost if not (box & block.owned).empty
    ]
    return pa.table(columns), {
        "nuclei": len(runs),
        "oversized": int(oversized.sum()),
        "unreadable": unreadable,
    }


def _on_tissue(anchors: NDArray, tiling: Tiling) -> NDArray[np.bool_]:
    """Whether each anchor is in or next to a pixel of the tissue mask."""
    frame, coarse, tissue = tiling.frame, tiling.decisions.overview, tiling.tissue
    cells = (
        (anchors + 0.5) * (frame.scale_y / coarse.scale_y, frame.scale_x / coarse.scale_x)
    ).astype(int)
    around = np.clip(
        cells[:, None] + np.indices((3, 3)).reshape(2, -1).T - 1, 0, np.subtract(tissue.shape, 1)
    )
    return tissue[around[..., 0], around[..., 1]].any(1)


def _touches_edge(runs: Runs, box: Box) -> NDArray[np.bool_]:
    row, start, stop = runs.spans.T
    across = (start <= box.column) | (stop >= box.column + box.columns)
    return runs.any(across | (row <= box.row) | (row >= box.row + box.rows - 1))


def _touches_any(runs: Runs, boxes: list[Box], window: Box) -> NDArray[np.bool_]:
    if not boxes:
        return np.zeros(len(runs), bool)
    values, starts = gather(marked([box.grown(2) for box in boxes], window)[..., None], runs)
    return np.diff(np.append(0, values.cumsum())[starts]) > 0


def _cells(
    found: Found, kept: NDArray[np.bool_], runs: Runs, block: Block, tiling: Tiling
) -> tuple[Cells, NDArray]:
    """The cells of the kept nuclei, and their polygons. All nuclei of the window bound them."""
    frame, reach_um = tiling.frame, tiling.decisions.cell_um or 0
    grown = grow(found.labels, reach_um / float(np.mean(frame.grid_mpp)))
    cells = Cells.of(found.labels, grown, found.numbers[kept])
    starts = outer_starts(grown, runs)
    corner, level = (block.window.row, block.window.column), np.zeros(grown.shape, np.float32)
    outlines = trace(grown, level, cells.runs, corner, starts)
    size = frame.width_px, frame.height_px
    return cells, placed(outlines, (frame.scale_x, frame.scale_y), size)


def _appearance(found: Found, tiling: Tiling) -> NDArray[np.float16]:
    """Of every nucleus of the window, so that neither blocks nor regions show in it."""
    glass = tiling.reading.glass
    densities = density_table(glass[1]) if glass else _GLOW
    scale = {"mpp": float(np.mean(tiling.frame.grid_mpp)), "type_stride_px": TYPE_STRIDE_PX}
    return describe(found.labels, found.runs, found.seen, densities, found.types, **scale)  # type: ignore[arg-type]
