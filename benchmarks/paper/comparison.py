"""Rebuilds the paper's comparison: all methods get the same steps and the same batch."""

import argparse
import json
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
import torch

from benchmarks.exact import Exact, ExactTraining
from benchmarks.paper.networks import Cycles, UNet
from benchmarks.workbench import Workbench, parse, print_table
from ostrich.atomic import write_json
from ostrich.datasets.examples import Example
from ostrich.datasets.manifests import read_manifest
from ostrich.evaluation.metrics import Scores, mean_scores, score
from ostrich.evaluation.scoring import score_model
from ostrich.models.devices import choose_device
from ostrich.training.learner import Learner, patch_sources
from ostrich.training.loop import Training
from ostrich.training.recipe import Recipe, read_recipe
from ostrich.training.voronoi_otsu import voronoi_otsu

PIXEL_METRICS = ("dice", "jaccard", "precision", "recall")
PUBLISHED = {  # Tables I, III and IV: the four metrics, and millions of parameters
    "Ostrich": "0.788 / 0.642 / 0.814 / 0.764; 7.271",
    "Without the regulariser": "0.762 / 0.607 / 0.792 / 0.734",
    "Checkerboard squeeze": "0.772 / 0.630 / 0.785 / 0.759",
    "OT-CycleGAN": "0.767 / 0.615 / 0.804 / 0.733; 4.353",
    "CycleGAN": "0.754 / 0.599 / 0.765 / 0.744; 18.035",
    "Asym-CycleGAN": "0.784 / 0.639 / 0.807 / 0.762; 27.053",
    "U-Net, paired": "0.646 / 0.446 / 0.625 / 0.668",
    "Binary maps": "0.810 / 0.747 / 0.818 / 0.803",
}


def variants(paper: Recipe) -> dict[str, tuple[Recipe, dict]]:
    """Each method's recipe, and what its learner gets besides."""

    def changed(recipe: Recipe, topology: dict | None = None, **terms: float) -> Recipe:
        model = replace(recipe.model, topology=replace(recipe.model.topology, **topology or {}))
        return replace(recipe, model=model, unpaired=replace(recipe.unpaired, **terms))

    printed, checkerboard = (
        changed(paper, {"squeeze": squeeze}) for squeeze in ("quadrants", "checkerboard")
    )
    paired = replace(checkerboard, unpaired=None, learning_rate=Recipe.learning_rate)
    torch.manual_seed(paper.seed)
    return {
        "Ostrich": (printed, {}),
        "Without the regulariser": (changed(printed, ssim=0), {}),
        "Checkerboard squeeze": (checkerboard, {}),
        "OT-CycleGAN": (changed(printed, embedding=0), {}),
        "CycleGAN": (changed(checkerboard, embedding=0), {"start": UNet(3, 2), "unpaired": Cycles}),
        "Asym-CycleGAN": (checkerboard, {"start": UNet(3, 2), "unpaired": Cycles}),
        "Without the critic": (changed(checkerboard, critic=0, embedding=0), {}),
        "Binary maps": (changed(checkerboard, {"map_channels": 1}), {}),
        "Ostrich, paired": (paired, {}),
        "U-Net, paired": (paired, {"start": UNet(3, 2)}),
    }


def train_all(bench: Workbench, paper: Recipe, folder: Path) -> dict[str, Training]:
    """Their steps take turns, so that a GPU runs them side by side."""
    split, device = paper.split(bench.data), torch.device(choose_device("auto"))
    unpaired = patch_sources(split, paper.model.mpp, device)
    trainings = {}
    for number, (name, (recipe, extras)) in enumerate(variants(paper).items()):
        sources = unpaired if recipe.unpaired else {"pairs": unpaired["maps"]}
        trainings[name] = ExactTraining(
            Learner(recipe, sources, device, **extras), split.validation, folder / str(number)
        )
    for reports in zip_longest(*(training.steps() for training in trainings.values())):
        for name, report in zip(trainings, reports, strict=True):
            if report:
                print(f"{name}: {report}", flush=True)
    return trainings


def _judged(training: Training, test: list[Example]) -> Scores:
    networks = filter(None, (training.learner.generator, training.learner.unpaired))
    size = sum(parameter.numel() for network in networks for parameter in network.parameters())
    scores = score_model(Exact(training.kept["generator"], training.recipe.model), test)
    [validation] = training.best()["validation"].values()
    return scores | {"millions": size / 1e6, "validation": validation["dice"]}


def seed_scores(bench: Workbench, paper: Recipe, test: list[Example]) -> dict[str, Scores]:
    """Of each method, with the recipe's seed. They are worked out once."""
    folder = bench.work / f"comparison-{paper.steps}x{paper.batch}" / f"seed-{paper.seed}"
    if not (kept := folder / "scores.json").exists():
        trainings = train_all(bench, paper, folder)
        write_json(kept, {name: _judged(one, test) for name, one in trainings.items()})
    return json.loads(kept.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    paper = read_recipe("paper")
    parser.add_argument("--steps", type=int, default=paper.steps)
    parser.add_argument("--batch", type=int, default=paper.batch)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    bench, arguments = parse(parser)
    paper = replace(paper, steps=arguments.steps, batch=arguments.batch, patience=0, validations=4)
    test = read_manifest(bench.data / "monuseg/train/manifest.csv", 3, {"paper_split": "test"})
    seeds = [seed_scores(bench, replace(paper, seed=seed), test) for seed in arguments.seeds]
    metrics, rows = (*PIXEL_METRICS, "aji", "pq"), []
    for name in seeds[0]:
        means = {key: float(np.mean([one[name][key] for one in seeds])) for key in seeds[0][name]}
        dices = [one[name]["dice"] for one in seeds]
        others = f"{min(dices):.3f} to {max(dices):.3f}", means["validation"], means["millions"]
        rows.append([name, *map(means.get, metrics), *others, PUBLISHED.get(name, "")])
    rough = mean_scores([score(one.labels, voronoi_otsu(one.image, mpp=one.mpp)) for one in test])
    rows.append(["Voronoi-Otsu", *map(rough.get, metrics), "", "", 0, ""])
    titles = "Dice", "Jaccard", "Precision", "Recall", "AJI", "PQ", "Dice by seed"
    print_table(["Method", *titles, "Validation Dice", "Parameters, M", "Published"], rows)


if __name__ == "__main__":
    main()
