"""The 8-bit scale on which models see images."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostrich.slides.resampling import resampled
from ostrich.slides.slide import Frame
from ostrich.slides.source import Box

_OVERSHOOT = 1.06


@dataclass(frozen=True)
class Light:
    """A smooth correction of uneven light: each channel loses `floor`, and then has `gain`."""

    cells: NDArray[np.float32]  # (rows, columns, the gains and then perhaps a floor)
    cell_px: tuple[float, float]  # (x, y) of level 0

    def over(self, frame: Frame, box: Box) -> NDArray[np.float32]:
        """The cells' values at the pixels of a box."""
        step = np.divide((frame.scale_x, frame.scale_y), self.cell_px)
        size = self.cells.shape[1::-1]
        start = np.clip(step * (box.column, box.row), 0, np.subtract(size, 0.01))
        stop = np.minimum(start + step * (box.columns, box.rows), size)
        (left, top), (right, bottom) = np.maximum(start.astype(int) - 2, 0), stop.astype(int) + 3
        area = (*(start - (left, top)), *(stop - (left, top)))
        return resampled(self.cells[top:bottom, left:right], (box.rows, box.columns), area)


def full_scale(sample: NDArray) -> float:
    """The white of a brightfield image of any depth: the power of two above nearly all of it."""
    if sample.dtype == np.uint8:
        return 255.0
    values = sample.max(2)
    values = values[np.isfinite(values) & (values > 0)]
    if sample.dtype.kind != "f" and (scanned := values < np.iinfo(sample.dtype).max).any():
        values = values[scanned]  # padding may have all bits set, however few the camera has
    top = (
        2.0 ** math.ceil(math.log2(np.percentile(values, 98) / _OVERSHOOT)) if len(values) else 1.0
    )
    top = max(top, 1.0) if top > 0.2 else top
    return top - 1 if top >= 128 else top


def to_bytes(
    raw: NDArray, window: tuple[float, float], light: NDArray | None = None
) -> NDArray[np.uint8]:
    """`light` is a `Light` over these pixels. What is no number becomes 0."""
    low, high = window
    values, channels = raw.astype(np.float32) - np.float32(low), raw.shape[-1]
    if light is not None:
        values -= light[..., channels:] if light.shape[-1] > channels else 0
        values *= light[..., :channels]
    values *= 255 / (high - low) if high > low else 0.0
    return np.fmin(np.fmax(values + 0.5, 0), 255).astype(np.uint8)
