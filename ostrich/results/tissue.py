"""tissue.geojson: the tissue that was measured, and each area that was left out."""

import json
from pathlib import Path

import contourpy
import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.atomic import writing
from ostrich.results.features import CLOSING, OPENING, SEPARATOR

TISSUE = "tissue"
# A class that ends in a star is one that QuPath, and Ostrich's `regions`, leave out.
CLASSES = {
    TISSUE: ("Tissue", (0, 170, 70)),
    "blur": ("Out of focus*", (255, 150, 0)),
    "fold": ("Fold*", (0, 200, 230)),
    "keratin": ("Keratin*", (240, 220, 0)),
    "dye": ("Dye*", (150, 255, 120)),
    "saturated": ("Saturated*", (255, 0, 200)),
    "ink": ("Pen*", (120, 120, 120)),
    "unreadable": ("Unreadable*", (238, 0, 0)),
}
_WINDOW_PX = 1024


def mask_outline(mask: NDArray[np.bool_], scale: tuple[float, float]) -> shapely.Geometry:
    """Around the pixels, with their corners cut. They measure `scale` (x, y) in the result."""
    padded, polygons = np.pad(mask, 1), [shapely.Polygon()]
    for top in range(0, len(padded) - 1, _WINDOW_PX):
        for left in range(0, padded.shape[1] - 1, _WINDOW_PX):
            window = padded[top : top + _WINDOW_PX + 1, left : left + _WINDOW_PX + 1]
            if not window.any():
                continue
            contours = contourpy.contour_generator(z=window, fill_type="OuterOffset")
            for points, offsets in zip(*contours.filled(0.5, 2), strict=True):
                shell, *holes = np.split(points + (left - 0.5, top - 0.5), offsets[1:-1])
                polygons.append(shapely.Polygon(shell, holes))
    joined = shapely.union_all(shapely.simplify(polygons, 0, preserve_topology=False))
    return shapely.transform(joined, lambda xy: xy * scale)


def write_tissue(path: Path, areas: dict[str, shapely.Geometry], pixel_mm2: float) -> None:
    """One annotation for each of `CLASSES` that has an area."""
    features = []
    for kind, geometry in areas.items():
        parts = shapely.get_parts(shapely.get_parts(shapely.set_precision(geometry, 0.01)))
        whole, (name, colour) = shapely.multipolygons(parts[shapely.area(parts) > 0]), CLASSES[kind]
        if whole is None or whole.is_empty:
            continue
        properties = {
            "objectType": "annotation",
            "classification": {"name": name, "color": colour},
            "isLocked": True,
            "measurements": {"Area mm^2": round(whole.area * pixel_mm2, 6)},
        }
        outline = shapely.to_geojson(shapely.transform(whole, lambda xy: xy.round(2)))
        features.append(
            f'{{"type":"Feature","geometry":{outline},"properties":{json.dumps(properties)}}}'.encode()
        )
    with writing(path) as unfinished:
        unfinished.write_bytes(OPENING + SEPARATOR.join(features) + CLOSING)
