"""nuclei.parquet: GeoParquet, written and read a piece at a time."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ostrich.atomic import writing
from ostrich.cell_types.scores import is_ignored
from ostrich.errors import OstrichError
from ostrich.results.files import FORMAT

PIECE_ROWS = 10_000
_GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    # Coordinates are pixels. With no `crs` at all, readers would take them for longitudes.
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": None}},
}


def write_table(path: Path, pieces: Iterable[pa.Table], cell_types: Sequence[str] = ()) -> None:
    """There must be at least one piece, even if it is empty."""
    pieces = iter(pieces)
    first = next(pieces)
    stated = {"format": FORMAT} | ({"cell_types": cell_types} if cell_types else {})
    schema = first.schema.with_metadata({"geo": json.dumps(_GEO), "ostrich": json.dumps(stated)})
    options = {"use_dictionary": ["cell_type"], "write_statistics": ["label", "x_px", "y_px"]}
    with (
        writing(path) as unfinished,
        unfinished.open("wb") as file,
        pq.ParquetWriter(file, schema, compression="snappy", **options) as writer,
    ):
        for piece in chain([first], pieces):
            writer.write_table(piece)


class Table:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                self._metadata = pq.read_metadata(file)
        except pa.ArrowInvalid as error:
            raise OstrichError(f"{path} is damaged. Delete it, and run again.") from error
        self._schema = self._metadata.schema.to_arrow_schema()
        self.names: list[str] = self._schema.names
        self.rows: int = self._metadata.num_rows
        stated = json.loads(self._metadata.metadata[b"ostrich"])
        self.cell_types: list[str] = stated.get("cell_types", [])

    def _read(self, name: str) -> pa.ChunkedArray:
        with self._path.open("rb") as file:
            reader = pq.ParquetFile(file, metadata=self._metadata)
            return reader.read([name], use_threads=False)[name]

    def column(self, name: str) -> NDArray:
        """`positive` is 1 or 0. It and `grade` are NaN where the rule's measurement is missing."""
        column = self._read(name)
        return (column.cast(pa.float32()) if name in ("positive", "grade") else column).to_numpy()

    def kinds(self) -> NDArray[np.int8]:
        """Each nucleus's place in `cell_types`, or -1."""
        if not self.cell_types:
            return np.full(self.rows, -1, np.int8)
        places = pc.index_in(self._read("cell_type"), pa.array(self.cell_types))
        return places.fill_null(-1).to_numpy().astype(np.int8)

    def counted(self) -> NDArray[np.bool_]:
        """Which nuclei the figures are taken from."""
        counts = np.array([not is_ignored(name) for name in [*self.cell_types, ""]])
        return np.ones(self.rows, bool) if counts.all() else counts[self.kinds()]

    def centroids(self) -> NDArray[np.float64]:
        """(x, y) in level 0 pixels."""
        return np.column_stack([self.column("x_px"), self.column("y_px")])

    def take(self, rows: NDArray[np.integer], columns: list[str]) -> pa.Table:
        """Some rows, in rising order, of those columns that exist.

        Only their row groups are read.
        """
        sizes = np.array(
            [self._metadata.row_group(n).num_rows for n in range(self._metadata.num_row_groups)]
        )
        group = np.searchsorted(sizes.cumsum(), rows, "right")
        skipped = np.where(np.isin(np.arange(len(sizes)), group), 0, sizes).cumsum()
        with self._path.open("rb") as file:
            reader = pq.ParquetFile(file, metadata=self._metadata)
            table = reader.read_row_groups(np.unique(group).tolist(), columns, use_threads=False)
        return table.take(rows - skipped[group])

    def pieces(self, columns: list[str] | None = None) -> Iterator[pa.Table]:
        """At most `PIECE_ROWS` rows each. An empty table has one, which is empty."""
        columns = columns or self.names
        if not self.rows:
            yield self._schema.empty_table().select(columns)
        with self._path.open("rb") as file:
            reader = pq.ParquetFile(file, metadata=self._metadata, pre_buffer=False)
            for batch in reader.iter_batches(PIECE_ROWS, columns=columns, use_threads=False):
                yield pa.Table.from_batches([batch])
