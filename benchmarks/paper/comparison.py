"""Rebuilds the paper's comparison: all methods get the same steps and the same batch.

A run that was finished is kept, so several processes can share the work by `--only` or `--seeds`.
"""

import argparse
import json
from dataclasses import replace

import numpy as np

from benchmarks.exact import Exact, trained
from benchmarks.paper.methods import PUBLISHED, methods
from benchmarks.workbench import Workbench, parse, print_table
from ostrich.atomic import write_json
from ostrich.datasets.examples import Example
from ostrich.datasets.manifests import read_manifest
from ostrich.datasets.split import Split
from ostrich.evaluation.metrics import Scores, mean_scores, score
from ostrich.evaluation.scoring import score_model
from ostrich.training.loop import Training
from ostrich.training.recipe import Recipe, read_recipe
from ostrich.training.voronoi_otsu import voronoi_otsu

_METRICS = {
    "dice": "Dice",
    "jaccard": "Jaccard",
    "precision": "Precision",
    "recall": "Recall",
    "aji": "AJI",
    "pq": "PQ",
}


def _split(bench: Workbench, recipe: Recipe) -> Split:
    """Paired methods get the images of the maps that unpaired ones get alone."""
    split = recipe.split(bench.data)
    return split if recipe.unpaired else Split({"pairs": split.training["maps"]}, split.validation)


def _judged(training: Training, test: list[Example]) -> Scores:
    networks = filter(None, (training.learner.generator, training.learner.unpaired))
    size = sum(parameter.numel() for network in networks for parameter in network.parameters())
    scores = score_model(Exact(training.kept["generator"], training.recipe.model), test)
    [validation] = training.best()["validation"].values()
    return scores | {"millions": size / 1e6, "validation": validation["dice"]}


def _row(name: str, runs: list[Scores]) -> list[object]:
    means = {
        key: float(np.mean([one[key] for one in runs]))
        for key in (*_METRICS, "validation", "millions")
    }
    dices = ", ".join(f"{one['dice']:.3f}" for one in runs)
    rest = dices, means["validation"], means["millions"], PUBLISHED.get(name, "")
    return [name, *map(means.get, _METRICS), *rest]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    paper = read_recipe("paper")
    names = list(methods(paper))
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    bench, arguments = parse(parser)
    paper = replace(paper, steps=arguments.steps, batch=arguments.batch, patience=0, validations=6)
    test = read_manifest(bench.data / "monuseg/train/manifest.csv", 3, {"paper_split": "test"})
    root = bench.work / f"comparison-{paper.steps}x{paper.batch}"
    for seed in arguments.seeds:
        for name in arguments.only:
            if not (kept := root / name / f"seed-{seed}/scores.json").exists():
                recipe, extras = methods(replace(paper, seed=seed))[name]
                training = trained(recipe, _split(bench, recipe), kept.parent, **extras)
                write_json(kept, _judged(training, test))
    rows = [
        _row(name, [json.loads(path.read_bytes()) for path in paths])
        for name in names
        if (paths := sorted((root / name).glob("seed-*/scores.json")))
    ]
    rough = mean_scores([score(one.labels, voronoi_otsu(one.image, mpp=one.mpp)) for one in test])
    rows.append(["Voronoi-Otsu", *map(rough.get, _METRICS), "", "", 0, ""])
    titles = "Dice by seed", "Validation Dice", "Parameters, M", "Published"
    print_table(["Method", *_METRICS.values(), *titles], rows)


if __name__ == "__main__":
    main()
