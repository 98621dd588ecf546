"""Pairs each slide with the file that annotates it."""

import sys
from pathlib import Path

from ostrich.errors import DataError
from ostrich.slides.companions import GEOJSON_ENDING, match_files
from ostrich.slides.finding import find_slides

_VECTORS = rf"{GEOJSON_ENDING}|\.xml$"
PICTURES = r"([-_](masks?|labels?))?\.(png|tiff?)$"


def annotated_slides(data: Path, annotations: Path | None) -> dict[str, tuple[Path, Path]]:
    """For each slide's name, its file and that of its annotations."""
    for path in filter(None, (data, annotations)):
        if not path.exists():
            raise DataError(f"{path}: this does not exist. Check the path.")
    beside = [data / name for name in ("labels", "masks", "annotations") if (data / name).is_dir()]
    folder = annotations or (beside[0] if beside else data if data.is_dir() else data.parent)
    apart = folder.resolve() not in (
        data.resolve(),
        data.resolve().parent if data.is_file() else None,
    )
    slides = {
        name: path
        for name, path in find_slides(data).items()
        if not (apart and path.resolve().is_relative_to(folder.resolve()))
    }
    if folder.is_file() and len(slides) == 1:
        return {name: (path, folder) for name, path in slides.items()}
    ending = f"{_VECTORS}|{PICTURES}" if apart else _VECTORS
    matches = match_files(folder, {name: str(path) for name, path in slides.items()}, ending)
    for name, paths in matches.files.items():
        if len(paths) > 1:
            raise DataError(
                f"{folder}: both {paths[0].name} and {paths[1].name} fit {name}. Keep one."
            )
    paired = {name: (slides[name], paths[0]) for name, paths in matches.files.items() if paths}
    if not paired:
        raise DataError(
            f"{folder}: no file here is named after a slide of {data}. "
            "Give --annotations a folder with "
            "a GeoJSON file, an Aperio XML file or a label image for each."
        )
    for path in matches.unused if data.is_dir() else ():
        print(f"note: {path} is named after no one slide, and was not used.", file=sys.stderr)
    if left := len(slides) - len(paired):
        print(f"note: {left} slides have no annotations, and were not used.", file=sys.stderr)
    return paired
