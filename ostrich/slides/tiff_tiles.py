"""The tiles or strips of one TIFF page, decoded on demand."""

import threading
import weakref
from pathlib import Path
from typing import cast

import numpy as np
import simplejpeg
from numpy.typing import NDArray
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFrame, TiffPage

from ostrich.errors import SlideError, UnreadableError
from ostrich.slides.colours import from_ycbcr
from ostrich.slides.resampling import reduced
from ostrich.slides.source import Box, refuse_untiled

# Without this marker, a decoder takes the RGB tiles of Aperio files for YCbCr.
_STORED_AS_RGB = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"
_FRAMES, _SHRINKABLE = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}, (0xC0, 0xC1, 0xC2)
_STORE_AS_GIVEN = (  # the other codecs turn YCbCr into RGB themselves
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE),
    *(COMPRESSION.PACKBITS, COMPRESSION.ZSTD, COMPRESSION.LZMA),
)
_RAW_STRIP_ROWS = 64


def _is_shrinkable(jpeg: bytes) -> bool:
    """Asked to shrink a lossless JPEG, the decoder writes beyond its buffer."""
    at = 2
    while at + 4 <= len(jpeg) and jpeg[at] == 0xFF and jpeg[at + 1] not in _FRAMES:
        at += 2 + int.from_bytes(jpeg[at + 2 : at + 4])
    return at + 4 <= len(jpeg) and jpeg[at] == 0xFF and jpeg[at + 1] in _SHRINKABLE


class SharedFile:
    """An open file that threads read at will."""

    def __init__(self, path: Path) -> None:
        self._file, self._seeking = path.open("rb"), threading.Lock()
        weakref.finalize(self, self._file.close)

    def read(self, offset: int, size: int) -> bytes:
        with self._seeking:
            self._file.seek(offset)
            return self._file.read(size)


class PageTiles:
    def __init__(
        self, page: TiffPage | TiffFrame, file: SharedFile, skipped_bytes: int = 0
    ) -> None:
        self._file, self._key = file, cast(TiffPage, page.keyframe)
        key = self._key
        self._tables = page.jpegtables or b""
        self._offsets = np.array(page.dataoffsets) + skipped_bytes
        self._sizes = np.array(page.databytecounts)
        self.end = int((self._offsets + self._sizes).max())
        self.planes, _, self.rows, self.columns, self.samples = key.shaped
        self.tile_rows = key.tilelength or min(key.rowsperstrip, self.rows)
        self.tile_columns = key.tilewidth or self.columns
        self._raw = key.is_final and not key.is_tiled
        if self._raw:  # one huge strip can be read a few rows at a time
            self.tile_rows = _RAW_STRIP_ROWS
        refuse_untiled(self.tile_rows * self.tile_columns)
        self._grid = -(-self.rows // self.tile_rows), -(-self.columns // self.tile_columns)
        self._colour_jpeg = (
            key.compression == COMPRESSION.JPEG and self.samples == 3 and key.dtype == np.uint8
        )
        self._ycbcr = key.photometric == PHOTOMETRIC.YCBCR and key.compression in _STORE_AS_GIVEN
        if self._ycbcr and (key.is_subsampled or self.samples != 3 or key.dtype != np.uint8):
            raise SlideError("Ostrich cannot read its kind of YCbCr. Export it as RGB.")

    def _written(self) -> NDArray[np.int64]:
        """The size of each tile of the first plane."""
        if self._raw:
            return np.ones(self._grid, int)
        return self._sizes[: np.prod(self._grid)].reshape(self._grid)

    def written_cells(self) -> list[Box]:
        rows, columns, whole = self.tile_rows, self.tile_columns, Box(0, 0, self.rows, self.columns)
        places = np.argwhere(self._written()).tolist()
        return [Box(r * rows, c * columns, rows, columns) & whole for r, c in places]

    def any_written(self, box: Box) -> bool:
        rows, columns = (
            slice(side.start // step, -(-side.stop // step))
            for side, step in zip(box.slices, (self.tile_rows, self.tile_columns), strict=True)
        )
        return bool(self._written()[rows, columns].any())

    def shrinks(self) -> list[int]:
        """The factors by which tiles can be shrunk while they are decoded."""
        factors = (1, 2, 4, 8) if self._colour_jpeg and self._key.is_tiled else (1,)
        return [n for n in factors if self.tile_rows % n == self.tile_columns % n == 0]

    def tile(self, plane: int, cell: Box, shrink: int) -> NDArray | None:
        """The tile at `cell`, in shrunken pixels, or None if the scanner never wrote it."""
        down, across = self._grid
        index = (plane * down + cell.row // cell.rows) * across + cell.column // cell.columns
        if not self._raw and not self._sizes[index]:
            return None
        try:
            pixels = self._raw_rows(plane, cell) if self._raw else self._decoded(index, shrink)
        except (ValueError, RuntimeError) as error:  # every codec has its own subclass
            raise UnreadableError(str(error)) from error
        needed = cell & Box(0, 0, self.rows // shrink, self.columns // shrink)
        if pixels.shape[0] < needed.rows or pixels.shape[1] < needed.columns:
            raise UnreadableError("a tile is smaller than the file says")
        if self._key.photometric == PHOTOMETRIC.MINISWHITE:
            return (1 if pixels.dtype.kind == "f" else 2**self._key.bitspersample - 1) - pixels
        return from_ycbcr(pixels) if self._ycbcr else pixels

    def _decoded(self, index: int, shrink: int) -> NDArray:
        data = self._file.read(self._offsets[index], self._sizes[index])
        if self._colour_jpeg and _is_shrinkable(data):
            stored_as_rgb = self._key.photometric == PHOTOMETRIC.RGB and b"JFIF" not in data[:16]
            whole = data[:2] + _STORED_AS_RGB * stored_as_rgb + self._tables[2:-2] + data[2:]
            rows, columns = self.tile_rows // shrink, self.tile_columns // shrink
            size = {"min_height": rows, "min_width": columns} if shrink > 1 else {}
            return simplejpeg.decode_jpeg(whole, strict=True, **size)
        pixels = self._key.decode(data, index, jpegtables=self._tables or None)[0][0]  # type: ignore[index]
        return reduced(pixels, (shrink, shrink)) if shrink > 1 else pixels

    def _raw_rows(self, plane: int, cell: Box) -> NDArray:
        dtype = np.dtype(self._key.dtype).newbyteorder(self._key.parent.byteorder)
        row_bytes = self.columns * self.samples * dtype.itemsize
        rows, above = min(cell.rows, self.rows - cell.row), plane * self.rows + cell.row
        data = self._file.read(self._offsets[0] + above * row_bytes, rows * row_bytes)
        return np.frombuffer(data, dtype).reshape(rows, self.columns, self.samples)
