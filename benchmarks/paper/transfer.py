"""Whether synthetic images help paired training, and whether unpaired losses adapt a model."""

import argparse
import copy
from dataclasses import replace

from benchmarks.exact import trained
from benchmarks.workbench import parse, print_table
from ostrich.datasets.manifests import read_manifest
from ostrich.datasets.split import Split
from ostrich.models.catalogue import model_path
from ostrich.models.network_file import unpack_embedding, unpack_network
from ostrich.models.storage import read_model
from ostrich.training.recipe import Recipe, read_recipe
from ostrich.training.synthesis import synthesize


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=1500)
    bench, arguments = parse(parser)
    paper = replace(read_recipe("paper"), steps=arguments.steps, batch=4, validations=1)
    split, found = paper.split(bench.data), {}
    root = bench.work / f"transfer-{paper.steps}"

    [(real, _)], file = split.training["maps"], read_model(model_path("paper"))
    networks = unpack_network(file), unpack_embedding(file)
    drawn = [
        replace(one, image=synthesize(*networks, one.labels, mpp=one.mpp, zoom=one.mpp / 0.5))
        for one in real
    ]
    paired = replace(paper, unpaired=None, learning_rate=Recipe.learning_rate)
    others = [
        (read_manifest(bench.data / name / "train/manifest.csv"), 1)
        for name in ("tnbc", "nuinsseg")
    ]
    for name, sets in {
        "Real images": [(real, 1)],
        "Half real, half synthetic": [(real, 1), (drawn, 1)],
        "Other sets": others,
    }.items():
        found[name] = trained(paired, Split({"pairs": sets}, split.validation), root / name)

    # The last has never seen MoNuSeg. It gets those images without labels, and its own sets' maps.
    unlabelled = Split({"images": split.training["images"], "maps": others}, split.validation)
    for name, ssim in {"Adapted": paper.unpaired.ssim, "Adapted by the critic alone": 0}.items():
        recipe = replace(
            paper, learning_rate=3e-4, unpaired=replace(paper.unpaired, embedding=0, ssim=ssim)
        )
        start = copy.deepcopy(found["Other sets"].kept["generator"])
        found[name] = trained(recipe, unlabelled, root / name, start=start)
    print_table(
        ["On the 3 validation images", "Dice", "PQ"],
        [
            [name, last["dice"], last["pq"]]
            for name, training in found.items()
            for last in training.history[-1]["validation"].values()
        ],
    )


if __name__ == "__main__":
    main()
