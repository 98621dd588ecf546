"""Sub-pixel outlines of labelled nuclei."""

from dataclasses import dataclass

import numpy as np
import shapely
from numba import njit
from numpy.typing import NDArray

from ostrich.contours import walk
from ostrich.nuclei.runs import Runs

_TOLERANCE_PX = 0.2


@dataclass(frozen=True)
class Outlines:
    """Nucleus n has the closed ring `xy[offsets[n] : offsets[n + 1]]`.

    Pixel (0, 0) spans 0 to 1.
    """

    xy: NDArray[np.float64]
    offsets: NDArray[np.int64]

    @classmethod
    def of(cls, polygons: NDArray) -> Outlines:
        counts = shapely.get_num_coordinates(polygons)
        return cls(shapely.get_coordinates(polygons), np.append(0, counts.cumsum()))

    def polygons(self) -> NDArray:
        rings = self.offsets, np.arange(len(self.offsets))
        return shapely.from_ragged_array(shapely.GeometryType.POLYGON, self.xy, rings)


def trace(
    labels: NDArray[np.int32],
    foreground: NDArray[np.float32],
    runs: Runs,
    origin: tuple[int, int],
    starts: NDArray | None = None,
) -> Outlines:
    """Outline the nuclei of `runs` where `foreground` crosses zero, or midway to a neighbour.

    `origin` is the (row, column) of the arrays' corner. It only moves the outlines. `starts` are
    pixels at their tops, if not their first.
    """
    starts = runs.spans[runs.offsets[:-1], :2] if starts is None else starts.astype(np.int32)
    room = 4 * int(runs.areas_px().max(initial=0)) + 2
    return Outlines(*_trace_all(labels, foreground, starts, origin, room))


def placed(outlines: Outlines, scale: tuple[float, float], size: tuple[int, int]) -> NDArray:
    """Polygons in an image of `size` (x, y), which QuPath accepts after it rounds them to 0.01."""
    xy = np.clip(outlines.xy * scale, 0, size).round(2)
    polygons = Outlines(xy, outlines.offsets).polygons()
    invalid = ~shapely.is_valid(polygons)
    mended = shapely.make_valid(polygons[invalid], method="structure", keep_collapsed=False)
    parts, owners = shapely.get_parts(shapely.set_precision(mended, 0.01), return_index=True)
    by_area = np.argsort(shapely.area(parts))
    polygons[np.flatnonzero(invalid)[owners[by_area]]] = shapely.polygons(
        shapely.get_exterior_ring(parts[by_area])
    )
    return polygons


@njit(cache=True, nogil=True)
def _trace_all(
    labels: NDArray, foreground: NDArray, starts: NDArray, origin: tuple[int, int], room: int
) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
    """`room` is the most vertices that one ring can have."""
    xy, ring, inexact = np.empty((room, 2)), np.empty((room, 2)), np.empty(room, np.bool_)
    offsets = np.zeros(len(starts) + 1, np.int64)
    for index in range(len(starts)):
        row, column = starts[index]
        count = walk(labels, foreground, row, column, ring, inexact)
        _smooth(ring[: count + 1], inexact)
        simple = _simplified(ring[: count + 1])
        at = offsets[index]
        if at + len(simple) > len(xy):
            xy = np.concatenate((xy, np.empty_like(xy)))
        for vertex in range(len(simple)):
            xy[at + vertex, 0] = simple[vertex, 0] + (origin[1] + column)
            xy[at + vertex, 1] = simple[vertex, 1] + (origin[0] + row)
        offsets[index + 1] = at + len(simple)
    return xy[: offsets[-1]].copy(), offsets


@njit(cache=True, nogil=True)
def _smooth(ring: NDArray, inexact: NDArray) -> None:
    """Iron out the staircase between touching nuclei, where the map gives no sub-pixel position."""
    count = len(ring) - 1
    if count < 12:
        return
    for axis in range(2):
        for _ in range(2):
            before = ring[count - 1, axis]
            for at in range(count):
                here = ring[at, axis]
                if inexact[at] and inexact[(at + 1) % count] and inexact[(at + count - 1) % count]:
                    ring[at, axis] = (before + 2 * here + ring[at + 1, axis]) / 4
                before = here
            ring[count, axis] = ring[0, axis]


@njit(cache=True, nogil=True)
def _area(ring: NDArray) -> float:
    twice = 0.0
    for at in range(len(ring) - 1):
        twice += ring[at, 0] * ring[at + 1, 1] - ring[at + 1, 0] * ring[at, 1]
    return twice / 2


@njit(cache=True, nogil=True)
def _simplified(ring: NDArray) -> NDArray:
    """Douglas-Peucker, and then the area that its chords cut off is given back all around."""
    last = len(ring) - 1
    kept = np.zeros(last + 1, np.bool_)
    kept[0] = kept[last // 2] = kept[last] = True
    first = 0
    while first < last:
        end = first + 1
        while not kept[end]:
            end += 1
        dx, dy = ring[end, 0] - ring[first, 0], ring[end, 1] - ring[first, 1]
        worst, limit = 0, _TOLERANCE_PX * np.hypot(dx, dy)
        for at in range(first + 1, end):
            off = abs((ring[at, 0] - ring[first, 0]) * dy - (ring[at, 1] - ring[first, 1]) * dx)
            if off > limit:
                worst, limit = at, off
        if worst:
            kept[worst] = True
        else:
            first = end
    simple = ring[kept]
    if len(simple) < 6:
        return ring.copy()
    count = len(simple) - 1
    normals, rate = np.empty((count + 1, 2)), 0.0
    for at in range(count):
        before = (at + count - 1) % count
        dx, dy = simple[at + 1, 0] - simple[before, 0], simple[at + 1, 1] - simple[before, 1]
        length = np.hypot(dx, dy)
        normals[at, 0], normals[at, 1] = dy / length, -dx / length
        rate += length / 2
    normals[count] = normals[0]
    return simple + normals * ((_area(ring) - _area(simple)) / rate)
