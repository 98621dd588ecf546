"""The difference between two groups, with its confidence interval."""

from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean, variance

CONFIDENCE = 0.95


@dataclass(frozen=True)
class Difference:
    """The second group's mean less the first's."""

    value: float
    interval: tuple[float, float] | None  # None if there are too few units
    counts: list[int]  # of the pairs, or of the units of each group


def difference(first: Mapping[str, float], second: Mapping[str, float]) -> Difference | None:
    """Paired, if most units of a group are in both. Else by Welch, without those that are."""
    from scipy.special import stdtrit

    both = sorted(first.keys() & second.keys())
    if 2 * len(both) > min(len(first), len(second)):
        samples = [[second[unit] - first[unit] for unit in both]]
    else:
        samples = [
            [sign * group[unit] for unit in sorted(group.keys() - both)]
            for sign, group in ((1, second), (-1, first))
        ]
    if not all(counts := list(map(len, samples))):
        return None
    value = sum(map(fmean, samples))
    if min(counts) < 2:
        return Difference(value, None, counts)
    errors = [variance(sample) / len(sample) for sample in samples]
    spread = sum(error**2 / (count - 1) for error, count in zip(errors, counts, strict=True))
    freedom = sum(errors) ** 2 / spread if spread else 1
    half = float(stdtrit(freedom, (1 + CONFIDENCE) / 2)) * sum(errors) ** 0.5
    return Difference(value, (value - half, value + half), counts)
