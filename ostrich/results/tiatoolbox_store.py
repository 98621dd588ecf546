"""nuclei.db: an annotation store for tiatoolbox."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path

import shapely
from tiatoolbox.annotation.storage import Annotation, SQLiteStore

from ostrich.atomic import writing
from ostrich.results.classes import Classes
from ostrich.results.columns import exported
from ostrich.results.files import FORMAT
from ostrich.results.parquet import Table


class Store(SQLiteStore):
    """tiatoolbox's store, also on Pythons whose sqlite cannot load extensions. It needs none."""

    @staticmethod
    def compile_options() -> list[str]:
        with closing(sqlite3.connect(":memory:")) as connection:
            return [option for (option,) in connection.execute("pragma compile_options")]


def write_store(path: Path, table: Table) -> None:
    names, classes = ["label", *exported(table.names)], Classes(table.cell_types)
    with writing(path) as unfinished, closing(Store(unfinished, compression_level=1)) as store:
        store.metadata["ostrich_format"] = FORMAT
        for piece in table.pieces():
            rows = [
                {name: value for name, value in row.items() if not math.isnan(value)}
                for row in piece.select(names).to_pylist()
            ]
            for row, place in zip(rows, classes.of(piece).tolist(), strict=True):
                row |= {"type": classes.names[place]} if place else {}
            polygons = shapely.from_wkb(piece["geometry"].to_numpy())
            store.append_many(
                map(Annotation, polygons, rows, strict=True), piece["uuid"].to_pylist()
            )
