"""Learns a classifier from labelled nuclei, and judges it on those that it was not given."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import f_classif
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier

from ostrich.blas import one_blas_thread
from ostrich.cell_types.classifier import Inputs, logits

_FOLDS, _ENOUGH_FOR_A_NETWORK = 5, 1500
_TEMPERATURES = 0.33, 5
Layers = list[NDArray]
Learner = Callable[[NDArray, NDArray, NDArray], Layers]  # from inputs, kinds and weights


@dataclass(frozen=True)
class Labels:
    """A row for each nucleus."""

    columns: NDArray
    appearance: NDArray
    kinds: NDArray[np.int64]  # from 0
    groups: NDArray  # its slide

    def take(self, rows: NDArray) -> Labels:
        return Labels(*(one[rows] for one in vars(self).values()))

    @classmethod
    def joined(cls, parts: list[Labels]) -> Labels:
        return cls(*map(np.concatenate, zip(*(vars(one).values() for one in parts), strict=True)))


@dataclass(frozen=True)
class Fit:
    inputs: Inputs
    layers: Layers
    guesses: NDArray[np.int64] | None = None  # for each label, from the folds that held it out
    by_slide: bool = False  # whether those were whole slides


def _layer(weights: NDArray, bias: NDArray) -> NDArray:
    return np.vstack([weights, bias])


def _one_for_each(layer: NDArray) -> NDArray:
    """scikit-learn gives two classes a single logit."""
    return np.hstack([-layer, layer]) / 2 if layer.shape[1] == 1 else layer


def linear(x: NDArray, kinds: NDArray, weights: NDArray, *, c: float, focus: float) -> Layers:
    """`focus` shrinks the inputs that tell little alone, as most markers of a panel do."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")  # of inputs that never vary
        telling = np.nan_to_num(f_classif(x, kinds)[0], posinf=1e6).clip(1e-6, 1e6) ** focus
        gains = telling / np.sqrt(np.mean(telling**2))
        fit = LogisticRegression(C=c, max_iter=200).fit(x * gains, kinds, weights)
    return [_one_for_each(_layer((fit.coef_ * gains).T, fit.intercept_))]


def network(x: NDArray, kinds: NDArray, weights: NDArray, *, seed: int = 0) -> Layers:
    passes = int(np.clip(400_000 / len(x), 3, 60))
    fit = MLPClassifier(
        (64,),
        alpha=0.1,
        batch_size=256,
        learning_rate_init=0.002,
        max_iter=passes,
        random_state=seed,
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fit.fit(x.astype(np.float32), kinds, weights)
    hidden, last = map(_layer, fit.coefs_, fit.intercepts_, strict=True)
    return [hidden, _one_for_each(last)]


def balanced(kinds: NDArray) -> NDArray[np.float64]:
    """Weights under which every class counts the same."""
    counts = np.bincount(kinds)
    return (len(kinds) / np.count_nonzero(counts) / np.maximum(counts, 1))[kinds]


def temperature(found: NDArray, kinds: NDArray, weights: NDArray) -> tuple[float, float]:
    """What held-out logits are to be divided by, and their cross-entropy then."""

    def loss(value: float) -> float:
        right = log_softmax(found / value, 1)[np.arange(len(kinds)), kinds]
        return -float(np.average(right, 0, weights))

    best = minimize_scalar(loss, bounds=_TEMPERATURES)
    return float(best.x), float(best.fun)


def cooled(fit: Fit, by: float) -> Fit:
    return replace(fit, layers=[*fit.layers[:-1], fit.layers[-1] / by])


def _folds(labels: Labels) -> tuple[NDArray[np.int64], bool]:
    """By slide, unless that would leave a fold's training without some class."""
    folds = np.unique(labels.groups, return_inverse=True)[1] % _FOLDS
    members = [np.flatnonzero(labels.kinds == kind) for kind in np.unique(labels.kinds)]
    if all(len(set(folds[rows])) > 1 for rows in members):
        return folds, True
    for rows in members:  # neighbours in the table are neighbours on the slide, and stay together
        folds[rows] = np.arange(len(rows)) * _FOLDS // len(rows)
    return folds, False


@one_blas_thread()
def fit_labels(labels: Labels) -> Fit:
    """The learner that does best on held-out labels. Each class needs two labels at least."""
    inputs, (folds, by_slide) = Inputs.fitted(labels.columns, labels.appearance), _folds(labels)
    x, kinds = inputs(labels.columns, labels.appearance), labels.kinds
    learners: list[Learner] = [
        partial(linear, c=c, focus=focus) for c in (0.03, 0.3) for focus in (0.25, 1)
    ]
    learners += [network] * (len(x) >= _ENOUGH_FOR_A_NETWORK)
    trials = []
    for learner in learners:
        found = np.empty((len(x), kinds.max() + 1))
        for held in (folds == fold for fold in np.unique(folds)):
            found[held] = logits(learner(x[~held], kinds[~held], balanced(kinds[~held])), x[held])
        trials.append((*temperature(found, kinds, balanced(kinds)), found.argmax(1), learner))
    by, _, guesses, learner = min(trials, key=lambda trial: trial[1])
    return cooled(Fit(inputs, learner(x, kinds, balanced(kinds)), guesses, by_slide), by)
