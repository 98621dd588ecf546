"""Judges a model as it ships, in int8 and in patches, on groups that it is not trained on."""

import math
from dataclasses import replace
from statistics import mean

import numpy as np
from numpy.typing import NDArray

from ostrich.datasets.examples import Example
from ostrich.evaluation.metrics import COUNT_ERROR, OUTLINE_ERROR, Scores
from ostrich.evaluation.scoring import score_model
from ostrich.models.cpu import CpuGenerator
from ostrich.models.model import Prediction
from ostrich.models.spec import BINARY, DISTANCE, OFFSETS, Thresholds
from ostrich.models.storage import ModelFile

Validation = dict[str, list[Example]]
_COUNT_WEIGHT = 0.1  # a count that is a tenth off weighs as much as 0.01 of PQ
_LEAST_GAIN = 0.0003  # for a threshold to move; the inverse of the nuclei's number, if that is more
_PROMINENCES = {
    BINARY: (),
    DISTANCE: (0.08, 0.12, 0.17, 0.24, 0.32, 0.42),
    OFFSETS: (0.02, 0.05, 0.1, 0.17, 0.3, 0.5, 0.8, 1.2, 1.8),
}
_SCORES = 0.5, 0.58, 0.62, 0.66, 0.7, 0.74, 0.78, 0.82, 0.86
_AREAS_UM2 = 2.0, 3.5, 5.0, 6.5, 8.0
_GROWTH_STEP, _AREA_TOLERANCE = 0.2, 0.01


def validate(file: ModelFile, validation: Validation) -> dict[str, Scores]:
    model = CpuGenerator(file)
    return {name: score_model(model, examples) for name, examples in validation.items()}


def says(validation: Validation) -> dict[str, float]:
    """Each set's share in a choice, by the root of its nuclei: a small set's score is less sure."""
    roots = {name: math.sqrt(1 + sum(one.count for one in own)) for name, own in validation.items()}
    return {name: root / sum(roots.values()) for name, root in roots.items()}


def merit(scores: dict[str, Scores], shares: dict[str, float], choose_by: str) -> float:
    """One number for all sets. A set of points stands in with what it has."""

    def worth(own: Scores) -> float:
        score = next(own[name] for name in (choose_by, "point_f1", "point_recall") if name in own)
        return score - _COUNT_WEIGHT * min(abs(own.get(COUNT_ERROR, 0)), 1)

    return sum(shares[name] * worth(own) for name, own in scores.items())


class _Remembering(CpuGenerator):
    """Runs the network once for each patch, however often that is decoded."""

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self._maps: dict[int, Prediction] = {}

    def run(self, patches: NDArray[np.uint8]) -> Prediction:
        if (key := hash(patches.tobytes())) not in self._maps:
            self._maps[key] = super().run(patches)
        return self._maps[key]._replace(maps=self._maps[key].maps.copy())


def _with_fitting_growth(model: _Remembering, validation: Validation) -> Thresholds:
    """Annotators differ in how tightly they draw. This puts the area at the mean of the sets."""
    outlined = [own for own in validation.values() if any(one.labels.max() > 0 for one in own)]

    def error(thresholds: Thresholds) -> float:
        model.thresholds = thresholds
        scores = [score_model(model, own) for own in outlined]
        return mean([own[OUTLINE_ERROR] for own in scores if OUTLINE_ERROR in own] or [0])

    best = model.thresholds
    least = error(best)
    step = math.copysign(_GROWTH_STEP, -least)
    while abs(least) > _AREA_TOLERANCE and abs(growth := round(best.growth + step, 2)) <= 1:
        tried = replace(best, growth=growth)
        if abs(left := error(tried)) >= abs(least):
            break
        best, least = tried, left
    return best


def search_thresholds(file: ModelFile, validation: Validation, choose_by: str) -> Thresholds:
    """Moves one threshold at a time, step by step, while that pays.

    But for the growth, only sets with every nucleus marked have a say, since the others reward
    finding too many.
    """
    model = _Remembering(file)
    judges = {name: own for name, own in validation.items() if all(one.complete for one in own)}
    least = max(_LEAST_GAIN, 1 / (1 + sum(one.count for own in judges.values() for one in own)))
    merits: dict[Thresholds, float] = {}
    shares = says(judges)

    def judged(thresholds: Thresholds) -> float:
        if thresholds not in merits:
            model.thresholds = thresholds
            scores = {name: score_model(model, own) for name, own in judges.items()}
            merits[thresholds] = merit(scores, shares, choose_by)
        return merits[thresholds]

    best = _with_fitting_growth(model, validation)
    ladders = {
        "prominence": _PROMINENCES[model.map_channels],
        "min_score": _SCORES,
        "min_area_um2": _AREAS_UM2,
    }
    for name, ladder in [*ladders.items()] * 2:
        now = getattr(best, name)
        for values in ([v for v in ladder if v > now], [v for v in reversed(ladder) if v < now]):
            for value in values:
                tried = replace(best, **{name: value})
                if judged(tried) > judged(best) + least:
                    best = tried
                elif judged(tried) < judged(best):
                    break
    return best
