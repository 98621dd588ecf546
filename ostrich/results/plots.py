"""What index.html plots: a dot for each patient, or else each slide, in each of its groups."""

from typing import Any

from ostrich.results.classes import type_title
from ostrich.results.cohort import Entry, by_patient, class_figures, figures
from ostrich.results.comparison import CONFIDENCE, difference
from ostrich.results.pages import figure
from ostrich.results.pooling import pooled

FIGURES = {
    "nuclei": "Nuclei",
    "tissue_mm2": "Tissue mm²",
    "artefact_mm2": "Left out mm²",
    "density_per_mm2": "Nuclei per mm²",
    "hot_spot_per_mm2": "Hot spot per mm²",
    "area_um2_mean": "Mean area µm²",
    "circularity_mean": "Mean circularity",
    "pleomorphism": "Pleomorphism",
    "positive_fraction": "Positive fraction",
    "positive_hot_spot_fraction": "Hot spot's positive fraction",
    "h_score": "H-score",
}
_OF_TYPES = {
    "fraction_{}": "{} fraction",
    "density_{}_per_mm2": "{} per mm²",
    "positive_fraction_{}": "{}: positive fraction",
    "h_score_{}": "{}: H-score",
}
_MOST_GROUPS, _MOST_CLASSES, _EMPTY = 60, 16, "(empty)"


def _row(summary: dict[str, Any]) -> dict[str, Any]:
    return figures(summary) | class_figures(summary)


def _titles(entries: list[Entry]) -> dict[str, str]:
    types, classes = (
        dict.fromkeys(name for one in entries for name in one.summary.get(key, ()))
        for key in ("cell_types", "classes")
    )
    titles = FIGURES | {
        key.format(name): title.format(type_title(name))
        for name in types
        for key, title in _OF_TYPES.items()
    }
    return titles | {
        f"{key}_in_{name}": f"{title}, in {name}"
        for name in (classes if len(classes) <= _MOST_CLASSES else ())
        for key, title in titles.items()
    }


class Plots:
    def __init__(self, entries: list[Entry]) -> None:
        self._entries = [one for one in entries if one.summary]
        self._places = {one.slide: place for place, one in enumerate(entries)}
        shown = {k for one in self._entries for k, v in _row(one.summary).items() if v is not None}
        self.titles = {key: title for key, title in _titles(entries).items() if key in shown}
        self.unit = "slide" if all(one.patient is None for one in entries) else "patient"
        self._dots: dict[tuple[str, ...], dict[str, Any]] = {}
        own = dict.fromkeys(key for entry in entries for key in entry.columns)
        names = [(key, [one.columns.get(key, "") for one in self._entries]) for key in own]
        names.append(("stain", [one.summary["stain"] for one in self._entries]))
        names.append(("status", [one.status for one in self._entries]))
        self.groupings = [self._grouping(*one) for one in names]

    def data(self) -> dict[str, Any]:
        return {"dots": list(self._dots.values()), "groupings": self.groupings, "unit": self.unit}

    def _dot(self, own: list[Entry]) -> dict[str, Any]:
        if (key := tuple(one.slide for one in own)) not in self._dots:
            row = _row(pooled([one.summary for one in own]) if len(own) > 1 else own[0].summary)
            self._dots[key] = {
                "number": len(self._dots),
                "name": own[0].patient or own[0].slide,
                "rows": [self._places[one.slide] for one in own],
                "values": [row.get(name) for name in self.titles],
            }
        return self._dots[key]

    def _grouping(self, title: str, cells: list[str]) -> dict[str, Any]:
        """Names that differ only in letter case are one group."""
        members: dict[str, tuple[str, list[Entry]]] = {}
        for cell, entry in zip(cells, self._entries, strict=True):
            members.setdefault(cell.casefold(), (cell or _EMPTY, []))[1].append(entry)
        groups = {
            name: list(map(self._dot, by_patient(own)))
            for _, (name, own) in sorted(members.items())[:_MOST_GROUPS]
        }
        named = {name: dots for name, dots in groups.items() if name != _EMPTY}
        is_pair = len(named) == 2 and title not in ("stain", "status")
        return {
            "title": title,
            "count": len(members),
            "groups": [[name, [dot["number"] for dot in dots]] for name, dots in groups.items()],
            "differences": [self._compared(named, n) for n in range(len(self.titles) * is_pair)],
        }

    def _compared(self, groups: dict[str, list[dict[str, Any]]], place: int) -> str:
        first, second = (
            {
                dot["name"].casefold(): one
                for dot in dots
                if (one := dot["values"][place]) is not None
            }
            for dots in groups.values()
        )
        if not (found := difference(first, second)):
            return ""
        words = "{1} less {0}: ".format(*groups) + f"{figure(found.value)}"
        if not found.interval:
            return f"{words}. There are too few {self.unit}s for an interval."
        low, high = map(figure, found.interval)
        method = (
            f"paired t, of the {found.counts[0]} {self.unit}s that are in both groups"
            if len(found.counts) == 1
            else f"Welch's t, of {found.counts[0]} and {found.counts[1]} {self.unit}s"
        )
        return f"{words} ({CONFIDENCE:.0%} confidence interval {low} to {high}; {method})."
