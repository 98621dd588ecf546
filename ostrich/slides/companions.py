"""Finds the files that are named after slides, such as their annotations."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

GEOJSON_ENDING = r"\.((geo)?json(\.gz|\.zip)?|zip)$"


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _stems(name: str) -> list[str]:
    return [_key(name), _key(re.sub(r"(\.ome)?\.[a-z]\w*$", "", name, flags=re.IGNORECASE))]


def _names(name: str, slide: str) -> list[str]:
    """What a slide's file may be called, most specific first."""
    wholes = name, PurePosixPath(name).name, Path(slide).name
    return list(dict.fromkeys(stem for whole in wholes for stem in _stems(whole)))


@dataclass(frozen=True)
class Matches:
    files: dict[str, list[Path]]  # for each slide, those that are named after it and no other
    disputed: dict[str, Path]  # for a slide that has none, one that may also mean another slide
    unused: list[Path]


def match_files(folder: Path, slides: dict[str, str], ending: str = GEOJSON_ENDING) -> Matches:
    """`slides` has each slide's path by its name."""
    files, claimed, by_id = defaultdict(list), defaultdict(set), set()
    for path in sorted(folder.rglob("[!.]*")):
        if re.search(ending, path.name.lower()):
            files[re.sub(ending, "", _key(path.relative_to(folder).as_posix()))].append(path)
    for name, slide in slides.items():
        for key in _names(name, slide):
            claimed[key].add(slide)
        if not Path(slide).as_posix().endswith(f"/{name}"):
            by_id.update(_names(name, slide))
    matched, disputed = {}, {}
    for name, slide in slides.items():
        keys = [key for key in _names(name, slide) if key in files]
        sure = [
            key
            for key in keys
            if len(claimed[key]) == 1
            # A slide's whole path outranks another's last name. With an id, nothing does.
            or (key == _key(name) and key not in by_id)
        ]
        matched[name] = files[sure[0]] if sure else []
        if keys and not sure:
            disputed[name] = files[keys[0]][0]
    used = {path for paths in matched.values() for path in paths}
    unused = [path for paths in files.values() for path in paths if path not in used]
    return Matches(matched, disputed, unused)
