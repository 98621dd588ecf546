"""Doubts a pixel size that nothing vouches for, by trying a few patches at other scales."""

import numpy as np

from ostrich.errors import SlideError
from ostrich.models.model import Model
from ostrich.segmentation.block import seen_patch
from ostrich.slides.overview import Survey, overview_frame, spots
from ostrich.slides.reading import Reading
from ostrich.slides.slide import Frame
from ostrich.slides.source import Box, Source

_PATCHES, _FACTORS, _TRIED_MPP = 6, (1 / 8, 1 / 4, 1 / 2, 2, 4, 8), (0.05, 2.2)
# The median area of nuclei, and the spread of its logarithm. Cultured cells have large ones.
_USUAL_UM2 = {"brightfield": (30, 0.42), "fluorescence": (65, 0.9)}
_SURE, _DOUBT = 0.87, 70  # the mean confidence at a right scale, and the weight of any less
_FITS, _CLEARLY, _NO_FIT, _FEWEST_NUCLEI = -2, 2.3, -9.0, 12


def _fit(
    source: Source,
    frame: Frame,
    reading: Reading,
    model: Model,
    middles_px: list[tuple[float, float]],
) -> float:
    """0 if the nuclei around these (x, y) of level 0 are as usual, and less the less they are."""
    frame, side = frame.at_mpp(model.mpp), model.patch_px
    view, boxes = reading.view(source, frame.coarser(1 / model.detail)), set()
    for x, y in middles_px:
        corner = np.array([y / frame.scale_y, x / frame.scale_x]) - side / 2
        corner = np.minimum(corner, (frame.box.rows - side, frame.box.columns - side)).clip(0)
        boxes.add(Box(int(corner[0]), int(corner[1]), side, side))
    areas_px, scores = [], []
    for box in boxes:
        [maps] = model.predict(seen_patch(view, reading, box.scaled(model.detail))[1][None]).maps
        found = model.decode(np.ascontiguousarray(maps[:, *(box & frame.box).within(box).slices]))
        areas_px += np.bincount(found.labels.ravel())[1:].tolist()
        scores += found.scores.tolist()
    if len(scores) < _FEWEST_NUCLEI:
        return _NO_FIT
    usual_um2, spread = _USUAL_UM2[reading.modality]
    unusual = np.log(np.median(areas_px) * model.mpp**2 / usual_um2) / spread
    return float(-(unusual**2) / 2 + _DOUBT * min(np.mean(scores) - _SURE, 0))


def doubt_pixel_size(source: Source, frame: Frame, seen: Survey, model: Model) -> None:
    coarse = overview_frame(frame)
    middles_px = [
        (c * coarse.scale_x, r * coarse.scale_y) for r, c in spots(seen.tissue, _PATCHES + 2)[1:-1]
    ]

    def fit(mpp: float) -> float:
        return _fit(source, Frame.of(source, (mpp, mpp)), seen.reading, model, middles_px)

    if (stated := fit(frame.mpp_x)) > -_CLEARLY:
        return
    others = (frame.mpp_x * factor for factor in _FACTORS)
    best, mpp = max((fit(one), one) for one in others if _TRIED_MPP[0] <= one <= _TRIED_MPP[1])
    if best > max(_FITS, stated + _CLEARLY):
        raise SlideError(
            f"its nuclei fit {mpp:.2g} µm per pixel far better than the {frame.mpp_x:g} that `mpp` "
            "is set to. Correct `mpp`; or, if you are sure of it, give it in a sheet."
        )
