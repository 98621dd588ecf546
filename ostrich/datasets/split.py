"""Examples, divided into those that are trained on and those that judge the training."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ostrich.datasets.examples import Example
from ostrich.datasets.manifests import read_manifest
from ostrich.errors import DataError, SettingsError
from ostrich.models.spec import CELL_TYPES

USES, _MOST_LISTED = ("pairs", "images", "maps"), 50
Sets = list[tuple[list[Example], float]]  # each set's examples and its share of the patches


@dataclass(frozen=True)
class DataSet:
    manifest: str  # relative to the data folder
    share: float  # of the training patches; with 0, every group is for validation
    validation: list[str] | int = 0  # groups that are never trained on, or every nth group
    use: str = "pairs"  # or only its cell "types"; or, unpaired, only its "images" or its "maps"
    only: dict[str, str] | None = None  # keeps the rows with these values in these columns
    complete: bool = True  # whether every nucleus is marked
    hematoxylin: bool = False  # shows that stain of brightfield images as fluorescence
    annotations: str = ""  # their file, if `manifest` is a slide

    def __post_init__(self) -> None:
        if self.use not in (*USES, "types"):
            raise ValueError(f"`use` is one of {', '.join(USES)}, types")

    def validation_groups(self, groups: set[str]) -> set[str]:
        if not self.share:
            return groups
        if isinstance(self.validation, int):
            return set(sorted(groups)[:: self.validation] if self.validation else ())
        if unknown := set(self.validation) - groups:
            raise SettingsError(
                f"{self.manifest}: it has no group {min(unknown)!r}. Mend the recipe."
            )
        return set(self.validation)


@dataclass(frozen=True)
class Split:
    training: dict[str, Sets] = field(default_factory=lambda: {use: [] for use in USES})
    validation: dict[str, list[Example]] = field(default_factory=dict)

    def add(self, entry: DataSet, examples: list[Example]) -> None:
        held = entry.validation_groups({example.group for example in examples})
        examples = [replace(one, complete=one.complete and entry.complete) for one in examples]
        kept = [example for example in examples if example.group not in held]
        if entry.share and not any(one.count or entry.annotations for one in kept):
            raise DataError(
                f"{entry.manifest}: no nucleus is left to train on. Add labelled images."
            )
        if entry.use == "types":
            kept = [replace(one, labels=np.full_like(one.labels, -1)) for one in kept]
        if entry.share:
            self.training[entry.use.replace("types", "pairs")].append((kept, entry.share))
        if held and entry.use != "types":
            self.validation[entry.manifest] = [one for one in examples if one.group in held]

    @property
    def trained(self) -> list[Example]:
        return [one for sets in self.training.values() for own, _ in sets for one in own]

    @property
    def typed(self) -> bool:
        """Whether any nucleus that is trained on has a cell type."""
        return any(np.isin(one.points.classes, CELL_TYPES).any() for one in self.trained)


def read_split(entries: Iterable[DataSet], data: Path, channels: int) -> Split:
    """The sets that a recipe lists, from the folder `data`."""
    split = Split()
    for entry in entries:
        path = data / entry.manifest
        if entry.annotations:
            from ostrich.datasets.labelled import read_slides  # manifests need no slide reader

            examples = [one.example for one in read_slides(path, Path(entry.annotations))]
        else:
            examples = read_manifest(path, channels, entry.only, hematoxylin=entry.hematoxylin)
        split.add(entry, examples)
    return split


def held_out(groups: set[str]) -> set[str]:
    """Every fifth group, and at least one."""
    return set(sorted(groups, reverse=True)[::5])


def chosen_groups(names: list[str], examples: list[Example]) -> set[str]:
    """Those that a user names, with or without a file's ending, in any letter case."""
    groups, chosen = {one.group for one in examples if one.count}, set()
    for name in names:
        fitting = {one for one in groups if name.casefold() in _spellings(one)}
        if not fitting:
            raise SettingsError(
                f"--hold-out: no slide or group with marks is called {name!r}. "
                f"Name some of {', '.join(sorted(groups)[:_MOST_LISTED])}."
            )
        chosen |= fitting
    if chosen == groups:
        raise SettingsError("--hold-out: nothing would be left to train on. Name fewer.")
    return chosen


def _spellings(group: str) -> set[str]:
    path = Path(group.casefold())
    return {group.casefold(), path.name, path.stem, path.name.partition(".")[0]}


def own_split(examples: list[Example], names: list[str] | None = None) -> Split:
    """Holds out those named, or else slides; of one slide, boxes; of one box, its last quarter."""
    split = Split()
    if names:
        split.add(DataSet("your data", 1, sorted(chosen_groups(names, examples))), examples)
        return split
    if len({one.group for one in examples if one.count}) == 1:
        examples = [replace(one, group=str(n)) for n, one in enumerate(examples)]
    marked = [one for one in examples if one.count]
    if len(marked) == 1:
        [whole] = marked
        rows = np.append(np.nonzero(whole.labels > 0)[0], whole.bare_points.pixels[:, 0])
        cut = int(np.percentile(rows, 75)) + 1
        marked = [
            replace(whole.rows(0, cut), group="upper"),
            replace(
                whole.rows(cut, len(whole.labels)),
                group="z lower",
                name=f"the last quarter of {whole.name}",
            ),
        ]
        examples = [one for one in examples if one is not whole] + marked
    split.add(DataSet("your data", 1, sorted(held_out({one.group for one in marked}))), examples)
    return split
