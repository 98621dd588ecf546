"""The parts of a slide that a user has marked for analysis."""

from dataclasses import dataclass
from pathlib import Path

import shapely

from ostrich.errors import SettingsError
from ostrich.slides.annotations import read_annotations
from ostrich.slides.slide import Frame

MOST_BORDERS = 16  # with more classes than this, they are names rather than kinds of tissue


@dataclass(frozen=True)
class Region:
    name: str
    classification: str
    geometry: shapely.Geometry  # in level 0 pixels, on the slide, less what is to be ignored
    drawn: shapely.Geometry | None = None

    @property
    def title(self) -> str:
        return f"{self.name} ({self.classification})" if self.classification else self.name


def whole_slide(frame: Frame) -> shapely.Polygon:
    return shapely.box(0, 0, frame.width_px, frame.height_px)


def read_regions(path: Path, frame: Frame) -> list[Region]:
    """Annotations and TMA cores with an area. Ignored ones alone mean all the rest of the slide."""
    areas = [
        one
        for one in read_annotations(path)
        if one.kind in ("annotation", "tmacore")
        and one.geometry
        and one.geometry.area
        and not one.missing
    ]
    if not areas:
        raise SettingsError(
            f"{path}: it holds no annotation with an area. Draw one and export again."
        )
    slide = whole_slide(frame)
    for one in areas:
        if not slide.intersects(one.geometry):
            raise SettingsError(
                f"{path}: feature {one.number} lies outside the slide's {frame.width_px} × "
                f"{frame.height_px} pixels. Check that the file was exported from this slide."
            )
    ignored = shapely.get_parts(shapely.union_all([one.geometry for one in areas if one.ignored]))
    shapely.prepare(ignored)
    tree = shapely.STRtree(ignored)

    def allowed(geometry: shapely.Geometry) -> shapely.Geometry:
        geometry = geometry if slide.covers(geometry) else polygonal(geometry & slide)
        near = ignored[tree.query(geometry)]
        near = near[shapely.intersects(near, geometry)]
        if shapely.covers(near, geometry).any():
            return shapely.Polygon()
        return polygonal(geometry - shapely.union_all(near)) if len(near) else geometry

    regions = [
        Region(one.name or f"Region {one.number}", one.classification, allowed(drawn), drawn)
        for one in areas
        if not one.ignored
        for drawn in [polygonal(one.geometry)]
    ]
    unclear = [one.number for one in areas if one.ignored and one.is_box]
    if unclear and not any(one.geometry.area for one in regions):
        raise SettingsError(
            f"{path}: feature {unclear[0]} has the class Region*, and a class that ends in * is "
            "left out. To measure inside it, give it another class; to leave it out, Ignore*."
        )
    return regions or [Region("Whole slide", "", allowed(slide))]


def by_class(regions: list[Region]) -> dict[str, list[int]]:
    """The places of the regions of each class."""
    places: dict[str, list[int]] = {}
    for place, region in enumerate(regions):
        places.setdefault(region.classification, []).append(place)
    return dict(sorted(places.items()))


def class_borders(regions: list[Region]) -> dict[str, shapely.Geometry]:
    """Each class as it was drawn: what is ignored inside a tumour is not its margin."""
    named = {name: own for name, own in by_class(regions).items() if name}
    return {
        name: shapely.union_all([regions[place].drawn for place in own])
        for name, own in named.items()
        if len(named) <= MOST_BORDERS
    }


def polygonal(geometry: shapely.Geometry) -> shapely.Geometry:
    """Without the lines and points that remain where shapes only touch."""
    if geometry.geom_type.endswith("Polygon"):
        return geometry
    parts = shapely.get_parts(shapely.get_parts(geometry))
    return shapely.union_all([shapely.Polygon(), *parts[shapely.area(parts) > 0]])
