"""The stains or channels of a block's nuclei and cells."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ostrich.errors import SlideError
from ostrich.nuclei.cells import Cells
from ostrich.nuclei.intensities import gather, stain_amounts, statistics, texture
from ostrich.nuclei.runs import Runs
from ostrich.results.columns import intensity_column
from ostrich.segmentation.grid import Block
from ostrich.slides.slide import View
from ostrich.slides.source import Box
from ostrich.workflow.tiling import Tiling

_CHROMATIN_OD = 0.0, 1.6
_CHANNELS_AT_ONCE = 4


def marked(boxes: list[Box], window: Box) -> NDArray[np.bool_]:
    mask = np.zeros((window.rows, window.columns), bool)
    for box in boxes:
        mask[(box & window).within(window).slices] = True
    return mask


def block_intensities(
    pixels: NDArray, runs: Runs, cells: Cells | None, block: Block, view: View, tiling: Tiling
) -> tuple[dict[str, NDArray], list[Box]]:
    """The columns, and what could not be decoded in the channels that the model did not see."""
    reading, stains = tiling.reading, tiling.reading.measuring_stains()
    names = stains.names if stains else tiling.decisions.channel_names
    images = [([0, 1] if stains else reading.channels, pixels, list[Box]())]
    by_index: dict[int, dict[str, NDArray]] = {}
    chromatin: dict[str, NDArray] = {}
    lost: list[Box] = []

    def amounts(image: NDArray, unread: list[Box], own: Runs) -> tuple[NDArray, NDArray]:
        raw, starts = gather(image, own)
        values = stain_amounts(raw, stains) if stains else raw.T.astype(np.float32, order="C")
        if unread:
            values[:, gather(marked(unread, block.window)[..., None], own)[0][:, 0]] = np.nan
        return values, starts

    for group in (images, [] if stains else _other_channels(block, view)):
        for indices, image, unread in group:
            values, starts = amounts(image, unread, runs)
            by_index |= {n: statistics(one, starts) for n, one in zip(indices, values, strict=True)}
            if not chromatin:
                window = _CHROMATIN_OD if stains else reading.window or (0, 255)
                chromatin = texture(np.nan_to_num(values[0], nan=reading.blank[0]), runs, window)
            if cells:
                for n, one in zip(indices, amounts(image, unread, cells.runs)[0], strict=True):
                    by_index[n] |= {f"{part}_mean": own for part, own in cells.means(one).items()}
            lost += unread
    columns = {
        intensity_column(name, statistic, is_stain=bool(stains)): values
        for n, name in enumerate(names)
        for statistic, values in by_index[n].items()
    }
    if len(columns) < sum(map(len, by_index.values())):
        raise SlideError(
            "one of its channels has another's name, with _cell, _cytoplasm or _membrane after "
            "it. Rename that channel, or set cell_um=0."
        )
    return columns | chromatin, lost


def _other_channels(block: Block, view: View) -> Iterator[tuple[list[int], NDArray, list[Box]]]:
    """A few at a time, so that memory does not follow their number, and what is lost of them."""
    others = [n for n in range(len(view.source.channels)) if n not in view.channels]
    window = block.window
    for at in range(0, len(others), _CHANNELS_AT_ONCE):
        some = replace(view, channels=others[at : at + _CHANNELS_AT_ONCE], blank=[0])
        pixels = np.zeros((window.rows, window.columns, len(some.channels)), view.source.dtype)
        unread = []
        for core in block.cores:
            pixels[core.within(window).slices], unreadable = some.read(core)
            unread += unreadable
        yield list(some.channels), pixels, unread
