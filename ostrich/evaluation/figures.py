"""How far the figures that users publish lie from those of the annotations."""

import numpy as np
from numpy.typing import NDArray

from ostrich import stains
from ostrich.cell_types.rules import Rule, RuleError, parse_rule
from ostrich.datasets.examples import Example
from ostrich.errors import SettingsError
from ostrich.evaluation.metrics import AREA_ERROR, POSITIVE_ERROR, Scores

_MEANS = {"hematoxylin_mean": 0, "eosin_mean": 1, "dab_mean": 1}


def positive_rule(text: str, modality: str) -> Rule:
    """An example holds only what a model sees, so a rule can compare no more than that."""
    known = ["area_um2", *(_MEANS if modality == "brightfield" else ())]
    try:
        rule = parse_rule(text.lower().replace(": mean", "_mean"), graded=True)
        if unknown := set(rule.names()) - {*known}:
            raise RuleError(f"it names {min(unknown)!r}")
    except RuleError as error:
        raise SettingsError(
            f"--positive cannot be {text!r}: {error}. Give a rule on {', '.join(known)}."
        ) from error
    return rule


def _columns(example: Example, labels: NDArray, names: list[str]) -> dict[str, NDArray]:
    """Of the nuclei that lie mostly where the annotator looked."""
    inside = labels > 0
    owners = np.unique(labels[inside], return_inverse=True)[1]
    sizes = np.bincount(owners)
    columns = {"area_um2": sizes * example.mpp**2}
    if means := _MEANS.keys() & names:
        mixing = (stains.HDAB if "dab_mean" in means else stains.HE).mixing()
        amounts = stains.optical_density(example.image[inside]) @ np.linalg.inv(mixing)
        columns |= {one: np.bincount(owners, amounts[:, _MEANS[one]]) / sizes for one in means}
    known = np.bincount(owners, example.labels[inside] >= 0) > sizes / 2
    return {name: values[known] for name, values in columns.items()}


def figure_errors(example: Example, found: NDArray, rule: Rule | None) -> Scores:
    """The marked positive fraction is that of points so classed, or of the rule on outlines."""
    names, classes = rule.names() if rule else [], example.points.classes
    marked, own = (_columns(example, one, names) for one in (example.labels, found))
    is_outlined = example.complete and len(marked["area_um2"]) and not len(example.bare_points)
    errors: Scores = {}
    if not len(own["area_um2"]):
        return errors
    if is_outlined:
        errors[AREA_ERROR] = float(own["area_um2"].mean() / marked["area_um2"].mean() - 1)
    truth = classes[np.isin(classes, ("positive", "negative"))] == "positive"
    if rule and (len(truth) or is_outlined):
        truth = truth if len(truth) else rule.truth(marked)
        errors[POSITIVE_ERROR] = float(rule.truth(own).mean() - truth.mean())
    return errors
