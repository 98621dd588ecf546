"""Which files of a folder Ostrich wrote. It writes over and removes no other."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from ostrich import atomic
from ostrich.errors import SettingsError
from ostrich.results import files
from ostrich.slides.finding import RESULTS_MARK
from ostrich.slides.identity import slide_hash

_CSV_START = b"slide,status"
_LATER = files.TISSUE, files.CELLS, files.ANNDATA  # no release without a ledger wrote these


class Ledger:
    """`.ostrich/written/NAME` has the hash of NAME; while that is being written, nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._entries = folder, folder / RESULTS_MARK / "written"

    def _unrecorded(self) -> list[str]:
        """The files of a release that kept no ledger, which are known by their company."""
        state = self._entries.parent
        names: list[str] = []
        if (state / "current/plan.json").exists():
            names += [name for name in files.SLIDE_FILES if name not in _LATER]
        if (state / "run.lock").exists() and (self.folder / files.SLIDES).exists():
            tables = (files.COHORT, files.REGIONS)
            names += [files.INDEX, files.SLIDES, *filter(self._starts_as_ours, tables)]
        return [name for name in names if (self.folder / name).exists()]

    def _starts_as_ours(self, name: str) -> bool:
        if not (self.folder / name).is_file():
            return False
        with (self.folder / name).open("rb") as file:
            return _CSV_START in file.read(len(_CSV_START) + 3)  # after any byte order mark

    def owns(self, name: str) -> bool:
        """Whether the file is as Ostrich left it. A folder is not looked into."""
        path = self.folder / name
        if not self._entries.exists():
            return name in self._unrecorded()
        if not (self._entries / name).exists() or not path.exists():
            return False
        return (self._entries / name).read_text() in ("", self._mark(name))

    def _mark(self, name: str) -> str:
        path = self.folder / name
        return "folder" if path.is_dir() else slide_hash(path)

    def check(self, names: Iterable[str]) -> None:
        for name in names:
            if os.path.lexists(self.folder / name) and not self.owns(name):
                raise SettingsError(
                    f"{self.folder / name}: Ostrich did not write this file, or it was changed "
                    "since, and this run would replace it. Move it away, or set `results` to "
                    "another folder."
                )

    @contextmanager
    def writing(self, names: Iterable[str]) -> Iterator[None]:
        """Inside, these files may be written or removed."""
        self.check(names := list(names))
        if not self._entries.exists():
            self._open()
        for name in names:
            (self._entries / name).write_text("")
        try:
            yield
        finally:
            for name in names:
                if (self.folder / name).exists():
                    atomic.write_text(self._entries / name, self._mark(name))
                else:
                    atomic.remove(self._entries / name)

    def _open(self) -> None:
        marks = {name: self._mark(name) for name in self._unrecorded()}
        with atomic.writing(self._entries) as unfinished:
            unfinished.mkdir()
            for name, mark in marks.items():
                (unfinished / name).write_text(mark)
