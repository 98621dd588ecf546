"""Polygons on the grid of a mask: which pixels they touch, and how much of it they hold."""

import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.scanlines import Spans, paint_spans, ranges, spans
from ostrich.slides.masks import Mask
from ostrich.slides.slide import Frame

_SUBROWS = 4


def polygon_spans(geometries: NDArray, scale: tuple[float, float], rows: int) -> Spans:
    """Spans of any geometries on a grid whose pixels measure `scale` (x, y) of their units."""
    parts, owners = shapely.get_parts(geometries, return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    offsets = np.append(0, shapely.get_num_coordinates(rings).cumsum())
    return spans(shapely.get_coordinates(rings) / scale, offsets, owners[part_of_ring], rows)


def region_mask(geometries: NDArray, frame: Frame) -> Mask:
    """The grid pixels that any geometry touches, but for some corners."""
    mask, scale = (
        np.zeros((frame.box.rows, frame.box.columns), bool),
        (frame.scale_x, frame.scale_y),
    )
    paint_spans(mask, polygon_spans(geometries, scale, len(mask)), np.ones(len(geometries)))
    outlines = shapely.boundary(geometries[~shapely.is_empty(geometries)])
    mask[frame.pixels_at(shapely.get_coordinates(shapely.segmentize(outlines, min(scale))))] = True
    return mask


def _fine_spans(geometries: NDArray, frame: Frame) -> Spans:
    scale = frame.scale_x, frame.scale_y / _SUBROWS
    return polygon_spans(geometries, scale, (frame.box.rows + 1) * _SUBROWS)


def _sums_mm2(mask: Mask, frame: Frame, covered: Spans, count: int) -> NDArray[np.float64]:
    rows, columns = mask.shape
    row = np.minimum(covered.row // _SUBROWS, rows - 1)
    running = np.cumsum(mask, axis=1, dtype=np.min_scalar_type(columns))

    def up_to(x: NDArray) -> NDArray:
        column = np.clip(x.astype(int), 0, columns - 1)
        return running[row, column] + mask[row, column] * (x - column - 1)

    pixels = np.bincount(covered.polygon, up_to(covered.x_to) - up_to(covered.x_from), count)
    return pixels / _SUBROWS * np.prod(frame.grid_mpp) / 1e6


def covered_mm2(mask: Mask, frame: Frame, geometries: NDArray) -> NDArray[np.float64]:
    """The area of the mask inside each geometry, counting parts of pixels."""
    return _sums_mm2(mask, frame, _fine_spans(geometries, frame), len(geometries))


def covered_by_tile_mm2(
    mask: Mask, frame: Frame, geometry: shapely.Geometry, side_px: NDArray, shape: tuple[int, int]
) -> NDArray[np.float64]:
    """The same inside one geometry, for tiles in raster order whose sides are (x, y) of level 0."""
    whole, width = _fine_spans(np.array([geometry]), frame), side_px[0] / frame.scale_x
    first, last = (
        (x // width).clip(0, shape[1] - 1).astype(int) for x in (whole.x_from, whole.x_to)
    )
    across, own = (
        ranges(first, last - first + 1),
        np.repeat(np.arange(len(first)), last - first + 1),
    )
    down = ((whole.row + 0.5) * frame.scale_y / _SUBROWS // side_px[1]).clip(0, shape[0] - 1)
    cut = Spans(
        down.astype(int)[own] * shape[1] + across,
        whole.row[own],
        np.maximum(whole.x_from[own], across * width),
        np.minimum(whole.x_to[own], (across + 1) * width),
    )
    return _sums_mm2(mask, frame, cut, shape[0] * shape[1])
