"""What is kept of each nucleus beside its row of the table: its appearance and its cell."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import shapely
from numpy.typing import NDArray

from ostrich.results.parquet import Table

EXTRAS = APPEARANCE, CELL = "appearance", "cell"


def appearance_column(values: NDArray[np.float16]) -> pa.Array:
    kind = pa.binary(2 * values.shape[1])
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values.tobytes())])


class Extras:
    def __init__(self, path: Path) -> None:
        self._table = Table(path)

    def appearance(self, first: int, count: int) -> NDArray[np.float16]:
        column = self._table.take(first + np.arange(count), [APPEARANCE])[APPEARANCE]
        values = np.frombuffer(column.combine_chunks().buffers()[1] or b"", np.float16)
        width = column.type.byte_width // 2
        return values[: count * width].reshape(count, width)

    def cells(self, rows: NDArray[np.integer]) -> NDArray:
        """The polygons of some rows, which rise."""
        return shapely.from_wkb(self._table.take(rows, [CELL])[CELL].to_numpy())
