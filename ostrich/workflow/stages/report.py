"""report: draws the slide's page, and clears its scratch files."""

from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from ostrich.atomic import write_json, write_text
from ostrich.models.licences import is_non_commercial
from ostrich.nuclei.summaries import LEAST_NUCLEI, RADIUS_UM
from ostrich.results import files
from ostrich.results.columns import CLASS_COLUMNS, mean_columns
from ostrich.results.parquet import Table
from ostrich.results.pictures import with_outlines
from ostrich.results.report import Detail, report_html, thresholds
from ostrich.results.tissue import TISSUE
from ostrich.slides.display import Display
from ostrich.slides.opening import open_source
from ostrich.slides.source import Box
from ostrich.study.task import Task
from ostrich.workflow.crops import chosen_crops
from ostrich.workflow.density import density_tiles
from ostrich.workflow.freshness import Freshness, classing_settings, read_json
from ostrich.workflow.tiling import Tiling


def run(task: Task, threads: int) -> None:
    freshness = Freshness(task)
    tiling, table = Tiling(freshness.current), Table(freshness.result / files.TABLE)
    with Image.open(tiling.folder / "thumbnail.jpg") as thumbnail:
        left_out = {reason: mask & tiling.tissue for reason, mask in tiling.artefacts.items()}
        overview = with_outlines(thumbnail, {TISSUE: tiling.tissue} | left_out)
        crops = chosen_crops(table, tiling, thumbnail)
    summary = read_json(freshness.result / files.SUMMARY)
    moved, origin = summary["path"] != task.slide, summary["provenance"]
    summary["path"], summary["slide"] = task.slide, task.name
    origin["settings"] |= {"regions": task.regions} | classing_settings(task)
    display = Display(open_source(Path(task.slide)), tiling.frame, tiling.reading, tiling.tissue)
    means, ruled = mean_columns(table.names), thresholds(origin["settings"], table.names)
    channels = display.usual(tuple(means[name][0] for name in ruled if name in means))
    x, y = table.centroids().T.copy()

    def detail(box: Box, reason: str) -> Detail:
        near = box.grown(max(box.rows, box.columns) // 6)
        across = (x > near.column) & (x < near.column + near.columns)
        rows = np.flatnonzero(across & (y > near.row) & (y < near.row + near.rows))
        nuclei = table.take(rows, ["geometry", *CLASS_COLUMNS])
        return Detail(display.picture(box, 1, channels), (box.column, box.row), reason, nuclei)

    page = report_html(
        summary,
        table,
        overview,
        density_tiles(table, tiling).density(),
        [detail(*crop) for crop in crops.items()],
        [(one.title, one.geometry) for one in tiling.regions],
        channels={display.names[one.index]: one for one in channels},
        index="../" * len(PurePosixPath(task.name).parts) + files.INDEX,
        spot={"radius_um": RADIUS_UM, "nuclei": LEAST_NUCLEI},
        is_non_commercial=is_non_commercial(tiling.decisions.model_licence),
    )
    write_text(freshness.result / files.REPORT, page)
    if moved:
        write_json(freshness.result / files.SUMMARY, summary)
    freshness.tidy()
