"""Where a report looks closely. It chooses from the tissue, so missed nuclei can show."""

import numpy as np
import shapely
from numpy.typing import NDArray
from PIL import Image

from ostrich.results.parquet import Table
from ostrich.slides.coverage import covered_by_tile_mm2
from ostrich.slides.source import Box
from ostrich.workflow.tiling import Tiling

SIDE_PX, _WIDEST_UM, _COUNT, _FEWEST_TO_DOUBT = 400, 250, 6, 5


def chosen_crops(table: Table, tiling: Tiling, thumbnail: Image.Image) -> dict[Box, str]:
    """Boxes of level 0, and why each is shown."""
    frame, side = tiling.frame, min(SIDE_PX, round(_WIDEST_UM / tiling.frame.mpp_x))
    shape = -(-frame.height_px // side), -(-frame.width_px // side)
    domain = tiling.readable(tiling.domain)
    if shapely.is_empty(domain):
        return {}
    coarse, sides = tiling.decisions.overview, np.array([side, side])
    tissue_mm2 = covered_by_tile_mm2(tiling.counted, coarse, domain, sides, shape)
    if not tissue_mm2.max() > 0:
        return {}
    square = np.ravel_multi_index((table.centroids() // side).astype(int).T[::-1], shape, "clip")
    counts = np.bincount(square, minlength=len(tissue_mm2))
    certainty = table.column("confidence" if "confidence" in table.names else "likelihood")
    doubt = -np.bincount(square, certainty, len(counts)) / np.maximum(counts, 1)
    grey = np.asarray(thumbnail.convert("L").resize(shape[::-1], Image.Resampling.BOX)).ravel()
    stain = 1 - grey / 255 if tiling.reading.stains else grey / 255
    full = tissue_mm2 >= 0.75 * tissue_mm2.max()
    density = counts / np.maximum(tissue_mm2, 1e-9)
    ranks: list[tuple[str, NDArray, NDArray]] = [
        ("The most nuclei", counts, counts > 0),
        # Among empty squares, strong stain is where a nucleus is likeliest to have been missed.
        ("The fewest nuclei", stain - density, full),
        ("The least certain", doubt, counts >= _FEWEST_TO_DOUBT),
        ("The median density", -np.abs(density - np.median(density[full])), full),
    ]
    chance = np.random.default_rng(0).random(len(counts))
    ranks += [("At random", chance, tissue_mm2 >= 0.4 * tissue_mm2.max())] * _COUNT
    crops: dict[Box, str] = {}
    free, whole = np.ones(len(counts), bool), Box(0, 0, frame.height_px, frame.width_px)
    for reason, merit, allowed in ranks:
        if len(crops) < _COUNT and (allowed & free).any():
            best = int(np.where(allowed & free, merit, -np.inf).argmax())
            row, column = divmod(best, shape[1])
            crops[Box(row * side, column * side, side, side) & whole], free[best] = reason, False
    return crops
