"""Reasons to look at a slide before its figures are used."""

import math
from statistics import median
from typing import Any

LITTLE_TISSUE_MM2 = 0.2
BLURRED_CORRELATION = 0.9
_OUTLYING_Z, _FEWEST_SLIDES = 3.5, 5
_FAR = 5  # a density this many times over or under the median stands out in any cohort


def slide_flags(summary: dict[str, Any]) -> list[str]:
    flags = []
    if summary["unreadable"]:
        flags.append(f"unreadable: {summary['unreadable_mm2']:.3g} mm² could not be decoded")
    if summary["note"]:
        flags.append(summary["note"])
    elif summary["tissue_mm2"] < LITTLE_TISSUE_MM2:
        flags.append(f"little tissue: under {LITTLE_TISSUE_MM2} mm²")
    correlation = summary["measurements"]["chromatin_correlation"]["median"] or 0
    if summary["modality"] == "brightfield" and correlation > BLURRED_CORRELATION:
        flags.append(f"blurred: neighbouring pixels in nuclei correlate at {correlation:.2f}")
    if summary["ink_mm2"] > 0.05 * summary["tissue_mm2"]:
        flags.append(f"pen marks: {summary['ink_mm2']:.2g} mm² of ink is left out")
    if (left_out := summary.get("artefact_mm2", 0)) > 0.1 * (left_out + summary["tissue_mm2"]):
        reasons = summary["artefacts_mm2"]
        flags.append(
            f"artefacts: {left_out:.2g} mm² is left out, most for {max(reasons, key=reasons.get)}"
        )
    if summary["nuclei_oversized"]:
        flags.append(f"oversized: {summary['nuclei_oversized']} objects are too large to be whole")
    return flags


def standing_out(summaries: list[dict[str, Any]]) -> list[str]:
    """For each slide, how it stands out among those of its stain, if it does.

    Densities differ by factors, so they are compared as logarithms. A failed slide is empty.
    """
    logs: dict[str, list[float]] = {}
    for one in summaries:
        if one.get("density_per_mm2"):
            logs.setdefault(one["stain"], []).append(math.log(one["density_per_mm2"]))
    norms = {stain: _norm(own) for stain, own in logs.items() if len(own) >= _FEWEST_SLIDES}

    def words(summary: dict[str, Any]) -> str:
        if not summary.get("density_per_mm2"):
            return ""
        usual, allowed = norms.get(summary["stain"], everything)
        among = "slides of its stain" if summary["stain"] in norms else "all slides"
        if abs(math.log(summary["density_per_mm2"]) - usual) <= allowed:
            return ""
        return f"outlying density: the median of {among} is {math.exp(usual):,.0f} per mm²"

    every = [one for own in logs.values() for one in own]
    everything = median(every or [0]), math.log(_FAR) if len(every) > 2 else math.inf
    return list(map(words, summaries))


def _norm(logs: list[float]) -> tuple[float, float]:
    """The median, and how far from it a slide may lie."""
    usual = median(logs)
    spread = max(1.48 * median(abs(one - usual) for one in logs), 0.05)
    return usual, min(_OUTLYING_Z * spread, math.log(_FAR))
