"""Draws fluorescence with two markers in the cytoplasm, for cells of known phenotypes."""

import numpy as np
from skimage.segmentation import expand_labels

from ostrich.demo import draw_nuclei
from tests import formats

DIM, BRIGHT = 50, 1500


def panel(path, shape=(500, 600), seed=0, names=("DAPI", "CD3", "CD8")):
    """Gives the labels, and for each how many markers it has. Those with any lie to the left."""
    labels, random = draw_nuclei(shape, mpp=0.5, seed=seed), np.random.default_rng(seed)
    kinds = random.integers(1, 3, labels.max() + 1)
    kinds[labels[:, shape[1] // 2 :]] = 0
    around = np.where(labels, 0, expand_labels(labels, 7))
    markers = [np.where(kinds[around] > n, BRIGHT, DIM) for n in range(2)]
    path.parent.mkdir(parents=True, exist_ok=True)
    pixels = np.stack([formats.glowing(labels), *markers]).astype(np.uint16)
    formats.ome_tiff(path, pixels, names=list(names))
    return labels, kinds


def labels_of(nuclei, labels):
    return labels[nuclei.y_px.astype(int), nuclei.x_px.astype(int)]
