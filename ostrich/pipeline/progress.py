"""What a slide still needs, read from the files in its folder of results.

    .ostrich/next/      the plan and the finished parts of a segmentation in progress
    .ostrich/current/   the plan behind the results; its parts go when the slide is done
    .ostrich/error.json why the last run gave up

Earlier results stay as they are until a new segmentation is complete.
"""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from ostrich.atomic import remove, write_json
from ostrich.errors import ModelError
from ostrich.models.catalogue import DEFAULT_MODELS, model_hash, shipped_models
from ostrich.pipeline.job import Job
from ostrich.results import files
from ostrich.slides.finding import RESULTS_MARK
from ostrich.slides.fingerprint import fingerprint, stamp

METHOD = 2  # raise it with every change to the code that moves an outline or a measurement
STAGES = {  # each with the stages that it waits for
    "tile": (),
    "segment": ("tile",),
    "stitch": ("segment",),
    "measure": ("segment",),
    "export": ("measure",),
    "report": ("stitch", "measure", "export"),
}

_model_hash = cache(model_hash)


def read_json(path: Path) -> Any:
    """The content, or None if the file is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def dependencies(job: Job, modality: str, *, states_mpp: bool) -> dict[str, Any]:
    """The settings that decide this slide's segmentation, and none that do not."""
    model = job.model or DEFAULT_MODELS[modality]
    return {
        "model": model if model in shipped_models() else _model_hash(model),
        "mpp": job.own_mpp or (None if states_mpp else job.mpp),
        "regions": job.regions and hashlib.sha256(Path(job.regions).read_bytes()).hexdigest(),
        "stain": job.stain if modality == "brightfield" else None,
        "channel": job.channel if modality == "fluorescence" else None,
    }


class Progress:
    def __init__(self, job: Job) -> None:
        self.job, self.result = job, Path(job.result)
        self.state = self.result / RESULTS_MARK
        self.next, self.current = self.state / "next", self.state / "current"

    def stands(self, folder: Path) -> bool:
        """Whether a folder's plan was made for this slide, as it now is, with these settings."""
        plan = read_json(folder / "plan.json")
        if plan is None or (self.job.redo and plan["run"] != self.job.run):
            return False
        try:
            wanted = dependencies(
                self.job, plan["reading"]["modality"], states_mpp=plan["states_mpp"]
            )
            if wanted != plan["dependencies"]:
                return False
            if plan["stamp"] == stamp(Path(self.job.slide)):
                return True
            # A fresh copy of a damaged slide can differ in bytes that no sample covers.
            damaged = (read_json(folder / "outcome.json") or {"unreadable": True})["unreadable"]
            return not damaged and plan["fingerprint"] == fingerprint(Path(self.job.slide))
        except (OSError, ModelError):
            return False

    def outdated(self, folder: Path) -> bool:
        """Whether another release of Ostrich, with other weights or methods, made the plan."""
        plan = read_json(folder / "plan.json")
        shipped = plan and plan["model"] in shipped_models()
        return bool(plan) and (
            plan["method"] != METHOD
            or (shipped and plan["model_hash"] != _model_hash(plan["model"]))
        )

    def resumable(self) -> bool:
        return self.stands(self.next) and not self.outdated(self.next)

    def needed(self) -> list[str]:
        """The stages that have work to do, in order."""
        job, has_parts = self.job, (self.current / "parts").exists()
        zarr_missing = "zarr" in job.outputs and self._missing(files.ZARR)
        if (
            not self.stands(self.current)
            or (self.outdated(self.current) and not job.keep_outdated)
            or (not has_parts and (zarr_missing or self._missing(files.TABLE)))
        ):
            return [stage for stage in STAGES if stage != "stitch" or "zarr" in job.outputs]
        summary = read_json(self.result / files.SUMMARY)
        measure = not summary or summary["provenance"]["settings"]["positive"] != job.positive
        measure = measure or self._missing(files.TABLE)
        wanted = {
            "stitch": zarr_missing,
            "measure": measure,
            "export": measure or bool(self.missing_exports()),
        }
        wanted["report"] = any(wanted.values()) or has_parts or self._missing(files.REPORT)
        return [stage for stage, is_wanted in wanted.items() if is_wanted]

    def missing_exports(self) -> list[str]:
        names = [name for output, name in files.EXPORTS.items() if output in self.job.outputs]
        return list(filter(self._missing, [*names, files.DENSITY]))

    def _missing(self, name: str) -> bool:
        return not (self.result / name).exists()

    def adopt_next(self) -> None:
        """Make the finished segmentation the current one, in place of all earlier results."""
        remove(self.current)
        for name in files.SLIDE_FILES:
            remove(self.result / name)
        self.next.rename(self.current)

    def error(self) -> str | None:
        """Why this run gave up on the slide, if it did."""
        recorded = read_json(self.state / "error.json")
        return self.job.problem or (
            recorded["error"] if recorded and recorded["run"] == self.job.run else None
        )

    def fail(self, cause: str) -> None:
        write_json(self.state / "error.json", {"run": self.job.run, "error": cause})

    def tidy(self) -> None:
        """Remove the scratch files of a slide that is done."""
        for scratch in (self.current / "parts", self.next, self.state / "error.json"):
            remove(scratch)
