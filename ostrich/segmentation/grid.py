"""One overlapping grid of patches for the whole slide, and the blocks that share it out.

Each patch gives the maps of its core; cores tile the slide. Neighbouring blocks share one row of
patches, with their border down its middle, so both see the same maps around that border.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostrich.models.spec import HALO_PX, PATCH_PX
from ostrich.slides.source import Box


@dataclass(frozen=True)
class Block:
    name: str
    reach: Box  # the cores of all its patches, on the slide or not
    owned: Box  # a nucleus belongs to the block whose `owned` holds its anchor
    cores: list[Box]  # of the patches to run, cut to the slide

    @property
    def window(self) -> Box:
        """The smallest box around the cores."""
        top, left = min(core.row for core in self.cores), min(core.column for core in self.cores)
        bottom = max(core.row + core.rows for core in self.cores)
        right = max(core.column + core.columns for core in self.cores)
        return Box(top, left, bottom - top, right - left)

    def shares(self, core: Box) -> bool:
        """Whether a neighbouring block has this core too."""
        return core & self.owned != core


@dataclass(frozen=True)
class Grid:
    """A model's patches, in pixels of its maps."""

    patch_px: int = PATCH_PX
    halo_px: int = HALO_PX
    block_px: int = 2700  # the longest side of a block's cores, which sets a worker's memory

    @property
    def core_px(self) -> int:
        return self.patch_px - 2 * self.halo_px

    @property
    def block_side(self) -> int:
        """How many patches lie along a block."""
        return max(2, self.block_px // self.core_px)

    def patch_of(self, core: Box) -> Box:
        return Box(core.row, core.column, self.core_px, self.core_px).grown(self.halo_px)

    def shape(self, extent: Box) -> tuple[int, int]:
        return -(-extent.rows // self.core_px), -(-extent.columns // self.core_px)

    def _spans(self, count: int, side: int) -> list[tuple[range, int, int]]:
        """Along one axis: each block's patches, and the pixels that it owns from and to."""
        firsts, core_px = range(0, max(count - 1, 1), side - 1), self.core_px
        borders = [0, *(first * core_px + core_px // 2 for first in firsts[1:]), count * core_px]
        return [
            (range(first, min(first + side, count)), borders[n], borders[n + 1])
            for n, first in enumerate(firsts)
        ]

    def blocks(self, extent: Box, wanted: NDArray[np.bool_], side: int = 0) -> list[Block]:
        """The blocks of `side` × `side` patches that hold any `wanted` patch, in raster order."""
        found, core_px, side = [], self.core_px, side or self.block_side
        for rows, top, bottom in self._spans(wanted.shape[0], side):
            for columns, left, right in self._spans(wanted.shape[1], side):
                reach = Box(rows[0], columns[0], len(rows), len(columns)).scaled(core_px)
                cores = [
                    core & extent
                    for core in reach.cells(core_px, core_px)
                    if wanted[core.row // core_px, core.column // core_px]
                ]
                if cores:
                    owned = Box(top, left, bottom - top, right - left)
                    found.append(Block(f"{rows[0]:04d}-{columns[0]:04d}", reach, owned, cores))
        return found
