"""How each slide of a run fared, and the files that say so."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ostrich.atomic import write_json, write_text
from ostrich.models.licences import is_non_commercial
from ostrich.results import files
from ostrich.results.cohort import Entry, cohort_csv, composition_csv, patients_csv, regions_csv
from ostrich.results.flags import standing_out
from ostrich.results.index import index_html, is_current_script, qupath_script, slides_json
from ostrich.results.pages import with_cohort_flag, with_warning
from ostrich.slides.finding import RESULTS_MARK
from ostrich.study.task import Task
from ostrich.workflow.batches import Batch
from ostrich.workflow.freshness import Freshness, read_json
from ostrich.workflow.guards import cohort_files
from ostrich.workflow.ledger import Ledger

_UNFINISHED = "the run ended before this slide was done. See the errors above, then run again."
_STALE = (
    "A later run on this slide failed or was stopped. This page and the files beside it are from "
    "an earlier run, and are not in cohort.csv."
)
_VERDICT, _NAMED_FOLDERS = "verdict.json", 5
_TOP_BYTES = 16_000  # of a report: all that comes before its pictures


def _entry(task: Task, results: Path) -> Entry:
    freshness = Freshness(task)
    folder = freshness.result.relative_to(results).as_posix()
    if error := freshness.error() or (freshness.needed(forced=False) and _UNFINISHED):
        if (freshness.result / files.REPORT).exists():
            error += f" The files in {task.result} are from an earlier run."
        return Entry(
            task.name, task.slide, folder, "failed", f"{task.slide}: {error}", task.columns, {}
        )
    summary = read_json(freshness.result / files.SUMMARY)
    if not summary["unreadable"]:
        return Entry(task.name, task.slide, folder, "ok", "", task.columns, summary)
    error = (
        f"{task.slide}: {summary['unreadable_mm2']:.3g} mm² could not be decoded and is left out; "
        "summary.json lists where. Copy or scan the slide again."
    )
    return Entry(task.name, task.slide, folder, "partial", error, task.columns, summary)


def _other_results(folder: Path, ours: set[Path]) -> Iterator[Path]:
    """The folders of slides that are not in this run. Other studies' results are not entered."""
    for parent, folders, _ in os.walk(folder):
        path, state = Path(parent), Path(parent, RESULTS_MARK)
        if path not in ours and (state / "current").exists():
            yield path
        ends = path != folder and (state.exists() or path.suffix == ".zarr")
        folders[:] = [] if ends else sorted(name for name in folders if name[0] != ".")


