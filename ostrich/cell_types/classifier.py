"""A classifier of nuclei: a few layers of numbers in a safetensors file, and no code."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import safetensors
from numpy.typing import NDArray
from safetensors.numpy import save

from ostrich.atomic import writing
from ostrich.errors import ModelError

FORMAT = 1
FILE = "types.safetensors"
SHIPPED = Path(__file__).with_name("weights")
MAX_BYTES = 50_000_000
_REACH = 6  # in standard deviations: a wilder input counts as this


@dataclass(frozen=True)
class Inputs:
    """Takes columns and appearance to numbers around 0. A missing value becomes the usual one."""

    scales: NDArray  # of the columns, above which they grow as logarithms
    means: NDArray
    spreads: NDArray

    @classmethod
    def fitted(cls, columns: NDArray, appearance: NDArray) -> Inputs:
        medians = np.ma.median(np.ma.masked_invalid(np.abs(columns)), 0) if columns.size else ()
        scales = np.ma.filled(np.ma.masked_less_equal(medians, 0), 1)
        joined = np.ma.masked_invalid(np.hstack([np.arcsinh(columns / scales), appearance]))
        spreads = np.ma.masked_less(joined.std(0), 1e-4).filled(np.inf)
        return cls(scales, joined.mean(0).filled(0), spreads)

    def __call__(self, columns: NDArray, appearance: NDArray) -> NDArray[np.float64]:
        joined = np.hstack([np.arcsinh(columns / self.scales), appearance], dtype=np.float64)
        return np.nan_to_num((joined - self.means) / self.spreads).clip(-_REACH, _REACH)


def logits(layers: list[NDArray], x: NDArray) -> NDArray[np.float64]:
    """A layer's last row is its bias."""
    for depth, layer in enumerate(layers):
        x = (np.maximum(x, 0) if depth else x) @ layer[:-1] + layer[-1]
    return x


@dataclass(frozen=True)
class Classifier:
    classes: list[str]
    model: str  # whose nuclei it learned from: a shipped name, a hash, or empty for any
    cell_um: float | None  # what its columns were measured with
    columns: list[str]
    appearance: list[str]
    inputs: Inputs
    layers: list[NDArray]

    def probabilities(self, columns: NDArray, appearance: NDArray) -> NDArray[np.float64]:
        found = logits(self.layers, self.inputs(columns, appearance))
        odds = np.exp(found - found.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def write(self, path: Path) -> None:
        header = {one.name: getattr(self, one.name) for one in fields(self)[:-2]}
        arrays = vars(self.inputs) | {str(n): one for n, one in enumerate(self.layers)}
        stored = {name: np.ascontiguousarray(one, np.float32) for name, one in arrays.items()}
        with writing(path) as unfinished:
            text = json.dumps({"format": FORMAT} | header)
            unfinished.write_bytes(save(stored, {"ostrich-types": text}))


def classifier_path(place: str | Path) -> Path:
    return Path(place, FILE) if Path(place).is_dir() else Path(place)


def read_classifier(place: str | Path) -> Classifier:
    path = classifier_path(place)
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES // 10**6} MB")
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["ostrich-types"])
            if header.pop("format") > FORMAT:
                raise ModelError(f"{path}: a newer Ostrich wrote it. Upgrade Ostrich to use it.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        return _checked(header, arrays)
    except (OSError, safetensors.SafetensorError, LookupError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path}: not a classifier of Ostrich ({error}). Set `types` to the folder that "
            "`ostrich train --recipe types` wrote, to rules by name, or to none."
        ) from error


def _checked(header: dict, arrays: Mapping[str, NDArray]) -> Classifier:
    inputs = Inputs(*(arrays[one.name] for one in fields(Inputs)))
    layers = [arrays[str(n)] for n in range(len(arrays) - len(fields(Inputs)))]
    found = Classifier(**header, inputs=inputs, layers=layers)
    tried = found.probabilities(
        *(np.ones((1, len(one))) for one in (found.columns, found.appearance))
    )
    if tried.shape != (1, len(found.classes)) or not np.isfinite(tried).all():
        raise ValueError("its numbers do not fit its classes")
    return found
