"""Tells which slide a file is, and whether it has changed, without reading all of it."""

import hashlib
import os
from pathlib import Path

from ostrich.slides.finding import slide_files
from ostrich.slides.scenes import file_and_scene

_SAMPLES, _SAMPLE_BYTES = 256, 16 << 10


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def stamp(path: Path) -> str:
    """Sizes and dates. Different slides can share them, as after unpacking an archive."""
    return _digest([(one.st_size, one.st_mtime_ns) for one in map(os.stat, slide_files(path))])


def file_key(path: Path) -> str:
    """Changes if the files are written, replaced or renamed. While it stands, so does the hash."""
    stats = map(os.stat, slide_files(path))
    return _digest([path, *((s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for s in stats)])


def slide_hash(path: Path) -> str:
    """Sizes and 4 MB of content, evenly spread. A copy has the same, whatever its name or date."""
    files = slide_files(path)
    digest = hashlib.sha256(repr([file.stat().st_size for file in files]).encode())
    if (scene := file_and_scene(path)[1]) is not None:
        digest.update(b"scene %d" % scene)
    files = files[:: len(files) // _SAMPLES + 1]
    for file in files:
        samples = max(2, _SAMPLES // len(files))
        last = max(0, file.stat().st_size - _SAMPLE_BYTES)
        with file.open("rb", buffering=0) as stream:
            for offset in (*range(0, last, max(_SAMPLE_BYTES, last // samples)), last):
                stream.seek(offset)
                digest.update(stream.read(_SAMPLE_BYTES))
    return digest.hexdigest()
