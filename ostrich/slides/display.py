"""A slide as people look at it: in its own colours, or with a colour for each channel."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from PIL import Image, ImageColor

from ostrich.slides.intensity import to_bytes
from ostrich.slides.masks import Mask
from ostrich.slides.overview import samples
from ostrich.slides.reading import Reading
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import RGB, Box, Source

_NUCLEAR, _MARKERS = "#4d79ff", ["#00ff00", "#ff00ff", "#ffb000", "#00ffff", "#ff4040"]
_PRIMARIES = "#ff4040", "#00ff00", _NUCLEAR
_MOST_SHOWN, _SAMPLES = 3, 12  # markers; patches that their ranges are taken from


@dataclass(frozen=True)
class Channel:
    index: int
    colour: str
    low: float  # the raw values that are black, and that have the full colour
    high: float


class Display:
    """`frame` is that of level 0, and `tissue` lies on the overview's grid."""

    def __init__(self, source: Source, frame: Frame, reading: Reading, tissue: Mask) -> None:
        self._view = reading.view(source, replace(frame, scale_x=1, scale_y=1))
        self._reading, self._tissue = reading, tissue
        self.names = source.channels if reading.modality == "fluorescence" else ()
        self._range = cache(self._sampled_range)

    def usual(self, first: tuple[str, ...] = ()) -> list[Channel]:
        """The nuclear channel and a few markers, those named first. None in brightfield."""
        if self.names == RGB:
            return [self.channel(n) for n in range(len(RGB))]
        order = [self.names.index(name) for name in first if name in self.names]
        markers = dict.fromkeys([*order, *range(len(self.names))])
        others = [n for n in markers if n not in self._reading.channels][:_MOST_SHOWN]
        chosen = [*self._reading.channels, *others] if self.names else []
        colours = [_NUCLEAR, *_MARKERS] if others else ["#ffffff"]
        return [replace(self.channel(n), colour=colours[at]) for at, n in enumerate(chosen)]

    def channel(self, index: int) -> Channel:
        """With a range that suits the tissue. RGB has one range, or empty colours would glow."""
        if self.names == RGB:
            return Channel(index, _PRIMARIES[index], *self._range(0, 1, 2))
        return Channel(index, _MARKERS[index % len(_MARKERS)], *self._range(index))

    def _sampled_range(self, *judged: int) -> tuple[float, float]:
        view = replace(self._view, channels=judged, blank=[0] * len(judged))
        patches = samples(view, self._tissue, _SAMPLES).values()
        values = np.concatenate([np.zeros(0), *(one[np.isfinite(one)] for one in patches)])
        darkest = 1 if self._reading.channels[0] in judged else 30  # a marker's glow hides nuclei
        low, high = np.percentile(values, [darkest, 99.8]).tolist() if len(values) else (0, 0)
        low, high = float(f"{low:.3g}"), float(f"{high:.3g}")
        return low, high if high > low else low + 1

    def scaled(self, scale: float) -> View:
        """With `scale` level 0 pixels in each of its own."""
        return replace(self._view, frame=self._view.frame.coarser(scale))

    def picture(self, box: Box, scale: float, channels: list[Channel]) -> Image.Image:
        """The box is on the grid of that scale."""
        view, window = self.scaled(scale), self._reading.window
        if not self.names:
            raw = view.read(box)[0]
            return Image.fromarray(to_bytes(raw, window) if window else raw)
        total = np.zeros((box.rows, box.columns, 3), np.float32)
        for one in channels:
            raw = replace(view, channels=[one.index], blank=[0]).read(box)[0]
            tint = np.array(ImageColor.getrgb(one.colour), np.float32) / 255
            total += to_bytes(raw, (one.low, one.high)) * tint
        return Image.fromarray(np.minimum(total, 255).astype(np.uint8))
