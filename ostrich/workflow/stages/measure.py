"""measure: joins the parts into the table, adds what needs the whole slide, and sums it up."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ostrich.atomic import remove, write_json
from ostrich.errors import SettingsError
from ostrich.nuclei.neighbours import measure_neighbours
from ostrich.results import files
from ostrich.results.columns import find_column, measurement_names
from ostrich.results.parquet import Table, write_table
from ostrich.study.task import Task
from ostrich.workflow.artefacts import kept_rows
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.parts import read_part
from ostrich.workflow.summary import region_members, summarise
from ostrich.workflow.tiling import Tiling


def run(task: Task, threads: int) -> None:
    tiling, result = Tiling(Freshness(task).current), Path(task.result)
    if Freshness(task).has_parts():
        pieces = _from_parts(tiling, threads)
    else:  # the nuclei stay as they are
        pieces = Table(result / files.TABLE).pieces(without="positive")
    first = next(pieces)
    measurement = task.positive and find_column(task.positive["measurement"], first.column_names)
    if task.positive and not measurement:
        raise SettingsError(
            f"it has no measurement {task.positive['measurement']!r}. "
            f"Set `positive` to one of {', '.join(measurement_names(first.column_names))}."
        )

    def classed(piece: pa.Table) -> pa.Table:
        if not task.positive:
            return piece
        values = piece[measurement].to_numpy().astype(np.float64)
        above = pa.array(values > task.positive["threshold"], mask=np.isnan(values))
        return piece.append_column("positive", above)

    for name in files.MEASURED_FILES:
        remove(result / name)
    write_table(result / files.TABLE, map(classed, chain([first], pieces)))
    write_json(
        result / files.SUMMARY, summarise(Table(result / files.TABLE), tiling, task, threads)
    )


def _from_parts(tiling: Tiling, threads: int) -> Iterator[pa.Table]:
    parts = {part: kept_rows(tiling, part) for part in map(tiling.part, tiling.blocks)}

    def pieces(columns: list[str] | None = None) -> Iterator[pa.Table]:
        for part, rows in parts.items():
            piece = read_part(part, columns)
            yield piece if rows is None else piece.take(rows)

    centroids = pa.concat_tables(pieces(["x_px", "y_px"]))
    xy_px = np.column_stack([column.to_numpy() for column in centroids.columns])
    added: dict[str, NDArray | pa.Array] = {"label": np.arange(1, len(xy_px) + 1, dtype=np.uint32)}
    added |= measure_neighbours(xy_px * (tiling.frame.mpp_x, tiling.frame.mpp_y), threads)
    if tiling.regions:
        added["regions"] = _region_numbers(region_members(tiling.regions, xy_px), len(xy_px))
    done = 0
    for piece in pieces():
        for name, values in added.items():
            at = 1 if name == "label" else piece.num_columns
            piece = piece.add_column(at, name, pa.array(values[done : done + len(piece)]))
        done += len(piece)
        yield piece


def _region_numbers(members: list[NDArray], count: int) -> pa.Array:
    """For each nucleus, the regions that hold it, numbered from 1."""
    nuclei = np.concatenate(members)
    numbers = np.repeat(np.arange(1, len(members) + 1, dtype=np.int32), list(map(len, members)))
    offsets = np.append(0, np.bincount(nuclei, minlength=count).cumsum()).astype(np.int32)
    return pa.ListArray.from_arrays(offsets, numbers[np.argsort(nuclei, kind="stable")])
