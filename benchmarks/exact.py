"""Any network as a model in float32, to compare with int8, or where there is no model file."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ostrich.datasets.split import Split
from ostrich.evaluation.metrics import Scores
from ostrich.evaluation.scoring import score_model
from ostrich.models.catalogue import model_path
from ostrich.models.decoding import GeneratorModel
from ostrich.models.devices import choose_device
from ostrich.models.generator import smoothed
from ostrich.models.model import Prediction
from ostrich.models.network_file import folded
from ostrich.models.spec import ModelSpec
from ostrich.models.storage import ModelFile, read_model
from ostrich.training.learner import Learner, patch_sources
from ostrich.training.loop import Training
from ostrich.training.recipe import Recipe


class Exact(GeneratorModel):
    batch = 1

    def __init__(self, network: nn.Module, spec: ModelSpec) -> None:
        super().__init__(ModelFile("generator", spec.header(), {}))
        self.network = network.eval()

    @torch.no_grad()
    def run(self, patches: np.ndarray) -> Prediction:
        image = torch.from_numpy(patches).to(next(self.network.parameters()).device)
        maps = smoothed(self.network(image.permute(0, 3, 1, 2) / 127.5 - 1)[0])
        return Prediction(maps.cpu().numpy())


class Float32(GeneratorModel):
    """The very graph that a GPU runs in half precision."""

    batch, precision = 1, "float32"

    def __init__(self, file: ModelFile) -> None:
        super().__init__(file)
        self.network = folded(file)

    @staticmethod
    @cache
    def load(model: str, _device: str) -> Float32:
        return Float32(read_model(model_path(model)))

    def run(self, patches: np.ndarray) -> Prediction:
        return Prediction(*(one.numpy() for one in self.network(torch.from_numpy(patches))))


class ExactTraining(Training):
    """For networks that are compared, and never shipped."""

    def scores(self, parts: nn.ModuleDict) -> dict[str, Scores]:
        model = Exact(parts["generator"], self.recipe.model)
        return {name: score_model(model, own) for name, own in self.validation.items()}


def trained(recipe: Recipe, split: Split, folder: Path, **extras: object) -> Training:
    """Run to its end, on a GPU if there is one. `extras` go to the learner."""
    device = torch.device(choose_device("auto"))
    learner = Learner(recipe, patch_sources(split, recipe.model.mpp, device), device, **extras)
    training = ExactTraining(learner, split.validation, folder)
    training.run()
    return training
