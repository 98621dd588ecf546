"""Part files: the nuclei of one block, written once by `segment` and read by the later stages."""

import json
import secrets
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from ostrich.atomic import writing
from ostrich.nuclei.runs import Runs

RUNS = "runs"


def runs_column(runs: Runs, corner: tuple[int, int]) -> pa.Array:
    spans = runs.spans + np.array([corner[0], corner[1], corner[1]], np.int32)
    return pa.ListArray.from_arrays(3 * runs.offsets.astype(np.int32), spans.ravel())


def write_part(path: Path, table: pa.Table, notes: dict[str, Any]) -> None:
    table = table.replace_schema_metadata({"notes": json.dumps(notes)})
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with (
        writing(path, secrets.token_hex(4)) as unfinished,
        unfinished.open("wb") as file,
        pa.ipc.new_file(file, table.schema, options=options) as writer,
    ):
        writer.write_table(table)


def read_notes(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        return json.loads(pa.ipc.open_file(file).schema.metadata[b"notes"])


def part_names(path: Path) -> list[str]:
    with path.open("rb") as file:
        return pa.ipc.open_file(file).schema.names


def read_part(path: Path, columns: list[str]) -> pa.Table:
    fields = [n for n, name in enumerate(part_names(path)) if name in columns]
    with path.open("rb") as file:
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        return pa.ipc.open_file(file, options=options).read_all().replace_schema_metadata()


def read_runs(path: Path) -> Runs:
    """On the slide's grid."""
    column = read_part(path, [RUNS])[RUNS].combine_chunks()
    if not len(column):
        return Runs(np.zeros((0, 3), np.int32), np.zeros(1, np.int64))
    return Runs(column.values.to_numpy().reshape(-1, 3), column.offsets.to_numpy() // 3)
