"""The names that users give to types."""

from collections.abc import Iterable

from ostrich.cell_types.rules import RuleError
from ostrich.cell_types.scores import UNCLASSIFIED

MOST_TYPES, LONGEST_NAME = 50, 100


def type_names(stated: Iterable[str]) -> list[str]:
    names = [" ".join(name.split()) for name in stated]
    keys = [name.casefold() for name in names]
    if not 0 < len(names) <= MOST_TYPES:
        raise RuleError(f"there may be 1 to {MOST_TYPES} types, not {len(names)}")
    for name, key in zip(names, keys, strict=True):
        if not 0 < len(name) <= LONGEST_NAME:
            raise RuleError(f"a type's name has 1 to {LONGEST_NAME} characters")
        if keys.count(key) > 1:
            raise RuleError(f"the type {name!r} stands twice; join its rules with `or`")
        if key == UNCLASSIFIED.casefold():
            raise RuleError(f"{name!r} stands for nuclei of no type, and cannot name one")
    return names
