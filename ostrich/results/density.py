"""density.geojson: square tiles with counts, to survey a slide without loading its nuclei."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ostrich.atomic import writing
from ostrich.cell_types.scores import is_ignored
from ostrich.results.classes import type_title
from ostrich.results.features import CLOSING, OPENING, features
from ostrich.results.parquet import Table

TILE_UM = 200.0
_LEAST_TISSUE = 0.05  # of a tile; on less, a density is mostly chance


@dataclass(frozen=True)
class Tiles:
    shape: tuple[int, int]
    squares: NDArray  # in raster order
    tissue_mm2: NDArray
    of_nucleus: NDArray  # beyond the last, for one that does not count

    def total(self, weights: NDArray | None = None) -> NDArray:
        return np.bincount(self.of_nucleus, weights, len(self.squares))[: len(self.squares)]

    def density(self, members: NDArray | None = None) -> NDArray:
        """Nuclei per mm² of tissue, as an image."""
        enough = self.tissue_mm2 >= _LEAST_TISSUE * TILE_UM**2 / 1e6
        return (self.total(members) / np.where(enough, self.tissue_mm2, np.nan)).reshape(self.shape)


def write_density(path: Path, table: Table, tiles: Tiles) -> None:
    count, whole = tiles.total(), ~table.column("on_edge")
    with np.errstate(invalid="ignore", divide="ignore"):
        measurements = {
            "Nuclei": count,
            "Tissue area mm^2": tiles.tissue_mm2,
            "Nuclei per mm^2": tiles.density().ravel(),
            "Mean nuclear area µm^2": tiles.total(table.column("area_um2") * whole)
            / tiles.total(whole),
        }
        if "positive" in table.names:
            positive = table.column("positive")
            measurements["Positive %"] = (
                100 * tiles.total(positive == 1) / tiles.total(positive >= 0)
            )
    kinds = table.kinds()
    for kind, name in enumerate(table.cell_types):
        if not is_ignored(name):
            density = tiles.density(kinds == kind).ravel()
            measurements[f"{type_title(name)}: Nuclei per mm^2"] = density
    kept = (count > 0) | (tiles.tissue_mm2 > 0)
    text = features(
        "tile", tiles.squares[kept], {name: one[kept] for name, one in measurements.items()}
    )
    with writing(path) as unfinished:
        unfinished.write_bytes(OPENING + text + CLOSING)
