"""Gathers from the blocks what finds artefacts, and takes the nuclei in those out of the parts."""

import base64
import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ostrich.errors import SlideError
from ostrich.slides.artefacts import REASONS, TALLIES, blurred_cells, keratin_cells
from ostrich.slides.coverage import covered_mm2, region_mask
from ostrich.slides.folds import confirmed
from ostrich.slides.masks import CELL_PX, Mask, by_cell, by_pixel
from ostrich.workflow.parts import read_part
from ostrich.workflow.tiling import Tiling

_LEAST_LEFT = 0.1  # of the tissue; with less, a slide is spoiled throughout
_STREAK_UM = 30  # a longer outline may be a streak of keratin, so it is no sign of sound tissue


def _centroids(part: Path, *more: str) -> NDArray:
    table = read_part(part, ["x_px", "y_px", *more])
    return np.column_stack([table[name].to_numpy() for name in ("x_px", "y_px", *more)])


def find_artefacts(tiling: Tiling, parts: list[Path], texts: list[str]) -> dict[str, Mask]:
    """Those of the overview, and those that the blocks' tallies show, on the overview's grid."""
    coarse, found = tiling.decisions.overview, tiling.masks(REASONS)
    cells, nuclei = (
        coarse.coarser(CELL_PX),
        np.vstack([_centroids(one, "area_um2", "max_diameter_um") for one in parts]),
    )
    shape = -(-np.array(tiling.tissue.shape) // CELL_PX)
    sums = np.zeros((len(TALLIES), *shape), np.float32)
    counts, nuclei_um2, sound_um2 = np.zeros((3, *shape), np.float32)
    homes, (areas_um2, lengths_um) = cells.pixels_at(nuclei[:, :2]), nuclei[:, 2:].T
    np.add.at(counts, homes, 1)
    np.add.at(nuclei_um2, homes, areas_um2)
    np.add.at(sound_um2, homes, areas_um2 * (lengths_um < _STREAK_UM))
    for text in texts:
        rows = np.load(io.BytesIO(base64.b64decode(text)))
        at = np.minimum(rows[:, :2].astype(int), shape - 1).T
        np.add.at(np.moveaxis(sums, 0, 2), (at[0], at[1]), rows[:, 2:])
    searched = tiling.tissue
    if tiling.regions:  # the parts lack the nuclei outside them, which must not look like none
        inside = region_mask(np.array([tiling.domain]), coarse)
        sums[TALLIES.index("dark"), ~by_cell(inside, np.minimum)], searched = 0, searched & inside
    if "fold" in found:
        xy_px = np.column_stack(coarse.pixels_at(nuclei[:, :2])[::-1])
        found["fold"] = confirmed(found["fold"], searched, xy_px, areas_um2)
    in_cells = {
        "blur": blurred_cells(sums, tiling.reading.modality, counts, nuclei_um2),
        "keratin": keratin_cells(sums, sound_um2),
    }
    return found | {
        name: by_pixel(one, searched.shape) for name, one in in_cells.items() if one.any()
    }


def artefacts_mm2(tiling: Tiling, geometries: NDArray) -> dict[str, NDArray[np.float64]]:
    """The tissue that is left out in each geometry, by its reason."""
    return {
        reason: covered_mm2(mask & tiling.tissue, tiling.decisions.overview, geometries)
        for reason, mask in tiling.artefacts.items()
    }


def refuse_spoiled(tiling: Tiling) -> None:
    if not tiling.artefacts:
        return
    domain = np.array([tiling.domain])
    lost = {reason: area for reason, (area,) in artefacts_mm2(tiling, domain).items()}
    [whole] = covered_mm2(tiling.tissue, tiling.decisions.overview, domain)
    if sum(lost.values()) > (1 - _LEAST_LEFT) * whole > 0:
        raise SlideError(
            f"{min(sum(lost.values()) / whole, 1):.0%} of its tissue cannot be counted, since it "
            f"is {REASONS[max(lost, key=lost.__getitem__)]}. Scan or cut it again, or set "
            "artefacts=keep to measure it all the same."
        )


def kept_rows(tiling: Tiling, part: Path) -> NDArray[np.int64] | None:
    """Those of a part whose centroid lies in no artefact, or None if that is all of them."""
    if not tiling.artefacts:
        return None
    at = tiling.decisions.overview.pixels_at(_centroids(part))
    left_out = np.any([mask[at] for mask in tiling.artefacts.values()], 0)
    return np.flatnonzero(~left_out) if left_out.any() else None
