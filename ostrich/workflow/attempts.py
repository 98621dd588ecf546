"""Runs a stage over a batch so that no slide's failure, even a crash, costs another."""

import logging
import multiprocessing
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import IO

from tqdm import tqdm

from ostrich.atomic import write_text
from ostrich.errors import OstrichError, explained
from ostrich.study.task import Task
from ostrich.workflow.batches import Batch
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.locks import lock

Stage = Callable[[Task, int], None]
tqdm.monitor_interval = 0  # its thread must not be alive when we fork
# A forked process has its stage imported already, which saves a second in each.
_PROCESSES = multiprocessing.get_context("fork" if sys.platform == "linux" else None)


class CrashError(OstrichError):
    def __init__(self) -> None:
        super().__init__(
            "the process that worked on it died, for lack of memory or on a damaged file. "
            "Give the job more memory, or copy the slide again."
        )


def progress_bar(description: str, total: int, unit: str) -> tqdm:
    """Shown only once the work has taken a while, and sparingly when it goes to a log."""
    pause_s = 0.5 if sys.stderr.isatty() else 10
    return tqdm(desc=description, total=total, unit=unit, delay=2, mininterval=pause_s)


class Attempt:
    """One try at one stage of a batch."""

    def __init__(self, stage: str, folder: Path) -> None:
        self.stage, self.folder, self.batch = stage, folder, Batch.read(folder)
        self.wants_retry = False
        with (folder / f"{stage}.attempts").open("ab") as tally:
            self._last = tally.tell() >= self.batch.retries
            tally.write(b".")

    def notice(self, words: str) -> None:
        """Say this now, and again at the end of the run."""
        if words:
            tqdm.write(f"note: {words}", sys.stderr)
            write_text(self.folder / "notice.txt", words)

    def fail(self, task: Task, error: BaseException) -> None:
        """Give up on a slide, unless Snakemake will try again with more memory."""
        logging.getLogger(self.stage).error(task.slide, exc_info=error)
        if isinstance(error, MemoryError):
            error = CrashError()
        tqdm.write(f"{self.stage}: {task.slide}: {explained(error)}", sys.stderr)
        if isinstance(error, CrashError) and not self._last:
            self.wants_retry = True
        else:
            Freshness(task).fail(explained(error))


def is_due(stage: str, task: Task) -> bool:
    freshness = Freshness(task)
    return not freshness.error() and stage in freshness.needed()


def slide_lock(task: Task) -> IO[bytes]:
    """Jobs can outlive a killed Snakemake, so the next run's jobs wait for them."""
    return lock(Freshness(task).state / "lock")


def _locked(work: Stage, stage: str, task: Task, threads: int) -> None:
    with slide_lock(task):
        if is_due(stage, task):
            freshness = Freshness(task)
            with freshness.ledger.writing(freshness.replaced_by([stage])):
                work(task, threads)


def each_slide(work: Stage, attempt: Attempt, threads: int) -> None:
    """Slides run side by side in processes. After a crash, the unfinished ones run one by one."""
    groups = [attempt.batch.tasks]
    with progress_bar(attempt.stage, len(groups[0]), "slide") as bar:
        for tasks in groups:
            workers = min(threads, len(tasks))
            with ProcessPoolExecutor(workers, _PROCESSES, _die_with_parent) as pool:
                futures = {
                    pool.submit(_locked, work, attempt.stage, task, threads // workers): task
                    for task in tasks
                }
                for future in as_completed(futures):
                    error = future.exception()
                    if isinstance(error, BrokenProcessPool) and len(tasks) > 1:
                        groups.append([futures[future]])
                        continue
                    if error:
                        attempt.fail(
                            futures[future],
                            CrashError() if isinstance(error, BrokenProcessPool) else error,
                        )
                    bar.update()


def _die_with_parent() -> None:
    """A pool's workers would otherwise wait for work for ever, once their parent is killed."""

    def watch(parent: BaseProcess) -> None:
        parent.join()
        os._exit(1)

    if parent := multiprocessing.parent_process():
        threading.Thread(target=watch, args=[parent], daemon=True).start()
