"""Near-convex decomposition, the likelihood, and learning from boxes."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import ndimage
from skimage.draw import disk, ellipse

from ostrich.datasets.examples import Example
from ostrich.evaluation.metrics import score
from ostrich.models.compositional import cuts
from ostrich.models.compositional.decomposition import decompose
from ostrich.models.compositional.detection import Detections, unsuppressed
from ostrich.models.compositional.features import blurred
from ostrich.models.loading import load_model
from ostrich.training.compositional.boxes import isolated_crops
from ostrich.training.compositional.crowds import Nucleus, crowd
from tests.formats import glowing


def parts_of(mask, **options):
    return decompose(ndimage.label(mask)[0], np.zeros(mask.shape, np.float32), **options)


def discs(*centres, radius=12, shape=(90, 110)):
    distances = np.linalg.norm(np.indices(shape).T[:, :, None] - centres, axis=3).T
    return np.where(distances.min(0) < radius, distances.argmin(0) + 1, 0)


@pytest.mark.parametrize(
    "centres",
    [
        [(40, 40)],
        [(40, 30), (40, 50)],
        [(30, 30), (44, 44)],
        [(40, 20), (42, 40), (38, 60), (40, 80)],
        [(30, 30), (30, 50), (47, 40)],
    ],
)
def test_clumps_are_cut_at_their_necks(centres):
    truth = discs(*centres)
    parts = parts_of(truth > 0)
    assert parts.max() == len(centres) and score(truth, parts)["pq"] > 0.8
    assert np.array_equal(parts > 0, truth > 0)


def test_a_ring_of_nuclei_keeps_its_hole():
    turns = np.arange(8) * np.pi / 4
    truth = discs(*np.column_stack([45 + 26 * np.sin(turns), 55 + 26 * np.cos(turns)]))
    parts = parts_of(truth > 0)
    assert (
        parts.max() == 8
        and np.array_equal(parts > 0, truth > 0)
        and score(truth, parts)["pq"] > 0.85
    )


def test_shapes_within_the_tolerance_and_kidneys_stay_whole():
    shallow, kidney = discs((40, 40), (40, 52)) > 0, np.zeros((90, 110), bool)
    kidney[ellipse(40, 50, 14, 24)] = True
    kidney[disk((26, 50), 8)] = False
    assert (
        parts_of(shallow).max()
        == parts_of(kidney).max()
        == parts_of(discs((40, 30), (40, 50)) > 0, tolerance_px=9).max()
        == 1
    )


@pytest.mark.parametrize("seed", range(20))
def test_the_cuts_are_the_cheapest_that_part_every_pair(seed):
    random = np.random.default_rng(seed)
    points = np.arange(6) * 10
    chords = random.permutation(list(combinations(points, 2)))[:9]
    costs, pairs = (
        np.sort(random.uniform(1, 9, 9)),
        np.column_stack([random.choice(points, 4, False) - 2, [4] * 4]) % 60,
    )

    def cost(chosen):
        if any(a < c < b < d for a, b in chords[chosen] for c, d in chords[chosen]):
            return np.inf
        return costs[chosen].sum() + 1e4 * sum(
            (first + 2) % 60 not in chords[chosen] for first, _ in pairs
        )

    least = min(cost(list(chosen)) for size in range(5) for chosen in combinations(range(9), size))
    assert cost(cuts._cheapest(chords, costs, pairs, 60)) == pytest.approx(least)


def test_a_clump_of_hundreds_is_decomposed():
    spine = [(20 + 20 * n, 20) for n in range(21)]
    teeth = [(20 + 40 * row, 40 + 20 * column) for row in range(11) for column in range(18)]
    mask = np.zeros((440, 420), bool)
    for centre in spine + teeth:
        mask[disk(centre, 12)] = True
    assert ndimage.label(mask)[1] == 1 and parts_of(mask).max() == pytest.approx(
        len(spine + teeth), rel=0.1
    )


def maps_of(mask):
    model = load_model("compositional")
    image = ndimage.gaussian_filter(glowing(mask, 180), 1)  # as real optics do
    return model, model.predict(image.clip(0, 255).astype(np.uint8)[None, ..., None]).maps[0]


def test_the_likelihood_is_the_masked_mean_under_the_best_template():
    model, maps = maps_of(discs((45, 55), shape=(128, 128)))
    templates, place = model.templates, np.array([[47, 54]])
    rows, columns = np.moveaxis((place[0] + templates.offsets).clip(0, 127), 3, 0)
    terms = np.take_along_axis(
        templates.log_alphas[:, None], maps[1, rows, columns].astype(int)[..., None], 3
    )[..., 0]
    plain = (templates.masks[:, None] * (terms - maps[2, rows, columns])).sum(2)
    assert templates.match(maps, place)[0][0] == pytest.approx(plain.max(), abs=1e-4)


def test_the_likelihood_peaks_on_a_nucleus_at_any_angle():
    peaks = []
    for degrees in (0, 30, 90):
        mask = np.zeros((96, 96), int)
        mask[ellipse(48, 48, 7, 13, rotation=np.radians(degrees))] = 1
        model, maps = maps_of(mask)
        centre, beside, away = model.templates.match(
            maps, np.array([[48, 48], [57, 57], [10, 10]]), np.full(3, mask.sum())
        )[0]
        assert centre > beside and centre > away
        peaks.append(centre)
    assert np.ptp(peaks) < 0.25


def test_suppression_keeps_the_better_of_two_close_detections():
    found = Detections(
        np.array([[0, 0], [0, 3], [0, 20]]), np.array([-2.0, -1, -3]), np.zeros(3), np.zeros(3)
    )
    assert unsuppressed(found, np.full(3, 5.0)).tolist() == [False, True, True]


def test_training_sees_only_the_boxes_of_isolated_nuclei():
    labels = discs((20, 20), (50, 50), (50, 68), (3, 90), (70, 20), radius=10)
    example = Example(
        glowing(labels, 180).clip(0, 255).astype(np.uint8)[..., None], labels, 0.5, "a"
    )
    boxes = np.zeros_like(labels)
    for label, box in enumerate(ndimage.find_objects(labels), 1):
        boxes[box] = label
    crops, same = isolated_crops(example, 0.5), isolated_crops(replace(example, labels=boxes), 0.5)
    assert len(crops) == 2 and [crop.box for crop in crops] == [crop.box for crop in same]


@pytest.mark.parametrize("degrees", [0, 35, 90, 130])
def test_a_box_gives_the_mask_of_a_slanted_nucleus_and_a_crowd_keeps_gaps(degrees):
    labels = np.zeros((80, 80), int)
    labels[ellipse(40, 40, 6, 13, rotation=np.radians(degrees))] = 1
    image = glowing(labels, 120).clip(0, 255).astype(np.uint8)[..., None]
    [crop], [true] = (
        isolated_crops(Example(one, labels, 0.5, "a"), 0.5)
        for one in (image, labels.astype(np.uint8)[..., None])
    )
    nucleus, random = Nucleus.guessed(crop), np.random.default_rng(degrees)
    assert score(true.pixels, nucleus.mask.astype(int))["jaccard"] > 0.85
    objects = [ndimage.label(crowd([nucleus], random)[1]) for _ in range(12)]
    assert max(count for _, count in objects) > 3
    assert max(np.bincount(one.ravel())[1:].max() for one, _ in objects) <= nucleus.mask.sum()


@pytest.mark.parametrize("shape", [(3, 40), (64, 31)])
def test_the_blur_is_scipys(shape):
    plane = np.random.default_rng(0).random(shape, np.float32)
    assert blurred(plane, 5) == pytest.approx(ndimage.gaussian_filter(plane, 5, radius=12), 1e-4)