class Cohort:
    def __init__(self, batch: Batch) -> None:
        self._batch, self._results = batch, Path(batch.results)
        self._ledger = Ledger(self._results)
        self._entries = [_entry(task, self._results) for task in batch.tasks]
        self.all_ok = all(entry.status == "ok" for entry in self._entries)
        writers = {
            files.COHORT: cohort_csv,
            files.INDEX: index_html,
            files.SLIDES: slides_json,
            files.REGIONS: regions_csv,
            files.COMPOSITION: composition_csv,
            files.PATIENTS: patients_csv,
        }
        self._texts = {name: writers[name](self._entries) for name in cohort_files(batch.tasks)}
        if not (self._results / files.SCRIPT).exists() or self._ledger.owns(files.SCRIPT):
            self._texts[files.SCRIPT] = qupath_script()  # users may edit it

    def _left_over(self) -> list[str]:
        optional = files.REGIONS, files.PATIENTS
        return [name for name in optional if name not in self._texts and self._ledger.owns(name)]

    def _misflagged(self) -> Iterator[tuple[Path, str]]:
        """The reports that do not say how their slides now stand out, and what they should say."""
        flags = standing_out([entry.summary for entry in self._entries])
        for task, entry, words in zip(self._batch.tasks, self._entries, flags, strict=True):
            if entry.summary:
                with (page := Path(task.result, files.REPORT)).open("rb") as file:
                    top = file.read(_TOP_BYTES).decode(errors="ignore")
                if with_cohort_flag(top, words) != top and Ledger(page.parent).owns(page.name):
                    yield page, words

    def is_written(self) -> bool:
        def stands(name: str, text: str) -> bool:
            path = self._results / name
            return path.exists() and path.read_bytes() == text.encode("utf-8", "backslashreplace")

        is_due = self._left_over() or any(self._misflagged())
        return all(stands(*file) for file in self._texts.items()) and not is_due

    def write(self) -> None:
        left_over = self._left_over()
        with self._ledger.writing([*self._texts, *left_over]):
            for name in left_over:
                (self._results / name).unlink()
            for name, text in self._texts.items():
                write_text(self._results / name, text)
        for page, words in self._misflagged():
            with Ledger(page.parent).writing([page.name]):
                write_text(page, with_cohort_flag(page.read_text("utf-8"), words))
        for task, entry in zip(self._batch.tasks, self._entries, strict=True):
            freshness, page = Freshness(task), Path(task.result, files.REPORT)
            is_ours = entry.status == "failed" and freshness.ledger.owns(files.REPORT)
            if is_ours and not freshness.stale.exists():
                with freshness.ledger.writing([files.REPORT]):
                    freshness.stale.touch()
                    write_text(page, with_warning(page.read_text("utf-8"), _STALE))

    def _notices(self) -> Iterator[str]:
        yield from self._batch.notices
        stains = Counter(
            one.summary["stain"]
            for one in self._entries
            if one.summary.get("modality") == "brightfield"
            and one.summary["stain_detected"]
            and one.summary["nuclei"]
        )
        if len(stains) > 1:
            listed = "; ".join(f"{name} on {count}" for name, count in stains.items())
            yield (
                f"the detected stains differ between slides ({listed}). "
                "If they should not, set `stain`."
            )
        ours = {Path(task.result) for task in self._batch.tasks}
        if others := [str(one) for one in _other_results(self._results, ours)]:
            more = f" and {len(others) - _NAMED_FOLDERS:,} more" * (len(others) > _NAMED_FOLDERS)
            yield (
                "these folders hold results of slides that are not in this run, and are left out "
                f"of cohort.csv: {', '.join(others[:_NAMED_FOLDERS])}{more}"
            )
        asked = zip(self._batch.tasks, self._entries, strict=True)
        if any(
            "cells" in one.outputs and e.summary and not e.summary.get("cell_um")
            for one, e in asked
        ):
            yield f"slides with cell_um=0, as H&E has by default, have no {files.CELLS}."
        if alone := [one.slide for one in self._entries if one.patient == ""]:
            yield f"{len(alone)} slides have no patient, such as {alone[0]}. Each counts as one."
        licences = {
            one.summary["provenance"].get("model_licence", "")
            for one in self._entries
            if one.summary
        }
        for licence in sorted(filter(is_non_commercial, licences)):
            yield f"the model is for non-commercial use only ({licence}), unlike he-open."
        script = self._results / files.SCRIPT
        if files.SCRIPT not in self._texts and not is_current_script(script):
            yield f"{script} is not this release's script. Delete it and run again to get that."
        for entry in self._entries:
            if entry.status == "ok" and entry.summary["note"]:
                yield f"{entry.slide}: {entry.summary['note']}"

    def closing_words(self, *notices: str) -> str:
        good = [entry for entry in self._entries if entry.status == "ok"]
        nuclei = sum(entry.summary.get("nuclei", 0) for entry in self._entries)
        lines = [
            f"Ostrich: {len(good)} of {len(self._entries)} slides ok, {nuclei:,} nuclei. "
            f"See {self._results / files.INDEX}",
            *(f"note: {notice}" for notice in (*notices, *self._notices())),
            *(f"{one.status}: {one.error}" for one in self._entries if one.status != "ok"),
        ]
        return "\n".join(lines)


def write_cohort(folder: Path) -> None:
    """The work of the rule `cohort`. `folder` is the batch of all slides, beside the others."""
    cohort = Cohort(Batch.read(folder))
    cohort.write()
    notices = {path.read_text("utf-8") for path in folder.parent.glob("*/notice.txt")}
    verdict = {"words": cohort.closing_words(*sorted(notices)), "all_ok": cohort.all_ok}
    write_json(folder / _VERDICT, verdict)


def read_verdict(folder: Path) -> tuple[str, bool] | None:
    """The closing words, and whether all slides are ok, if the rule `cohort` has run."""
    verdict = read_json(folder / _VERDICT)
    return verdict and (verdict["words"], verdict["all_ok"])
