"""What the pipeline knows about a model."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ostrich.models.storage import ModelFile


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
    def predict(self, patches: NDArray[np.uint8]) -> NDArray[np.float32]:
        """From patches (n, rows, columns, channels) to maps (n, maps, rows, columns)."""

    @abstractmethod
    def decode(self, maps: NDArray[np.float32]) -> Instances:
        """Find the nuclei in joined maps (maps, rows, columns). Zero maps mean background."""
