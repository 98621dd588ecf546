"""The training loop: steps, validation, early stopping and checkpoints."""

import copy
import math
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn
from tqdm import tqdm

from ostrich.atomic import write_json, writing
from ostrich.errors import DataError
from ostrich.evaluation.metrics import Scores
from ostrich.evaluation.score_table import score_table
from ostrich.models.network_file import pack_network
from ostrich.models.storage import ModelFile
from ostrich.training.learner import Learner
from ostrich.training.replay import Replay
from ostrich.training.validation import Validation, merit, says, validate

CHECKPOINT = "checkpoint.pt"
_CHECKPOINT_S, _LONGEST_STEP_S = 60, 5
_CALIBRATION_PATCHES = 32
_BAR = "{l_bar}{bar}| {remaining} left"


class Training:
    """A run that goes on from its folder's checkpoint. `kept` has the weights that scored best."""

    def __init__(self, learner: Learner, validation: Validation, folder: Path) -> None:
        self.learner, self.recipe = learner, learner.recipe
        self.validation, self.folder = validation, folder
        self._shares = says(validation)
        self.step, self.seconds = 0, 0.0
        self.history: list[dict[str, Any]] = []
        self._live = nn.ModuleDict(dict(learner.average.items()))
        if learner.unpaired is not None:
            self._live.update(dict(learner.unpaired.helpers.items()))
        self.kept = copy.deepcopy(self._live).eval()
        if (folder / CHECKPOINT).exists():
            saved = torch.load(folder / CHECKPOINT, learner.device, weights_only=True)
            learner.restore(saved["learner"])
            self.kept.load_state_dict(saved["kept"])
            self.step, self.seconds, self.history = saved["at"]

    def progress(self, minutes: float) -> float:
        """From 0 to 1, by steps or by time, whichever runs out first."""
        return max(self.step / self.recipe.steps, self.seconds / 60 / minutes)

    def finished(self, minutes: float) -> bool:
        if not self.history:
            return False
        since_best = len(self.history) - 1 - self.history.index(self.best())
        out_of_patience = 0 < self.recipe.patience <= since_best
        validated = self.history[-1]["step"] == self.step
        return out_of_patience or (validated and self.progress(minutes) >= 1)

    def run(self, minutes: float = math.inf) -> None:
        """Train for the recipe's steps, or fit the whole schedule into `minutes`."""
        torch.backends.cudnn.benchmark = True
        replay = Replay(self.learner.step, self.learner.device)
        if self.learner.resumes and not self.history:  # the start may stay the best
            self._validate(None)
        with tqdm(total=100, unit="%", mininterval=2, bar_format=_BAR) as bar:
            saved = last = time.monotonic()
            while not self.finished(minutes):
                before = self.progress(minutes)
                replay(before)
                now = time.monotonic()
                self.step += 1
                self.seconds += min(now - last, _LONGEST_STEP_S)
                if due := self._is_due(before, self.progress(minutes)):
                    self._validate(replay.wait())
                if due or now - saved > _CHECKPOINT_S:
                    replay.wait()
                    self._save()
                    saved = now
                bar.update(min(int(100 * self.progress(minutes)), 100) - bar.n)
                last = time.monotonic()

    def _is_due(self, before: float, after: float) -> bool:
        """Whether a step between these two progresses is followed by a validation."""
        had, owed = (int((one + 1e-9) * self.recipe.validations) for one in (before, after))
        return owed > had or before >= 1

    def best(self) -> dict[str, Any]:
        """The entry of the history whose weights are kept: without validation, the last."""
        return max(
            reversed(self.history),
            key=lambda one: merit(one["validation"], self._shares, self.recipe.choose_by),
        )

    @cached_property
    def _calibration(self) -> NDArray[np.uint8]:
        """The same patches whenever they are drawn, and without a mark on the training."""
        learner = self.learner
        use, shape = next(iter(learner.sources)), (4, self.recipe.model.patch_px)
        with torch.random.fork_rng([learner.device] if learner.device.type == "cuda" else []):
            torch.manual_seed(self.recipe.seed)
            count = _CALIBRATION_PATCHES // 4
            patches = torch.cat([learner.draw(use, shape)[0] for _ in range(count)])
        return (127.5 * (patches + 1)).round().byte().permute(0, 2, 3, 1).cpu().numpy()

    def packed(self, parts: nn.ModuleDict) -> ModelFile:
        return pack_network(parts, self.recipe.model, self._calibration)

    def scores(self, parts: nn.ModuleDict) -> dict[str, Scores]:
        return validate(self.packed(parts), self.validation) if self.validation else {}

    def _validate(self, loss: float | None) -> None:
        if loss is not None and not math.isfinite(loss):
            raise DataError(
                f"{self.folder}: training diverged. Lower the recipe's `learning_rate`."
            )
        scores = self.scores(self._live)
        self.history.append({"step": self.step, "loss": loss, "validation": scores})
        if self.best() is self.history[-1]:
            self.kept.load_state_dict(self._live.state_dict())
        write_json(self.folder / "history.json", self.history)
        tqdm.write(f"Step {self.step}" + (f"\n{score_table(scores)}" if scores else ""))

    def _save(self) -> None:
        state = {
            "learner": self.learner.state(),
            "kept": self.kept.state_dict(),
            "at": (self.step, self.seconds, self.history),
        }
        with writing(self.folder / CHECKPOINT) as unfinished, unfinished.open("wb") as file:
            torch.save(state, file)
