"""`Seams` as scratch files, so that they pass between a slide's workers."""

import secrets
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from ostrich.atomic import writing
from ostrich.models.model import Prediction
from ostrich.slides.source import Box


class SeamFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, core: Box) -> Path:
        return self._folder / f"{core.row}-{core.column}.npz"

    def take(self, core: Box) -> Prediction | None:
        """A file that a crash has spoiled fails its checksum, and counts as none."""
        try:
            with self._path(core).open("rb") as file, np.load(file) as arrays:
                prediction = Prediction(*arrays.values())
        except OSError, EOFError, ValueError, BadZipFile:
            return None
        self._path(core).unlink(missing_ok=True)
        return prediction

    def leave(self, core: Box, prediction: Prediction) -> None:
        with writing(self._path(core), secrets.token_hex(4)) as path, path.open("wb") as file:
            np.savez(file, *(one for one in prediction if one is not None))
