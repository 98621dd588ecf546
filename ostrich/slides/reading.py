"""How a slide's raw values become what a model sees and what is measured."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ostrich.slides.glass import padding_mask
from ostrich.slides.intensity import Light, to_bytes
from ostrich.slides.masks import grown
from ostrich.slides.mending import AsRgb, Despiked
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import Box, Source
from ostrich.stains import Rgb, Stains, has_eosin

_PADDING_UM = 6  # half the least width of padding: no nucleus is so large and even
_BYTES = 0, 255


@dataclass(frozen=True)
class Reading:
    modality: str  # brightfield or fluorescence
    channels: list[int]  # those that the model sees
    blank: list[float]  # their raw value where there is no specimen
    window: tuple[float, float] | None = None  # for raw values that are not on the model's scale
    stains: Stains | None = None
    glass: tuple[Rgb, Rgb] | None = None  # its usual colour in bytes, before and after `light`
    padding: list[Rgb] = field(default_factory=list)  # colours that stand for glass
    ycbcr: bool = False  # whether that is what the file calls RGB
    spikes: tuple[float, float] | None = None  # as `Despiked` takes them
    light: Light | None = None

    @property
    def has_eosin(self) -> bool:
        return has_eosin(self.stains.names if self.stains else None)

    def fields(self) -> dict[str, Any]:
        """All but the cells of `light`, which are too many for JSON."""
        return asdict(replace(self, light=None)) | {"light": self.light and self.light.cell_px}

    @classmethod
    def parse(cls, fields: dict[str, Any], cells: NDArray | None = None) -> Reading:
        light = None if cells is None else Light(cells, fields["light"])
        stains = fields["stains"] and Stains(**fields["stains"])
        return replace(cls(**fields), stains=stains, light=light)

    def view(self, source: Source, frame: Frame) -> View:
        if self.modality == "fluorescence":
            source.blank = 0
        if self.ycbcr:
            source = AsRgb(source)
        if self.spikes:
            source = Despiked(source, max(frame.mpp_x, frame.mpp_y), self.channels[0], self.spikes)
        return View(source, frame, self.channels, self.blank)

    def as_bytes(self, raw: NDArray, frame: Frame, box: Box) -> NDArray[np.uint8]:
        """What a model sees of the pixels of a box. Stains are measured on that too."""
        light = self.light.over(frame, box) if self.light else None
        plain = raw if self.window is None else to_bytes(raw, self.window)
        seen = plain if light is None else to_bytes(raw, self.window or _BYTES, light)
        if self.padding and self.glass:
            steps = max(1, round(_PADDING_UM / frame.grid_mpp[0]))
            if (padded := padding_mask(plain, self.padding, steps)).any():
                # The pixels of its rim are partly padding. In an overview they count as tissue.
                padded = grown(padded, 1) if steps > 2 else padded
                seen = np.where(padded[..., None], np.uint8(np.round(self.glass[1])), seen)
        return seen

    def seen(self, view: View, box: Box) -> NDArray[np.uint8]:
        return self.as_bytes(view.read(box)[0], view.frame, box)

    def measuring_stains(self) -> Stains | None:
        """A stated background is the glass as it was scanned, so it is corrected as that is."""
        if not (self.stains and self.glass) or tuple(self.stains.background) == (255, 255, 255):
            return self.stains
        before, after = self.glass
        red, green, blue = (np.multiply(self.stains.background, after) / before).tolist()
        return replace(self.stains, background=(red, green, blue))
