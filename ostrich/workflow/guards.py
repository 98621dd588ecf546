"""Refuses a run, before it writes anything, if it would lose or mix results or users' files."""

import os
from pathlib import Path

from ostrich.errors import OstrichError, SettingsError
from ostrich.results import files
from ostrich.results.cohort import patient_of
from ostrich.study.task import Task
from ostrich.workflow.freshness import Freshness, read_json
from ostrich.workflow.ledger import Ledger


def cohort_files(tasks: list[Task]) -> list[str]:
    regions = [files.REGIONS] * any(task.regions for task in tasks)
    patients = [files.PATIENTS] * any(patient_of(task.columns) is not None for task in tasks)
    return [files.COHORT, files.COMPOSITION, files.INDEX, files.SLIDES, *regions, *patients]


def refuse_losses(results: Path, tasks: list[Task], needs: dict[str, list[str]]) -> None:
    """`needs` has the stages that will run for each slide."""
    Ledger(results).check(cohort_files(tasks))
    listed = {os.path.realpath(task.slide) for task in tasks}
    for freshness in (Freshness(task) for task in tasks if needs.get(task.name)):
        stages, folder = needs[freshness.task.name], freshness.result
        nearest = next(one for one in (folder, *folder.parents) if os.path.lexists(one))
        if not nearest.is_dir():
            raise SettingsError(
                f"{nearest}: this is no folder, and the results of {freshness.task.name} would go "
                "there. Move it away, or set `results` to another folder."
            )
        freshness.ledger.check(freshness.replaced_by(stages))
        if "segment" in stages:
            _refuse_other_slide(freshness, listed)


def _refuse_other_slide(freshness: Freshness, listed: set[str]) -> None:
    """Results may go if their slide has changed in its place, or gets others in this run."""
    task, tiling = freshness.task, read_json(freshness.current / "plan.json")
    summary = read_json(freshness.result / files.SUMMARY)
    if not (tiling and summary):
        return
    places = [summary["path"], os.path.join(task.result, tiling.get("slide", summary["path"]))]
    if listed.intersection(os.path.realpath(os.path.normpath(place)) for place in places):
        return
    try:
        if tiling["fingerprint"] == freshness.slide_hash():
            return
    except OSError:  # the slide will fail, and replace nothing
        return
    raise SettingsError(
        f"{task.result}: these are the results of another slide, {summary['path']}, and "
        f"{task.slide} would replace them. Set `results` to another folder, give the slide another "
        "`id` in a sheet, or delete that folder."
    )


def refuse_unfit_classes(tasks: list[Task], needs: dict[str, list[str]]) -> None:
    """A run that is only to class finished slides anew, and can class none, changes nothing."""
    due = [Freshness(task) for task in tasks if needs.get(task.name)]
    if not due or any(needs[one.task.name][0] != "measure" or one.has_parts() for one in due):
        return
    from ostrich.results.parquet import Table
    from ostrich.workflow.classing import Classing, unclassed
    from ostrich.workflow.tiling import Tiling

    errors = []
    for one in due:
        try:
            names = unclassed(Table(one.result / files.TABLE).names)
            Classing(one.task, Tiling(one.current).decisions, names)
            return
        except SettingsError as error:
            errors.append(f"{one.task.slide}: {error}")
        except OstrichError:  # a damaged table is that slide's failure alone
            return
    raise SettingsError(errors[0])


def refuse_silent_upgrade(results: Path, tasks: list[Task]) -> None:
    older = [
        one.task.name
        for one in map(Freshness, tasks)
        if one.outdated(one.current) and one.stands(one.current)
    ]
    if older:
        raise SettingsError(
            f"{results}: another release of Ostrich, with another model or method, made "
            f"the results of {len(older)} of these slides, such as {older[0]}. Add the setting "
            "upgrade=redo to replace them, or upgrade=keep to have both in one cohort "
            "(after --config, or as `ostrich run --upgrade redo`)."
        )
