"""Pixel size and channel names, wherever each kind of TIFF keeps them."""

from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPageSeries

from ostrich.slides.source import in_microns, unique_names

_TAG_UNITS: dict[int, str] = {
    RESUNIT.INCH: "inch",
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}


def _ome_pixels(tiff: TiffFile, series: TiffPageSeries) -> Element | None:
    if series.kind != "ome":
        return None
    images = ElementTree.fromstring(tiff.ome_metadata).findall("{*}Image/{*}Pixels")
    return images[tiff.series.index(series)]


def stated_mpp(tiff: TiffFile, series: TiffPageSeries) -> tuple[float, float] | None:
    pixels = _ome_pixels(tiff, series)
    if pixels is not None and "PhysicalSizeX" in pixels.attrib:
        x, unit = pixels.attrib["PhysicalSizeX"], pixels.get("PhysicalSizeXUnit", "µm")
        y_unit = pixels.get("PhysicalSizeYUnit", "µm") if "PhysicalSizeY" in pixels.attrib else unit
        return in_microns(float(x), float(pixels.get("PhysicalSizeY", x)), unit, y_unit)
    page = series.keyframe
    imagej = tiff.imagej_metadata or {}
    unit = imagej.get("unit") or _TAG_UNITS.get(page.resolutionunit, "")
    x_per_unit, y_per_unit = page.resolution
    if "XResolution" not in page.tags or not x_per_unit or not y_per_unit:
        return None
    return in_microns(1 / x_per_unit, 1 / y_per_unit, unit, imagej.get("yunit", ""))


def channel_names(tiff: TiffFile, series: TiffPageSeries, count: int) -> tuple[str, ...]:
    names: list[str | None] = []
    if (pixels := _ome_pixels(tiff, series)) is not None:
        names = [one.get("Name") or one.get("Fluor") for one in pixels.findall("{*}Channel")]
    elif tiff.is_qpi:
        notes = (ElementTree.fromstring(page.aspage().description) for page in series.pages if page)
        names = [note.findtext("Biomarker") or note.findtext("Name") for note in notes]
    elif tiff.is_imagej:
        names = (tiff.imagej_metadata or {}).get("Labels", [])
    return unique_names(names if len(names) == count else [None] * count)
