"""Model files: safetensors with a JSON header. Loading one never runs code from it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
from numpy.typing import NDArray
from safetensors.numpy import save

from ostrich.atomic import writing
from ostrich.errors import ModelError
from ostrich.models.spec import HALO_PX, PATCH_PX

FORMAT = 3
# As in all files of the formats that lack them.
_UNSTATED = {"patch_px": PATCH_PX, "halo_px": HALO_PX, "detail": 1, "gamma": 1.0, "licence": ""}


@dataclass(frozen=True)
class ModelFile:
    kind: str
    header: dict[str, Any]  # holds at least `mpp` and `channels`
    arrays: dict[str, NDArray]


def write_model(path: Path, model: ModelFile) -> None:
    header = {"format": FORMAT, "kind": model.kind} | model.header
    with writing(path) as unfinished:
        unfinished.write_bytes(save(model.arrays, {"ostrich": json.dumps(header)}))


def read_model(path: Path) -> ModelFile:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()["ostrich"])
            version, kind = header.pop("format"), header.pop("kind")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise ModelError(
            f"{path}: not an Ostrich model ({error}). "
            "Give the model.safetensors that training wrote."
        ) from error
    if version > FORMAT:
        raise ModelError(f"{path}: a newer Ostrich wrote this model. Upgrade Ostrich to use it.")
    return ModelFile(kind, _UNSTATED | header, arrays)
