"""nuclei.db: an annotation store for tiatoolbox."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path

import shapely
from tiatoolbox.annotation.storage import Annotation, SQLiteStore

from ostrich.atomic import writing
from ostrich.results.columns import exported
from ostrich.results.features import CLASSES
from ostrich.results.files import FORMAT
from ostrich.results.parquet import Table


class Store(SQLiteStore):
    """tiatoolbox's store, also on Pythons whose sqlite cannot load extensions. It needs none."""

    @staticmethod
    def compile_options() -> list[str]:
        with closing(sqlite3.connect(":memory:")) as connection:
            return [option for (option,) in connection.execute("pragma compile_options")]


def write_store(path: Path, table: Table) -> None:
    names = ["label", *exported(table.names)]
    with writing(path) as unfinished, closing(Store(unfinished, compression_level=1)) as store:
        store.metadata["ostrich_format"] = FORMAT
        for piece in table.pieces():
            rows = [
                {name: value for name, value in row.items() if not math.isnan(value)}
                for row in piece.select(names).to_pylist()
            ]
            if "positive" in table.names:
                for row, positive in zip(rows, piece["positive"].to_pylist(), strict=True):
                    row |= {} if positive is None else {"type": CLASSES[positive][0]}
            polygons = shapely.from_wkb(piece["geometry"].to_numpy())
            store.append_many(map(Annotation, polygons, rows), piece["uuid"].to_pylist())
