"""A sheet: one row for each slide, with its own settings and the user's own columns."""

import os
from dataclasses import replace
from pathlib import Path

from ostrich.errors import SettingsError
from ostrich.slides.finding import find_slides
from ostrich.slides.scenes import slides_in
from ostrich.study.paths import absolute, located
from ostrich.study.settings import PER_SLIDE, checked
from ostrich.study.task import Task
from ostrich.tables import read_table

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xls")


def sheet_tasks(sheet: Path, template: Task) -> list[Task]:
    tasks = []
    for line, row in read_table(sheet, ["path"], ["id", *PER_SLIDE]).items():
        origin, written = f"{sheet}, line {line}", row["path"]
        if not written:
            raise SettingsError(f"{origin}: `path` is empty. Fill it in, or remove the row.")
        if not os.path.exists(absolute(written, sheet.parent)):
            written = written.replace("\\", "/")
        path = absolute(written, sheet.parent)
        inside = path.is_relative_to(sheet.parent) and ".." not in Path(written).parts
        name = row.get("id") or (path.relative_to(sheet.parent).as_posix() if inside else path.name)
        scenes = slides_in(path)
        if len(scenes) == 1 and os.path.isdir(path) and len(found := find_slides(path)) == 1:
            scenes = {"": found.popitem()[1]}  # a folder of DICOM files
        own = checked({key: row[key] for key in PER_SLIDE if row.get(key)}, origin)
        own |= located(own, sheet.parent)
        own["own_mpp"] = own.pop("mpp", None)
        columns = {key: cell for key, cell in row.items() if key not in ("path", "id", *PER_SLIDE)}
        if len(scenes) > 1 and os.path.isfile(own.get("regions", "")):
            raise SettingsError(
                f"{origin}: {path.name} has {len(scenes)} scenes, but one file of regions. "
                f"Give each scene a row, with a path such as {path.name}{min(scenes)}."
            )
        tasks += [
            replace(template, name=name + ending, slide=str(scene), columns=columns, **own)
            for ending, scene in scenes.items()
        ]
    return tasks
