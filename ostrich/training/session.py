"""A folder of training: its checkpoint, its curves and the model that it ends with."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, replace
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import nn

from ostrich.atomic import write_json
from ostrich.datasets.examples import Example
from ostrich.datasets.split import Split
from ostrich.errors import SettingsError
from ostrich.evaluation.metrics import Scores
from ostrich.models.catalogue import TRAINED_NAME
from ostrich.models.licences import strictest
from ostrich.models.network_file import type_head, unpack_network, unpack_type_head
from ostrich.models.spec import ModelSpec
from ostrich.models.storage import ModelFile, write_model
from ostrich.training.curves import plot_curves
from ostrich.training.learner import Learner, patch_sources
from ostrich.training.loop import CHECKPOINT, Training
from ostrich.training.outlining import with_outlines
from ostrich.training.recipe import Recipe
from ostrich.training.targets import example_targets
from ostrich.training.teaching import Teacher
from ostrich.training.validation import search_thresholds, validate

_RECORD = "training.json"


def claim(
    folder: Path, recipe: Any, examples: Iterable[Example], *models: ModelFile | None
) -> None:
    """Only the same training may go on in a folder, so that no other model is ever replaced."""
    digest = hashlib.sha256()
    for one in examples:
        digest.update(repr((one.mpp, one.complete, one.image.shape)).encode())
        for array in (one.image, one.labels, one.points.pixels, one.points.classes):
            digest.update(array.tobytes())
    for model in models:
        digest.update(repr(model and model.header).encode())
        for _, array in sorted(model.arrays.items() if model else ()):
            digest.update(array.tobytes())
    record, path = {"recipe": recipe, "inputs": digest.hexdigest()}, folder / _RECORD
    used = (folder / TRAINED_NAME).exists() or (folder / CHECKPOINT).exists()
    if used and not (path.exists() and json.loads(path.read_bytes()) == record):
        raise SettingsError(
            f"{folder}: it holds a training with other data or settings. Give a new folder with -o."
        )
    write_json(path, record)


def _types(recipe: Recipe, split: Split, start: ModelFile | None) -> nn.Module | None:
    if not (split.typed and recipe.loss.types):
        return None
    return (start and unpack_type_head(start)) or type_head(recipe.model.topology)


def train_network(
    recipe: Recipe,
    split: Split,
    folder: Path,
    device_name: str,
    minutes: float,
    start: ModelFile | None = None,
    teacher: ModelFile | None = None,
) -> dict[str, Scores] | None:
    """Train or go on training, and write the model.

    Gives the validation scores of `start` and of that model, or None if there was nothing to do.
    """
    claim(folder, asdict(recipe), chain(split.trained, *split.validation.values()), start, teacher)
    device, path = torch.device(device_name), folder / TRAINED_NAME
    if device.type == "cuda":
        torch.cuda.set_device(device)
    torch.manual_seed(recipe.seed)
    if outliner := teacher or start:
        split = with_outlines(split, outliner)
    targets = example_targets
    if teacher and recipe.loss.teacher:
        network = unpack_network(teacher).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        head, spec = unpack_type_head(teacher), ModelSpec.parse(teacher.header)
        targets = Teacher(network, spec, recipe.loss.teacher, head and head.to(device)).targets
    learner = Learner(
        recipe,
        patch_sources(split, recipe.model.mpp, device, targets),
        device,
        start=unpack_network(start) if start else None,
        types=_types(recipe, split, start),
    )
    training = Training(learner, split.validation, folder)
    if training.finished(minutes) and _is_newer(path, folder / CHECKPOINT):
        return None
    training.run(minutes)
    model = training.packed(training.kept)
    thresholds = search_thresholds(model, split.validation, recipe.choose_by)
    licences = [recipe.licence, *(one.header["licence"] for one in (start, teacher) if one)]
    stated = {"thresholds": asdict(thresholds), "licence": strictest(licences)}
    model = replace(model, header=model.header | stated)
    write_model(path, model)
    plot_curves(folder / "curves.png", training.history)
    files = {"before": start, "after": model}
    scores = {when: validate(file, split.validation) for when, file in files.items() if file}
    return {f"{name}, {when}": scores[when][name] for name in split.validation for when in scores}


def _is_newer(path: Path, other: Path) -> bool:
    return path.exists() and path.stat().st_mtime_ns >= other.stat().st_mtime_ns
