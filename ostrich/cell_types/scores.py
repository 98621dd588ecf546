"""The figures of a stain's positivity, and which types count."""

import numpy as np
from numpy.typing import NDArray

UNCLASSIFIED = "Unclassified"  # in QuPath's word, where a table needs a name for no class
GRADES = range(4)


def is_ignored(name: str) -> bool:
    return name.endswith("*")


def positivity(grades: NDArray, *, graded: bool) -> dict[str, float | None]:
    """`grades` are 0 for negative, and NaN for a nucleus that could not be scored."""
    counts = np.bincount(grades[grades >= 0].astype(int), minlength=len(GRADES)).tolist()
    scored = sum(counts)

    def share(count: float) -> float | None:
        return count / scored if scored else None

    figures = {
        "scored_nuclei": scored,
        "positive_nuclei": scored - counts[0],
        "positive_fraction": share(scored - counts[0]),
    }
    if graded:
        figures |= {f"grade_{grade}_fraction": share(counts[grade]) for grade in GRADES}
        figures["h_score"] = share(100 * sum(grade * counts[grade] for grade in GRADES))
    return figures
