"""export: writes the table again in the formats that viewers read."""

from pathlib import Path

import shapely

from ostrich.results import files
from ostrich.results.density import write_density
from ostrich.results.extras import Extras
from ostrich.results.geojson import write_cells, write_nuclei
from ostrich.results.parquet import Table
from ostrich.results.tissue import TISSUE, mask_outline, write_tissue
from ostrich.slides.regions import polygonal
from ostrich.study.task import Task
from ostrich.workflow.density import density_tiles
from ostrich.workflow.freshness import Freshness
from ostrich.workflow.tiling import Tiling


def run(task: Task, threads: int) -> None:
    freshness, result = Freshness(task), Path(task.result)
    table = Table(result / files.TABLE)
    missing = {name: result / name for name in freshness.due_exports()}
    write_nuclei(table, missing.get(files.GEOJSON), missing.get(files.QUPATH), threads)
    if files.STORE in missing:
        from ostrich.results.tiatoolbox_store import write_store

        write_store(missing[files.STORE], table)
    tiling = Tiling(freshness.current)
    if files.CELLS in missing:
        write_cells(missing[files.CELLS], table, Extras(tiling.folder / files.EXTRAS), threads)
    if files.ANNDATA in missing:
        from ostrich.results.h5ad import write_h5ad

        write_h5ad(missing[files.ANNDATA], table, (tiling.frame.mpp_x, tiling.frame.mpp_y))
    if files.DENSITY in missing:
        write_density(missing[files.DENSITY], table, density_tiles(table, tiling))
    if files.TISSUE in missing:
        write_tissue(
            missing[files.TISSUE], _areas(tiling), tiling.frame.mpp_x * tiling.frame.mpp_y / 1e6
        )


def _areas(tiling: Tiling) -> dict[str, shapely.Geometry]:
    """Inside the regions, as the figures are."""
    coarse = tiling.decisions.overview
    masks = {reason: mask & tiling.tissue for reason, mask in tiling.artefacts.items()}
    masks = {TISSUE: tiling.counted} | masks | tiling.masks(["ink"])
    domain = polygonal(tiling.readable(tiling.domain))
    return {
        kind: mask_outline(mask, (coarse.scale_x, coarse.scale_y)) & domain
        for kind, mask in masks.items()
    } | {"unreadable": tiling.unreadable & tiling.domain}
