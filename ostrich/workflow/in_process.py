"""The stages that make a slide's table, run here and now, without Snakemake or dask."""

from concurrent.futures import ThreadPoolExecutor

from ostrich.models.devices import choose_device
from ostrich.study.task import Task
from ostrich.workflow.finishing import finish
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.stages import measure, tile
from ostrich.workflow.tiling import Tiling
from ostrich.workflow.worker import segment_block


def measure_slide(task: Task, threads: int, device: str = "auto") -> Tiling:
    """Writes the table and the summary into `task.result`, a new folder."""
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
