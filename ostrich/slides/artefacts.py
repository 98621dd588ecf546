"""Areas of tissue in which no count can be trusted: blur, folds, keratin and marking dye."""

import numpy as np
from numpy.typing import NDArray

from ostrich.slides.folds import find_folds
from ostrich.slides.glass import WHITE_ENOUGH
from ostrich.slides.masks import Mask, box_mean, closed, grown, in_windows, opened
from ostrich.slides.source import Box
from ostrich.stains import Rgb, density_table

REASONS = {  # where several hold, the first is given
    "saturated": "saturated",
    "dye": "under marking dye",
    "blur": "out of focus",
    "keratin": "dark with no nuclei, like keratin",
    "fold": "folded",
}
# What `tallies` sums over each cell, from pixels of 1 µm.
TALLIES = ("pixels", "coarse", "shared", "squared", "stained", "dark")
_PIXELS, _COARSE, _SHARED, _SQUARED, _STAINED, _DARK = range(len(TALLIES))
_FAINTEST_EDGES = 40  # the mean square of the coarse Laplacian, below which focus cannot be judged
# The least sharpness, for small nuclei and for large ones, which bear more and are smooth when they
# are cultured. In tissue it is reached at a blur of about 1.1 µm.
_SIZES_UM2, _SHARP = (40, 100), {"brightfield": (0.163, 0.163), "fluorescence": (0.147, 0.131)}
_MOST_DYED = 0.05  # of the tissue: a colour that is commoner than that is a stain


def overview_artefacts(
    overview: NDArray[np.uint8], glass: Rgb, tissue: Mask, *, eosin: bool
) -> dict[str, Mask]:
    """Those that show at 4 µm per pixel, in brightfield."""
    table = density_table(glass)
    # Glass that is still dark was not seen but guessed. Layers add up only from the true zero.
    unseen = np.log10(np.maximum(WHITE_ENOUGH / np.array(glass), 1), dtype=np.float32)

    def classify(window: Box) -> NDArray:
        pixels, own = overview[window.slices], tissue[window.slices]
        if not own.any():
            return own
        red, green, blue = (table[channel][pixels[..., channel]] for channel in range(3))
        dyed = (red > 0.3) & (red > 1.2 * green) & (eosin | (blue > 0.95 * green))
        dyed |= eosin & (blue > 0.35) & (blue > 1.6 * green)
        dyed = grown(closed(dyed & (box_mean(dyed, 3) > 0.2), 2), 1) if dyed.any() else dyed
        return find_folds(np.dstack([red, green, blue]) + unseen, own) + 2 * dyed

    classes = in_windows(classify, tissue.shape)
    dyed = classes > 1
    is_stain = np.count_nonzero(dyed & tissue) > _MOST_DYED * np.count_nonzero(tissue)
    return {"fold": (classes & 1).astype(bool)} | ({} if is_stain else {"dye": dyed})


def blurred_cells(sums: NDArray, modality: str, nuclei: NDArray, nuclei_um2: NDArray) -> Mask:
    """Where even the strongest edges have little that is finer than 3 µm.

    A cell with no edges to judge by goes with its neighbours. `nuclei` counts those of each cell.
    """
    mean_um2 = box_mean(nuclei_um2, 5) / np.maximum(box_mean(nuclei, 5), 0.01)
    limit = np.interp(mean_um2, _SIZES_UM2, _SHARP[modality])
    judged = sums[_COARSE] > _FAINTEST_EDGES * np.maximum(sums[_PIXELS], 256)
    soft = judged & (sums[_SHARED] < limit**2 * sums[_SQUARED])
    share, votes = box_mean(soft, 3), box_mean(judged, 3)
    leaning = (share > 0.55 * votes) & (share > 0.1)
    cores = opened(leaning, 1) & grown(box_mean(np.pad(soft, 1), 3)[1:-1, 1:-1] > 0.5, 2)
    rim = grown(cores, 1)  # a cell that is partly sharp passes for sharp
    return closed(rim | (grown(rim, 1) & (soft | ~judged)), 1)


def keratin_cells(sums: NDArray, nuclei_um2: NDArray) -> Mask:
    """Where much is as dark as nuclei, but next to none were found. `nuclei_um2` is per cell."""
    pixels, stained, dark = sums[_PIXELS], sums[_STAINED], sums[_DARK]
    suspect = (dark > np.maximum(0.2 * stained, 0.04 * pixels)) & (nuclei_um2 < 0.2 * dark)
    cores = (
        suspect & (box_mean(suspect, 3) > 0.6) & (box_mean(nuclei_um2, 3) < 0.1 * box_mean(dark, 3))
    )
    return closed(cores | (grown(cores, 2) & suspect), 1)
