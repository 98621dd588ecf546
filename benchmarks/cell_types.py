"""Fits the shipped classifiers of cell types, and judges them on validation data.

python -m benchmarks.cell_types fit       # writes ostrich/cell_types/weights/
python -m benchmarks.cell_types validate  # held-out images, and each data set left out
python -m benchmarks.cell_types curve     # accuracy against the number of a user's labels
"""

import argparse
import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.workbench import Workbench, parse, print_table
from ostrich.cell_types.classifier import SHIPPED, Classifier, Inputs, read_classifier
from ostrich.cell_types.fitting import Fit, Labels, cooled, fit_labels, network, temperature
from ostrich.datasets.classed import manifest_slides, read_classed
from ostrich.errors import SlideError
from ostrich.models.catalogue import model_hash
from ostrich.models.spec import CELL_TYPES
from ostrich.nuclei.appearance import APPEARANCE
from ostrich.study.task import Task
from ostrich.training.recipe import read_fields
from ostrich.workflow.labelling import labelled_nuclei

WEIGHTS = {"brca-m2c": 1.0, "consep": 0.4, "monusac": 0.1}  # the last marks no stromal nucleus
LEARNS = {"he": (("he", "he-large"), [*WEIGHTS]), "he-open": (("he-open",), ["brca-m2c"])}
_MAPS = np.array([name.startswith("map_") for name in APPEARANCE])
_COPIES, _SKIN = 6, "CMU-1-Small-Region.svs"


def measured(bench: Workbench, model: str, name: str) -> tuple[Labels, Labels]:
    """A set's marked nuclei as a model finds them: to learn from, and the recipe's held-out ones.

    Each image is a group.
    """
    kept = bench.work / "types" / f"{name}-{model_hash(model)[:12]}.pickle"
    if not kept.exists():
        manifest, parts = f"{name}/train/manifest.csv", ([], [])
        [stated] = (one for one in read_fields("he")["data"] if one["manifest"] == manifest)
        for slide in manifest_slides(bench.data / manifest):
            if not len((marks := slide.numbered([*CELL_TYPES])).kinds):
                continue
            task = Task(slide.name, str(slide.path), "", [], model, own_mpp=slide.mpp, stain="he")
            try:
                labels, _ = labelled_nuclei(task, marks, slide.name, 1, 1)
            except SlideError:  # a crop of a few nuclei
                continue
            parts[slide.group in stated.get("validation", ())].append(labels)
        kept.parent.mkdir(parents=True, exist_ok=True)
        kept.write_bytes(pickle.dumps([own and Labels.joined(own) for own in parts]))
    return pickle.loads(kept.read_bytes())


def skin(bench: Workbench, model: str) -> Labels:
    """Model-labelled epidermis and dermis, since no set has squamous epithelium."""
    [slide], _ = read_classed(bench.data / "slides" / _SKIN, Path(__file__).with_name("labels"))
    task = Task(slide.name, str(slide.path), "", [], model)
    return labelled_nuclei(task, slide.numbered([*CELL_TYPES]), slide.name, 1, 1)[0]


def restained(labels: Labels, random: np.random.Generator) -> NDArray:
    """As other laboratories might stain and fix them. Half lose the maps, as some models do."""
    appearance = labels.appearance.astype(np.float32)
    groups = np.unique(labels.groups, return_inverse=True)[1] * 16 + random.integers(
        16, size=len(appearance)
    )

    def draw(spread: float) -> NDArray:
        return random.normal(0, spread, groups.max() + 1)[groups]

    strength, blue, pink, size = draw(0.2), draw(0.15), draw(0.25), draw(0.04)
    shifts = {"size": 2 * size, "length": size, "width": size, "count": -2 * size}
    for colour, of_pink in (("red", 0.3), ("green", 1), ("blue", 0.8)):
        tint = strength + draw(0.07)
        shifts[f"nucleus_{colour}"] = tint + blue + 0.2 * of_pink * pink
        shifts[f"ring_{colour}"] = tint + of_pink * pink + (1 - of_pink) * blue
    sharpness = np.exp(draw(0.15))
    for n, name in enumerate(APPEARANCE):
        appearance[:, n] += next((one for key, one in shifts.items() if name.startswith(key)), 0)
        appearance[:, n] *= sharpness if "grain" in name or "speckle" in name else 1
    appearance[:, _MAPS] *= (random.random(len(appearance)) < 0.5)[:, None]
    return appearance


def fitted(sets: list[tuple[Labels, float]]) -> Fit:
    random, labels = np.random.default_rng(0), Labels.joined([one for one, _ in sets])
    weights = np.concatenate([np.full(len(one.kinds), weight) for one, weight in sets])
    appearance = np.vstack([restained(labels, random) for _ in range(_COPIES)])
    inputs = Inputs.fitted(none := np.zeros((len(appearance), 0)), appearance)
    x, kinds = inputs(none, appearance), np.tile(labels.kinds, _COPIES)
    return Fit(inputs, network(x, kinds, np.tile(weights, _COPIES)))


