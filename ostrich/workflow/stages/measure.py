"""measure: joins the parts into the table, adds what needs the whole slide, and sums it up."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ostrich.atomic import remove, write_json
from ostrich.cell_types.scores import is_ignored
from ostrich.nuclei.neighbours import measure_neighbours, neighbours_by_kind
from ostrich.results import files
from ostrich.results.columns import neighbour_columns
from ostrich.results.extras import EXTRAS, Extras
from ostrich.results.parquet import Table, write_table
from ostrich.study.task import Task
from ostrich.workflow.artefacts import kept_rows
from ostrich.workflow.classing import Classing, unclassed
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.parts import RUNS, part_names, read_part
from ostrich.workflow.region_columns import region_columns
from ostrich.workflow.summary import summarise
from ostrich.workflow.tiling import Tiling

Columns = dict[str, NDArray | pa.Array]
Pieces = Callable[[list[str]], Iterator[pa.Table]]  # these columns, some rows at a time


def run(task: Task, threads: int) -> None:
    tiling, result = Tiling(Freshness(task).current), Path(task.result)
    if Freshness(task).has_parts():
        names, pieces = _from_parts(tiling, threads)
    else:  # the nuclei stay as they are
        table = Table(result / files.TABLE)
        names, pieces = unclassed(table.names), table.pieces
    classing = Classing(task, tiling.decisions, names)
    types = _types(classing, pieces, tiling, threads) if classing.types else {}
    for name in files.MEASURED_FILES:
        remove(result / name)
    classed = map(classing.scored, _with(types, pieces(names)))
    write_table(result / files.TABLE, classed, classing.types)
    write_json(
        result / files.SUMMARY, summarise(Table(result / files.TABLE), tiling, task, threads)
    )


def _with(added: Columns, pieces: Iterator[pa.Table]) -> Iterator[pa.Table]:
    done = 0
    for piece in pieces:
        for name, values in added.items():
            own = values[done : done + len(piece)]
            plain = own.dictionary_decode() if isinstance(own, pa.DictionaryArray) else own
            piece = piece.append_column(name, pa.array(plain))
        done += len(piece)
        yield piece


def _centroids(pieces: Pieces) -> NDArray[np.float64]:
    both = pa.concat_tables(pieces(["x_px", "y_px"]))
    return np.column_stack([column.to_numpy() for column in both.columns])


def _from_parts(tiling: Tiling, threads: int) -> tuple[list[str], Pieces]:
    parts = {part: kept_rows(tiling, part) for part in map(tiling.part, tiling.blocks)}
    stored = part_names(next(iter(parts)))

    def read(columns: list[str]) -> Iterator[pa.Table]:
        for part, rows in parts.items():
            piece = read_part(part, columns)
            yield piece if rows is None else piece.take(rows)

    write_table(tiling.folder / files.EXTRAS, read([name for name in EXTRAS if name in stored]))
    xy_px = _centroids(read)
    added: Columns = {"label": np.arange(1, len(xy_px) + 1, dtype=np.uint32)}
    added |= measure_neighbours(xy_px * (tiling.frame.mpp_x, tiling.frame.mpp_y), threads)
    if tiling.regions:
        added |= region_columns(tiling, xy_px, threads)

    def pieces(columns: list[str]) -> Iterator[pa.Table]:
        own = read([name for name in stored if name in (*columns, "x_px")])
        wanted = {name: values for name, values in added.items() if name in columns}
        return (piece.select(columns) for piece in _with(wanted, own))

    measured = [name for name in stored if name not in (*EXTRAS, RUNS)]
    return list(dict.fromkeys(["uuid", "label", *measured, *added])), pieces


def _types(classing: Classing, pieces: Pieces, tiling: Tiling, threads: int) -> Columns:
    """The type of each nucleus, and its neighbours of each type."""
    extras = Extras(tiling.folder / files.EXTRAS) if classing.classifier else None
    done, found = 0, []
    for piece in pieces(classing.needs or ["x_px"]):
        found.append(classing.kinds(piece, extras.appearance(done, len(piece)) if extras else None))
        done += len(piece)
    kinds, probabilities = map(np.concatenate, zip(*found, strict=True))
    names = pa.DictionaryArray.from_arrays(pa.array(kinds, mask=kinds < 0), classing.types)
    added: Columns = {"cell_type": names}
    if classing.classifier:
        added["cell_type_probability"] = probabilities
    xy_um = _centroids(pieces) * (tiling.frame.mpp_x, tiling.frame.mpp_y)
    nearest, counts = neighbours_by_kind(xy_um, kinds, len(classing.types), threads)
    for name, *own in zip(classing.types, nearest, counts[:, -1], strict=True):
        if not is_ignored(name):
            added |= dict(zip(neighbour_columns(name), own, strict=True))
    return added
