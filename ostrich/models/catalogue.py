"""Finds a model's file by its name or path, without loading anything heavy."""

import hashlib
import os
from pathlib import Path

from ostrich.errors import ModelError

SHIPPED = Path(__file__).with_name("weights")
DEFAULT_MODELS = {"brightfield": "he", "fluorescence": "dapi"}
TRAINED_NAME = "model.safetensors"


def shipped_models() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.safetensors"))


def model_path(model: str | Path) -> Path:
    """The file of a shipped model, of a trained one, or of the one in a training folder."""
    if model in shipped_models():
        return SHIPPED / f"{model}.safetensors"
    path = Path(os.path.expanduser(model)).absolute()
    path = path / TRAINED_NAME if path.is_dir() else path
    if not path.is_file():
        raise ModelError(
            f"{model}: no such model. Set `model` to one of {', '.join(shipped_models())}, "
            "or to the path of a trained model."
        )
    return path


def model_hash(model: str | Path) -> str:
    return hashlib.sha256(model_path(model).read_bytes()).hexdigest()
