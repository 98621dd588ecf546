"""The XML that Aperio ImageScope saves."""

from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from defusedxml import ElementTree

from ostrich.errors import DataError
from ostrich.slides.annotations import MAX_BYTES, Annotation

_ELLIPSE, _POINTERS = "2", ("3", "4")  # arrows and rulers outline nothing


def read_aperio(path: Path) -> tuple[list[Annotation], float | None]:
    """The regions, and the µm per pixel if the file states it. Negative pens are `Ignore*`."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path}: it is over {MAX_BYTES >> 20} MB. Save fewer regions.")
        root = ElementTree.parse(path).getroot()
        mpp = float(root.get("MicronsPerPixel", "").replace(",", ".") or 0) or None
    except (OSError, ValueError, ElementTree.ParseError) as error:
        raise DataError(
            f"{path}: not Aperio XML ({error}). Save it again from ImageScope."
        ) from error
    annotations = []
    for number, region in enumerate(root.iter("Region"), 1):
        try:
            if region.get("Type") not in _POINTERS:
                kind = "Ignore*" if region.get("NegativeROA") == "1" else ""
                annotations.append(
                    Annotation(number, "annotation", "", kind, _geometry(region), False)
                )
        except (KeyError, ValueError, shapely.errors.ShapelyError) as error:
            raise DataError(
                f"{path}: feature {number} has no outline ({error}). Draw it again, or delete it."
            ) from error
    return annotations, mpp


def _geometry(region: Element) -> shapely.Geometry:
    xy = np.array(
        [
            [float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"]
            for vertex in region.iter("Vertex")
        ]
    )
    if not np.isfinite(xy).all():
        raise ValueError("a coordinate is no number")
    if region.get("Type") == _ELLIPSE:
        turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
        xy = xy.mean(0) + np.ptp(xy, axis=0) / 2 * np.column_stack([np.cos(turn), np.sin(turn)])
    return shapely.make_valid(shapely.Polygon(xy), method="structure", keep_collapsed=False)
