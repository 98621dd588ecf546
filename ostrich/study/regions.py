"""Gives each slide its file of regions."""

from dataclasses import replace
from pathlib import Path

from ostrich.errors import SettingsError
from ostrich.slides.companions import match_files
from ostrich.study.task import Task


def assign_regions(tasks: list[Task]) -> tuple[list[Task], list[str]]:
    """Replace each task's folder of regions by its own file, and report files with no slide."""
    assigned, notices = {task.name: task for task in tasks}, []
    for folder in sorted({Path(task.regions) for task in tasks if task.regions}):
        if not folder.exists():
            raise SettingsError(
                f"{folder}: this does not exist. Set `regions` to a folder of GeoJSON files."
            )
        if folder.is_file():
            continue
        members = {task.name: task.slide for task in tasks if task.regions == str(folder)}
        matches = match_files(folder, members)
        notices += [
            f"{one} is named after no one slide, and was not used." for one in matches.unused
        ]
        for name, paths in matches.files.items():
            if len(paths) == 1:
                assigned[name] = replace(assigned[name], regions=str(paths[0]))
                continue
            if name in matches.disputed:
                cause = (
                    f"{matches.disputed[name].name} may be meant for it or for another slide. "
                    "Mirror the slides' sub-folders, or name its file under `regions` in a sheet."
                )
            else:
                fit = (
                    " and ".join(one.name for one in paths) + " both fit" if paths else "none fits"
                )
                cause = f"{fit} it. Keep one, as {name}.geojson."
            problem = f"of the regions files in {folder}, {cause}"
            assigned[name] = replace(assigned[name], problem=problem)
    return list(assigned.values()), notices
