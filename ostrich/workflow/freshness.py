"""What a slide still needs, read from the files in its folder of results.

    .ostrich/next/       the tiling and the finished parts of a segmentation in progress
    .ostrich/current/    the tiling and the extras behind the results; its parts go when it is done
    .ostrich/slide.json  the slide's hash, and the state of its files when that was taken
    .ostrich/error.json  why the last run gave up
    .ostrich/stale       there while the report says that a later run failed

Earlier results stay as they are until a new segmentation is complete.
"""

import hashlib
import json
from collections.abc import Iterable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ostrich.atomic import remove, write_json
from ostrich.cell_types.classifier import classifier_path
from ostrich.errors import OstrichError
from ostrich.models.catalogue import DEFAULT_MODELS, model_hash, shipped_models
from ostrich.results import files
from ostrich.slides.finding import RESULTS_MARK
from ostrich.slides.identity import file_key, slide_hash, stamp
from ostrich.stains import has_eosin
from ostrich.study.settings import NO_TYPES, checked
from ostrich.study.task import Task
from ostrich.workflow.ledger import Ledger

METHOD = 3  # raise it with every change to the code that moves an outline or a measurement
STAGES = ("tile", "segment", "stitch", "measure", "export", "report")
SEGMENTING = {"tile", "segment", "stitch"}  # the parts that stitch paints do not outlast a run
_CELL_UM = 3.0

_model_hash = cache(model_hash)


def read_json(path: Path) -> Any:
    """The content, or None if the file is missing or damaged."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None


@lru_cache(maxsize=100_000)
def _slide_hash(path: Path, _key: str) -> str:
    return slide_hash(path)


def dependencies(task: Task, modality: str, *, states_mpp: bool) -> dict[str, Any]:
    """The settings that decide this slide's segmentation, and none that do not."""
    model = task.model or DEFAULT_MODELS[modality]
    return {
        "model": model if model in shipped_models() else _model_hash(model),
        "mpp": task.own_mpp or (None if states_mpp else task.mpp),
        "regions": task.regions and hashlib.sha256(Path(task.regions).read_bytes()).hexdigest(),
        "stain": task.stain if modality == "brightfield" else None,
        "channel": task.channel if modality == "fluorescence" else None,
    } | ({"artefacts": "keep"} if task.artefacts == "keep" else {})


def cell_reach(task: Task, stains: Iterable[str] | None) -> float:
    """`cell_um` for a slide with stains of these names, or for fluorescence."""
    return (0 if has_eosin(stains) else _CELL_UM) if task.cell_um is None else task.cell_um


def classing_settings(task: Task) -> dict[str, Any]:
    """Those that decide what `measure` adds. A classifier is known by its content."""
    types: Any = task.types
    if isinstance(types, str) and types != NO_TYPES:
        types = {"classifier": _file_hash(types)}
    return {"positive": task.positive, "types": types}


def _file_hash(place: str) -> str:
    return hashlib.sha256(classifier_path(place).read_bytes()).hexdigest()


