"""One run of the workflow: its tasks, what each needs, and the batches that they go in."""

import os
import secrets
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ostrich.atomic import remove
from ostrich.study.task import Task
from ostrich.workflow.batches import FILE, Batch, grouped
from ostrich.workflow.freshness import SEGMENTING, STAGES, Freshness
from ostrich.workflow.guards import refuse_losses, refuse_silent_upgrade, refuse_unfit_classes
from ostrich.workflow.options import Options

BATCHES = Path("batches")  # in Snakemake's working folder
GOING_ON = "OSTRICH_GOES_ON_WITH_RUN"  # set for a Snakemake that finishes what another began


def needs_of(tasks: list[Task]) -> dict[str, list[str]]:
    return {one.task.name: one.needed() for one in map(Freshness, tasks) if not one.error()}


@dataclass(frozen=True)
class Run:
    """Batches are named by the time, so a killed run's markers cannot mislead Snakemake."""

    name: str
    everything: Batch  # for the rule `cohort`
    needs: dict[str, list[str]]
    batches: dict[str, Batch]

    @classmethod
    def planned(
        cls,
        results: Path,
        tasks: list[Task],
        notices: list[str],
        settings: dict[str, Any],
        options: Options,
    ) -> Run:
        """It writes nothing."""
        token, upgrade = os.environ.get(GOING_ON) or secrets.token_hex(4), settings.get("upgrade")
        forced, keep = options.forced, upgrade == "keep"
        if GOING_ON in os.environ:  # only a segmentation knows which run has done it
            forced = [stage for stage in forced if stage in SEGMENTING]
        tasks = [replace(task, run=token, forced=forced, keep_outdated=keep) for task in tasks]
        if not upgrade:
            refuse_silent_upgrade(results, tasks)
        needs = needs_of(tasks)
        refuse_losses(results, tasks, needs)
        refuse_unfit_classes(tasks, needs)
        device, scheduler = settings.get("device") or "auto", settings.get("scheduler")
        everything = Batch(tasks, [], str(results), device, scheduler, options.retries, notices)
        name = datetime.now().strftime("%Y-%m-%d_%H.%M.%S.%f")[:-5]
        batches = {}
        for number, group in enumerate(grouped(tasks, needs, cluster=options.cluster), 1):
            stages = [one for one in STAGES if any(one in needs[task.name] for task in group)]
            batches[f"{name}-{number}"] = replace(
                everything, tasks=group, stages=stages, notices=[]
            )
        return cls(name, everything, needs, batches)

    @classmethod
    def last(cls) -> Run | None:
        """The latest that had work to do."""
        written = {path.parent.name: Batch.read(path.parent) for path in _written()}
        name = max((name for name, batch in written.items() if not batch.stages), default="")
        batches = {key: batch for key, batch in written.items() if batch.stages}
        return cls(name, written[name], {}, batches) if name else None

    def write(self) -> None:
        if GOING_ON not in os.environ:
            for path in _written():
                remove(path.parent)
        for name, batch in {self.name: self.everything, **self.batches}.items():
            batch.write(BATCHES / name)

    def remember_hashes(self) -> None:
        """Of finished slides that were copied or touched, so that they are hashed only once."""
        for task in self.everything.tasks:
            if "tile" not in self.needs.get(task.name, ["tile"]):
                Freshness(task).slide_hash(remember=True)

    def give_up_on_killed_jobs(self) -> bool:
        """Fail the slides that a failed job left unfinished. Tells whether that frees any other."""
        gave_up = False
        for name, batch in self.batches.items():
            failed = [one for one in batch.stages if not (BATCHES / name / f"{one}.done").exists()]
            for stage in failed[:1]:
                gave_up = True
                for freshness in map(Freshness, batch.tasks):
                    if not freshness.error() and _is_left(stage, freshness):
                        freshness.fail(
                            f"its {stage} job was killed or failed. Give that rule more time or "
                            "memory, and run again; what it finished is kept."
                        )
        return gave_up and any(needs_of(self.everything.tasks).values())


def _is_left(stage: str, freshness: Freshness) -> bool:
    """A tiled slide goes through `tile` again, where it gets one more chance, and no more."""
    is_tiled = stage == "tile" and freshness.resumable() and GOING_ON not in os.environ
    return stage in freshness.needed(forced=False) and not is_tiled


def _written() -> list[Path]:
    """Those of earlier releases have other names, and are left alone."""
    return sorted(BATCHES.glob(f"????-??-??_*/{FILE}"))
