"""segment: runs the blocks of a whole batch of slides on one dask cluster."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack

from distributed import Client, KilledWorker

from ostrich.errors import OstrichError
from ostrich.models.devices import KINDS
from ostrich.workflow.attempts import Attempt, CrashError, is_due, progress_bar, slide_lock
from ostrich.workflow.cluster import common_device, completed, connected
from ostrich.workflow.finishing import finish
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.tiling import Tiling


def _segment_block(*arguments: object) -> None:
    from ostrich.workflow.worker import segment_block  # only workers load the models

    segment_block(*arguments)  # type: ignore[arg-type]


class _Slides:
    """Those of a batch that are still to be finished."""

    def __init__(self, attempt: Attempt) -> None:
        self.attempt = attempt
        self.tasks = {task.name: task for task in attempt.batch.tasks if is_due("segment", task)}
        self.tilings = {name: Tiling(Freshness(task).next) for name, task in self.tasks.items()}

    def give_up(self, name: str, error: BaseException) -> None:
        cause = CrashError() if isinstance(error, KilledWorker) else error
        self.attempt.fail(self.tasks.pop(name), cause)

    def finish(self, name: str, kind: str) -> None:
        try:
            finish(self.tasks[name], self.tilings.pop(name), kind)
            del self.tasks[name]
        except (OstrichError, OSError) as error:
            self.give_up(name, error)

    def segment(self, client: Client, kind: str) -> None:
        pending = [(name, *one) for name in self.tasks for one in _left(self.tilings[name], kind)]
        left = Counter(name for name, *_ in pending)

        def calls() -> Iterator[tuple[tuple[str, int], tuple]]:
            for name, index, patches in pending:
                if name in self.tasks:
                    slide, tiling = self.tasks[name].slide, self.tilings[name]
                    arguments = slide, str(tiling.folder), tiling.decisions.run, index, kind
                    yield (name, patches), arguments

        with progress_bar("segment", sum(patches for *_, patches in pending), "patch") as bar:
            for (name, patches), error in completed(client, _segment_block, calls()):
                bar.update(patches)
                left[name] -= 1
                if name in self.tasks and error:
                    self.give_up(name, error)
                elif name in self.tasks and not left[name]:
                    self.finish(name, kind)


def run(attempt: Attempt, threads: int, memory_mb: int | None) -> None:
    batch = attempt.batch
    with ExitStack() as stack:
        for task in sorted(batch.tasks, key=lambda task: task.result):
            stack.enter_context(slide_lock(task))
        slides = _Slides(attempt)
        for name, tiling in list(slides.tilings.items()):
            for kind in [kind for kind in KINDS if not _left(tiling, kind)][:1]:
                slides.finish(name, kind)
        if not slides.tasks:
            return
        try:
            client = stack.enter_context(
                connected(batch.scheduler, batch.device, threads, memory_mb, attempt.folder)
            )
            kind, notice = common_device(client, batch.device)
            attempt.notice(notice)
            slides.segment(client, kind)
        except OstrichError as error:  # there is no cluster, or no GPU
            for name in list(slides.tasks):
                slides.give_up(name, error)


def _left(tiling: Tiling, kind: str) -> list[tuple[int, int]]:
    """The index and patch count of each block without a part, largest first, to end together."""
    blocks = [
        (n, len(block.cores))
        for n, block in enumerate(tiling.blocks)
        if not tiling.part(block, kind).exists()
    ]
    return sorted(blocks, key=lambda block: -block[1])