def shipped_form(fit: Fit) -> Classifier:
    return Classifier([*CELL_TYPES], "", None, [], [*APPEARANCE], fit.inputs, fit.layers)


def probabilities(classifier: Classifier, labels: Labels) -> NDArray:
    return classifier.probabilities(labels.columns[:, :0], labels.appearance)


def fit(bench: Workbench) -> None:
    for title, (models, names) in LEARNS.items():
        sets = [(measured(bench, model, name), WEIGHTS[name]) for model in models for name in names]
        learned = [(trained, weight) for (trained, _), weight in sets]
        found = fitted(learned + [(skin(bench, one), 1) for one in models if title == "he"])
        held = Labels.joined([own for (_, own), _ in sets if own])
        logits = np.log(probabilities(shipped_form(found), held))
        by, _ = temperature(logits, held.kinds, np.ones(len(logits)))
        shipped_form(cooled(found, by)).write(SHIPPED / f"{title}.safetensors")


def judged(classifier: Classifier, labels: Labels) -> list[object]:
    """Of the marked nuclei that were found."""
    found = probabilities(classifier, labels)
    guesses, sure, kinds = found.argmax(1), found.max(1), labels.kinds
    balanced = np.mean([np.mean(guesses[kinds == kind] == kind) for kind in np.unique(kinds)])
    gaps = np.bincount((10 * sure).astype(int), sure - (guesses == kinds))
    images = [labels.groups == one for one in np.unique(labels.groups)]
    errors = np.array(
        [
            [np.mean(guesses[own] == kind) - np.mean(kinds[own] == kind) for kind in range(3)]
            for own in images
        ]
    )
    biases = [f"{one.mean():+.3f} ± {one.std():.3f}" for one in errors.T]
    return [float(balanced), float(np.abs(gaps).sum() / len(kinds)), *biases]


def validate(bench: Workbench) -> None:
    def without_maps(labels: Labels) -> Labels:
        return replace(labels, appearance=labels.appearance * ~_MAPS)

    def rows() -> object:
        for title, (models, names) in LEARNS.items():
            classifier = read_classifier(SHIPPED / f"{title}.safetensors")
            for model in models:
                for name in WEIGHTS:
                    trained, held = measured(bench, model, name)
                    if name not in names:
                        whole = Labels.joined([trained, *filter(None, [held])])
                        yield [model, f"{name}, never seen", *judged(classifier, whole)]
                    elif held:
                        yield [model, f"{name}, held-out images", *judged(classifier, held)]
        for left_out in WEIGHTS:  # the network's maps have learned from all sets
            sets = {name: measured(bench, "he", name)[0] for name in WEIGHTS}
            unseen = without_maps(sets.pop(left_out))
            others = shipped_form(fitted([(one, WEIGHTS[name]) for name, one in sets.items()]))
            yield ["he, without its maps", f"{left_out}, left out", *judged(others, unseen)]

    header = ["Model", "Set", "Balanced accuracy", "Calibration error", *CELL_TYPES]
    print_table(header, rows())


def curve(bench: Workbench) -> None:
    from matplotlib.figure import Figure

    (trained, held), counts = measured(bench, "he", "brca-m2c"), [12, 24, 51, 99, 201, 501, 2001]
    figure = Figure((6, 3.5), layout="constrained")
    axes, table = figure.subplots(), []
    for title, keep in (
        ("With the model's maps of types", True),
        ("Without, as for new classes", ~_MAPS),
    ):
        scores = np.zeros((len(counts), 10))
        for place, seed in np.ndindex(scores.shape):
            random = np.random.default_rng(seed)
            slides = np.isin(
                trained.groups, random.choice(np.unique(trained.groups), 10 + counts[place] // 50)
            )
            members = (np.flatnonzero(slides & (trained.kinds == kind)) for kind in range(3))
            few = trained.take(
                np.concatenate([random.permutation(one)[: counts[place] // 3] for one in members])
            )
            found = fit_labels(replace(few, appearance=few.appearance * keep))
            classifier = replace(shipped_form(found), columns=[""] * few.columns.shape[1])
            guesses = classifier.probabilities(held.columns, held.appearance * keep).argmax(1)
            scores[place, seed] = np.mean(
                [np.mean(guesses[held.kinds == k] == k) for k in range(3)]
            )
        axes.errorbar(counts, scores.mean(1), scores.std(1), marker="o", capsize=3, label=title)
        table.append([title, *scores.mean(1).tolist()])
    axes.set(xscale="log", xlabel="Labelled nuclei", ylabel="Balanced accuracy on other patients")
    axes.set_xticks(
        [12, 25, 50, 100, 200, 500, 2000], ["12", "25", "50", "100", "200", "500", "2,000"]
    )
    axes.legend()
    figure.savefig("docs/images/labels.png", dpi=110)
    print_table(["Labels", *map(str, counts)], table)


def main() -> None:
    parser, jobs = argparse.ArgumentParser(description=__doc__), (fit, validate, curve)
    parser.add_argument("job", choices=[job.__name__ for job in jobs])
    bench, arguments = parse(parser)
    next(job for job in jobs if job.__name__ == arguments.job)(bench)


if __name__ == "__main__":
    main()
