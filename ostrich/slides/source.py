"""What every slide format provides."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostrich.errors import SlideError

MAX_WHOLE_PX = 250_000_000  # of what is decoded in one piece, in every worker


@dataclass(frozen=True)
class Box:
    """A rectangle of whole pixels."""

    row: int
    column: int
    rows: int
    columns: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.row, self.row + self.rows), slice(self.column, self.column + self.columns)

    @property
    def empty(self) -> bool:
        return self.rows <= 0 or self.columns <= 0

    def __and__(self, other: Box) -> Box:
        row, column = max(self.row, other.row), max(self.column, other.column)
        bottom = min(self.row + self.rows, other.row + other.rows)
        right = min(self.column + self.columns, other.column + other.columns)
        return Box(row, column, max(bottom - row, 0), max(right - column, 0))

    def within(self, outer: Box) -> Box:
        """The same rectangle, measured from the corner of `outer`."""
        return Box(self.row - outer.row, self.column - outer.column, self.rows, self.columns)

    def scaled(self, factor: float) -> Box:
        sides = self.row, self.column, self.rows, self.columns
        return Box(*(round(factor * side) for side in sides))

    def grown(self, margin: int) -> Box:
        return Box(
            self.row - margin,
            self.column - margin,
            self.rows + 2 * margin,
            self.columns + 2 * margin,
        )

    def cells(self, rows: int, columns: int) -> list[Box]:
        """The cells of a grid from the origin that this rectangle touches, whole."""
        return [
            Box(row, column, rows, columns)
            for row in range(self.row // rows * rows, self.row + self.rows, rows)
            for column in range(
                self.column // columns * columns, self.column + self.columns, columns
            )
        ]

    def pieces(self, side: int) -> list[Box]:
        """This rectangle, cut along a square grid from the origin."""
        return [cell & self for cell in self.cells(side, side)]


@dataclass(frozen=True)
class Level:
    rows: int
    columns: int
    downsample: float  # level 0 pixels per pixel


def pyramid(shapes: Sequence[Sequence[int]]) -> list[Level]:
    """Levels from their (rows, columns). Sizes that were only rounded mean a whole downsample."""
    levels = []
    for rows, columns in shapes:
        ratio = (shapes[0][0] + shapes[0][1]) / (rows + columns)
        slack = max(
            abs(shapes[0][0] / round(ratio) - rows), abs(shapes[0][1] / round(ratio) - columns)
        )
        levels.append(Level(rows, columns, round(ratio) if slack < 2 else ratio))
    return levels


RGB = ("Red", "Green", "Blue")


class Source(ABC):
    """An open image pyramid."""

    levels: list[Level]  # level 0 first; of two with one downsample, the first is preferred
    mpp: tuple[float, float] | None = None  # x and y as the file states them, however implausible
    bounds: Box | None = None  # the part of level 0 that QuPath shows, if not all
    channels: tuple[str, ...] = RGB
    dtype: np.dtype = np.dtype(np.uint8)
    blank: float = 255  # the value of pixels that were never scanned

    @abstractmethod
    def read(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        """Pixels (rows, columns, channels) of a box inside a level. Raises UnreadableError."""


def select(pixels: NDArray, channels: Sequence[int]) -> NDArray:
    """`pixels[..., channels]`, without a copy when that is all of them."""
    return pixels if list(channels) == list(range(pixels.shape[2])) else pixels[..., list(channels)]


_UM_PER_UNIT = {"nm": 1e-3, "nanometer": 1e-3, "mm": 1e3, "millimeter": 1e3, "cm": 1e4} | {
    "centimeter": 1e4,
    **dict.fromkeys(("inch", "in"), 25400.0),
    **dict.fromkeys(("å", "angstrom"), 1e-4),
    "m": 1e6,
    "meter": 1e6,
    **dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "microns", "micrometer"), 1.0),
}


def in_microns(x: float, y: float, unit: str, y_unit: str = "") -> tuple[float, float] | None:
    """A pixel size in µm, or None if its unit is no length."""
    across, down = (_UM_PER_UNIT.get(one.lower()) for one in (unit, y_unit or unit))
    return (x * across, y * down) if across and down else None


def refuse_untiled(pixels: int) -> None:
    if pixels > MAX_WHOLE_PX:
        raise SlideError(
            f"it has over {MAX_WHOLE_PX:,} pixels in one piece. Convert it to a tiled OME-TIFF."
        )


def unique_names(stated: Sequence[str | None]) -> tuple[str, ...]:
    """Channel names that can name columns. Missing and repeated ones get their number, from 1."""
    names = [(name or "").strip() for name in stated]
    return tuple(
        name if name and names.count(name) == 1 else f"{name or 'Channel'} {number}"
        for number, name in enumerate(names, 1)
    )


def sample(image: NDArray, count: int = 250_000) -> NDArray:
    """About `count` evenly spread pixels, still as an image."""
    step = int((image.shape[0] * image.shape[1] / count) ** 0.5) + 1
    return image[::step, ::step]
