"""The tables of a cohort: of its slides, regions, composition and patients."""

import re
from dataclasses import dataclass
from typing import Any

from ostrich.results.pooling import pooled
from ostrich.tables import csv_text

_STATISTICS = ("mean", "sd", "median", "p5", "p25", "p75", "p95", "alignment")
_PROVENANCE = ("model", "model_hash", "model_licence", "version", "device", "precision")
_OF_TYPES = {
    "nuclei": "count_{}",
    "fraction": "fraction_{}",
    "density_per_mm2": "density_{}_per_mm2",
    "positive_fraction": "positive_fraction_{}",
    "h_score": "h_score_{}",
    **{f"{one}_mean": f"{one}_mean_{{}}" for one in ("area_um2", "circularity", "eccentricity")},
}
_OF_CLASSES = "nuclei", "tissue_mm2", "density_per_mm2", "positive_fraction", "h_score"
Figures = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    slide: str
    path: str
    folder: str  # relative to the results
    status: str
    error: str
    columns: dict[str, str]  # the user's own
    summary: dict[str, Any]  # empty if the slide failed

    @property
    def patient(self) -> str | None:
        """None if the sheet has no such column."""
        return patient_of(self.columns)


def patient_of(columns: dict[str, str]) -> str | None:
    names = sorted(name for name in columns if re.fullmatch("(?i)patient([ _-]?id)?", name))
    return columns[min(names, key=len)] if names else None


def figures(summary: Figures) -> Figures:
    """A slide's or a region's summary as one row."""
    row = {key: value for key, value in summary.items() if not isinstance(value, dict | list)}
    origin = summary.get("provenance", {})
    row |= {key: origin[key] for key in _PROVENANCE if key in origin}
    row |= type_figures(summary)
    for name, distribution in summary.get("measurements", {}).items():
        row |= {f"{name}_{key}": distribution[key] for key in _STATISTICS if key in distribution}
    return {key: value for key, value in row.items() if key not in ("format", "slide", "path")}


def type_figures(summary: Figures) -> Figures:
    types = {name: figures(own) for name, own in summary.get("cell_types", {}).items()}
    return {
        column.format(name): own[key]
        for key, column in _OF_TYPES.items()
        for name, own in types.items()
        if key in own
    }


def class_figures(summary: Figures) -> Figures:
    """The main figures of each class of regions, under names that end in `_in_CLASS`."""
    return {
        f"{key}_in_{name}": value
        for name, own in summary.get("classes", {}).items()
        for key, value in ({k: own[k] for k in _OF_CLASSES if k in own} | type_figures(own)).items()
    }


def cohort_csv(entries: list[Entry]) -> str:
    rows = [
        (
            {"slide": one.slide, "status": one.status, "error": one.error},
            one.columns,
            figures(one.summary),
        )
        for one in entries
    ]
    return _csv(("slide", "status", "error"), rows)


def regions_csv(entries: list[Entry]) -> str:
    rows = [
        ({"slide": one.slide, "status": one.status}, one.columns, figures(region))
        for one in entries
        for region in one.summary.get("regions", [])
    ]
    return _csv(("slide", "status"), rows)


def composition_csv(entries: list[Entry]) -> str:
    """An empty class stands for the whole slide, and an empty type for a slide without types."""
    first, rows = ("slide", "status", "region_class", "cell_type"), []
    for one in filter(lambda one: one.summary, entries):
        for place, area in ({"": one.summary} | one.summary.get("classes", {})).items():
            untyped = {key: area[key] for key in area if key in _OF_CLASSES or "grade_" in key}
            shapes = {name: area["measurements"][name] for name in ("area_um2", "circularity")}
            for name, own in area.get(
                "cell_types", {"": untyped | {"measurements": shapes}}
            ).items():
                identity = dict(zip(first, (one.slide, one.status, place, name), strict=True))
                measured = {"tissue_mm2": area["tissue_mm2"]} | figures(own)
                rows.append((identity, one.columns, measured))
    return _csv(first, rows)


def by_patient(entries: list[Entry]) -> list[list[Entry]]:
    """In any letter case. A slide without a patient stands alone."""
    groups: dict[str | int, list[Entry]] = {}
    for number, one in enumerate(entries):
        groups.setdefault((one.patient or "").casefold() or number, []).append(one)
    return list(groups.values())


def patients_csv(entries: list[Entry]) -> str:
    rows = []
    for own in by_patient(entries):
        done = [one for one in own if one.summary]
        status = "ok" if all(one.status == "ok" for one in own) else "partial" if done else "failed"
        names = "; ".join(one.slide for one in done)
        identity = {"patient": own[0].patient, "status": status, "slides": len(done)}
        identity |= {"slides_failed": len(own) - len(done), "slide_names": names}
        columns = {
            name: "; ".join(dict.fromkeys(filter(None, (one.columns[name] for one in own))))
            for name in own[0].columns
            if name.casefold() != "patient"
        }
        together = pooled([one.summary for one in done])
        rows.append((identity, columns, figures(together) | class_figures(together)))
    return _csv(("patient", "status", "slides", "slides_failed", "slide_names"), rows)


def _csv(first: tuple[str, ...], rows: list[tuple[dict, dict, dict]]) -> str:
    ours = dict.fromkeys(
        [*(key for *_, measured in rows for key in measured), "nuclei", "tissue_mm2"]
    )
    theirs = dict.fromkeys(key for _, columns, _ in rows for key in columns)
    header = [
        *first,
        *(f"sheet_{key}" if key in ours or key in first else key for key in theirs),
        *ours,
    ]
    lines = (
        [*identity.values(), *map(columns.get, theirs), *map(measured.get, ours)]
        for identity, columns, measured in rows
    )
    return csv_text([header, *lines])
