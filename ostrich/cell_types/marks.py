"""Marks that give nuclei a class: points, detections, and annotations drawn around a group."""

from dataclasses import dataclass
from itertools import chain, zip_longest

import numpy as np
import shapely
from numpy.typing import NDArray

REACH_UM = 3.0  # a point this near to a nucleus's outline means that nucleus
SQUARE_UM = 100.0
_AROUND = np.indices((3, 3)).reshape(2, -1).T - 1


@dataclass(frozen=True)
class Marks:
    """Points and areas. Of two that mark one nucleus, the later holds."""

    geometries: NDArray
    kinds: NDArray[np.int64]

    def scaled(self, mpp: tuple[float, float]) -> Marks:
        return Marks(shapely.transform(self.geometries, lambda xy: xy * mpp), self.kinds)

    def kinds_of(self, nuclei_um: NDArray) -> NDArray[np.int64]:
        """The kind of each outline, or -1."""
        is_area, last = shapely.area(self.geometries) > 0, np.full(len(nuclei_um), -1)
        areas, points = np.flatnonzero(is_area), np.flatnonzero(~is_area)
        centroids = shapely.STRtree(shapely.centroid(nuclei_um))
        marks, held = centroids.query(self.geometries[areas], "intersects")
        np.maximum.at(last, held, areas[marks])
        outlines = shapely.STRtree(nuclei_um)
        marks, near = outlines.query_nearest(self.geometries[points], REACH_UM, all_matches=False)
        np.maximum.at(last, near, points[marks])
        return np.append(self.kinds, -1)[last]

    def sampled_area(self, most_mm2: float) -> shapely.Geometry:
        """Squares that hold marks. The kinds take turns, so a rare one loses none to the limit.

        The squares around each count toward it, since segmenting one takes those too.
        """
        random, turns = np.random.default_rng(0), []
        for kind in np.unique(self.kinds):
            own = self.geometries[self.kinds == kind]
            is_area = shapely.area(own) > 0
            places = [shapely.get_coordinates(own[~is_area]) // SQUARE_UM]
            places += map(_squares_under, own[is_area])
            turns.append(random.permutation(np.unique(np.vstack(places), axis=0)).tolist())
        ordered = dict.fromkeys(tuple(one) for one in chain(*zip_longest(*turns)) if one)
        chosen = np.array([*ordered])
        around = (chosen[:, None] + _AROUND).clip(chosen.min(0), chosen.max(0)).reshape(-1, 2)
        firsts = np.sort(np.unique(around, axis=0, return_index=True)[1]) // len(_AROUND)
        beyond = firsts[int(most_mm2 * 1e6 / SQUARE_UM**2) :]
        count = max(len(turns), beyond.min(initial=len(chosen)))
        return shapely.union_all(_squares(chosen[:count], margin_um=15))


def _squares(places: NDArray, margin_um: float = 0) -> NDArray:
    corners = places.T * SQUARE_UM
    return shapely.box(*(corners - margin_um), *(corners + SQUARE_UM + margin_um))


def _squares_under(area: shapely.Geometry) -> NDArray:
    left, top, right, bottom = (np.array(area.bounds) // SQUARE_UM).astype(int)
    places = np.mgrid[left : right + 1, top : bottom + 1].reshape(2, -1).T
    shapely.prepare(area)
    return places[shapely.intersects(area, _squares(places))]
