"""nuclei.geojson and qupath.zip, from one pass over the table."""

import zipfile
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import shapely

from ostrich.atomic import writing
from ostrich.results.columns import exported
from ostrich.results.features import CLOSING, OPENING, SEPARATOR, features
from ostrich.results.parquet import PIECE_ROWS, Table

PART_FEATURES = 50_000


def _text(piece: pa.Table) -> bytes:
    return features(
        "detection",
        shapely.from_wkb(piece["geometry"].to_numpy()),
        {name: piece[column].to_numpy() for column, name in exported(piece.column_names).items()},
        piece["uuid"].combine_chunks(),
        piece["positive"].combine_chunks() if "positive" in piece.column_names else None,
    )


def _texts(table: Table, threads: int) -> Iterator[bytes]:
    """In order, with only a few in memory."""
    columns = [
        name
        for name in table.names
        if name in ("uuid", "geometry", "positive", *exported(table.names))
    ]
    ahead: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for piece in table.pieces(columns):
            ahead.append(pool.submit(_text, piece))
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def _collection(texts: Iterable[bytes]) -> Iterator[bytes]:
    yield OPENING
    for n, text in enumerate(texts):
        yield from (SEPARATOR, text) if n else (text,)
    yield CLOSING


def write_nuclei(table: Table, geojson: Path | None, qupath: Path | None, threads: int) -> None:
    if not geojson and not qupath:
        return
    with ExitStack() as stack:
        texts = _texts(table, threads)
        if geojson:
            file = stack.enter_context(stack.enter_context(writing(geojson)).open("wb"))
            texts = _copied(texts, file)
        if qupath:
            _write_archive(stack.enter_context(writing(qupath)), texts)
        deque(texts, 0)


def _copied(texts: Iterator[bytes], file: BinaryIO) -> Iterator[bytes]:
    """Pass the texts on, while they go into the file as one collection."""
    for chunk in _collection(texts):
        file.write(chunk)
        if chunk not in (OPENING, SEPARATOR, CLOSING):
            yield chunk


def _write_archive(path: Path, texts: Iterator[bytes]) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, first in enumerate(texts, 1):
            with archive.open(f"nuclei-{number:04d}.geojson", "w") as member:
                part = chain([first], islice(texts, PART_FEATURES // PIECE_ROWS - 1))
                member.writelines(_collection(part))
