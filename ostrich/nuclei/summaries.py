"""Figures for a set of nuclei: a slide, or one region of it."""

import numpy as np
from numpy.typing import NDArray

Figures = dict[str, float | None]
RADIUS_UM, LEAST_NUCLEI = 250.0, 500  # of the densest hot spot, and of the most positive
_PERCENTILES = {"min": 0, "p5": 5, "p25": 25, "median": 50, "p75": 75, "p95": 95, "max": 100}


def moments(values: NDArray) -> Figures:
    """None stands for what too few values leave undefined. NaNs are left out."""
    values = values[np.isfinite(values)].astype(np.float64)
    mean = float(values.mean()) if len(values) else None
    sd = float(values.std(ddof=1)) if len(values) > 1 else None
    return {"n": len(values), "mean": mean, "sd": sd}


def distribution(values: NDArray) -> Figures:
    values = values[np.isfinite(values)].astype(np.float64)
    if not len(values):
        return moments(values) | dict.fromkeys(_PERCENTILES)
    levels = np.percentile(values, list(_PERCENTILES.values())).tolist()
    return moments(values) | dict(zip(_PERCENTILES, levels, strict=True))


def axial_distribution(degrees: NDArray) -> Figures:
    """For orientations, where -90 and 90 are the same: their mean axis and alignment."""
    resultant = np.exp(2j * np.radians(degrees.astype(float))).mean() if len(degrees) else None
    return {
        "n": len(degrees),
        "mean": None if resultant is None else float(np.degrees(np.angle(resultant)) / 2),
        "alignment": None if resultant is None else float(abs(resultant)),
    }


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return None if numerator is None or not denominator else numerator / denominator
