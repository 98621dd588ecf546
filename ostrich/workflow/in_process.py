"""The stages that make a slide's table, run here and now, without Snakemake or dask."""

import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import shapely

from ostrich.blas import one_blas_thread
from ostrich.models.devices import choose_device
from ostrich.study.task import Task
from ostrich.workflow.finishing import finish
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.stages import measure, tile
from ostrich.workflow.tiling import Tiling
from ostrich.workflow.worker import segment_block


@contextmanager
def measured(
    task: Task, area: shapely.Geometry | None, threads: int, device: str
) -> Iterator[tuple[Path, Tiling]]:
    """A temporary folder with the table and the summary. `area` stands for a file of regions."""
    with tempfile.TemporaryDirectory() as folder:
        task = replace(task, result=str(Path(folder, "result")))
        if area is not None:
            (regions := Path(folder, "region")).write_text(shapely.to_geojson(area))
            task = replace(task, regions=str(regions))
        yield Path(task.result), through_measure(task, threads, device)


@one_blas_thread()
def through_measure(task: Task, threads: int, device: str) -> Tiling:
    """Into `task.result`, a new folder."""
    freshness, kind = Freshness(task), choose_device(device).partition(":")[0]
    tile.run(task, threads)
    tiling = Tiling(freshness.next)

    def segment(index: int) -> None:
        segment_block(task.slide, str(tiling.folder), task.run, index, kind, 0)

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(segment, range(len(tiling.blocks))))
    finish(task, tiling, kind)
    measure.run(task, threads)
    return Tiling(freshness.current)
