"""What the pipeline knows about a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ostrich.models.storage import ModelFile


class Prediction(NamedTuple):
    """Each is (map, rows, columns), or that for each patch."""

    maps: NDArray[np.float32]
    types: NDArray[np.float32] | None = None  # logits of `CELL_TYPES`, `TYPE_STRIDE_PX` as coarse

    @classmethod
    def joined(cls, batches: Iterable[Sequence[NDArray[np.float32]]]) -> Prediction:
        return cls(*map(np.concatenate, zip(*batches, strict=True)))


@dataclass(frozen=True)
class Instances:
    """Labels from 1, in the raster order of their anchors; 4-connected, and without holes."""

    labels: NDArray[np.int32]
    foreground: NDArray[np.float32]  # crosses zero on the outlines
    anchors: NDArray[np.int64]  # (row, column) of one pixel of each nucleus
    scores: NDArray[np.float64]


class Model(ABC):
    device = "cpu"
    precision: str
    batch: int  # how many patches `predict` likes at once
    map_channels = 2
    score_name = "confidence"  # the column that holds `Instances.scores`

    def __init__(self, file: ModelFile) -> None:
        self.mpp: float = file.header["mpp"]
        self.channels: int = file.header["channels"]
        self.patch_px: int = file.header["patch_px"]  # of the maps, as are `mpp` and the halo
        self.halo_px: int = file.header["halo_px"]
        self.detail: int = file.header["detail"]  # how many times finer `predict` wants its patches

    @abstractmethod
    def predict(self, patches: NDArray[np.uint8]) -> Prediction:
        """Patches are (n, rows, columns, channels)."""

    @abstractmethod
    def decode(self, maps: NDArray[np.float32]) -> Instances:
        """Find the nuclei in joined maps (maps, rows, columns). Zero maps mean background."""
