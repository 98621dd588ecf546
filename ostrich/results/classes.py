"""The class of each nucleus as QuPath shows it, and its colour."""

import colorsys

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ostrich.cell_types.scores import is_ignored

Colour = tuple[int, int, int]
_SHIPPED = "epithelial", "immune", "stromal"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
_PALETTE = [(230, 159, 0), (0, 158, 115), (86, 180, 233), (204, 121, 167), (240, 228, 66)]
_PALETTE += [(0, 114, 178), (213, 94, 0)]
_GREY = 160, 160, 160
_SCORES = {
    "": _GREY,
    "Negative": (0, 114, 255),
    "Positive": (213, 94, 0),
    "1+": (240, 228, 66),
    "2+": (230, 159, 0),
    "3+": (180, 30, 20),
}
_PLAIN = 0, 224, 75
_SHADES = {"": 1, "Negative": 1.0, "Positive": 0.55, "1+": 0.8, "2+": 0.6, "3+": 0.4}


def type_title(name: str) -> str:
    return name.capitalize() if name in _SHIPPED else name


def score_key(*, graded: bool) -> dict[str, Colour]:
    """In the order of `grade` or of `positive`."""
    names = ("Negative", "1+", "2+", "3+") if graded else ("Negative", "Positive")
    return {name: _SCORES[name] for name in names}


def type_colours(types: list[str]) -> list[Colour]:
    def colour(n: int) -> Colour:
        red, green, blue = (round(255 * one) for one in colorsys.hsv_to_rgb(0.618 * n, 0.7, 0.9))
        return _PALETTE[n] if n < len(_PALETTE) else (red, green, blue)

    return [_GREY if is_ignored(name) else colour(n) for n, name in enumerate(types)]


class Classes:
    """Every class that a table with these types can have. The first is that of no class."""

    def __init__(self, types: list[str]) -> None:
        self._types = pa.array(types, pa.string())
        self.names, self.colours = list(_SCORES), list(_SCORES.values())
        for name, colour in zip(types, type_colours(types), strict=True):
            for score, shade in _SHADES.items():
                is_plain = is_ignored(name) or not score
                red, green, blue = (round(one * (1 if is_plain else shade)) for one in colour)
                self.names.append(type_title(name) + ("" if is_plain else f": {score}"))
                self.colours.append((red, green, blue))

    def drawn(self, places: NDArray[np.int64]) -> dict[int, Colour]:
        """The colour of each place that is there. With no class at all, that is not grey."""
        return {n: self.colours[n] if places.any() else _PLAIN for n in np.unique(places).tolist()}

    def of(self, piece: pa.Table) -> NDArray[np.int64]:
        """Each row's place in `names`."""
        places, has = np.zeros(len(piece), np.int64), piece.column_names
        if "cell_type" in has:
            kinds = pc.index_in(piece["cell_type"], self._types).fill_null(-1).to_numpy()
            places += len(_SCORES) * (kinds + 1)
        if "positive" in has:
            places += piece["positive"].cast(pa.int8()).fill_null(-1).to_numpy() + 1
        if "grade" in has:
            places += piece["grade"].fill_null(0).to_numpy()
        return places
