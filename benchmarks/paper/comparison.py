"""Rebuilds the paper's comparison: all methods get the same steps and the same batch."""

import argparse
import json
from dataclasses import replace
from itertools import zip_longest

import torch
from scipy import stats

from benchmarks.exact import Exact, ExactTraining
from benchmarks.paper.networks import Cycles, UNet
from benchmarks.workbench import Workbench, parse, print_table
from ostrich.datasets.manifests import read_manifest
from ostrich.evaluation.metrics import mean_scores, score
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


def train_all(bench: Workbench, paper: Recipe, device: torch.device) -> dict[str, Training]:
    """Their steps take turns, so that a GPU runs them side by side."""
    split = paper.split(bench.data)
    unpaired = patch_sources(split, paper.model.mpp, device)
    trainings = {}
    for number, (name, (recipe, extras)) in enumerate(variants(paper).items()):
        sources = unpaired if recipe.unpaired else {"pairs": unpaired["maps"]}
        folder = bench.work / f"comparison-{paper.steps}x{paper.batch}" / str(number)
        trainings[name] = ExactTraining(
            Learner(recipe, sources, device, **extras), split.validation, folder
        )
    for reports in zip_longest(*(training.steps() for training in trainings.values())):
        for name, report in zip(trainings, reports, strict=True):
            if report:
                print(f"{name}: {report}", flush=True)
    return trainings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    paper = read_recipe("paper")
    parser.add_argument("--steps", type=int, default=paper.steps)
    parser.add_argument("--batch", type=int, default=paper.batch)
    bench, arguments = parse(parser)
    paper = replace(paper, steps=arguments.steps, batch=arguments.batch, patience=0, validations=4)
    trainings = train_all(bench, paper, torch.device(choose_device("auto")))
    test = read_manifest(bench.data / "monuseg/train/manifest.csv", 3, {"paper_split": "test"})
    scores = {
        name: [
            score_model(Exact(training.kept["generator"], training.recipe.model), [one])
            for one in test
        ]
        for name, training in trainings.items()
    }
    scores["Voronoi-Otsu"] = [
        score(one.labels, voronoi_otsu(one.image, mpp=one.mpp)) for one in test
    ]
    (bench.work / "comparison.json").write_text(json.dumps(scores))

    def millions(name: str) -> float:
        learner = trainings[name].learner
        networks = filter(None, (learner.generator, learner.unpaired))
        return (
            sum(parameter.numel() for network in networks for parameter in network.parameters())
            / 1e6
        )

    rows = [
        [name, *(mean_scores(each)[metric] for metric in (*PIXEL_METRICS, "aji", "pq"))]
        + [millions(name) if name in trainings else 0, PUBLISHED.get(name, "")]
        for name, each in scores.items()
    ]
    print_table(
        [
            "Method",
            "Dice",
            "Jaccard",
            "Precision",
            "Recall",
            "AJI",
            "PQ",
            "Parameters, M",
            "Published",
        ],
        rows,
    )

    def p_values(name: str, metric: str) -> str:
        ours, theirs = ([one[metric] for one in scores[method]] for method in ("Ostrich", name))
        tests = (
            test(ours, theirs, alternative="greater") for test in (stats.ttest_rel, stats.wilcoxon)
        )
        return " / ".join(f"{test.pvalue:.2g}" for test in tests)

    rows = [
        [name, *(p_values(name, metric) for metric in PIXEL_METRICS)] for name in list(scores)[1:]
    ]
    print_table(
        ["Ostrich beats it: p by paired t / Wilcoxon", "Dice", "Jaccard", "Precision", "Recall"],
        rows,
    )


if __name__ == "__main__":
    main()
