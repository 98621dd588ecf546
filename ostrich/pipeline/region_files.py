"""Gives each slide its file of regions."""

from dataclasses import replace
from pathlib import Path

from ostrich.errors import SettingsError
from ostrich.pipeline.job import Job
from ostrich.slides.companions import match_files


def assign_regions(jobs: list[Job]) -> tuple[list[Job], list[str]]:
    """Replace each job's folder of regions by its own file, and report files that have no slide."""
    assigned, notices = {job.name: job for job in jobs}, []
    for folder in sorted({Path(job.regions) for job in jobs if job.regions}):
        if not folder.exists():
            raise SettingsError(
                f"{folder}: this does not exist. Set `regions` to a folder of GeoJSON files."
            )
        if folder.is_file():
            continue
        members = {job.name: job.slide for job in jobs if job.regions == str(folder)}
        matched, unused = match_files(folder, members)
        notices += [f"{path} is named after no one slide, and was not used." for path in unused]
        for name, paths in matched.items():
            if len(paths) == 1:
                assigned[name] = replace(assigned[name], regions=str(paths[0]))
            else:
                cause = (
                    " and ".join(path.name for path in paths) + " both fit it"
                    if paths
                    else "none fits it"
                )
                problem = f"of the regions files in {folder}, {cause}. Keep one, as {name}.geojson."
                assigned[name] = replace(assigned[name], problem=problem)
    return list(assigned.values()), notices
