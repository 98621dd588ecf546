"""A slide with a known pixel size, and views of it at other scales."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostrich.errors import SlideError, UnreadableError
from ostrich.slides.resampling import reduced, resampled
from ostrich.slides.source import Box, Source

PLAUSIBLE_MPP = 0.02, 10.0
COARSEST_MPP = 1.1
_NEAR = 1.03  # a whole downsample this near to the wanted one is used as it is, with no resampling


def plausible(mpp: tuple[float, float] | None) -> bool:
    return mpp is not None and all(PLAUSIBLE_MPP[0] <= side <= PLAUSIBLE_MPP[1] for side in mpp)


def pixel_size(
    source: Source, fallback: float | None, override: float | None
) -> tuple[float, float]:
    """µm per pixel in x and y. It is never guessed."""
    if given := override or (None if plausible(source.mpp) else fallback):
        mpp = given, given
    elif source.mpp and plausible(source.mpp):
        mpp = source.mpp
    else:
        cause = (
            f"an impossible pixel size, {source.mpp[0]:.4g} µm" if source.mpp else "no pixel size"
        )
        raise SlideError(f"the file states {cause}. Set `mpp` to its µm per pixel.")
    if max(mpp) > COARSEST_MPP:
        raise SlideError(
            f"at {max(mpp):.3g} µm per pixel it is too coarse for nuclei; the limit is "
            f"{COARSEST_MPP}. "
            "Scan it at 20× or 40×, or if that size is wrong, give its `mpp` in a sheet."
        )
    return float(mpp[0]), float(mpp[1])


@dataclass(frozen=True)
class Frame:
    """Level 0 as QuPath shows it, and a grid of pixels laid over it."""

    width_px: int
    height_px: int
    mpp_x: float
    mpp_y: float
    scale_x: float = 1  # level 0 pixels per grid pixel
    scale_y: float = 1

    @classmethod
    def of(cls, source: Source, mpp: tuple[float, float]) -> Frame:
        shown = source.bounds or source.levels[0]
        return cls(shown.columns, shown.rows, *mpp)

    @property
    def box(self) -> Box:
        """The grid pixels whose centres lie on the slide."""
        sides = self.height_px / self.scale_y, self.width_px / self.scale_x
        return Box(0, 0, *(max(1, math.ceil(side - 0.5)) for side in sides))

    @property
    def grid_mpp(self) -> tuple[float, float]:
        return self.mpp_x * self.scale_x, self.mpp_y * self.scale_y

    def on_slide(self, box: Box) -> list[float]:
        """A box of the grid as x, y, width and height in level 0 pixels."""
        x, y = box.column * self.scale_x, box.row * self.scale_y
        width = min(box.columns * self.scale_x, self.width_px - x)
        return [x, y, width, min(box.rows * self.scale_y, self.height_px - y)]

    def pixels_at(self, xy_px: NDArray) -> tuple[NDArray, NDArray]:
        """The rows and columns of the grid that are nearest to points of level 0."""
        last = self.box.columns - 1, self.box.rows - 1
        columns, rows = np.clip(xy_px / (self.scale_x, self.scale_y), 0, last).astype(int).T
        return rows, columns

    def at_mpp(self, mpp: float) -> Frame:
        wanted = mpp / self.mpp_x, mpp / self.mpp_y
        x, y = (round(one) if 1 / _NEAR < round(one) / one < _NEAR else one for one in wanted)
        return Frame(self.width_px, self.height_px, self.mpp_x, self.mpp_y, x, y)

    def coarser(self, factor: float) -> Frame:
        x, y = self.scale_x * factor, self.scale_y * factor
        return Frame(self.width_px, self.height_px, self.mpp_x, self.mpp_y, x, y)


@dataclass(frozen=True)
class View:
    """Some channels of a slide on a frame's grid. Beyond the slide lies `blank`."""

    source: Source
    frame: Frame
    channels: Sequence[int]
    blank: Sequence[float]
    levels: Sequence[int] = ()  # those that may be read, if not all

    @property
    def level(self) -> int:
        """The coarsest that is fine enough."""
        usable, levels = min(self.frame.scale_x, self.frame.scale_y) * _NEAR, self.source.levels
        return max(
            self.levels or range(len(levels)),
            key=lambda n: levels[n].downsample * (levels[n].downsample <= usable),
        )

    def read(self, box: Box, salvage_px: int = 16) -> tuple[NDArray, list[Box]]:
        """The pixels, and the parts of the box that could not be decoded and were left blank."""
        inside, lost = box & self.frame.box, []
        pixels = np.empty((box.rows, box.columns, len(self.channels)), self.source.dtype)
        if inside != box:
            pixels[...] = self.blank
        pending = [] if inside.empty else [(self.level, inside)]
        for level, piece in pending:
            try:
                pixels[piece.within(box).slices] = self._resampled(level, piece)
            except UnreadableError:  # close in on the damage, then try the finest level there
                if (side := max(piece.rows, piece.columns)) > salvage_px:
                    pending += [
                        (level, part) for part in piece.pieces(1 << (side - 1).bit_length() - 1)
                    ]
                elif level:
                    pending.append((0, piece))
                else:
                    pixels[piece.within(box).slices] = self.blank
                    lost.append(piece)
        return pixels, lost

    def _resampled(self, level: int, box: Box) -> NDArray:
        stored, origin = self.source.levels[level], self.source.bounds or Box(0, 0, 0, 0)
        step_x, step_y = (
            self.frame.scale_x / stored.downsample,
            self.frame.scale_y / stored.downsample,
        )
        left = origin.column / stored.downsample + box.column * step_x
        top = origin.row / stored.downsample + box.row * step_y
        whole = all(float(value).is_integer() for value in (step_x, step_y, left, top))
        window = Box(
            int(top), int(left), math.ceil(box.rows * step_y), math.ceil(box.columns * step_x)
        )
        if not whole:
            window = window.grown(math.ceil(2 * max(step_x, step_y, 1)) + 1)  # the filter's reach
        pixels = self._padded(level, window)
        if whole:
            return pixels if step_x == step_y == 1 else reduced(pixels, (int(step_x), int(step_y)))
        left, top = left - window.column, top - window.row
        area = left, top, left + box.columns * step_x, top + box.rows * step_y
        return resampled(pixels, (box.rows, box.columns), area)

    def _padded(self, level: int, window: Box) -> NDArray:
        """Read a window that may jut out of its level, repeating the level's edge."""
        stored = self.source.levels[level]
        top, left = min(window.row, stored.rows - 1), min(window.column, stored.columns - 1)
        moved = Box(top, left, window.rows, window.columns)
        inside = moved & Box(0, 0, stored.rows, stored.columns)
        pixels = self.source.read(level, inside, self.channels)
        if pixels.dtype.kind == "f" and np.isinf(pixels).any():
            pixels = np.where(np.isinf(pixels), np.nan, pixels)
        if inside == moved:
            return pixels
        above, before = inside.row - top, inside.column - left
        below, after = window.rows - inside.rows - above, window.columns - inside.columns - before
        return np.pad(pixels, ((above, below), (before, after), (0, 0)), "edge")
