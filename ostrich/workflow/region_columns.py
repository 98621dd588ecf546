"""Which regions hold each nucleus, and how far it lies from the border of each class of them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ostrich.results.columns import distance_column
from ostrich.slides.regions import Region, by_class
from ostrich.workflow.tiling import Tiling

_POINTS_AT_ONCE, _LONGEST_EDGE_UM, _TOLERANCE_UM = 20_000, 200, 0.02


def region_members(geometries: list[shapely.Geometry], xy_px: NDArray) -> list[NDArray[np.int64]]:
    """For each geometry, the nuclei whose centroid it holds."""
    by_x = np.argsort(xy_px[:, 0])
    x, y = xy_px[by_x].T.copy()
    members = []
    for geometry in geometries:
        shapely.prepare(geometry)
        left, top, right, bottom = geometry.bounds
        near = np.arange(x.searchsorted(left), x.searchsorted(right, "right"))
        near = near[(y[near] >= top) & (y[near] <= bottom)]
        members.append(np.sort(by_x[near[shapely.intersects_xy(geometry, x[near], y[near])]]))
    return members


def class_members(regions: list[Region], members: list[NDArray]) -> dict[str, NDArray[np.int64]]:
    """A nucleus counts once, however many regions of a class hold it."""
    return {
        name: np.unique(np.concatenate([members[n] for n in own]))
        for name, own in by_class(regions).items()
    }


def region_columns(tiling: Tiling, xy_px: NDArray, threads: int) -> dict[str, NDArray | pa.Array]:
    members = region_members([one.geometry for one in tiling.regions], xy_px)
    classes = {name: own for name, own in class_members(tiling.regions, members).items() if name}
    numbers = pa.array(np.arange(1, len(members) + 1, dtype=np.int32))
    mpp = tiling.frame.mpp_x, tiling.frame.mpp_y
    return {
        "regions": _lists(members, numbers, len(xy_px)),
        "region_classes": _lists([*classes.values()], pa.array(classes, pa.string()), len(xy_px)),
    } | {
        distance_column(name): signed_distances(
            shapely.transform(shapely.from_wkb(wkb), lambda xy: xy * mpp), xy_px * mpp, threads
        )
        for name, wkb in tiling.decisions.borders
    }


def _lists(members: list[NDArray], values: pa.Array, count: int) -> pa.Array:
    """For each nucleus, the values of the sets that hold it."""
    nuclei = np.concatenate([np.zeros(0, int), *members])
    sets = np.repeat(np.arange(len(members)), np.array(list(map(len, members)), int))
    offsets = np.append(0, np.bincount(nuclei, minlength=count).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, values.take(sets[np.argsort(nuclei, kind="stable")]))


def signed_distances(area: shapely.Geometry, xy: NDArray, threads: int) -> NDArray[np.float32]:
    """To the area's border; negative inside, as in QuPath."""
    border = shapely.segmentize(shapely.simplify(area, _TOLERANCE_UM), _LONGEST_EDGE_UM)
    rings = shapely.get_rings(shapely.get_parts(border))
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    edges = np.stack([corners[:-1], corners[1:]], 1)[ring[:-1] == ring[1:]]
    tree, distances = shapely.STRtree(shapely.linestrings(edges)), np.empty(len(xy), np.float32)

    def measure(first: int) -> None:
        own = slice(first, first + _POINTS_AT_ONCE)
        found = tree.query_nearest(shapely.points(xy[own]), return_distance=True, all_matches=False)
        distances[own] = found[1]

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(measure, range(0, len(xy), _POINTS_AT_ONCE)))
    distances[region_members([area], xy)[0]] *= -1
    return distances
