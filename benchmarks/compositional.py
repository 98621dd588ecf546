"""Fits the shipped compositional model, and says which of its steps loses most."""

import argparse
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import ndimage

from benchmarks.workbench import Workbench, parse, print_table
from ostrich.datasets.examples import Example
from ostrich.datasets.split import Split
from ostrich.evaluation.metrics import mean_scores, score
from ostrich.models.catalogue import model_path
from ostrich.models.compositional.decomposition import decompose
from ostrich.models.compositional.model import CompositionalModel
from ostrich.models.storage import read_model, write_model
from ostrich.training.compositional.fitting import fit_compositional
from ostrich.training.recipe import read_recipe

_DAPI = read_recipe("dapi")
_STEPS = "As it is", "With no part dropped", "With the true cuts", "With the true foreground"


def _split(bench: Workbench) -> Split:
    """The fluorescence sets of `dapi`, with the same groups held out."""
    sets = [one for one in _DAPI.data if not (one.hematoxylin or one.annotations)]
    return replace(_DAPI, data=sets).split(bench.data)


def fit(bench: Workbench) -> None:
    model = fit_compositional([own for own, _ in _split(bench).training["pairs"]])
    header = model.header | {"licence": _DAPI.licence}
    write_model(model_path("compositional"), replace(model, header=header))


def _with_help(model: CompositionalModel, example: Example) -> Iterator[np.ndarray]:
    """Labels for each of `_STEPS`."""
    maps, truth = model.predict(example.image[None]).maps[0], example.labels
    objects = model.objects(maps[0])
    yield (found := model.detect(maps)[0])
    yield decompose(objects, maps[0], model.tolerance_px)
    nearest = ndimage.distance_transform_edt(truth == 0, None, False, True)
    touching = np.isin(objects, objects[truth > 0])
    yield np.where(touching, truth[*nearest], truth.max() + objects) * (found > 0)
    maps[0] = ndimage.gaussian_filter((truth > 0) - 0.5, 0.5)
    yield model.detect(maps)[0]


def errors(bench: Workbench) -> None:
    model, rows = CompositionalModel(read_model(model_path("compositional"))), []
    for name, examples in _split(bench).validation.items():
        scores = [
            [score(one.labels, found) for found in _with_help(model, one)]
            for one in (example.at_mpp(model.mpp) for example in examples)
        ]
        means = [mean_scores(step)["aji"] for step in zip(*scores, strict=True)]
        rows.append([name.partition("/")[0], *means])
    print_table(["AJI", *_STEPS], rows)


def main() -> None:
    parser, jobs = argparse.ArgumentParser(description=__doc__), {"fit": fit, "errors": errors}
    parser.add_argument("job", choices=jobs)
    bench, arguments = parse(parser)
    jobs[arguments.job](bench)


if __name__ == "__main__":
    main()
