"""The maps of patches that blocks share: the first block to need one leaves it for the next."""

from typing import Protocol

from ostrich.models.model import Prediction
from ostrich.slides.source import Box


class Seams(Protocol):
    """By their cores. A block that finds none runs the patch, to the same maps."""

    def take(self, core: Box) -> Prediction | None: ...

    def leave(self, core: Box, prediction: Prediction) -> None: ...


class SeamsInMemory:
    def __init__(self) -> None:
        self._left: dict[Box, Prediction] = {}

    def take(self, core: Box) -> Prediction | None:
        return self._left.pop(core, None)

    def leave(self, core: Box, prediction: Prediction) -> None:
        # A view would keep its whole batch.
        self._left[core] = Prediction(*(one.copy() for one in prediction if one is not None))
