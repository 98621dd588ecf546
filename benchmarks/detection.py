"""The compositional paper's Figure 2: detection from many nuclei, and from a tenth."""

import argparse
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from matplotlib.figure import Figure
from skimage.feature import peak_local_max
from torch import nn
from torch.nn import functional as F

from benchmarks.exact import trained
from benchmarks.workbench import Workbench, parse, print_table
from ostrich.datasets.examples import Example
from ostrich.datasets.manifests import read_manifest
from ostrich.datasets.split import DataSet, Split
from ostrich.models.compositional.detection import Detections, unsuppressed
from ostrich.models.compositional.likelihood import GRID
from ostrich.models.compositional.model import CompositionalModel
from ostrich.models.decoding import decode
from ostrich.training.compositional.boxes import Crop
from ostrich.training.compositional.fitting import MOST_BOXES, chosen_crops, fit_compositional
from ostrich.training.recipe import read_recipe
from ostrich.training.teaching import whole_maps

Detector = Callable[[Example], tuple[np.ndarray, np.ndarray]]  # places (row, column), and scores
_FIELD_PX = 31


def compositional(model: CompositionalModel, *, prior: bool) -> Detector:
    def detect(example: Example) -> tuple[np.ndarray, np.ndarray]:
        maps = model.predict(example.image[None]).maps[0]
        if prior:
            found = model.detect(maps)[1]
            return found.places, found.scores
        places = 3 * np.argwhere(maps[0, ::3, ::3] > 0)
        windows, surface = (
            Detections(places, *model.templates.match(maps, places)),
            np.zeros(maps[0, ::3, ::3].shape),
        )
        surface[*places.T // 3] = np.exp(windows.scores)
        peaks = np.zeros(surface.shape, bool)
        peaks[*peak_local_max(surface, exclude_border=False).T] = True
        found = windows.take(peaks[*places.T // 3])
        found = found.take(
            unsuppressed(found, model.arrays["spacings_px"][found.mixtures] * GRID / 2)
        )
        return found.places, found.scores

    return detect


def patch_classifier(crops: list[Crop], steps: int) -> Detector:
    """Learns whether a patch is centred on its box, and then slides over the image."""
    torch.manual_seed(0)
    random, reach = np.random.default_rng(0), _FIELD_PX // 2
    layers = [(1, 16, 2), (16, 32, 2), (32, 32, 1), (32, 32, 1), (32, 32, 1)]
    network = nn.Sequential(
        *(m for i, o, s in layers for m in (nn.Conv2d(i, o, 3, s), nn.BatchNorm2d(o), nn.ReLU())),
        nn.Conv2d(32, 1, 1),
    )
    padded = [np.pad(crop.pixels, reach, "reflect") for crop in crops]
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=steps)
    for _ in range(steps):
        patches, centred = [], []
        for n in random.integers(len(crops), size=64):
            move = random.uniform(-1, 1, 2) * random.choice([0.15, 0.5, 0.9], p=[0.35, 0.4, 0.25])
            row, column = np.clip(
                crops[n].centre + (move * crops[n].sides_px).round().astype(int),
                0,
                np.subtract(crops[n].pixels.shape, 1),
            )
            patches.append(
                np.rot90(
                    padded[n][row : row + _FIELD_PX, column : column + _FIELD_PX],
                    random.integers(4),
                )
            )
            centred.append(float(np.hypot(*move) < 0.2))
        loss = F.binary_cross_entropy_with_logits(
            network(torch.tensor(np.array(patches))[:, None] / 255).ravel(), torch.tensor(centred)
        )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    network.eval()

    @torch.no_grad()
    def detect(example: Example) -> tuple[np.ndarray, np.ndarray]:
        image = torch.tensor(np.pad(example.image[..., 0], reach, "reflect"))[None, None] / 255
        surface = network(image)[0, 0].sigmoid().numpy()
        peaks = peak_local_max(surface, threshold_abs=0.02, exclude_border=False)
        return 4 * peaks, surface[*peaks.T]

    return detect


def supervised(bench: Workbench, examples: list[Example], nuclei: int, steps: int) -> Detector:
    """The `dapi` generator, on whole images that hold about as many nuclei."""
    examples = [examples[n] for n in np.random.default_rng(0).permutation(len(examples))]
    enough = np.searchsorted(np.cumsum([one.labels.max() for one in examples]), nuclei) + 1
    recipe = replace(read_recipe("dapi"), steps=steps, batch=4, patch_px=96, compiled=False)
    split = Split()
    split.add(DataSet("dsb2018", 1), examples[:enough])
    training = trained(recipe, split, bench.work / f"detection-{nuclei}-{steps}")

    def detect(example: Example) -> tuple[np.ndarray, np.ndarray]:
        maps = whole_maps(training.kept["generator"], recipe.model, example).maps
        found = decode(maps, replace(recipe.model.thresholds, min_score=0.5), mpp=0.5)
        return found.anchors, found.scores

    return detect


def curve(detect: Detector, examples: list[Example]) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision. The best detection inside a nucleus is right, and every other wrong."""
    hits, scores = [], []
    for example in examples:
        places, own = detect(example)
        order = np.argsort(-own)
        under = example.labels[*places[order].clip(0, np.subtract(example.labels.shape, 1)).T]
        hits.append(
            (under > 0) & np.isin(np.arange(len(under)), np.unique(under, return_index=True)[1])
        )
        scores.append(own[order])
    right = np.concatenate(hits)[np.argsort(-np.concatenate(scores))].cumsum()
    return right / sum(one.labels.max() for one in examples), right / np.arange(1, len(right) + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=3000, help="of each network")
    bench, arguments = parse(parser)
    train, test = (
        read_manifest(bench.data / f"dsb2018/{part}/manifest.csv", 1) for part in ("train", "test")
    )
    figure, rows = Figure(figsize=(9, 3.8), layout="constrained"), []
    for axes, nuclei in zip(
        figure.subplots(1, 2, sharey=True), (MOST_BOXES, MOST_BOXES // 10), strict=True
    ):
        model = CompositionalModel(fit_compositional([train], nuclei))
        detectors = {
            "Compositional": compositional(model, prior=True),
            "Without the prior": compositional(model, prior=False),
            "Patch classifier": patch_classifier(*chosen_crops([train], nuclei), arguments.steps),
            "Fully supervised": supervised(bench, train, nuclei, arguments.steps),
        }
        for name, detect in detectors.items():
            recall, precision = curve(detect, test)
            axes.plot(recall, precision, label=name)
            best = (2 * recall * precision / (recall + precision + 1e-9)).max()
            rows.append(
                [name, f"{nuclei:,}", float(np.diff(recall, prepend=0) @ precision), float(best)]
            )
        axes.set(
            title=f"{nuclei:,} training nuclei",
            xlabel="Recall",
            ylabel="Precision",
            xlim=(0, 1),
            ylim=(0.5, 1.01),
        )
    axes.legend(loc="lower left")
    figure.savefig(bench.work / "detection.png", dpi=90)
    print_table(["Detector", "Training nuclei", "Average precision", "Best F1"], rows)


if __name__ == "__main__":
    main()
