"""Runs the workflow as a user does, and watches its time, memory and scratch space."""

import csv
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from ostrich.locations import WORKFLOW

_PAUSE_S = 0.5  # looking takes a core's time from the run


@dataclass
class Run:
    results: Path
    seconds: float = 0
    peak_gib: float = 0  # resident memory, summed over all processes
    scratch_mb: float = 0
    stages: dict[str, float] = field(default_factory=dict)

    def total(self, column: str) -> float:
        with (self.results / "cohort.csv").open(encoding="utf-8-sig") as file:
            return sum(float(row[column]) for row in csv.DictReader(file))

    @property
    def results_mb(self) -> float:
        return _megabytes(self.results, "**/*")


def _megabytes(folder: Path, pattern: str) -> float:
    with suppress(OSError):
        return sum(path.stat().st_size for path in folder.glob(pattern)) / 1e6
    return 0.0


def run_workflow(
    slides: Path, results: Path, cores: int = 2, *, cli: bool = False, **settings: str
) -> Run:
    shutil.rmtree(results, ignore_errors=True)
    config = [f"{key}={value}" for key, value in settings.items()]
    command = ["ostrich", "run", slides, "-o", results] if cli else ["snakemake"]
    command += [
        "--cores",
        str(cores),
        "--config",
        f"slides={slides}",
        f"results={results}",
        *config,
    ]
    results.parent.mkdir(parents=True, exist_ok=True)
    run, log, looked = Run(results), results.with_suffix(".log"), 0.0
    start = last = time.monotonic()
    with log.open("wb") as file:
        process = subprocess.Popen(
            [sys.executable, "-m", *command], cwd=WORKFLOW, stdout=file, stderr=subprocess.STDOUT
        )
    while process.poll() is None:
        resident, stage = 0, "Snakemake"
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            for member in (root, *root.children(recursive=True)):
                with suppress(psutil.Error):
                    resident += member.memory_info().rss
                    words = member.cmdline()
                    stage = words[3] if words[2:3] == ["ostrich.workflow"] else stage
        run.peak_gib = max(run.peak_gib, resident / 2**30)
        if last - looked > 2:
            looked, run.scratch_mb = (
                last,
                max(run.scratch_mb, _megabytes(results, "*/.ostrich/*/parts/**")),
            )
        with suppress(subprocess.TimeoutExpired):
            process.wait(_PAUSE_S)
        run.stages[stage] = run.stages.get(stage, 0) + time.monotonic() - last
        last = time.monotonic()
    run.seconds = last - start
    if process.returncode:
        raise RuntimeError(log.read_text()[-3000:])
    return run
