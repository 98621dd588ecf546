"""The 8-bit scale on which models see images."""

import numpy as np
from numpy.typing import NDArray

_HEADROOM = 255 / 200  # for nuclei that are brighter than most


def intensity_window(sample: NDArray) -> tuple[float, float]:
    """The raw values of a fluorescence channel that become 0 and 255."""
    low, high = np.percentile(sample, [1, 99.8])
    return float(low), float(low + (high - low) * _HEADROOM)


def colour_window(sample: NDArray) -> tuple[float, float] | None:
    """The same for a brightfield image of any depth; None if it is 8-bit already."""
    if sample.dtype == np.uint8:
        return None
    return 0.0, next(
        (top for top in (1.0, 255.0, 1023.0, 4095.0, 16383.0) if sample.max() <= top * 1.05),
        65535.0,
    )


def to_bytes(raw: NDArray, window: tuple[float, float]) -> NDArray[np.uint8]:
    low, high = window
    gain = 255 / (high - low) if high > low else 0.0
    return np.clip((raw.astype(np.float32) - low) * gain + 0.5, 0, 255).astype(np.uint8)
