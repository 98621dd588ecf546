"""Paths as users write them."""

import os
from pathlib import Path
from typing import Any

from ostrich.cell_types.classifier import read_classifier
from ostrich.errors import ModelError, SettingsError
from ostrich.models.catalogue import model_path, shipped_models
from ostrich.study.settings import NO_TYPES


def absolute(path: str, base: Path | None = None) -> Path:
    """A leading ~ means a home folder, unless a file really has that name."""
    literal = ((base or Path.cwd()) / path).absolute()
    expanded = os.path.expanduser(path)
    return literal if os.path.lexists(literal) or expanded == path else Path(expanded)


def located(settings: dict[str, Any], base: Path) -> dict[str, str]:
    """`model`, `regions` and `types`, made absolute if they are paths."""
    paths = {}
    if model := settings.get("model"):
        paths["model"] = model if model in shipped_models() else str(absolute(model, base))
        try:
            model_path(paths["model"])
        except ModelError as error:
            raise SettingsError(str(error)) from error
    if regions := settings.get("regions"):
        paths["regions"] = str(absolute(regions, base))
    if isinstance(types := settings.get("types"), str) and types != NO_TYPES:
        paths["types"] = str(absolute(types, base))
        read_classifier(paths["types"])
    return paths
