"""All that the compositional model takes from labels: the boxes of isolated nuclei."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ostrich.datasets.examples import Example, resized

_CLEARANCE_PX = 1


@dataclass(frozen=True)
class Crop:
    """A box, with as much again of the image on each side."""

    pixels: NDArray[np.uint8]
    box: tuple[slice, slice]

    @property
    def sides_px(self) -> NDArray[np.int64]:
        return np.array([side.stop - side.start for side in self.box])

    @property
    def centre(self) -> NDArray[np.int64]:
        return np.array([(side.start + side.stop) // 2 for side in self.box])

    def zoomed(self, zoom: float) -> Crop:
        rows, columns = (slice(round(one.start * zoom), round(one.stop * zoom)) for one in self.box)
        return Crop(resized(self.pixels[..., None], zoom)[..., 0], (rows, columns))


def isolated_crops(example: Example, mpp: float) -> list[Crop]:
    """Boxes that touch neither another box nor the image's edge, at `mpp`."""
    zoom = example.mpp / mpp
    image = resized(example.image, zoom)[..., 0]
    found = [box for box in ndimage.find_objects(example.labels.clip(0)) if box]
    corners = np.array([[(side.start, side.stop) for side in box] for box in found]).reshape(
        -1, 2, 2
    )
    starts, stops = np.moveaxis((corners * zoom).round().astype(int), 2, 0)
    crops = []
    for start, stop in zip(starts, stops, strict=True):
        near = ((starts < stop + _CLEARANCE_PX) & (stops > start - _CLEARANCE_PX)).all(1)
        if (
            near.sum() == 1
            and (start > 0).all()
            and (stop < image.shape).all()
            and min(stop - start) > 2
        ):
            margin = max(stop - start) // 2 + 12
            top, left = corner = np.maximum(start - margin, 0)
            rows, columns = map(slice, start - corner, stop - corner, strict=True)
            crops.append(
                Crop(image[top : stop[0] + margin, left : stop[1] + margin], (rows, columns))
            )
    return crops
