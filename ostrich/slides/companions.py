"""Finds the files that are named after slides, such as their annotations."""

import re
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

GEOJSON_ENDING = r"\.((geo)?json(\.gz|\.zip)?|zip)$"


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _names(name: str, slide: str) -> list[str]:
    """What a slide's file may be called, most specific first."""
    names = []
    for whole in (name, PurePosixPath(name).name, Path(slide).name):
        names += [whole, re.sub(r"(\.ome)?\.[a-z]\w*$", "", whole, flags=re.IGNORECASE)]
    return list(dict.fromkeys(map(_key, names)))


def match_files(
    folder: Path, slides: dict[str, str], ending: str = GEOJSON_ENDING
) -> tuple[dict[str, list[Path]], list[Path]]:
    """The files that are named after each slide and after no other, and those left over."""
    files = defaultdict(list)
    for path in sorted(folder.rglob("[!.]*")):
        if re.search(ending, path.name.lower()):
            files[re.sub(ending, "", _key(path.relative_to(folder).as_posix()))].append(path)
    claims = Counter(key for name, slide in slides.items() for key in _names(name, slide))
    matched = {}
    for name, slide in slides.items():
        keys = _names(name, slide)
        matched[name] = next(
            (files[key] for key in keys if key in files and (claims[key] == 1 or key == keys[0])),
            [],
        )
    used = {path for paths in matched.values() for path in paths}
    return matched, [path for paths in files.values() for path in paths if path not in used]
