"""What a model's licence allows."""

from collections.abc import Iterable


def is_non_commercial(licence: str) -> bool:
    return "-NC" in licence.upper()


def strictest(licences: Iterable[str]) -> str:
    """That of a model which has learned from all of these."""
    return max(licences, key=lambda one: (is_non_commercial(one), one.startswith("CC BY"), one))
