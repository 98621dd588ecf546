"""The von Mises-Fisher kernels, which stand for the parts of nuclei and for the background."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.cluster.vq import kmeans2

from ostrich.models.compositional.features import features, filtered
from ostrich.training.compositional.boxes import Crop

KERNELS = 12
_LENIENCE = 0.03  # nuclei in crowds score lower than isolated ones
_PIXELS_A_CROP, _ROUNDS, _VIEWS, _VIEW_PX = 80, 30, 20, 15


def learn_kernels(
    crops: list[Crop], layers: dict[str, NDArray], random: np.random.Generator
) -> dict[str, NDArray]:
    """By EM on pixels in and around the boxes; the kernel that is commonest around them is first.

    Each pixel goes wholly to one kernel, since soft assignments merge those of the background.
    """
    vectors, boxed, views = [], [], []
    for crop in crops:
        grown = crop.centre + (random.random((_PIXELS_A_CROP, 2)) - 0.5) * (1.3 * crop.sides_px + 4)
        rows, columns = np.clip(grown.astype(int), 0, np.subtract(crop.pixels.shape, 1)).T
        responses = filtered(crop.pixels).reshape(-1, *crop.pixels.shape)
        vectors.append(features(responses[:, rows, columns], layers).T)
        inside = np.zeros(crop.pixels.shape, bool)
        inside[crop.box] = True
        boxed.append(inside[rows, columns])
        padded = np.pad(crop.pixels, _VIEW_PX // 2, "edge")
        views.append(
            np.lib.stride_tricks.sliding_window_view(padded, (_VIEW_PX,) * 2)[rows, columns]
        )
    x, in_box = np.concatenate(vectors), np.concatenate(boxed)
    kernels, _ = kmeans2(x[:: len(x) // 20_000 + 1].astype(float), KERNELS, minit="++", rng=random)
    for _ in range(_ROUNDS):
        shares = np.eye(KERNELS, dtype=np.float32)[(x @ kernels.T).argmax(1)]
        kernels = shares.T @ x + 1e-3 * kernels.astype(np.float32)
        kernels /= np.linalg.norm(kernels, axis=1, keepdims=True)
    around = shares[~in_box].sum(0)
    order = np.argsort(-around)
    is_foreground = around < 0.25 * shares.sum(0)
    is_foreground[order[[0, -1]]] = False, True
    fittest = np.argsort(-x @ kernels[order].T, 0)[:_VIEWS]
    return {
        "kernels": kernels[order],
        "is_foreground": is_foreground[order].astype(np.uint8),
        "kernel_views": np.concatenate(views)[fittest].mean(0).round().astype(np.uint8),
    }


def foreground_threshold(crops: list[Crop], scores: list[NDArray]) -> float:
    """Just under the level of `scores` at which each box best fits the object in it."""

    def agreement(level: float) -> float:
        total = 0.0
        for crop, score in zip(crops, scores, strict=True):
            objects, _ = ndimage.label(score > level)
            if middle := objects[tuple(crop.centre)]:
                ends = np.array(
                    [
                        [(s.start, s.stop) for s in box]
                        for box in (crop.box, ndimage.find_objects(objects)[middle - 1])
                    ]
                )
                shared = (ends[..., 1].min(0) - ends[..., 0].max(0)).prod()
                total += shared / (np.diff(ends).prod(1).sum() - shared)
        return total

    return float(max(np.linspace(0.15, 0.75, 25), key=agreement)) - _LENIENCE
