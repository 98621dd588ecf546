"""The pixels of nuclei, as horizontal runs."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostrich.scanlines import ranges


@dataclass(frozen=True)
class Runs:
    """Nucleus n has `spans[offsets[n] : offsets[n + 1]]`, in raster order."""

    spans: NDArray[np.int32]  # row, first column, column after the last
    offsets: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, nuclei: NDArray[np.integer]) -> Runs:
        lengths = np.diff(self.offsets)[nuclei]
        return Runs(
            self.spans[ranges(self.offsets[nuclei], lengths)], np.append(0, lengths.cumsum())
        )

    def starts(self) -> NDArray[np.int64]:
        """How many pixels come before each nucleus, and last how many there are in all."""
        return np.append(0, np.cumsum(self.spans[:, 2] - self.spans[:, 1]))[self.offsets]

    def areas_px(self) -> NDArray[np.int64]:
        return np.diff(self.starts())

    def any(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each nucleus, whether any of its runs is flagged."""
        return np.diff(np.append(0, flags.cumsum())[self.offsets]) > 0
