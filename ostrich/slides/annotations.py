"""Objects as any version of QuPath exports them: plain, gzipped or zipped GeoJSON."""

import gzip
import json
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import shapely

from ostrich.errors import SettingsError

MAX_BYTES = 256 << 20
MAX_DEPTH = 50
_UUID_8 = r"\w{8}-\w{4}-8"
_OLD_TYPES = {"PathAnnotationObject": "annotation", "TMACoreObject": "tmacore"} | {
    f"Path{name.title()}Object": name for name in ("detection", "cell", "tile", "root")
}


@dataclass(frozen=True)
class Annotation:
    number: int  # its place in the file, from 1
    kind: str  # annotation, tmacore, detection, cell, tile or root
    name: str
    classification: str
    geometry: shapely.Geometry | None  # of a cell, its nucleus
    missing: bool  # a TMA core that is marked as missing
    is_ostrichs: bool = False  # whether its id or its measurements are those of our GeoJSON
    area_um2: float | None = None  # as measured then

    @property
    def ignored(self) -> bool:
        """As in QuPath, so is every class that ends in a star."""
        names = [name.strip() for name in self.classification.casefold().split(":")]
        return names[0] == "ignore" or any(name.endswith("*") for name in names)

    @property
    def is_box(self) -> bool:
        """Of the class that QuPath offers for areas to work in, which has a star all the same."""
        return self.classification.casefold().rstrip("*") == "region"


def read_annotations(path: Path, max_bytes: int = MAX_BYTES) -> list[Annotation]:
    """Every object of the file, nested ones included."""
    try:
        features = [
            one for text in _texts(path, max_bytes) for one in _flattened(json.loads(text), 0)
        ]
    except RecursionError as error:
        raise SettingsError(
            f"{path}: objects are nested over {MAX_DEPTH} deep. "
            "Export them without their hierarchy."
        ) from error
    except (OSError, EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise SettingsError(
            f"{path}: not GeoJSON ({error}). Export it again from QuPath."
        ) from error
    annotations = []
    for number, feature in enumerate(features, 1):
        try:
            annotations.append(_annotation(number, feature))
        except (
            shapely.errors.ShapelyError,
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
        ) as error:
            raise SettingsError(
                f"{path}: feature {number} is no QuPath object ({error}). Draw or export it again."
            ) from error
    return annotations


def _texts(path: Path, max_bytes: int) -> Iterator[bytes]:
    def capped(stream: IO[bytes] | gzip.GzipFile) -> bytes:
        nonlocal max_bytes
        with stream:
            text = stream.read(max_bytes + 1)
        if (max_bytes := max_bytes - len(text)) < 0:
            raise too_large
        return text

    too_large = SettingsError(
        f"{path}: it holds over {max_bytes >> 20} MB of text. "
        "Export only the objects that are needed."
    )
    if path.suffix.lower() != ".zip":
        yield capped(gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))  # noqa: SIM115
        return
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            if name.lower().endswith("json") and not Path(name).name.startswith("._"):
                yield capped(archive.open(name))


def _flattened(content: Any, depth: int) -> Iterator[dict[str, Any]]:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(content, dict):
        content = content.get("features", [content])
    if not isinstance(content, list) or not all(isinstance(one, dict) for one in content):
        raise ValueError("it holds no features")
    for feature in content:
        yield feature
        if isinstance(properties := feature.get("properties"), dict):
            yield from _flattened(properties.get("childObjects") or [], depth + 1)


def _class_name(stated: Any) -> str:
    if not isinstance(stated, dict):
        return str(stated or "")
    parts = stated.get("names") or [_class_name(stated.get("parentClass")), stated.get("name")]
    return ": ".join(filter(None, parts))


def _annotation(number: int, feature: dict[str, Any]) -> Annotation:
    properties = feature.get("properties") or {}
    kind = properties.get("objectType") or properties.get("object_type")
    kind = (kind or _OLD_TYPES.get(feature.get("id", ""), "annotation")).lower().replace("_", "")
    bare = feature if "coordinates" in feature else None
    stated = feature.get("nucleusGeometry") if kind == "cell" else bare or feature.get("geometry")
    if stated is None and kind not in ("root", "cell"):
        raise ValueError("it has no geometry")
    geometry = stated and shapely.geometry.shape(stated)
    if geometry is not None and not geometry.is_valid:
        if not np.isfinite(shapely.get_coordinates(geometry)).all():
            raise ValueError("a coordinate is no number")
        geometry = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    name, classification = (
        properties.get("name") or "",
        _class_name(properties.get("classification")),
    )
    measured = properties.get("measurements")
    measured = measured if isinstance(measured, dict) else {}
    is_ostrichs = "Irregularity" in measured or bool(re.match(_UUID_8, str(feature.get("id"))))
    area_um2 = measured.get("Area µm^2", measured.get("Nucleus: Area µm^2"))
    marks = is_ostrichs, area_um2 if isinstance(area_um2, int | float) else None
    is_missing = properties.get("isMissing") is True
    return Annotation(number, kind, str(name), classification, geometry, is_missing, *marks)
