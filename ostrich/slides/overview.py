"""The whole slide at about 4 µm per pixel, and samples of it at 0.5."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ostrich.errors import SlideError
from ostrich.slides.masks import CELL_PX, Mask
from ostrich.slides.reading import Reading
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import Box

FINE_MPP, SHRINK = 0.5, 8
_SAMPLE_PX = 128


@dataclass(frozen=True)
class Survey:
    reading: Reading
    overview: NDArray[np.uint8]
    tissue: Mask  # on the overview's grid, as are the others
    ink: Mask
    lost: list[Box]
    spoiled: dict[str, Mask]  # parts of the tissue, by their cause


def overview_frame(frame: Frame) -> Frame:
    return frame.at_mpp(FINE_MPP).coarser(SHRINK)


def cell_px(frame: Frame) -> tuple[float, float]:
    cells = overview_frame(frame).coarser(CELL_PX)
    return cells.scale_x, cells.scale_y


def read_overview(view: View, threads: int) -> tuple[NDArray, list[Box]]:
    view = replace(view, frame=overview_frame(view.frame))
    everything = view.frame.box
    pixels = np.empty((everything.rows, everything.columns, len(view.channels)), view.source.dtype)

    def read(piece: Box) -> list[Box]:
        pixels[piece.slices], lost = view.read(piece, salvage_px=8)
        return lost

    shrink = view.frame.scale_x / view.source.levels[view.level].downsample
    side = 1 << int(np.log2(1024 / shrink))  # about 1024 stored pixels
    with ThreadPoolExecutor(threads) as pool:
        lost = [box for boxes in pool.map(read, everything.pieces(side)) for box in boxes]
    if sum(box.rows * box.columns for box in lost) == everything.rows * everything.columns:
        raise SlideError("none of its tiles can be decoded. Copy or export the slide again.")
    return pixels, lost


def spots(mask: Mask, most: int) -> list[tuple[int, int]]:
    """Rows and columns that are spread evenly over a mask."""
    ends = np.count_nonzero(mask, 1).cumsum()
    ranks = np.linspace(0, ends[-1] - 1, min(ends[-1], most)).astype(int)
    rows = np.searchsorted(ends, ranks, "right").tolist()
    return [
        (r, int(np.flatnonzero(mask[r])[n - ends[r]])) for r, n in zip(rows, ranks, strict=True)
    ]


def samples(view: View, mask: Mask, most: int) -> dict[Box, NDArray]:
    """Patches at 0.5 µm, around spots of a mask on the overview's grid."""
    fine = replace(view, frame=view.frame.at_mpp(FINE_MPP))
    corners = (Box(SHRINK * row, SHRINK * column, 0, 0) for row, column in spots(mask, most))
    boxes = [corner.grown(_SAMPLE_PX // 2) & fine.frame.box for corner in corners]
    return {box: fine.read(box)[0] for box in boxes}
