"""From settings to one task per slide."""

import os
import unicodedata
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from ostrich.errors import SettingsError
from ostrich.results.files import COHORT_FILES
from ostrich.slides.finding import find_slides
from ostrich.slides.scenes import file_and_scene
from ostrich.study import sheet
from ostrich.study.paths import absolute, located
from ostrich.study.regions import assign_regions
from ostrich.study.settings import PER_SLIDE
from ostrich.study.task import Task

_NAMED_SLIDES = 3


def list_tasks(settings: dict[str, Any]) -> tuple[list[Task], list[str]]:
    """The tasks, and notices for the user."""
    for key in ("slides", "results"):
        if not settings.get(key):
            raise SettingsError(f"`{key}` is not set. Add --config slides=DIR results=DIR.")
    slides, results = absolute(settings["slides"]), absolute(settings["results"])
    if not file_and_scene(slides)[0].exists():
        raise SettingsError(
            f"{slides}: this does not exist. Set `slides` to a folder, a slide or a CSV sheet."
        )
    if results.is_file() or os.path.realpath(results) == os.path.realpath(slides):
        raise SettingsError(
            f"{results}: results need a folder of their own. Set `results` to a new one."
        )
    shared: dict[str, Any] = {key: settings.get(key) for key in PER_SLIDE} | located(
        settings, Path.cwd()
    )
    template = Task("", "", "", settings.get("outputs") or [], **shared)
    notices = []
    if slides.suffix.lower() in sheet.SUFFIXES and slides.is_file():
        tasks = sheet.sheet_tasks(slides, template)
    else:
        found, home = find_slides(slides).items(), os.path.realpath(results)
        within = {
            n for n, path in found if Path(os.path.realpath(path.parent)).is_relative_to(home)
        }
        if Path(os.path.realpath(slides)).is_relative_to(home):
            within.clear()
        tasks = [replace(template, name=n, slide=str(path)) for n, path in found if n not in within]
        if within:
            notices.append(
                f"{len(within)} images inside {results} were not taken for slides, such as "
                f"{', '.join(sorted(within)[:_NAMED_SLIDES])}. If they are, set `results` to "
                "another folder."
            )
    if not tasks:
        raise SettingsError(f"{slides}: there are no slides in it. Set `slides` to where they are.")
    tasks, unused = assign_regions(_placed(tasks, results, slides))
    return tasks, notices + unused


def _ignores_case(path: Path) -> bool:
    """Whether the disk does, as most do on macOS and Windows."""
    for folder in (path, *path.parents):
        if folder.exists() and (other := folder.name.swapcase()) != folder.name:
            return folder.with_name(other).exists() and folder.with_name(other).samefile(folder)
    return False


def _placed(tasks: list[Task], results: Path, origin: Path) -> list[Task]:
    """Give each task its folder. None may be another's, hold another, or be a slide."""
    folders = [PurePosixPath(task.name.replace("{", "%7B").replace("}", "%7D")) for task in tasks]
    parents = {parent for folder in folders for parent in folder.parents}
    slides, taken = {os.path.realpath(task.slide) for task in tasks}, set()
    fold = str.casefold if _ignores_case(results) else str
    for task, folder in zip(tasks, folders, strict=True):
        key = fold(unicodedata.normalize("NFC", str(folder)))
        if (
            folder.is_absolute()
            or not folder.parts
            or any(part.startswith(".") for part in folder.parts)
            or key in COHORT_FILES
        ):
            raise SettingsError(
                f"{origin}: {task.name!r} cannot name a folder of results. Give it another `id`."
            )
        if key in taken or folder in parents:
            raise SettingsError(
                f"{origin}: two slides would share the results {task.name!r}. "
                "Give each its own `id` in a sheet."
            )
        if os.path.realpath(results / folder) in slides:
            raise SettingsError(
                f"{results}: results need a folder of their own. Set `results` to a new one."
            )
        taken.add(key)
    return [
        replace(task, result=str(results / folder))
        for task, folder in zip(tasks, folders, strict=True)
    ]
