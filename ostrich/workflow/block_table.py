"""Measures a block's nuclei while its pixels are in memory."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ostrich.nuclei.identity import uuids
from ostrich.nuclei.intensities import gather, stain_amounts, statistics, texture
from ostrich.nuclei.outlines import Outlines
from ostrich.nuclei.runs import Runs
from ostrich.nuclei.shapes import measure_shapes
from ostrich.results.columns import intensity_column
from ostrich.segmentation.block import Found
from ostrich.segmentation.grid import Block
from ostrich.slides.slide import View
from ostrich.slides.source import Box
from ostrich.workflow.parts import RUNS, runs_column
from ostrich.workflow.tiling import Tiling

_CHROMATIN_OD = 0.0, 1.6
_CHANNELS_AT_ONCE = 4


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
    runs, lost = found.runs.take(np.flatnonzero(kept)), list(found.lost)
    intensities = _intensities(found.pixels, runs, block, view, tiling, lost)
    if lost:  # what could not be decoded, in any channel, leaves the nuclei as it does the tissue
        read = ~_marked(lost, window)[tuple((found.anchors[kept] - (window.row, window.column)).T)]
        kept[kept], runs = read, runs.take(np.flatnonzero(read))
        intensities = {name: values[read] for name, values in intensities.items()}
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


def _marked(boxes: list[Box], window: Box) -> NDArray[np.bool_]:
    marked = np.zeros((window.rows, window.columns), bool)
    for box in boxes:
        marked[(box & window).within(window).slices] = True
    return marked


def _touches_any(runs: Runs, boxes: list[Box], window: Box) -> NDArray[np.bool_]:
    if not boxes:
        return np.zeros(len(runs), bool)
    values, starts = gather(_marked([box.grown(2) for box in boxes], window)[..., None], runs)
    return np.diff(np.append(0, values.cumsum())[starts]) > 0


def _intensities(
    pixels: NDArray, runs: Runs, block: Block, view: View, tiling: Tiling, lost: list[Box]
) -> dict[str, NDArray]:
    reading = tiling.reading
    raw, starts = gather(pixels, runs)
    if stains := reading.measuring_stains():
        amounts = stain_amounts(raw, stains)
        stained = zip(stains.names, amounts, strict=True)
        by_name = {name: statistics(values, starts) for name, values in stained}
        chromatin = texture(amounts[0], runs, _CHROMATIN_OD)
    else:
        nuclear = raw[:, 0].astype(np.float32)
        by_index = {reading.channels[0]: statistics(nuclear, starts)} | _other_channels(
            runs, block, view, lost
        )
        by_name = {name: by_index[n] for n, name in enumerate(tiling.decisions.channel_names)}
        chromatin = texture(
            np.nan_to_num(nuclear, nan=reading.blank[0]), runs, reading.window or (0, 255)
        )
    return {
        intensity_column(name, statistic, is_stain=bool(reading.stains)): values
        for name, figures in by_name.items()
        for statistic, values in figures.items()
    } | chromatin


def _other_channels(
    runs: Runs, block: Block, view: View, lost: list[Box]
) -> dict[int, dict[str, NDArray]]:
    """A few channels at a time, so that memory does not follow their number. Adds to `lost`."""
    others = [n for n in range(len(view.source.channels)) if n not in view.channels]
    window = block.window
    measured: dict[int, dict[str, NDArray]] = {}
    for at in range(0, len(others), _CHANNELS_AT_ONCE):
        some = replace(view, channels=others[at : at + _CHANNELS_AT_ONCE], blank=[0])
        pixels = np.zeros((window.rows, window.columns, len(some.channels)), view.source.dtype)
        unread = []
        for core in block.cores:
            pixels[core.within(window).slices], unreadable = some.read(core)
            unread += unreadable
        raw, starts = gather(pixels, runs)
        values = raw.T.astype(np.float32, order="C")
        if unread:
            values[:, gather(_marked(unread, window)[..., None], runs)[0][:, 0]] = np.nan
        measured |= {
            n: statistics(one, starts) for n, one in zip(some.channels, values, strict=True)
        }
        lost += unread
    return measured
