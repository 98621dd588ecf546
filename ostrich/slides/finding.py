"""Finds the slides in a folder. It reads no pixels, so that thousands are listed in a moment."""

import os
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from ostrich.errors import SettingsError
from ostrich.slides.scenes import file_and_scene, slides_in

RESULTS_MARK = ".ostrich"  # a folder that holds this has results in it
_OUR_ZARR = "nuclei.ome.zarr"
READABLE = frozenset(
    ".avs .bif .btf .czi .jp2 .jpeg .jpg .mrxs .ndpi .png .qptiff .scn .svs .svslide .tf8 .tif "  # noqa: SIM905
    ".tiff .vms .vmu".split()
)
# Listed all the same, so that each is reported as failed rather than passed over.
UNSUPPORTED = frozenset(".i2syntax .isyntax .kfb .lif .nd2 .sdpc .vsi".split())  # noqa: SIM905


def find_slides(slides: Path) -> dict[str, Path]:
    """The path to open for each slide, by its name: its path relative to `slides`."""
    found = {slides.name: slides}
    if slides.is_dir() and slides.suffix.lower() != ".zarr":
        found = {
            (place.relative_to(slides).as_posix() if place != slides else slides.name): path
            for place, path in _walk(slides, set())
        }
    return {
        name + ending: scene
        for name, path in sorted(found.items())
        for ending, scene in slides_in(path).items()
    }


def _listing(folder: Path) -> list[Path]:
    try:
        names = sorted(os.listdir(folder))
    except OSError as error:
        raise SettingsError(
            f"{folder}: this folder cannot be listed ({error.strerror}). "
            "Mend that, or move it away."
        ) from error
    return [
        folder / name for name in names if not name.startswith((".", "~$", "@eaDir", "__MACOSX"))
    ]


def _has_results(folder: Path) -> bool:
    return os.path.isdir(folder / RESULTS_MARK)


def _walk(folder: Path, seen: set[str]) -> Iterator[tuple[Path, Path]]:
    """Each slide's place, which names it, and its file."""
    if (real := os.path.realpath(folder)) in seen:
        return
    seen, entries = seen | {real}, _listing(folder)
    if _has_results(folder):
        entries = [path for path in entries if path.name != _OUR_ZARR]
    indexes = [path for path in entries if path.suffix.lower() in (".mrxs", ".vms", ".vmu")]
    owned = {part for index in indexes for part in _companions(index, entries)}
    others = []
    for path in entries:
        if path in owned:
            continue
        if (path.suffix.lower() == ".zarr" and not _has_results(path)) or (
            path.suffix.lower() in READABLE | UNSUPPORTED and not path.is_dir()
        ):
            others.append((path, path))
        elif path.is_dir():
            others += _walk(path, seen)
    series = _dicom_series(entries)
    yield from others
    for files in series:
        yield (folder if len(series) == 1 and not others else files[0]), files[0]


def _companions(index: Path, siblings: list[Path]) -> list[Path]:
    """The data folder of a MIRAX slide, or the files that a Hamamatsu index names."""
    if index.suffix.lower() == ".mrxs":
        return [index.with_suffix("")]
    lines = index.read_bytes().splitlines() if index.is_file() else []
    named = {line.partition(b"=")[2].strip() for line in lines}
    return [path for path in siblings if os.fsencode(path.name) in named]


def _is_dicom(path: Path) -> bool:
    if path.suffix.lower() == ".dcm":
        return True
    if path.suffix[1:].isalpha() or path.name == "DICOMDIR" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"


def _dicom_series(entries: list[Path]) -> list[list[Path]]:
    """DICOM files by series. A damaged file stands alone, and so is reported."""
    series = defaultdict(list)
    for path in filter(_is_dicom, entries):
        import pydicom

        try:
            header = pydicom.dcmread(
                path, stop_before_pixels=True, specific_tags=["SeriesInstanceUID"]
            )
            series[str(header.SeriesInstanceUID)].append(path)
        except OSError, EOFError, AttributeError, pydicom.errors.InvalidDicomError:
            series[str(path)].append(path)
    return list(series.values())


def slide_files(path: Path) -> list[Path]:
    """Every file that makes up a slide."""
    path, scene = file_and_scene(path)
    suffix = path.suffix.lower()
    if suffix in (".zarr", ".mrxs"):
        folder = path if suffix == ".zarr" else path.with_suffix("")
        folder = folder if scene is None else folder / str(scene)
        return [one for one in (path, *sorted(folder.rglob("[!.]*"))) if one.is_file()]
    if suffix in (".vms", ".vmu") or _is_dicom(path):
        return _sets_of_files(path.parent, path.parent.stat().st_mtime_ns).get(path, [path])
    return [path]


@lru_cache(maxsize=64)
def _sets_of_files(folder: Path, _modified: int) -> dict[Path, list[Path]]:
    """A folder is gone through once, however many of its slides are asked for."""
    entries = _listing(folder)
    indexes = (path for path in entries if path.suffix.lower() in (".vms", ".vmu"))
    return {path: files for files in _dicom_series(entries) for path in files} | {
        path: [path, *_companions(path, entries)] for path in indexes
    }
