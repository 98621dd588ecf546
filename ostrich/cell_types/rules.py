"""Rules such as `CD3_cell_mean > 20 and not CD8_membrane_mean > 15`. They are never run as code."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ostrich.errors import SettingsError

MAX_CHARACTERS, MAX_DEPTH = 2000, 20
UNKNOWN = 0.5  # between false and true, so `and` is the least, `or` the most, `not` the rest to 1
_SIGNS = {
    ">=": operator.ge,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    "<": operator.lt,
}
_TYPOGRAPHY = str.maketrans({"≥": ">=", "≤": "<=", "≠": "!=", "−": "-", "“": '"', "”": '"'})
_SIGN = "|".join(_SIGNS)
_NUMBER = r"[-+]?(?:\d+(?:[.,]\d*)?|\.\d+)(?:e[-+]?\d+)?"
_WORD = r"(?<![^\s()])(?:and|or|not)(?![^\s()])"

Values = Mapping[str, NDArray[np.float64]]


class RuleError(SettingsError):
    """Its message is the cause alone."""


@dataclass(frozen=True)
class Comparison:
    name: str
    sign: str
    thresholds: tuple[float, ...]  # one, or three for grades

    def comparisons(self) -> list[Comparison]:
        return [self]

    def names(self) -> list[str]:
        return [self.name]

    def grades(self, values: Values) -> NDArray[np.float64]:
        """How many thresholds each value passes, and NaN where it is missing."""
        own = values[self.name]
        passed = np.sum([_SIGNS[self.sign](own, one) for one in self.thresholds], 0)
        return np.where(np.isnan(own), np.nan, passed)

    def truth(self, values: Values) -> NDArray[np.float64]:
        return np.nan_to_num(np.minimum(self.grades(values), 1), nan=UNKNOWN)

    def worded(self, title: Callable[[str], str]) -> str:
        return " ".join([title(self.name), self.sign, *(f"{one:.15g}" for one in self.thresholds)])

    def __str__(self) -> str:
        return self.worded(_quoted)


@dataclass(frozen=True)
class Joined:
    word: str  # and, or, not
    parts: tuple[Rule, ...]

    def comparisons(self) -> list[Comparison]:
        return [one for part in self.parts for one in part.comparisons()]

    def names(self) -> list[str]:
        return [one.name for one in self.comparisons()]

    def truth(self, values: Values) -> NDArray[np.float64]:
        truths = (part.truth(values) for part in self.parts)
        if self.word == "not":
            return 1 - next(truths)
        return reduce(np.minimum if self.word == "and" else np.maximum, truths)

    def worded(self, title: Callable[[str], str]) -> str:
        loose = ("or", self.word) if self.word != "not" else ("and", "or", "not")
        texts = [
            f"({text})" if isinstance(one, Joined) and one.word in loose else text
            for one in self.parts
            for text in [one.worded(title)]
        ]
        return f"not {texts[0]}" if self.word == "not" else f" {self.word} ".join(texts)

    def __str__(self) -> str:
        return self.worded(_quoted)


Rule = Comparison | Joined


def is_graded(rule: Rule) -> bool:
    return isinstance(rule, Comparison) and len(rule.thresholds) > 1


def parse_rule(text: str, *, graded: bool = False) -> Rule:
    """With `graded`, a rule of one comparison may have three thresholds."""
    if len(text) > MAX_CHARACTERS:
        raise RuleError(f"it has over {MAX_CHARACTERS:,} characters")
    parser = _Parser(" ".join(text.translate(_TYPOGRAPHY).split()))
    rule = parser.joined("or", 0)
    if parser.rest:
        raise RuleError(f"`and`, `or` or the end must come before {parser.rest!r}")
    if parser.has_grades and not (graded and is_graded(rule)):
        raise RuleError("three thresholds are for `positive` alone, with no `and`, `or` or `not`")
    return rule


def _quoted(name: str) -> str:
    """Only if it must be."""
    quote = next(one for one in "\"'`" if one not in name)
    is_odd = re.search(rf"[<>=]|^[(\"'`]|{_WORD}", name, re.IGNORECASE) or _unpaired(name)
    return f"{quote}{name}{quote}" if is_odd else name


def _unpaired(text: str) -> bool:
    """Whether its brackets fail to pair up."""
    depths = np.cumsum([0, *((one == "(") - (one == ")") for one in text)])
    return bool(depths.min() < 0 or depths[-1])


class _Parser:
    def __init__(self, text: str) -> None:
        self.rest, self.has_grades = text, False

    def take(self, pattern: str) -> str:
        found = re.match(pattern, self.rest, re.IGNORECASE)
        self.rest = self.rest[found.end() :].lstrip() if found else self.rest
        return found[0] if found else ""

    def joined(self, word: str, depth: int) -> Rule:
        parts: list[Rule] = []
        while not parts or self.take(rf"{word}(?![^\s(])"):
            parts.append(self.joined("and", depth) if word == "or" else self.single(depth))
        return parts[0] if len(parts) == 1 else Joined(word, tuple(parts))

    def single(self, depth: int) -> Rule:
        if depth > MAX_DEPTH:
            raise RuleError(f"it nests over {MAX_DEPTH} deep")
        if self.take(r"not(?![^\s(])"):
            return Joined("not", (self.single(depth + 1),))
        # Brackets that close before the sign belong to a name, as in `(Opal 520) CD8_mean > 3`.
        before_sign = re.split("[<>=\"`]|(?<![^ (])'", self.rest)[0]
        if _unpaired(before_sign) and self.take(r"\("):
            inner = self.joined("or", depth + 1)
            if not self.take(r"\)"):
                raise RuleError("a bracket is not closed")
            return inner
        name, sign = self.name(), self.take(_SIGN)
        if not sign:
            raise RuleError(f"{name!r} must be followed by one of {' '.join(_SIGNS)}")
        return Comparison(name, sign, self.thresholds(f"{name} {sign}", sign))

    def name(self) -> str:
        if name := self.take(r"([\"'`])(?:(?!\1).)+\1")[1:-1]:
            if all(quote in name for quote in "\"'`"):
                raise RuleError(f"{name!r} has too many kinds of quote")
            return name
        name = self.take(r"(?:[^<>=!\"`]|!(?!=))*").strip()
        if not name or re.match(rf"{_WORD}|{_NUMBER}$", name, re.IGNORECASE):
            raise RuleError(f"a column's name must come before {name + self.rest or 'the end'!r}")
        if _unpaired(name) or re.search(rf"_.*{_WORD}", name, re.IGNORECASE):
            raise RuleError(f"{name!r} lacks a comparison or a bracket; if it is a name, quote it")
        return name

    def thresholds(self, before: str, sign: str) -> tuple[float, ...]:
        texts: list[str] = []
        for word in re.split(r"[,;]? |;", self.take(r"(?:[-+\d.,; ]|(?<=[\d.])e)*").strip()):
            is_list = word.count(",") > 1 or ("," in word and "." in word)
            texts += word.split(",") if is_list else [word]
        if not all(re.fullmatch(_NUMBER, one, re.IGNORECASE) for one in texts):
            raise RuleError(f"a number must follow {before!r}")
        if unclear := [one for one in texts if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", one)]:
            raise RuleError(f"{unclear[0]} may have a decimal comma or a thousands separator")
        numbers = tuple(float(one.replace(",", ".")) for one in texts)
        if len(numbers) not in (1, 3) or not all(map(math.isfinite, numbers)):
            raise RuleError(f"one number, or three for grades, must follow {before!r}")
        if not all(sign[0] in "<>" and _SIGNS[sign[0]](b, a) for a, b in pairwise(numbers)):
            raise RuleError("three thresholds must rise after >, and fall after <")
        self.has_grades |= len(numbers) > 1
        return numbers
