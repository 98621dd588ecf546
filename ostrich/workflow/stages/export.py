"""export: writes the table again in the formats that viewers read."""

from pathlib import Path

from ostrich.results import files
from ostrich.results.density import write_density
from ostrich.results.geojson import write_nuclei
from ostrich.results.parquet import Table
from ostrich.study.task import Task
from ostrich.workflow.density import density_tiles
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.tiling import Tiling


def run(task: Task, threads: int) -> None:
    freshness, result = Freshness(task), Path(task.result)
    table = Table(result / files.TABLE)
    missing = {name: result / name for name in freshness.due_exports()}
    write_nuclei(table, missing.get(files.GEOJSON), missing.get(files.QUPATH), threads)
    if files.STORE in missing:
        from ostrich.results.tiatoolbox_store import write_store

        write_store(missing[files.STORE], table)
    if files.DENSITY in missing:
        write_density(
            missing[files.DENSITY], table, density_tiles(table, Tiling(freshness.current))
        )
