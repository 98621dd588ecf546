"""nuclei.parquet: GeoParquet, written and read a piece at a time."""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ostrich.atomic import writing
from ostrich.errors import OstrichError
from ostrich.results.files import FORMAT

PIECE_ROWS = 10_000
_GEO = {
    "version": "1.1.0",
    "primary_column": "geometry",
    # Coordinates are pixels. With no `crs` at all, readers would take them for longitudes.
    "columns": {"geometry": {"encoding": "WKB", "geometry_types": ["Polygon"], "crs": None}},
}


def write_table(path: Path, pieces: Iterable[pa.Table]) -> None:
    """There must be at least one piece, even if it is empty."""
    pieces = iter(pieces)
    first = next(pieces)
    schema = first.schema.with_metadata(
        {"geo": json.dumps(_GEO), "ostrich": json.dumps({"format": FORMAT})}
    )
    options = {"use_dictionary": False, "write_statistics": ["label", "x_px", "y_px"]}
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

    def column(self, name: str) -> NDArray:
        """`positive` is 1 or 0, and NaN where its measurement is missing."""
        with self._path.open("rb") as file:
            reader = pq.ParquetFile(file, metadata=self._metadata)
            column = reader.read([name], use_threads=False)[name]
        return (column.cast(pa.float32()) if name == "positive" else column).to_numpy()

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

    def pieces(self, columns: list[str] | None = None, without: str = "") -> Iterator[pa.Table]:
        """At most `PIECE_ROWS` rows each. An empty table has one, which is empty."""
        columns = columns or [name for name in self.names if name != without]
        if not self.rows:
            yield self._schema.empty_table().select(columns)
        with self._path.open("rb") as file:
            reader = pq.ParquetFile(file, metadata=self._metadata, pre_buffer=False)
            for batch in reader.iter_batches(PIECE_ROWS, columns=columns, use_threads=False):
                yield pa.Table.from_batches([batch])
