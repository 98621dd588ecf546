"""nuclei.geojson and qupath.zip, from one pass over the table, and cells.zip."""

import zipfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import shapely
from isal import isal_zlib
from numpy.typing import NDArray

from ostrich.atomic import writing
from ostrich.results.classes import Classes
from ostrich.results.columns import CLASS_COLUMNS, exported, exported_with_cells
from ostrich.results.extras import Extras
from ostrich.results.features import CLOSING, OPENING, SEPARATOR, classifications, features
from ostrich.results.parquet import PIECE_ROWS, Table

PART_FEATURES = 50_000


def _texts(
    table: Table, names: dict[str, str], threads: int, cells: Callable | None = None
) -> Iterator[bytes]:
    """In order, with only a few in memory. `cells` gives the polygons of some rows."""
    classed = Classes(table.cell_types)
    stated = classifications(classed.names, classed.colours)

    def text(piece: pa.Table, first: int) -> bytes:
        nuclei = shapely.from_wkb(piece["geometry"].to_numpy())
        return features(
            "cell" if cells else "detection",
            _around(cells(first + np.arange(len(piece))), nuclei) if cells else nuclei,
            {name: piece[column].to_numpy() for column, name in names.items()},
            piece["uuid"].combine_chunks(),
            stated.take(classed.of(piece)),
            nuclei if cells else None,
        )

    columns = [one for one in table.names if one in ("uuid", "geometry", *CLASS_COLUMNS, *names)]
    ahead: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        first = 0
        for piece in table.pieces(columns):
            ahead.append(pool.submit(text, piece, first))
            first += len(piece)
            if len(ahead) > threads:
                yield ahead.popleft().result()
        yield from (future.result() for future in ahead)


def _around(cells: NDArray, nuclei: NDArray) -> NDArray:
    """Where nuclei touch, a nucleus's finer outline can jut out of its cell's."""
    jutting = np.flatnonzero(~shapely.covers(cells, nuclei))
    joined = shapely.union(cells[jutting], nuclei[jutting], grid_size=0.01)
    whole = shapely.get_type_id(joined) == shapely.GeometryType.POLYGON
    cells[jutting[whole]] = shapely.polygons(shapely.get_exterior_ring(joined[whole]))
    return cells


def _collection(texts: Iterable[bytes]) -> Iterator[bytes]:
    yield OPENING
    for n, text in enumerate(texts):
        yield from (SEPARATOR, text) if n else (text,)
    yield CLOSING


def write_nuclei(table: Table, geojson: Path | None, qupath: Path | None, threads: int) -> None:
    if not geojson and not qupath:
        return
    with ExitStack() as stack:
        texts = _texts(table, exported(table.names), threads)
        if geojson:
            file = stack.enter_context(stack.enter_context(writing(geojson)).open("wb"))
            texts = _copied(texts, file)
        if qupath:
            _write_archive(stack.enter_context(writing(qupath)), "nuclei", texts, PART_FEATURES)
        deque(texts, 0)


def write_cells(path: Path, table: Table, extras: Extras, threads: int) -> None:
    texts = _texts(table, exported_with_cells(table.names), threads, extras.cells)
    with writing(path) as unfinished:
        _write_archive(unfinished, "cells", texts, PART_FEATURES // 2)


def _copied(texts: Iterator[bytes], file: BinaryIO) -> Iterator[bytes]:
    """Pass the texts on, while they go into the file as one collection."""
    for chunk in _collection(texts):
        file.write(chunk)
        if chunk not in (OPENING, SEPARATOR, CLOSING):
            yield chunk


def _write_archive(path: Path, name: str, texts: Iterator[bytes], most: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, first in enumerate(texts, 1):
            with archive.open(f"{name}-{number:04d}.geojson", "w") as member:
                # The same format, but faster. zipfile has no public way to choose it.
                member._compressor = isal_zlib.compressobj(1, wbits=-15)  # type: ignore[attr-defined]
                part = chain([first], islice(texts, most // PIECE_ROWS - 1))
                member.writelines(_collection(part))
