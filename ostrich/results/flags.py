"""Reasons to look at a slide before its figures are used."""

from statistics import median
from typing import Any

LITTLE_TISSUE_MM2 = 0.2
BLURRED_CORRELATION = 0.9
_OUTLYING_Z, _FEWEST_SLIDES = 3.5, 5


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


def cohort_flags(summaries: list[dict[str, Any]]) -> list[list[str]]:
    """For each slide, its own flags and how it stands out. A failed slide's summary is empty."""
    densities = [one["density_per_mm2"] for one in summaries if one.get("nuclei")]
    densities = [density for density in densities if density]
    usual = median(densities or [0])
    spread = max(1.48 * median([abs(one - usual) for one in densities] or [0]), 0.05 * usual)

    def flags(summary: dict[str, Any]) -> list[str]:
        density = summary["density_per_mm2"]
        outlying = (
            density
            and len(densities) >= _FEWEST_SLIDES
            and abs(density - usual) > _OUTLYING_Z * spread
        )
        note = f"outlying density: the cohort's median is {usual:,.0f} per mm²"
        return slide_flags(summary) + [note] * bool(outlying)

    return [flags(summary) if summary else [] for summary in summaries]
