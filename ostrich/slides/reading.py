"""How a slide's raw values become what a model sees and what is measured."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ostrich.slides.intensity import to_bytes
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import Source
from ostrich.stains import Stains


@dataclass(frozen=True)
class Reading:
    modality: str  # brightfield or fluorescence
    channels: list[int]  # those that the model sees
    blank: list[float]  # their raw value where there is no specimen
    window: tuple[float, float] | None = None  # for raw values that are not on the model's scale
    stains: Stains | None = None

    @classmethod
    def parse(cls, fields: dict[str, Any]) -> "Reading":
        return replace(cls(**fields), stains=fields["stains"] and Stains(**fields["stains"]))

    def view(self, source: Source, frame: Frame) -> View:
        if self.modality == "fluorescence":
            source.blank = 0
        return View(source, frame, self.channels, self.blank)

    def as_bytes(self, raw: NDArray) -> NDArray[np.uint8]:
        return raw if self.window is None else to_bytes(raw, self.window)
