"""The figures of several slides as if their nuclei and tissue were those of one."""

import json
import math
from collections.abc import Iterable
from typing import Any

Figures = dict[str, Any]
_SUMS = "nuclei", "tissue_mm2", "artefact_mm2", "scored_nuclei", "positive_nuclei"
_SCORES = "positive_fraction", *(f"grade_{grade}_fraction" for grade in range(4)), "h_score"
_HIGHEST = "hot_spot_per_mm2", "positive_hot_spot_fraction"


def pooled(summaries: list[Figures]) -> Figures:
    """In the form of a summary. Each figure is of the slides that have it.

    Slides that were scored by different rules, as for two markers, have no score together.
    """
    if not summaries:
        return {}
    rules = {json.dumps(one["provenance"]["settings"]["positive"]) for one in summaries} - {"null"}
    figures = {"stain": "; ".join(dict.fromkeys(one["stain"] for one in summaries))}
    figures |= {"note": "its slides have different `positive` rules" if len(rules) > 1 else ""}
    classes = {
        name: _of_areas(own, scored=len(rules) == 1)
        for name, own in _gathered(one.get("classes", {}) for one in summaries).items()
    }
    return figures | _of_areas(summaries, scored=len(rules) == 1) | {"classes": classes}


def _gathered(mappings: Iterable[dict[str, Any]]) -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {}
    for mapping in mappings:
        for key, value in mapping.items():
            found.setdefault(key, []).append(value)
    return found


def _mean(parts: list[Figures], key: str, weight: str) -> float | None:
    """Results of release 0.1.0 do not say how many nuclei were scored."""
    pairs = [(one[key], one[weight if weight in one else "nuclei"]) for one in parts if key in one]
    total = sum(count for _, count in pairs)
    return sum((value or 0) * count for value, count in pairs) / total if total else None


def _moments(parts: list[Figures]) -> Figures:
    mean, count = _mean(parts, "mean", "n"), sum(one["n"] for one in parts)
    squares = sum(
        (one["n"] - 1) * (one["sd"] or 0) ** 2 + one["n"] * (one["mean"] - mean) ** 2
        for one in parts
        if one["n"]
    )
    return {"n": count, "mean": mean, "sd": math.sqrt(squares / (count - 1)) if count > 1 else None}


def _of_nuclei(parts: list[Figures], *, scored: bool) -> Figures:
    stated = {
        key: own
        for key, own in _gathered(parts).items()
        if scored or not (key in _SCORES or key.startswith(("positive", "scored")))
    }
    figures: Figures = {key: sum(stated[key]) for key in _SUMS if key in stated}
    area_mm2 = figures["tissue_mm2"]
    figures["density_per_mm2"] = figures["nuclei"] / area_mm2 if area_mm2 else None
    figures |= {key: _mean(parts, key, "scored_nuclei") for key in _SCORES if key in stated}
    for key in filter(stated.get, _HIGHEST):
        figures[key] = max((one for one in stated[key] if one is not None), default=None)
    measured = _gathered(stated["measurements"])
    figures["measurements"] = {
        name: _moments(own) for name, own in measured.items() if "sd" in own[0]
    }
    return figures


def _of_areas(areas: list[Figures], *, scored: bool) -> Figures:
    figures = _of_nuclei(areas, scored=scored)
    size = figures["measurements"]["area_um2"]
    figures["pleomorphism"] = size["sd"] and size["sd"] / size["mean"]
    types = _gathered(
        {
            name: own | {"tissue_mm2": area["tissue_mm2"], "among": area["nuclei"]}
            for name, own in area.get("cell_types", {}).items()
        }
        for area in areas
    )
    figures["cell_types"] = {
        name: _of_nuclei(own, scored=scored) | {"fraction": _mean(own, "fraction", "among")}
        for name, own in types.items()
    }
    return figures
