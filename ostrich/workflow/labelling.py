"""Measures the nuclei that marks give a class, by the stages that will measure them in a run."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely

from ostrich.cell_types.fitting import Labels
from ostrich.cell_types.marks import Marks
from ostrich.errors import DataError
from ostrich.results import files
from ostrich.results.columns import SHAPES, mean_columns
from ostrich.results.extras import Extras
from ostrich.results.parquet import Table
from ostrich.slides.opening import open_source
from ostrich.slides.regions import polygonal, whole_slide
from ostrich.slides.slide import Frame, pixel_size
from ostrich.study.settings import NO_TYPES
from ostrich.study.task import Task
from ostrich.workflow.classing import model_key, numbers
from ostrich.workflow.in_process import measured


@dataclass(frozen=True)
class Needs:
    """What a classifier asks of the slides that it is used on."""

    model: str
    cell_um: float | None
    columns: list[str]


def _telling(columns: list[str]) -> list[str]:
    """Those that depend neither on how the slide lies nor on its regions."""
    wanted = {*SHAPES, *mean_columns(columns), "cell_area_um2"} - {"orientation_deg"}
    return [one for one in columns if one in wanted or one.startswith("chromatin_")]


def labelled_nuclei(
    task: Task, marks: Marks, group: str, most_mm2: float, threads: int, device: str = "auto"
) -> tuple[Labels, Needs]:
    """`marks` are in level 0 pixels. Only about `most_mm2` around them is segmented."""
    source = open_source(Path(task.slide))
    frame = Frame.of(source, pixel_size(source, task.mpp, task.own_mpp))
    mpp, slide = (frame.mpp_x, frame.mpp_y), whole_slide(frame)
    if not shapely.intersects(slide, marks.geometries).all():
        raise DataError("a mark lies outside it. Check that the file was exported from this slide.")
    marks = replace(marks, geometries=shapely.intersection(slide, marks.geometries)).scaled(mpp)
    area = polygonal(shapely.transform(marks.sampled_area(most_mm2), lambda xy: xy / mpp) & slide)
    task = replace(task, types=NO_TYPES, artefacts="keep")
    with measured(task, area, threads, device) as (result, tiling):
        table = Table(result / files.TABLE)
        outlines = shapely.transform(
            shapely.from_wkb(table.column("geometry")), lambda xy: xy * mpp
        )
        kinds, columns = marks.kinds_of(outlines), _telling(table.names)
        labels = Labels(
            numbers(table.take(np.arange(table.rows), columns), columns),
            Extras(tiling.folder / files.EXTRAS).appearance(0, table.rows),
            kinds,
            np.full(table.rows, group),
        )
    needs = Needs(model_key(tiling.decisions), tiling.decisions.cell_um, columns)
    return labels.take(kinds >= 0), needs
