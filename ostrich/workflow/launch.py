"""What the Snakefile asks of Ostrich. It works out a run only once Snakemake has its options."""

import atexit
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from ostrich.errors import OstrichError, SettingsError, explained, require
from ostrich.locations import WORKFLOW
from ostrich.models.devices import gpu_count
from ostrich.results import files
from ostrich.slides.finding import RESULTS_MARK
from ostrich.study.listing import list_tasks
from ostrich.study.paths import absolute
from ostrich.study.settings import checked, read_settings
from ostrich.workflow.batches import Batch
from ostrich.workflow.cohort import Cohort, read_verdict
from ostrich.workflow.environments import write_environment
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.guards import refuse_losses
from ostrich.workflow.heap import keep_freed_memory
from ostrich.workflow.locks import lock
from ostrich.workflow.options import Options
from ostrich.workflow.run import BATCHES, GOING_ON, Run, needs_of
from ostrich.workflow.stopping import Stop, pass_signals_to

_NAMED_SLIDES = 5


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (OstrichError, OSError) as error:
        raise SystemExit(f"Ostrich: {explained(error)}") from None


def _say_last(words: str) -> None:
    atexit.register(print, words, file=sys.stderr)


class Launch:
    def __init__(self, workflow: Any, config: dict[str, Any]) -> None:
        self._options, self._folder = Options(workflow), workflow.workdir_init
        self._stop: Stop | None = None
        self._cohort: Cohort | None = None
        self._finished = False
        self.python = "python" if self._options.conda else sys.executable
        self._options.anchor_paths()
        keep_freed_memory()
        with _explaining():
            self._settings = read_settings(WORKFLOW / "config.yaml") | checked(config, "--config")
            self._results = absolute(self._settings.get("results") or ".")
            self.workdir = self._results / RESULTS_MARK
            if not self._options.is_job:
                self._look()

    def _look(self) -> None:
        """All that can be refused before Snakemake makes its working folder."""
        self._tasks, self._notices = list_tasks(self._settings)
        extras = [one for one in self._settings.get("outputs") or () if one == "tiatoolbox"]
        if extras and not self._options.conda:
            require("tiatoolbox")
        if not self.workdir.exists():
            refuse_losses(self._results, self._tasks, needs_of(self._tasks))
        if self._options.dry_run:
            self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
            self.workdir = Path(self._scratch.name)
        self.workdir.mkdir(parents=True, exist_ok=True)
        if self._options.conda:
            device = self._settings.get("device") or "auto"
            has_gpu = self._options.asks_for_gpu or gpu_count()
            on_gpu = device == "cuda" or (device == "auto" and has_gpu)
            write_environment(self.workdir / "envs/stage.yaml", "cpu", extras)
            write_environment(
                self.workdir / "envs/segment.yaml", "cuda" if on_gpu else "cpu", extras
            )

    @cached_property
    def _run(self) -> Run:
        options = self._options
        with _explaining():
            if options.executes and GOING_ON not in os.environ:
                try:
                    self._lock = lock(self.workdir / "run.lock", wait=False)
                except BlockingIOError as error:
                    raise SettingsError(
                        f"{self._results}: another run is writing these results. "
                        "Wait for it, or stop it."
                    ) from error
            run = Run.planned(self._results, self._tasks, self._notices, self._settings, options)
            if options.executes:
                run.remember_hashes()
                if not self._is_done(run):
                    run.write()
            elif options.dry_run:
                _say_last(_foreseen(run))
            elif options.reports or not run.batches:  # these show the jobs that made the results
                return Run.last() or run
            return run

    def _is_done(self, run: Run) -> bool:
        if run.batches or "cohort" in self._options.forced:
            return False
        self._cohort = self._cohort or Cohort(run.everything)
        return self._cohort.all_ok and self._cohort.is_written()

    def _batch(self, name: str) -> Batch | None:
        return None if self._options.is_job else self._run.batches.get(name)

    # What the rules call

    def target(self, _wildcards: Any) -> list[str]:
        if self._options.is_job:
            return []
        run = self._run
        with _explaining():
            if not self._is_done(run):
                return [f"batches/{run.name}/cohort.done"]
        if self._cohort and self._options.executes and not self._finished:
            self._finished = True
            _say_last(self._cohort.closing_words())
        return []

    def reported(self) -> Iterator[tuple[str, str, dict[str, str]]]:
        """The path, category and labels of each file for `--report`."""
        options = self._options
        if options.is_job or options.dry_run or (options.executes and not self._finished):
            return
        paths = {
            self._results / name: ("Cohort", {"File": name})
            for name in (
                files.INDEX,
                files.COHORT,
                files.REGIONS,
                files.COMPOSITION,
                files.PATIENTS,
            )
        }
        for task in self._tasks:
            paths[Path(task.result, files.REPORT)] = ("Slides", {"Slide": _literal(task.name)})
        for path, (category, labels) in paths.items():
            if path.exists():
                yield os.path.relpath(path), category, labels

    def reports(self, _wildcards: Any) -> list[str]:
        return [f"batches/{name}/report.done" for name in self._run.batches]

    def after(self, *earlier: str) -> Callable[[Any], list[str]]:
        """The markers of those earlier stages that a batch needs. Jobs on a cluster await none."""

        def markers(wildcards: Any) -> list[str]:
            stages = batch.stages if (batch := self._batch(wildcards.batch)) else ()
            return [f"batches/{wildcards.batch}/{one}.done" for one in earlier if one in stages]

        return markers

    def slides(self, stage: str) -> Callable[[Any], str]:
        def names(wildcards: Any) -> str:
            tasks = batch.tasks if (batch := self._batch(wildcards.batch)) else ()
            due = [one.name for one in tasks if stage in self._run.needs.get(one.name, [stage])]
            more = f" and {len(due) - _NAMED_SLIDES:,} more" * (len(due) > _NAMED_SLIDES)
            return ", ".join(due[:_NAMED_SLIDES]) + more

        return names

    def threads(self, wildcards: Any) -> int:
        return self._options.threads

    def environment(self, *, gpu: bool = False) -> str:
        if self._options.conda:
            return str(self.workdir / "envs" / ("segment.yaml" if gpu else "stage.yaml"))
        return str(WORKFLOW / "envs/cpu.yaml")

    # What the handlers call

    def start(self) -> None:
        self._stop = Stop(kill_jobs=not self._options.cluster)

    def finish(self, *, failed: bool = False) -> None:
        """At exit, say how each slide fared."""
        assert self._stop
        self._stop.disarm()
        self._finished, run = True, self._run
        with _explaining():
            if self._stop.signal:
                Cohort(run.everything).write()
                _say_last("Ostrich: stopped. The same command goes on from here.")
                sys.exit(128 + self._stop.signal)
            if failed and self._options.keep_going and run.give_up_on_killed_jobs():
                self._go_on(run)
            if failed:
                cohort = Cohort(run.everything)
                _say_last(cohort.closing_words())
                cohort.write()
                sys.exit(1)
            words, all_ok = read_verdict(BATCHES / run.name) or _stopped_early(run)
        _say_last(words)
        if not all_ok:
            sys.exit(1)

    def _go_on(self, run: Run) -> None:
        """Snakemake runs nothing after a failed job, so another takes the slides that are left."""
        program = Path(sys.argv[0])
        if "snakemake" not in (program.stem, program.parent.name):  # another program embeds it
            return
        environment = os.environ | {GOING_ON: run.everything.tasks[0].run}
        command = [sys.executable, *sys.orig_argv[1:]]
        with subprocess.Popen(command, cwd=self._folder, env=environment) as process:
            pass_signals_to(process)
        sys.exit(process.returncode)


def _literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _foreseen(run: Run) -> str:
    tasks = run.everything.tasks
    lines = [
        f"  {task.name}: " + (f"fails: {task.problem}" if task.problem else ", ".join(stages))
        for task in tasks
        if (stages := run.needs.get(task.name, [])) or task.problem
    ]
    title = f"Ostrich: {len(lines):,} of {len(tasks):,} slides have work left."
    return "\n".join([title, *lines, *(f"note: {one}" for one in run.everything.notices)])


def _stopped_early(run: Run) -> tuple[str, bool]:
    """As with --until."""
    errors = [
        f"failed: {one.task.slide}: {error}"
        for one in map(Freshness, run.everything.tasks)
        if (error := one.error())
    ]
    title = "Ostrich: stopped where it was asked to. Run again without that option to finish."
    return "\n".join([title, *errors]), not errors
