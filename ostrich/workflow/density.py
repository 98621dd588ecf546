"""Lays the tiles of the density map over a slide."""

import numpy as np
import shapely

from ostrich.results.density import TILE_UM, Tiles
from ostrich.results.parquet import Table
from ostrich.slides.coverage import covered_by_tile_mm2
from ostrich.workflow.tiling import Tiling


def density_tiles(table: Table, tiling: Tiling) -> Tiles:
    frame = tiling.frame
    side_px = np.array([TILE_UM / frame.mpp_x, TILE_UM / frame.mpp_y])
    across, down = np.ceil((frame.width_px, frame.height_px) / side_px).astype(int).tolist()
    corners = np.indices((down, across)).reshape(2, -1).T[:, ::-1] * side_px
    ends = np.minimum(corners + side_px, (frame.width_px, frame.height_px))
    squares = shapely.box(*corners.round(2).T, *ends.round(2).T)
    cells = (table.centroids() // side_px).astype(int)
    of_nucleus = np.ravel_multi_index((cells[:, 1], cells[:, 0]), (down, across), "clip")
    of_nucleus[~table.counted()] = len(squares)
    tissue_mm2 = covered_by_tile_mm2(
        tiling.counted,
        tiling.decisions.overview,
        tiling.readable(tiling.domain),
        side_px,
        (down, across),
    )
    return Tiles((down, across), squares, tissue_mm2, of_nucleus)
