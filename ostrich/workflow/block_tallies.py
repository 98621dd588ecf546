"""What a block notes for the search for artefacts."""

import base64
import io

import numpy as np
from numpy.typing import NDArray

from ostrich.segmentation.grid import Block
from ostrich.slides.artefacts import TALLIES
from ostrich.slides.masks import CELL_PX
from ostrich.slides.resampling import reduced
from ostrich.slides.source import Box
from ostrich.slides.tallies import RIM_PX, tallies
from ostrich.workflow.tiling import Tiling


def block_tallies(seen: NDArray[np.uint8], block: Block, tiling: Tiling) -> str:
    """As text: rows of a cell's row, its column and its `TALLIES`."""
    frame, cells, window = tiling.frame, tiling.decisions.overview.coarser(CELL_PX), block.window
    step, found = max(1, round(1 / frame.grid_mpp[0])), [np.zeros((0, 2 + len(TALLIES)))]

    def homes(start: int, count: int, scale: float) -> NDArray[np.int64]:
        return ((start + step * np.arange(RIM_PX, count - RIM_PX)) * scale).astype(int)

    for core in block.cores:
        is_owned = not (Box(core.row, core.column, 1, 1) & block.owned).empty
        if not is_owned or min(core.rows, core.columns) < 10 * step:
            continue
        pixels = reduced(seen[core.within(window).slices], (step, step))
        rows = homes(core.row, pixels.shape[0], frame.scale_y / cells.scale_y)
        columns = homes(core.column, pixels.shape[1], frame.scale_x / cells.scale_x)
        sums = tallies(pixels, rows - rows[0], columns - columns[0])
        places = np.indices(sums.shape[:2]).reshape(2, -1).T + (rows[0], columns[0])
        found.append(np.hstack([places, sums.reshape(len(places), -1)]))
    np.save(buffer := io.BytesIO(), np.vstack(found).astype(np.float32))
    return base64.b64encode(buffer.getvalue()).decode()
