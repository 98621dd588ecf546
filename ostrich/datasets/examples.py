"""Labelled images."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image


@dataclass(frozen=True)
class Points:
    """One pixel inside each of some nuclei, and its class, which may be empty."""

    pixels: NDArray[np.int64] = field(default_factory=lambda: np.zeros((0, 2), int))  # row, column
    classes: NDArray[np.str_] = field(default_factory=lambda: np.zeros(0, str))

    def __len__(self) -> int:
        return len(self.pixels)

    def take(self, which: NDArray) -> Points:
        return Points(self.pixels[which], self.classes[which])


@dataclass(frozen=True)
class Example:
    image: NDArray[np.uint8]  # (rows, columns, channels)
    labels: NDArray[np.integer]  # 0 has no outline; negative where nobody has annotated
    mpp: float
    group: str  # a patient or an organ; validation takes whole groups
    name: str = ""
    points: Points = Points()
    complete: bool = True  # whether every nucleus is marked, where the labels are not negative

    @property
    def modality(self) -> str:
        return "brightfield" if self.image.shape[2] == 3 else "fluorescence"

    @property
    def bare_points(self) -> Points:
        """Those that stand for a nucleus with no outline."""
        return self.points.take(self.labels[tuple(self.points.pixels.T)] == 0)

    @property
    def count(self) -> int:
        """How many nuclei are marked."""
        outlined = np.count_nonzero(np.bincount(self.labels.clip(0).ravel())[1:])
        return int(outlined) + len(self.bare_points)

    def rows(self, start: int, stop: int) -> Self:
        points = self.points.take(np.isin(self.points.pixels[:, 0], range(start, stop)))
        return replace(
            self,
            image=self.image[start:stop],
            labels=self.labels[start:stop],
            points=replace(points, pixels=points.pixels - (start, 0)),
        )

    def at_mpp(self, mpp: float) -> Self:
        image = resized(self.image, self.mpp / mpp)
        zoom = np.divide(image.shape[:2], self.labels.shape)
        return replace(
            self,
            image=image,
            labels=resized_labels(self.labels, image.shape[:2]),
            mpp=mpp,
            points=replace(self.points, pixels=((self.points.pixels + 0.5) * zoom).astype(int)),
        )


def resized_shape(pixels: NDArray, zoom: float) -> tuple[int, int]:
    return max(2, round(len(pixels) * zoom)), max(2, round(pixels.shape[1] * zoom))


def resized(pixels: NDArray[np.uint8], zoom: float) -> NDArray[np.uint8]:
    """Resample (rows, columns, channels) with the filter that slides are read with."""
    size = resized_shape(pixels, zoom)[::-1]
    if size == pixels.shape[1::-1]:
        return pixels
    kind = Image.Resampling.BOX if zoom == 0.5 else Image.Resampling.BICUBIC
    planes = (Image.fromarray(plane).resize(size, kind) for plane in np.moveaxis(pixels, 2, 0))
    return np.dstack([np.asarray(plane) for plane in planes])


def resized_labels(labels: NDArray[np.integer], shape: tuple[int, ...]) -> NDArray[np.int32]:
    picture = Image.fromarray(labels.astype(np.int32))
    return np.array(picture.resize((shape[1], shape[0]), Image.Resampling.NEAREST))
