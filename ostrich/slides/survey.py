"""A first look at a slide: what kind it is, how it is to be read, and where its tissue lies."""

from dataclasses import replace

import numpy as np

from ostrich.errors import SlideError
from ostrich.slides import staining
from ostrich.slides.brightfield import Stain, brightfield_survey
from ostrich.slides.colours import is_ycbcr
from ostrich.slides.fluorescence import fluorescence_survey
from ostrich.slides.mending import AsRgb
from ostrich.slides.overview import Survey, read_overview
from ostrich.slides.slide import Frame, View
from ostrich.slides.source import Source, sample

MAX_SLIDE_MM2 = 4000  # over a 75 × 50 mm slide


def survey(
    source: Source, frame: Frame, threads: int, *, stain: Stain = None, channel: str | None = None
) -> Survey:
    if frame.width_px * frame.mpp_x * frame.height_px * frame.mpp_y > MAX_SLIDE_MM2 * 1e6:
        raise SlideError(f"it measures over {MAX_SLIDE_MM2} mm². Check its `mpp`, or split it.")
    count, raw = min(len(source.channels), 3), None
    if staining.may_be_brightfield(source) and (count == 3 or channel is None):
        view = View(source, frame, range(count), [source.blank] * count)
        raw, lost = read_overview(view, threads)
        if ycbcr := is_ycbcr(raw):
            raw, lost = read_overview(replace(view, source=AsRgb(source)), threads)
        is_grey, is_dark = staining.is_grey(raw), staining.is_dark_field(raw)
        is_blank = count == 3 and np.ptp(sample(raw)) <= 40 * (raw.dtype == np.uint8)
        if not is_dark and (not is_grey or is_blank):
            seen = brightfield_survey(raw, lost, frame, stain)
            return replace(seen, reading=replace(seen.reading, ycbcr=ycbcr))
        if not is_dark and channel is None:
            raise SlideError(staining.GREY)
    nuclear = staining.nuclear_channel(source.channels, channel, raw)
    vouched = channel is not None or staining.names_nuclei(source.channels)
    return fluorescence_survey(View(source, frame, [nuclear], [0]), threads, vouched=vouched)
