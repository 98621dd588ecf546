"""Reads the classes that users gave to nuclei: in QuPath, or as a manifest's points."""

import re
import sys
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from ostrich.cell_types.marks import Marks
from ostrich.cell_types.names import type_names
from ostrich.cell_types.rules import RuleError
from ostrich.cell_types.scores import UNCLASSIFIED
from ostrich.datasets.annotation_files import annotated_slides
from ostrich.datasets.manifests import manifest_mpp, read_points
from ostrich.errors import DataError
from ostrich.models.spec import CELL_TYPES
from ostrich.slides.annotations import Annotation, read_annotations
from ostrich.tables import read_table

_SCORE = r"(?:positive|negative|[123]\+)"
_OSTRICHS = rf"(?:{'|'.join(CELL_TYPES)})(?:: {_SCORE})?|{_SCORE}"
_FEWEST_AUTOMATIC, _OUTNUMBERING = 200, 5


@dataclass(frozen=True)
class ClassedSlide:
    name: str
    path: Path
    file: Path  # that holds its marks
    group: str  # validation holds out whole groups
    marks: list[tuple[shapely.Geometry, str]]  # in level 0 pixels; the later of two holds
    mpp: float | None = None  # from a manifest

    def numbered(self, classes: list[str]) -> Marks:
        """Marks of other classes are left out."""
        places = {name.casefold(): n for n, name in enumerate(classes)}
        known = [(one, places.get(name.casefold(), -1)) for one, name in self.marks]
        return Marks(
            np.array([one for one, kind in known if kind >= 0], object),
            np.array([kind for _, kind in known if kind >= 0], np.int64),
        )


def read_classed(data: Path, annotations: Path | None) -> tuple[list[ClassedSlide], list[str]]:
    """The slides that have marks, and the names of the classes."""
    slides = manifest_slides(data) if data.suffix.lower() == ".csv" else _drawn(data, annotations)
    plain = [replace(one, marks=[(at, _plain(name)) for at, name in one.marks]) for one in slides]
    slides = plain if len(_names(plain)) > 1 else slides  # a score may be all that is to be learned
    if len(names := _names(slides)) < 2:
        has = f"only the class {names[0]!r}" if names else "no class"
        raise DataError(
            f"{annotations or data}: it has {has}. "
            "Give some nuclei one class and some another, and export those objects."
        )
    try:
        return [one for one in slides if one.marks], type_names(names)
    except RuleError as error:
        raise DataError(f"{annotations or data}: {error}. Change the classes.") from error


def _plain(name: str) -> str:
    return re.sub(rf"(?i): {_SCORE}$", "", name)


def _names(slides: list[ClassedSlide]) -> list[str]:
    """Of names that differ in letter case, the commonest."""
    counts = Counter(name for one in slides for _, name in one.marks).most_common()
    return [name for _, name in sorted({one.casefold(): one for one, _ in counts[::-1]}.items())]


def manifest_slides(manifest: Path) -> list[ClassedSlide]:
    slides = []
    for line, row in read_table(manifest, ("image", "mpp", "points"), ("group",)).items():
        path, file = (manifest.parent / row[key] for key in ("image", "points"))
        try:
            with Image.open(path) as picture:
                points, mpp = read_points(file, picture.size[::-1]), manifest_mpp(row)
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise DataError(
                f"{manifest}, line {line}: {error}. Give the paths of an image and of its "
                "`points`, relative to this file, and the µm per pixel as `mpp`."
            ) from error
        marks = zip(
            shapely.points(points.pixels[:, ::-1] + 0.5), points.classes.tolist(), strict=True
        )
        own = [(at, name) for at, name in marks if _is_class(name)]
        slides.append(
            ClassedSlide(row["image"], path, file, row.get("group") or str(line), own, mpp)
        )
    return slides


def _is_class(name: str) -> bool:
    return name.casefold() not in ("", UNCLASSIFIED.casefold())


def _drawn(data: Path, annotations: Path | None) -> list[ClassedSlide]:
    pairs = annotated_slides(data, annotations)
    objects = {name: _classed_objects(file) for name, (_, file) in pairs.items()}
    every = [one for own in objects.values() for one in own]
    users = [one for one in every if not _may_be_ostrichs(one)]
    automatic = len(every) - len(users)
    if automatic > max(_FEWEST_AUTOMATIC, _OUTNUMBERING * len(users)) and (
        len({one.classification.casefold() for one in users}) > 1
    ):
        print(
            f"note: {automatic:,} detections have classes that Ostrich gives, and were not used. "
            "To teach such a class, mark it with points.",
            file=sys.stderr,
        )
        objects = {
            name: [one for one in own if not _may_be_ostrichs(one)] for name, own in objects.items()
        }
    return [ClassedSlide(name, *pairs[name], name, _marks(own)) for name, own in objects.items()]


def _may_be_ostrichs(one: Annotation) -> bool:
    return one.kind != "annotation" and bool(re.fullmatch(_OSTRICHS, one.classification.casefold()))


def _classed_objects(file: Path) -> list[Annotation]:
    tidied = (
        replace(one, classification=" ".join(one.classification.split()))
        for one in read_annotations(file)
    )
    return [
        one
        for one in tidied
        if one.kind in ("annotation", "detection", "cell")
        and one.geometry
        and _is_class(one.classification)
        and not one.is_box
    ]


def _marks(objects: list[Annotation]) -> list[tuple[shapely.Geometry, str]]:
    """A point overrules an area, and a smaller area a larger.

    So does a detection, unless it may have come with its class from Ostrich.
    """
    ranked = []
    for one in objects:
        shape = one.geometry
        assert shape is not None
        if shape.geom_type.endswith("Point"):
            ranked += [((3, 0.0), part, one) for part in shapely.get_parts(shape)]
        elif one.kind != "annotation":
            ranked.append(((0 if _may_be_ostrichs(one) else 2, 0.0), shape.point_on_surface(), one))
        elif shape.area:
            ranked.append(((1, -shape.area), shape, one))
    return [(shape, one.classification) for _, shape, one in sorted(ranked, key=lambda x: x[0])]
