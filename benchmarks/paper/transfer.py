"""Whether synthetic images help paired training, and whether unpaired losses adapt a model."""

import argparse
from dataclasses import replace

import torch

from benchmarks.exact import ExactTraining
from benchmarks.workbench import Workbench, parse, print_table
from ostrich.datasets.manifests import read_manifest
from ostrich.datasets.split import Split
from ostrich.models.catalogue import model_path
from ostrich.models.devices import choose_device
from ostrich.models.network_file import unpack_embedding, unpack_network
from ostrich.models.storage import read_model
from ostrich.training.learner import Learner, patch_sources
from ostrich.training.recipe import Recipe, read_recipe
from ostrich.training.synthesis import synthesize


def _trained(
    bench: Workbench, name: str, recipe: Recipe, split: Split, **extras: object
) -> list[dict]:
    """The validation scores before, and after the last step."""
    device = torch.device(choose_device("auto"))
    learner = Learner(recipe, patch_sources(split, recipe.model.mpp, device), device, **extras)
    training = ExactTraining(
        learner, split.validation, bench.work / f"transfer-{recipe.steps}" / name
    )
    training.run()
    return [next(iter(training.history[at]["validation"].values())) for at in (0, -1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=200)
    bench, arguments = parse(parser)
    paper = replace(read_recipe("paper"), steps=arguments.steps, batch=4, validations=1)
    split, found = paper.split(bench.data), {}

    [(real, _)], file = split.training["maps"], read_model(model_path("paper"))
    networks = unpack_network(file), unpack_embedding(file)
    drawn = [
        replace(one, image=synthesize(*networks, one.labels, mpp=one.mpp, zoom=one.mpp / 0.5))
        for one in real
    ]
    paired = replace(paper, unpaired=None, learning_rate=Recipe.learning_rate)
    for name, sets in {
        "Real images": [(real, 1)],
        "Half real, half synthetic": [(real, 1), (drawn, 1)],
    }.items():
        found[name] = _trained(bench, name, paired, Split({"pairs": sets}, split.validation))[1]

    # he-open has never seen MoNuSeg. It gets its images without labels, and maps from its own sets.
    own = [
        (own, 1)
        for own in (
            read_manifest(bench.data / name / "train/manifest.csv") for name in ("tnbc", "nuinsseg")
        )
    ]
    unlabelled = Split({"images": split.training["images"], "maps": own}, split.validation)
    for name, ssim in {"Adapted": paper.unpaired.ssim, "Adapted by the critic alone": 0}.items():
        recipe = replace(
            paper, learning_rate=3e-4, unpaired=replace(paper.unpaired, embedding=0, ssim=ssim)
        )
        start = unpack_network(read_model(model_path("he-open")))
        before, after = _trained(bench, name, recipe, unlabelled, start=start)
        found |= {"`he-open`": before, name: after}
    print_table(
        ["On the 3 validation images", "Dice", "PQ"],
        [[name, one["dice"], one["pq"]] for name, one in found.items()],
    )


if __name__ == "__main__":
    main()
