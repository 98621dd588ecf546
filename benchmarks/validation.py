"""What models are chosen by: held-out groups, int8, and robustness."""

import argparse
import io
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage.segmentation import expand_labels

from benchmarks.exact import Exact
from benchmarks.workbench import Workbench, parse, print_table
from ostrich import stains
from ostrich.datasets.examples import Example, resized
from ostrich.evaluation.metrics import COUNT_ERROR, OUTLINE_ERROR, Scores
from ostrich.evaluation.scoring import score_model
from ostrich.models.catalogue import model_path
from ostrich.models.loading import load_model
from ostrich.models.network_file import unpack_network
from ostrich.models.spec import ModelSpec
from ostrich.models.storage import read_model
from ostrich.training.recipe import read_recipe

RECIPES = {"he": ("he", "he-large", "he-open"), "dapi": ("dapi",)}  # whose held-out groups


def _restained(matrix: np.ndarray) -> Callable[[Example], Example]:
    def change(example: Example) -> Example:
        density = stains.optical_density(example.image) @ matrix
        return replace(example, image=(255 * 10 ** -density.clip(0)).round().astype(np.uint8))

    return change


def _blurred(example: Example) -> Example:
    return replace(
        example,
        image=ndimage.gaussian_filter(example.image, (0.5 / example.mpp, 0.5 / example.mpp, 0)),
    )


def _compressed(example: Example, quality: int = 20) -> Example:
    buffer = io.BytesIO()
    Image.fromarray(example.image).save(buffer, "jpeg", quality=quality)
    return replace(example, image=np.array(Image.open(buffer)))


def _at_20x(example: Example) -> Example:
    """It is brought back to the labels' size."""
    coarse = _compressed(replace(example, image=resized(example.image, example.mpp / 0.5)), 80)
    size = example.labels.shape[::-1]
    return replace(example, image=np.array(Image.fromarray(coarse.image).resize(size, 0)))


_MIX = stains.HE.mixing()
CHANGES = {
    "Faded to a third of its optical density": _restained(np.eye(3) / 3),
    "Haematoxylin × 1.3, eosin × 0.6": _restained(
        np.linalg.inv(_MIX) @ np.diag([1.3, 0.6, 1]) @ _MIX
    ),
    "Haematoxylin × 0.7, eosin × 1.4": _restained(
        np.linalg.inv(_MIX) @ np.diag([0.7, 1.4, 1]) @ _MIX
    ),
    "Blurred, σ = 0.5 µm": _blurred,
    "JPEG at quality 20": _compressed,
    "20×, with JPEG at quality 80": _at_20x,
}


def held_out(bench: Workbench, name: str) -> dict[str, list[Example]]:
    recipe = read_recipe(name)
    recipe = replace(recipe, data=[one for one in recipe.data if one.validation or not one.share])
    return {
        path.partition("/")[0]: own for path, own in recipe.split(bench.data).validation.items()
    }


def _main_score(scores: Scores) -> float:
    return next(scores[name] for name in ("pq", "point_f1", "point_recall") if name in scores)


def _cell(scores: Scores) -> str:
    count = f", {scores[COUNT_ERROR]:+.0%}" if COUNT_ERROR in scores else ""
    return f"{_main_score(scores):.3f}{count}"


def score_tables(sets: dict[str, list[Example]], models: tuple[str, ...]) -> None:
    found, costs = {}, []
    for name in models:
        file = read_model(model_path(name))
        found[name], exact = (
            [score_model(model, own) for own in sets.values()]
            for model in (
                load_model(name),
                Exact(unpack_network(file), ModelSpec.parse(file.header)),
            )
        )
        pairs = list(zip(found[name], exact, strict=True))
        pq = np.mean([a["pq"] - b["pq"] for a, b in pairs if "pq" in a])
        count = np.mean(
            [(1 + a[COUNT_ERROR]) / (1 + b[COUNT_ERROR]) - 1 for a, b in pairs if COUNT_ERROR in a]
        )
        costs.append([f"`{name}`", f"{pq:+.4f}", f"{count:+.2%}"])
    print_table(
        ["Score, count", *(f"`{name}`" for name in models)],
        [[title, *(_cell(found[name][n]) for name in models)] for n, title in enumerate(sets)],
    )
    print_table(
        ["Area of the nuclei that match", *(f"`{name}`" for name in models)],
        [
            [title, *(f"{found[name][n][OUTLINE_ERROR]:+.0%}" for name in models)]
            for n, title in enumerate(sets)
            if OUTLINE_ERROR in found[models[0]][n]
        ],
    )
    print_table(["int8 less float32, the mean over sets", "PQ", "Count"], costs)


def robustness_table(sets: dict[str, list[Example]]) -> None:
    model = load_model("he")
    before = [score_model(model, own)["f1"] for own in sets.values()]
    rows = [["F1, unchanged", *before]]
    for title, change in CHANGES.items():
        after = [score_model(model, list(map(change, own)))["f1"] for own in sets.values()]
        rows.append([title, *(f"{gap:+.3f}" for gap in np.subtract(after, before))])
    print_table(["", *sets], rows)


def dimmed(example: Example, share: float) -> Example:
    """Every other nucleus keeps that share of its light, as do the pixels nearest to it."""
    nearest = expand_labels(example.labels.clip(0), 2 / example.mpp)
    gain = ndimage.gaussian_filter(np.where(nearest % 2, share, 1.0), 0.4 / example.mpp)
    return replace(example, image=(example.image * gain[..., None]).round().astype(np.uint8))


def dimness_table(sets: dict[str, list[Example]]) -> None:
    model = load_model("dapi")
    print_table(
        ["F1, with every other nucleus dimmed to", *sets],
        (
            [f"{share:.0%}"]
            + [
                score_model(model, [dimmed(one, share) for one in own])["f1"]
                for own in sets.values()
            ]
            for share in (1, 0.2, 0.1)
        ),
    )


def main() -> None:
    bench, _ = parse(argparse.ArgumentParser(description=__doc__))
    sets = {recipe: held_out(bench, recipe) for recipe in RECIPES}
    for recipe, models in RECIPES.items():
        score_tables(sets[recipe], models)
    robustness_table({name: sets["he"][name] for name in ("monuseg", "consep", "tnbc")})
    dimness_table({name: own for name, own in sets["dapi"].items() if name != "monuseg"})


if __name__ == "__main__":
    main()
