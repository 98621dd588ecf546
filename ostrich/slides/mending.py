"""A slide's pixels without the faults of its file or its camera."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ostrich.slides.colours import from_ycbcr
from ostrich.slides.source import Box, Source, select
from ostrich.slides.spikes import despiked

_COARSEST_MPP = 1.2  # beyond this, nuclei are as thin as hot pixels


class _Mended(Source):
    def __init__(self, source: Source) -> None:
        self._source = source
        self.levels, self.mpp, self.bounds = source.levels, source.mpp, source.bounds
        self.channels, self.dtype = source.channels, source.dtype


class AsRgb(_Mended):
    """For YCbCr that is tagged as RGB."""

    def read(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        return select(from_ycbcr(self._source.read(level, box, [0, 1, 2])), channels)


class Despiked(_Mended):
    """Without the nuclear channel's spikes, nor those of any other that reach its type's limit."""

    def __init__(
        self, source: Source, mpp: float, nuclear: int, spikes: tuple[float, float]
    ) -> None:
        """`spikes` holds the `floor` and the `least` of `despiked`."""
        super().__init__(source)
        self._nuclear, self._spikes = nuclear, spikes
        self.fine = [n for n, one in enumerate(self.levels) if one.downsample * mpp < _COARSEST_MPP]

    def read(self, level: int, box: Box, channels: Sequence[int]) -> NDArray:
        if level not in self.fine:
            return self._source.read(level, box, channels)
        stored = self.levels[level]
        wider = box.grown(2) & Box(0, 0, stored.rows, stored.columns)
        planes = list(np.moveaxis(self._source.read(level, wider, channels), 2, 0))
        for n, channel in enumerate(channels):
            if channel == self._nuclear:
                planes[n] = despiked(planes[n], *self._spikes)
            elif self.dtype == np.uint16 and planes[n].max() == 65535:
                planes[n] = np.where(planes[n] == 65535, despiked(planes[n], 0, 0), planes[n])
        return np.dstack(planes)[box.within(wider).slices]
