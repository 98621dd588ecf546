"""Random patches of labelled images, cut on the training device."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from ostrich.datasets.examples import Example, resized_shape
from ostrich.training.randomness import chance, for_some, log_uniform, uniform
from ostrich.training.recipe import Augmentation
from ostrich.training.targets import (
    CONTACT,
    DISTANCE,
    DOWN,
    FOREGROUND,
    LOT,
    RIGHT,
    TARGETS,
    ZERO,
    example_targets,
)

FINER = 2  # examples are kept this much finer than the maps, which teaches sub-pixel outlines
_KNOT_PX = 16  # of the maps, between the knots of a warp
Targets = Callable[[Example], NDArray[np.uint8]]


class PatchSource:
    """All examples in two flat tensors, so that a whole batch takes a few gathers.

    A word of `blended` holds a pixel's foreground and colours, which are interpolated. A word of
    `exact` holds its other targets.
    """

    def __init__(
        self,
        sets: Sequence[tuple[list[Example], float]],
        *,
        mpp: float,
        device: torch.device,
        targets: Targets = example_targets,
    ) -> None:
        """`sets` holds each data set's examples and its share of the patches."""
        examples = [example for members, _ in sets for example in members]
        shapes = np.array([resized_shape(one.image, one.mpp / (mpp / FINER)) for one in examples])
        ends = shapes.prod(1).cumsum()
        blended, exact = (np.empty((ends[-1], size), np.uint8) for size in (4, len(TARGETS) - 1))

        def fill(example: Example, end: int) -> None:
            example = example.at_mpp(mpp / FINER)
            maps, own = (
                targets(example).reshape(-1, len(TARGETS)),
                slice(end - example.labels.size, end),
            )
            blended[own, 0], exact[own] = maps[:, 0], maps[:, 1:]
            blended[own, 1:] = example.image.reshape(len(maps), -1)

        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            list(pool.map(fill, examples, ends))
        self.channels = examples[0].image.shape[2]
        self.blended, self.exact, self.shapes, self.starts = (
            torch.from_numpy(array).to(device)
            for array in (
                blended.view(np.int32).ravel(),
                exact.view(np.int64).ravel(),
                shapes,
                ends - shapes.prod(1),
            )
        )
        odds = np.concatenate([share * _odds(members) for members, share in sets])
        self.cumulative = torch.tensor(odds.cumsum() / odds.sum(), device=device).float()

    def draw(
        self, count: int, patch_px: int, settings: Augmentation, detail: int = 1
    ) -> tuple[Tensor, Tensor]:
        """Images and their `TARGETS`, both `detail` times as fine as the maps.

        All lies in [0, 1], except the offsets, which are in pixels of the maps.
        """
        lots = torch.rand(count, device=self.starts.device)
        which = torch.searchsorted(self.cumulative[:-1], lots)

        def crowded(stack: Tensor, own: Tensor) -> Tensor:
            return _paste(stack, self._cut(own, patch_px, settings, detail), detail)

        stack = self._cut(which, patch_px, settings, detail)
        stack = for_some(settings.paste, crowded, stack, which)
        return stack[:, len(TARGETS) :], stack[:, : len(TARGETS)]

    def _cut(self, which: Tensor, patch_px: int, settings: Augmentation, detail: int) -> Tensor:
        """Targets, then colours: turned, flipped, zoomed and warped, and mirrored at the edges."""
        like, size_px = torch.empty(len(which), 1, 1, 1, device=which.device), patch_px * detail
        line = (torch.arange(size_px, device=which.device) - (size_px - 1) / 2) / detail
        zoom = FINER * log_uniform(like, 1 / settings.zoom, settings.zoom)
        aspect, angle = log_uniform(like, 1 / 1.15, 1.15), uniform(like, 0, 2 * math.pi)
        tall, wide = zoom * aspect * (2 * chance(like, 0.5) - 1), zoom / aspect
        # One pixel of the maps, in the image.
        down = tall * torch.cat([angle.cos(), angle.sin()], 1)
        right = wide * torch.cat([-angle.sin(), angle.cos()], 1)
        knots = torch.randn(len(which), 2, *[patch_px // _KNOT_PX + 1] * 2, device=which.device)
        knots *= uniform(like, 0, 3) * chance(like, settings.warp)
        warp = F.interpolate(knots, (size_px, size_px), mode="bilinear")
        shape = self.shapes[which].float()[:, :, None, None]
        middle = torch.rand(shape.shape, device=which.device) * shape
        at = warp + (down * line[:, None] + middle) + right * line
        at -= 2 * shape * (at / (2 * shape)).round()
        stack = self._read(which, (at.abs() - 0.5).clamp(min=0).minimum(shape - 1.001))

        def on_patch(steps: Tensor) -> Tensor:
            axes = down / tall**2, right / wide**2
            return torch.stack([(steps * axis).sum(1) for axis in axes], 1)

        offsets = on_patch((255 * stack[:, DOWN : RIGHT + 1] - ZERO) * at.sign())
        ends = torch.stack([offsets[:, 1] + line, offsets[:, 0] + line[:, None]], 3)
        there = F.grid_sample(knots, ends / (patch_px / 2), "bilinear", "border", False)
        stack[:, DOWN : RIGHT + 1] = offsets - on_patch(there - warp)
        return stack

    def _read(self, which: Tensor, at: Tensor) -> Tensor:
        """`at` holds rows and columns, short of the last ones."""
        corner, columns = at.floor(), self.shapes[which, 1, None, None]
        part = at - corner
        first = self.starts[which, None, None] + corner[:, 0].long() * columns + corner[:, 1].long()

        def planes(words: Tensor, index: Tensor, count: int) -> Tensor:
            found = words.index_select(0, index.flatten()).view(torch.uint8).view(*index.shape, -1)
            return found.permute(0, 3, 1, 2)[:, :count].contiguous().float()

        def along(row: Tensor) -> Tensor:
            left, right = (planes(self.blended, row + n, 1 + self.channels) for n in (0, 1))
            return torch.lerp(left, right, part[:, 1:])

        blended = torch.lerp(along(first), along(first + columns), part[:, :1])
        nearest = first + (part[:, 0] > 0.5) * columns + (part[:, 1] > 0.5)
        exact = planes(self.exact, nearest, len(TARGETS) - 1)
        return torch.cat([blended[:, :1], exact, blended[:, 1:]], 1).div_(255)


def _odds(examples: list[Example]) -> NDArray[np.float64]:
    """Images with more nuclei are drawn more often, though not in proportion."""
    odds = np.sqrt([example.count + 5 for example in examples])
    return odds / odds.sum()


def blurred(planes: Tensor, side_px: int) -> Tensor:
    """The mean over a square of odd side."""
    half = side_px // 2
    for size, padding in (((side_px, 1), (half, 0)), ((1, side_px), (0, half))):
        planes = F.avg_pool2d(planes, size, 1, padding, count_include_pad=False)
    return planes


def redrawn(lot: Tensor) -> Tensor:
    """Another number in [0, 1] for each cell."""
    return (lot * uniform(lot, 20, 60) + uniform(lot, 0, 1)).frac()


def _paste(stack: Tensor, other: Tensor, detail: int) -> Tensor:
    """Crowd a patch with nuclei from elsewhere in the same image."""
    lot, colours = other[:, LOT, None], len(TARGETS)
    cover = other[:, FOREGROUND, None] * (lot > 0) * (redrawn(lot) < uniform(stack, 0.15, 0.6))
    clear = (1 - 2 * blurred(cover, 4 * detail + 1)[:, 0]).clamp(min=0)
    stack[:, CONTACT] = torch.maximum(stack[:, CONTACT], stack[:, FOREGROUND] * (clear < 0.5))
    stack[:, DISTANCE] *= clear
    feathered = (cover + blurred(cover, 3)) / 2
    image = torch.lerp(stack[:, colours:], other[:, colours:], feathered)
    return torch.cat([torch.where(cover > 0.5, other[:, :colours], stack[:, :colours]), image], 1)
