"""A recipe: the data, the topology and the weights of the loss terms, read from YAML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from ostrich.datasets.split import DataSet, Split, read_split
from ostrich.errors import SettingsError
from ostrich.evaluation.metrics import METRICS
from ostrich.models.spec import ModelSpec, Topology, UNetTopology, topology_class
from ostrich.yaml_files import read_yaml

SHIPPED = Path(__file__).with_name("recipes")


@dataclass(frozen=True)
class Augmentation:
    """`zoom` is the largest factor either way. The others are shares of the patches."""

    zoom: float = 1.35
    warp: float = 0.5
    paste: float = 0.0
    edge: float = 0.1
    stain: float = 0.8
    fade: float = 0.25
    dab: float = 0.12
    litter: float = 0.0
    grey: float = 0.02
    blur: float = 0.3
    jpeg: float = 0.3


@dataclass(frozen=True)
class LossWeights:
    foreground: float = 1.0
    dice: float = 1.0
    distance: float = 12.0
    offsets: float = 3.0
    small: float = 3.0  # extra weight of the foreground in and around the smallest nuclei
    contact: float = 2.0  # extra weight of pixels between touching nuclei
    types: float = 1.0
    teacher: float = 0.5  # the share of each target that a teacher gives; with 0 it outlines points


@dataclass(frozen=True)
class UnpairedTerms:
    """Algorithm 1 of the Ostrich paper."""

    critic: float = 0.07
    ssim: float = 1.0  # λ1 at the start
    ssim_floor: float = 0.4  # the share of it that is left at the end
    embedding: int = 4  # the channels of z; with 0 there is no E
    hidden: int = 32  # the width of E, of the critic and of the layers that feed G
    learning_rate: float = 1e-3  # of those three
    drift: float = 0.5  # a penalty on the critic's square, which keeps it bounded


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Recipe:
    model: ModelSpec
    steps: int
    batch: int
    data: list[DataSet] = field(default_factory=list)
    licence: str = ""  # that the data demands of the weights
    augmentation: Augmentation = Augmentation()
    loss: LossWeights = LossWeights()
    patch_px: int = 128
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    seed: int = 0
    unpaired: UnpairedTerms | None = None
    validations: int = 4  # how often, over all steps
    choose_by: str = "pq"  # the validation score that picks the weights to keep
    patience: int = 0  # stop after this many validations without a better score; with 0, never
    pretrained: str = ""  # timm's name of the weights that a U-Net's encoder starts from
    compiled: bool = False  # takes a C++ compiler and a minute, and saves a quarter on a CPU

    def __post_init__(self) -> None:
        if self.patch_px % max(8, self.model.topology.stride_px) or self.choose_by not in METRICS:
            raise ValueError(f"`patch_px` is a multiple of 16, and `choose_by` one of {METRICS}")
        if min(self.steps, self.batch, self.validations) < 1 or not self.learning_rate > 0:
            raise ValueError("`steps`, `batch`, `validations` and `learning_rate` are above 0")
        if self.unpaired and not (
            isinstance(self.model.topology, Topology) and self.model.topology.map_channels < 3
        ):
            raise ValueError("`unpaired` needs a generator with 1 or 2 `map_channels`")
        if self.unpaired and self.model.gamma != 1:
            raise ValueError("`unpaired` draws images, which needs a `gamma` of 1")
        if self.pretrained and not isinstance(self.model.topology, UNetTopology):
            raise ValueError("`pretrained` is for a U-Net")

    def split(self, data: Path) -> Split:
        """Reads the sets from the folder `data`."""
        return read_split(self.data, data, self.model.topology.image_channels)


_RECIPE = TypeAdapter(Recipe)


def _lowered(fields: Any, origin: str, key: str = "") -> Any:
    """Keys may be in any letter case, except the names of columns. No number is negative."""
    if isinstance(fields, list):
        return [_lowered(one, origin, key) for one in fields]
    if isinstance(fields, dict) and key != "only":
        return {name.lower(): _lowered(one, origin, name.lower()) for name, one in fields.items()}
    if re.fullmatch(r"-[\d.]+(e.?\d+)?", str(fields)):
        raise SettingsError(f"{origin}: `{key}` cannot be {fields!r}. Give a number from 0.")
    return fields


def _complaints(error: ValidationError, fields: dict[str, Any]) -> Iterator[str]:
    """A topology is tried as each kind. Only what is wrong with the kind that was meant counts."""
    for one in error.errors():
        place = [part for part in one["loc"] if isinstance(part, str)]
        if place[:2] == ["model", "topology"] and len(place) > 2:
            meant = topology_class(fields["model"]["topology"])
            if ("UNet" in place.pop(2)) != (meant is UNetTopology):
                continue
        key = next((part for part in reversed(place) if part.isidentifier() and part != "int"), "")
        yield {
            "unexpected_keyword_argument": f"`{key}` is unknown",
            "missing": f"`{key}` is missing",
            "value_error": one["msg"].removeprefix("Value error, "),
        }.get(one["type"], f"`{key}` cannot be {one['input']!r}")


def parse_recipe(fields: dict[str, Any], origin: str) -> Recipe:
    try:
        return _RECIPE.validate_python(fields)
    except ValidationError as error:
        cause = next(_complaints(error, fields))
        raise SettingsError(
            f"{origin}: {cause}. Compare it with the recipes in {SHIPPED}."
        ) from error


def read_fields(name: str) -> dict[str, Any]:
    """The fields of a shipped recipe by its name, or of any other by its path."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.yaml")}
    if name not in shipped and not Path(name).is_file():
        names = ", ".join(sorted([*shipped, "compositional"]))
        raise SettingsError(f"{name}: no such recipe. Name one of {names}, or give a YAML file.")
    path = shipped.get(name, Path(name))
    fields = _lowered(read_yaml(path), name)
    for entry in fields.get("data") or ():
        if isinstance(entry, dict) and "annotations" in entry:
            entry["annotations"] = str(path.parent.absolute() / str(entry["annotations"]))
    like = fields.pop("like", None)
    if like not in (None, *shipped):
        raise SettingsError(f"{name}: `like` cannot be {like!r}. Name a shipped recipe.")
    return (read_fields(like) if like else {}) | fields


def read_recipe(name: str) -> Recipe:
    return parse_recipe(read_fields(name), name)
