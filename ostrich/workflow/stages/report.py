"""report: draws the slide's page, and clears its scratch files."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from ostrich.atomic import write_json, write_text
from ostrich.nuclei.hot_spots import LEAST_NUCLEI, RADIUS_UM
from ostrich.results import files
from ostrich.results.classes import Classes
from ostrich.results.columns import CLASS_COLUMNS
from ostrich.results.parquet import Table
from ostrich.results.pictures import with_outlines
from ostrich.results.report import Detail, report_html
from ostrich.results.tissue import TISSUE
from ostrich.slides.opening import open_source
from ostrich.slides.slide import Frame
from ostrich.slides.source import Box
from ostrich.study.task import Task
from ostrich.workflow.density import density_tiles
from ostrich.workflow.freshness import Freshness, classing_settings, read_json
from ostrich.workflow.tiling import Tiling

_DETAILS, _DETAIL_UM, _LARGEST_DETAIL_PX = 6, 160, 800


def run(task: Task, threads: int) -> None:
    freshness = Freshness(task)
    tiling, table = Tiling(freshness.current), Table(freshness.result / files.TABLE)
    with Image.open(tiling.folder / "thumbnail.jpg") as thumbnail:
        left_out = {reason: mask & tiling.tissue for reason, mask in tiling.artefacts.items()}
        overview = with_outlines(thumbnail, {TISSUE: tiling.tissue} | left_out)
    summary = read_json(freshness.result / files.SUMMARY)
    moved = summary["path"] != task.slide
    summary["path"], summary["slide"] = task.slide, task.name
    origin = summary["provenance"]
    origin["settings"]["regions"] = task.regions
    page = report_html(
        summary
        | {"provenance": origin | {"settings": origin["settings"] | classing_settings(task)}},
        table,
        overview,
        density_tiles(table, tiling).density(),
        _details(Path(task.slide), table, tiling),
        shapely.get_rings(
            shapely.get_parts(np.array([one.geometry for one in tiling.regions], object))
        ),
        (RADIUS_UM, LEAST_NUCLEI),
    )
    write_text(freshness.result / files.REPORT, page)
    if moved:
        write_json(freshness.result / files.SUMMARY, summary)
    freshness.tidy()


def _details(slide: Path, table: Table, tiling: Tiling) -> list[Detail]:
    """Around nuclei that are spread from the most crowded to the sparsest, not around the best."""
    frame = Frame(
        tiling.frame.width_px, tiling.frame.height_px, tiling.frame.mpp_x, tiling.frame.mpp_y
    )
    view, xy_px = tiling.reading.view(open_source(slide), frame), table.centroids()
    side = min(round(_DETAIL_UM / frame.mpp_x), _LARGEST_DETAIL_PX)
    by_crowding = np.argsort(table.column("neighbours_50um"), kind="stable")
    ranks = (np.linspace(0.99, 0.1, _DETAILS) * table.rows).astype(int)[: table.rows]
    last = np.maximum(0, (frame.width_px - side, frame.height_px - side))
    boxes: list[Box] = []
    for x, y in np.clip(xy_px[by_crowding[ranks]] - side / 2, 0, last).astype(int).tolist():
        box = Box(y, x, side, side) & frame.box
        if all((box & other.grown(-side // 4)).empty for other in boxes):
            boxes.append(box)
    details, (x, y) = [], xy_px.T.copy()
    for box in boxes:
        near = box.grown(side // 8)
        across = (x > near.column) & (x < near.column + near.columns)
        rows = table.take(
            np.flatnonzero(across & (y > near.row) & (y < near.row + near.rows)),
            ["geometry", *CLASS_COLUMNS],
        )
        pixels = tiling.reading.seen(view, box)
        details.append(
            Detail(
                Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0]),
                (box.column, box.row),
                shapely.from_wkb(rows["geometry"].to_numpy()),
                Classes(table.cell_types).of(rows),
            )
        )
    return details
