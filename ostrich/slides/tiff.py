"""OME-TIFF, QPTIFF and plain TIFF, and the fast way into Aperio's JPEG tiles."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from cachetools import LRUCache
from numpy.typing import NDArray
from tifffile import EXTRASAMPLE, TiffFile, TiffPageSeries

from ostrich.errors import SlideError, UnreadableError
from ostrich.slides.resampling import resampled
from ostrich.slides.source import RGB, Box, Level, Source, pyramid, select
from ostrich.slides.tiff_metadata import channel_names, stated_mpp
from ostrich.slides.tiff_series import COLOUR, chosen_series
from ostrich.slides.tiff_tiles import PageTiles, SharedFile

_CACHE_BYTES, _ALPHA_SAMPLES = 32 << 20, 32
_ALPHAS = [EXTRASAMPLE.ASSOCALPHA], [EXTRASAMPLE.UNASSALPHA]


def _pages(level: TiffPageSeries, file: SharedFile) -> list[PageTiles]:
    if level.is_truncated:  # one page stands for all planes, which follow it, as in ImageJ's stacks
        key = level.keyframe
        return [PageTiles(key, file, n * key.nbytes) for n in range(level.size // key.size)]
    return [PageTiles(page, file) for page in level.pages if page]


class TiffSource(Source):
    def __init__(self, path: Path, scene: int | None = None) -> None:
        file = SharedFile(path)
        with TiffFile(path) as tiff:
            series = chosen_series(tiff, scene)
            stored = [_pages(level, file) for level in series.levels]
            first, key = stored[0][0], series.keyframe
            for level in series.levels:
                level.keyframe.decode  # noqa: B018 (tifffile prepares it while the file is open)
            self.mpp, self.dtype = stated_mpp(tiff, series), series.dtype
            has_alpha = len(stored[0]) == 1 and list(key.extrasamples) in _ALPHAS
            count = len(stored[0]) * first.planes * first.samples - has_alpha
            self.channels = channel_names(tiff, series, count)
            if key.photometric in COLOUR and self.channels[0] == "Channel 1":
                self.channels = RGB + self.channels[3:]
        if max(page.end for pages in stored for page in pages) > path.stat().st_size:
            raise SlideError("the file is truncated. Copy it again.")
        self.blank = 255 if self.channels[:3] == RGB and self.dtype == np.uint8 else 0
        levels = pyramid([(pages[0].rows, pages[0].columns) for pages in stored])
        ways = [
            (shrink, level, pages)
            for level, pages in zip(levels, stored, strict=True)
            for shrink in pages[0].shrinks()
        ]
        ways.sort(key=lambda way: way[0])
        self._ways = [(shrink, pages) for shrink, _, pages in ways]
        self.levels = [
            Level(-(-level.rows // shrink), -(-level.columns // shrink), level.downsample * shrink)
            for shrink, level, _ in ways
        ]
        # Strips span the slide, so the cache must hold the rows of a whole patch.
        band = max(first.tile_rows, 600) * 2 * first.tile_columns * count * self.dtype.itemsize
        self._cache: LRUCache = LRUCache(max(_CACHE_BYTES, band), lambda tile: tile.nbytes)
        self._caching = threading.Lock()
        self._alpha = count if has_alpha and self._is_ever_opaque(count) else None

    def _is_ever_opaque(self, alpha: int) -> bool:
        """Some programs leave alpha at zero everywhere, and mean nothing by it."""
        page = self._ways[0][1][0]
        cells = page.written_cells()
        for cell in cells[:: len(cells) // _ALPHA_SAMPLES + 1]:
            try:
                if self._channels(0, cell, [alpha]).any():
                    return True
            except UnreadableError:
                continue
        return False

    def read(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        pixels = self._channels(level, box, channels)
        if self._alpha is not None:
            pixels[self._channels(level, box, [self._alpha])[..., 0] == 0] = self.blank
        return pixels

    def _channels(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        samples = self._ways[level][1][0].samples
        planes = {n: self._plane(level, n, box) for n in {one // samples for one in channels}}
        if len(planes) == 1:
            return select(planes.popitem()[1], [one % samples for one in channels])
        return np.dstack([planes[one // samples][..., one % samples] for one in channels])

    def _plane(self, level: int, plane: int, box: Box) -> NDArray:
        shrink, pages = self._ways[level]
        page = pages[plane // pages[0].planes]
        pixels = np.empty((box.rows, box.columns, page.samples), self.dtype)
        for cell in box.cells(page.tile_rows // shrink, page.tile_columns // shrink):
            key = level, plane, cell.row, cell.column
            with self._caching:
                tile = self._cache.get(key)
            if tile is None:
                tile = page.tile(plane % page.planes, cell, shrink)
                tile = self._redrawn(level, plane, cell) if tile is None else tile
                if tile is not None:
                    with self._caching:
                        self._cache[key] = tile
            shared = cell & box
            pixels[shared.within(box).slices] = (
                self.blank if tile is None else tile[shared.within(cell).slices]
            )
        return pixels

    def _redrawn(self, level: int, plane: int, cell: Box) -> NDArray | None:
        """A tile that a reduced level lacks is blank only where level 0 lacks its tiles too."""
        own, rows = self.levels[level], self._ways[level][1][0].rows
        finer = [
            n
            for n, (_, pages) in enumerate(self._ways)
            if pages[0].rows > rows and self.levels[n].downsample <= own.downsample
        ]
        cell &= Box(0, 0, own.rows, own.columns)
        if not finer or not self._ways[0][1][0].any_written(cell.scaled(own.downsample)):
            return None
        best = max(finer, key=lambda n: self.levels[n].downsample)
        below = self.levels[best]
        area = cell.scaled(own.downsample / below.downsample) & Box(0, 0, below.rows, below.columns)
        return resampled(self._plane(best, plane, area), (cell.rows, cell.columns))