class Freshness:
    def __init__(self, task: Task) -> None:
        self.task, self.result = task, Path(task.result)
        self.state, self.ledger = self.result / RESULTS_MARK, Ledger(self.result)
        self.next, self.current = self.state / "next", self.state / "current"
        self.stale = self.state / "stale"

    def slide_hash(self, *, remember: bool = False) -> str:
        """It is taken again whenever the slide's files were touched in any way."""
        path, known = Path(self.task.slide), read_json(self.state / "slide.json")
        key = file_key(path)
        if known and known["key"] == key:
            return known["hash"]
        if remember:
            write_json(self.state / "slide.json", {"key": key, "hash": _slide_hash(path, key)})
        return _slide_hash(path, key)

    def stands(self, folder: Path) -> bool:
        """Whether a folder's tiling was made for this slide, as it now is, with these settings."""
        task, tiling = self.task, read_json(folder / "plan.json")
        if tiling is None or (SEGMENTING & set(task.forced) and tiling["run"] != task.run):
            return False
        try:
            modality, states_mpp = tiling["reading"]["modality"], tiling["states_mpp"]
            if dependencies(task, modality, states_mpp=states_mpp) != tiling["dependencies"]:
                return False
            stains = tiling["reading"]["stains"]
            wanted = cell_reach(task, stains and stains["names"])
            if tiling.get("cell_um", 0 if task.cell_um else wanted) != wanted:
                return False
            # A fresh copy of a damaged slide can differ in bytes that no sample covers.
            damaged = (read_json(folder / "outcome.json") or {"unreadable": True})["unreadable"]
            return tiling["fingerprint"] == self.slide_hash() and (
                not damaged or tiling["stamp"] == stamp(Path(task.slide))
            )
        except OSError, OstrichError:
            return False

    def outdated(self, folder: Path) -> bool:
        """Whether another release of Ostrich, with other weights or methods, made the tiling."""
        tiling = read_json(folder / "plan.json")
        shipped = tiling and tiling["model"] in shipped_models()
        return bool(tiling) and (
            tiling["method"] != METHOD
            or (shipped and tiling["model_hash"] != _model_hash(tiling["model"]))
        )

    def resumable(self) -> bool:
        return self.stands(self.next) and not self.outdated(self.next)

    def has_parts(self) -> bool:
        outcome = read_json(self.current / "outcome.json") or {}
        return "parts" in outcome and (self.current / "parts").exists()

    def needed(self, *, forced: bool = True) -> list[str]:
        """The stages that have work to do, in order. `forced` adds those to be redone anyway."""
        task, has_parts = self.task, self.has_parts()
        zarr_missing = "zarr" in task.outputs and self._missing(files.ZARR)
        if (
            not self.stands(self.current)
            or (self.outdated(self.current) and not task.keep_outdated)
            or (
                not has_parts
                and (zarr_missing or self._missing(files.TABLE) or self._lacks_extras())
            )
        ):
            return [stage for stage in STAGES if stage != "stitch" or "zarr" in task.outputs]
        summary, again = read_json(self.result / files.SUMMARY), task.forced if forced else []
        measure = not summary or not self._is_classed(summary["provenance"]["settings"])
        measure = measure or self._missing(files.TABLE) or "measure" in again
        wanted = {
            "stitch": zarr_missing,
            "measure": measure,
            "export": measure or "export" in again or any(map(self._missing, self._exports())),
        }
        wanted["report"] = (
            any(wanted.values())
            or has_parts
            or "report" in again
            or self._missing(files.REPORT)
            or self.stale.exists()
            or summary["path"] != task.slide
        )
        return [stage for stage, is_wanted in wanted.items() if is_wanted]

    def _is_classed(self, settings: dict[str, Any]) -> bool:
        positive = checked({"positive": settings["positive"]}, str(self.result))
        return positive | {"types": settings.get("types")} == classing_settings(self.task)

    def _plan(self) -> dict[str, Any]:
        return read_json(self.current / "plan.json") or {}

    def _lacks_extras(self) -> bool:
        return not (self.current / files.EXTRAS).exists() and "cell_um" in self._plan()

    def _exports(self) -> list[str]:
        names = [name for output, name in files.EXPORTS.items() if output in self.task.outputs]
        if files.CELLS in names and not self._plan().get("cell_um"):
            names.remove(files.CELLS)
        return [*names, files.DENSITY, files.TISSUE]

    def due_exports(self) -> list[str]:
        return [
            one for one in self._exports() if "export" in self.task.forced or self._missing(one)
        ]

    def replaced_by(self, stages: Iterable[str]) -> list[str]:
        """The files that these stages write or remove."""
        by_stage = {
            "segment": files.SLIDE_FILES,
            "stitch": [files.ZARR],
            "measure": [files.TABLE, *files.MEASURED_FILES],
            "export": self.due_exports(),
            "report": [files.SUMMARY, files.REPORT],
        }
        return list(dict.fromkeys(name for stage in stages for name in by_stage.get(stage, ())))

    def _missing(self, name: str) -> bool:
        return not (self.result / name).exists()

    def adopt_next(self) -> None:
        """Make the finished segmentation the current one, in place of all earlier results."""
        with self.ledger.writing(files.SLIDE_FILES):
            remove(self.current)
            for name in files.SLIDE_FILES:
                remove(self.result / name)
        self.next.rename(self.current)

    def error(self) -> str | None:
        """Why this run gave up on the slide, if it did."""
        recorded = read_json(self.state / "error.json")
        return self.task.problem or (
            recorded["error"] if recorded and recorded["run"] == self.task.run else None
        )

    def fail(self, cause: str) -> None:
        write_json(self.state / "error.json", {"run": self.task.run, "error": cause})

    def tidy(self) -> None:
        """Remove the scratch files of a slide that is done."""
        for scratch in (self.current / "parts", self.next, self.state / "error.json", self.stale):
            remove(scratch)
