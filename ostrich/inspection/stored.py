"""One slide's results on disk, and the slide that they were made from."""

import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from ostrich.errors import OstrichError, SlideError
from ostrich.results import files
from ostrich.results.parquet import Table
from ostrich.slides.display import Channel, Display
from ostrich.slides.finding import RESULTS_MARK, find_slides
from ostrich.slides.identity import slide_hash
from ostrich.slides.opening import open_source
from ostrich.workflow.freshness import read_json
from ostrich.workflow.tiling import Tiling

Bounds = tuple[float, float, float, float]  # left, top, right and bottom, in level 0 pixels
_REACH_UM = 60  # no outline lies farther from its centroid


class Stored:
    """`slides` is where the slide is now, or a folder that holds it, if it has moved."""

    def __init__(self, folder: Path, slides: Path | None, remedy: str) -> None:
        self.folder, self._slides, self._remedy = folder, slides, remedy
        self.summary, state = read_json(folder / files.SUMMARY), folder / RESULTS_MARK / "current"
        if not (self.summary and (folder / files.TABLE).exists() and state.exists()):
            raise OstrichError(
                f"{folder}: these are not a slide's finished results. Give the folder that holds "
                f"its {files.SUMMARY}, {files.TABLE} and the hidden {RESULTS_MARK}."
            )
        if self.summary["format"] > files.FORMAT:
            raise OstrichError(f"{folder}: a newer Ostrich wrote it. Upgrade Ostrich to read it.")
        self.table, self.tiling = Table(folder / files.TABLE), Tiling(state)
        self.frame = self.tiling.frame

    @cached_property
    def xy_px(self) -> NDArray[np.float32]:
        """(axis, nucleus)"""
        return np.array([self.table.column(name) for name in ("x_px", "y_px")], np.float32)

    def rows_in(self, bounds: Bounds, margin_px: float = 0) -> NDArray[np.int64]:
        (left, top, right, bottom), (x, y) = bounds, self.xy_px
        rows = np.flatnonzero((y >= top - margin_px) & (y < bottom + margin_px))
        return rows[(x[rows] >= left - margin_px) & (x[rows] < right + margin_px)]

    def rows_near(self, bounds: Bounds) -> NDArray[np.int64]:
        """Those whose outlines may reach into the bounds."""
        return self.rows_in(bounds, _REACH_UM / min(self.frame.mpp_x, self.frame.mpp_y))

    def outlines(self, rows: NDArray[np.int64]) -> NDArray:
        return shapely.from_wkb(self.table.take(rows, ["geometry"])["geometry"].to_numpy())

    @cached_property
    def display(self) -> Display:
        tiling = self.tiling
        return Display(open_source(self._slide()), self.frame, tiling.reading, tiling.tissue)

    @cached_property
    def channels(self) -> list[Channel]:
        return self.display.usual()

    def _slide(self) -> Path:
        """Only a file with the content that was measured will do."""
        was, decided = Path(self.summary["path"]), self.tiling.decisions
        places = [was, Path(os.path.normpath(self.folder.absolute() / decided.slide))]
        if self._slides:
            found = find_slides(self._slides).values()
            places = [one for one in found if one.name == was.name or len(found) == 1] + places
        for place in places:
            with suppress(OSError, OstrichError):
                if slide_hash(place) == decided.slide_hash:
                    return place
        raise SlideError(f"{was}: the slide has moved or changed. {self._remedy}")
