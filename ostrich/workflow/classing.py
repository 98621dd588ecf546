"""What the settings `types` and `positive` mean for one slide's table."""

from collections.abc import Iterable
from itertools import takewhile

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ostrich.cell_types.classifier import SHIPPED, Classifier, read_classifier
from ostrich.cell_types.rules import UNKNOWN, Comparison, Rule, is_graded, parse_rule
from ostrich.cell_types.scores import is_ignored
from ostrich.errors import SettingsError
from ostrich.models.catalogue import shipped_models
from ostrich.models.licences import is_non_commercial
from ostrich.results.columns import CLASS_COLUMNS, find_column, neighbour_columns, number_names
from ostrich.study.settings import NO_TYPES
from ostrich.study.task import Task
from ostrich.workflow.tiling import Decisions

_FOUND = "cell_type_probability"


def unclassed(names: Iterable[str]) -> list[str]:
    """The columns of a table that neither setting has a say in. They come first."""
    return list(takewhile(lambda name: name not in CLASS_COLUMNS, names))


def model_key(decisions: Decisions) -> str:
    """How a classifier names a model. A shipped one stays the same through releases."""
    return decisions.model if decisions.model in shipped_models() else decisions.model_hash


def numbers(piece: pa.Table, names: list[str]) -> NDArray[np.float64]:
    """(nucleus, column)"""
    columns = [piece[name].cast(pa.float64()).to_numpy() for name in names]
    return np.reshape(columns, (len(names), len(piece))).T


class _Bound:
    """A rule, and the column for each of its names."""

    def __init__(self, text: str, columns: list[str], setting: str) -> None:
        self.rule: Rule = parse_rule(text, graded=True)
        self.columns: dict[str, str] = {}
        for name in self.rule.names():
            if not (column := find_column(name, columns)):
                raise SettingsError(
                    f"it has no column {name!r}, which `{setting}` names. "
                    f"Use one of {', '.join(number_names(columns))}."
                )
            self.columns[name] = column

    def values(self, piece: pa.Table) -> dict[str, NDArray[np.float64]]:
        return dict(zip(self.columns, numbers(piece, [*self.columns.values()]).T, strict=True))


class Classing:
    """Making one checks the settings against the slide's `columns`."""

    def __init__(self, task: Task, decisions: Decisions, columns: list[str]) -> None:
        self.classifier = _classifier(task, decisions, columns)
        stated = task.types if isinstance(task.types, list) else []
        self._rules = [_Bound(text, columns, "types") for _, text in stated]
        self.types = self.classifier.classes if self.classifier else [name for name, _ in stated]
        self.needs = (
            self.classifier.columns
            if self.classifier
            else sorted({name for one in self._rules for name in one.columns.values()})
        )
        counted = (name for name in self.types if not is_ignored(name))
        added = [name for one in counted for name in neighbour_columns(one)]
        if taken := sorted(set(added) & set(columns)):
            raise SettingsError(f"a type would replace the column {taken[0]}. Rename that type.")
        known = columns + [_FOUND] * bool(self.classifier) + added
        self._positive = _Bound(task.positive, known, "positive") if task.positive else None

    def kinds(self, piece: pa.Table, appearance: NDArray | None) -> tuple[NDArray, NDArray]:
        """For each nucleus its place in `types`, or -1, and a classifier's probability of that."""
        if self.classifier and appearance is not None:
            found = self.classifier.probabilities(numbers(piece, self.needs), appearance)
            return found.argmax(1).astype(np.int8), found.max(1).round(3).astype(np.float32)
        holds = [one.rule.truth(one.values(piece)) == 1 for one in self._rules]
        return np.select(holds, range(len(holds)), -1).astype(np.int8), np.zeros(0, np.float32)

    def scored(self, piece: pa.Table) -> pa.Table:
        """With `positive`, and with `grade` if the rule has three thresholds."""
        if not self._positive:
            return piece
        rule, values = self._positive.rule, self._positive.values(piece)
        truth = rule.truth(values)
        piece = piece.append_column("positive", pa.array(truth == 1, mask=truth == UNKNOWN))
        if isinstance(rule, Comparison) and is_graded(rule):
            grades = pa.array(rule.grades(values), from_pandas=True).cast(pa.int8())
            piece = piece.append_column("grade", grades)
        return piece


def _classifier(task: Task, decisions: Decisions, columns: list[str]) -> Classifier | None:
    is_older = decisions.cell_um is None  # such results hold no appearance
    if task.types is None and decisions.reading.has_eosin and not is_older:
        name = "he" if is_non_commercial(decisions.model_licence) else "he-open"
        return read_classifier(SHIPPED / f"{name}.safetensors")
    if not isinstance(task.types, str) or task.types == NO_TYPES:
        return None
    found, about = read_classifier(task.types), f"the classifier {task.types}"
    if is_older:
        raise SettingsError(f"its results are too old for {about}. Set upgrade=redo.")
    if found.model not in ("", model_key(decisions)):
        learned = found.model if found.model in shipped_models() else f"of hash {found.model[:12]}"
        raise SettingsError(
            f"{about} learned from nuclei of the model {learned}, not of {decisions.model}. "
            "Set `model` to that, or train it again with this one as --from."
        )
    if found.cell_um not in (None, decisions.cell_um):
        raise SettingsError(
            f"{about} learned with cell_um={found.cell_um:g}, not {decisions.cell_um:g}. "
            "Set that, or train it again with --cell-um."
        )
    if missing := [name for name in found.columns if name not in columns]:
        raise SettingsError(
            f"it has no column {missing[0]!r}, which {about} needs. Train one on slides of this "
            f"stain or panel, which has {', '.join(number_names(columns))}."
        )
    return found
