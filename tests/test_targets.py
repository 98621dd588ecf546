"""What is taught: targets from outlines and points, and how they follow a patch."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import ndimage

from ostrich import stains
from ostrich.datasets.examples import Example, Points
from ostrich.demo import draw_nuclei, stain
from ostrich.models.catalogue import model_path
from ostrich.models.network_file import unpack_network, unpack_type_head
from ostrich.models.spec import ModelSpec
from ostrich.models.storage import read_model
from ostrich.training.outlining import outlined
from ostrich.training.patches import PatchSource
from ostrich.training.randomness import for_some
from ostrich.training.recipe import Augmentation
from ostrich.training.staining import restain
from ostrich.training.targets import DOWN, FOREGROUND, KNOWN, PULL, RIGHT, TYPE, example_targets
from ostrich.training.teaching import Teacher
from tests.running import centres

LABELS = draw_nuclei((300, 300), mpp=0.5)
OUTLINED = Example(stain(LABELS, mpp=0.5), LABELS, 0.5, "a")
MIDDLES = centres(LABELS)[:, ::-1].astype(int)


def pointed(every=1, **changes):
    points = Points(MIDDLES[::every], np.full(len(MIDDLES[::every]), "immune"))
    return replace(OUTLINED, labels=0 * LABELS, points=points, **changes)


def patches(count, detail=1, **settings):
    torch.manual_seed(0)
    source = PatchSource([([OUTLINED], 1)], mpp=0.5, device=torch.device("cpu"))
    return source.draw(count, 96, Augmentation(**settings), detail)


@pytest.mark.parametrize("detail", [1, 2])
@pytest.mark.parametrize("warp", [0, 1])
def test_offsets_lead_to_the_centre_however_a_patch_is_turned_and_warped(detail, warp):
    misses_px = []
    for targets in patches(12, detail, warp=warp, zoom=1.5)[1].numpy():
        parts = ndimage.label(targets[FOREGROUND] > 0.5)[0]
        ends = np.indices(parts.shape) / detail + targets[DOWN : RIGHT + 1]
        for label in np.setdiff1d(parts, [0, *parts[[0, -1]].flat, *parts[:, [0, -1]].flat]):
            centre = np.argwhere(parts == label).mean(0) / detail
            misses_px.append(np.hypot(*(ends[:, parts == label].T - centre).T).mean())
    assert len(misses_px) > 30 and np.mean(misses_px) < 0.5


def test_a_point_teaches_a_nucleus_but_not_its_outline():
    targets, at = example_targets(pointed()), tuple(MIDDLES.T)
    assert (targets[at][:, [FOREGROUND, KNOWN]] == 255).all() and (targets[at][:, TYPE] == 2).all()
    background = (targets[..., KNOWN] > 0) & (targets[..., FOREGROUND] == 0)
    assert background[LABELS == 0].mean() > 0.9
    assert background[ndimage.binary_erosion(LABELS > 0, iterations=2)].mean() < 0.12


@pytest.mark.parametrize("marks", ["points", "outlines"])
def test_an_unmarked_nucleus_is_background_only_where_all_are_said_to_be_marked(marks):
    even = np.isin(LABELS, np.unique(LABELS)[1::2])
    example = pointed(2) if marks == "points" else replace(OUTLINED, labels=LABELS * even)
    unmarked = tuple(MIDDLES[1::2].T)
    assert example_targets(example)[..., KNOWN][unmarked].mean() > 0.9 * 255
    partly = example_targets(replace(example, complete=False))[..., KNOWN]
    assert partly[unmarked].mean() < 0.15 * 255 and partly[LABELS == 0].mean() > 0.8 * 255


def test_a_teacher_outlines_points_but_does_not_overrule_an_area_marked_as_empty():
    file = read_model(model_path("he"))
    teacher = Teacher(unpack_network(file), ModelSpec.parse(file.header), 0.5)
    taught = teacher.targets(pointed(2, complete=False))
    assert ((taught[..., FOREGROUND] > 127) == (LABELS > 0)).mean() > 0.95
    assert taught[..., KNOWN].all() and taught[..., PULL][tuple(MIDDLES.T)].all()
    assert not teacher.targets(replace(OUTLINED, labels=0 * LABELS))[..., FOREGROUND].any()


def test_a_teacher_types_nuclei_only_in_examples_that_have_no_types():
    file = read_model(model_path("he"))
    head = unpack_type_head(file).requires_grad_(False)
    head.weight[:], head.bias[:] = 0, torch.tensor([0.0, 5, 0])
    teacher = Teacher(unpack_network(file), ModelSpec.parse(file.header), 0.5, head)
    types = teacher.targets(OUTLINED)[..., TYPE]
    assert np.mean(types == 2 * (LABELS > 0)) > 0.95 and set(types[tuple(MIDDLES.T)]) == {2}
    own = replace(OUTLINED, points=Points(MIDDLES[:1], np.array(["stromal"])))
    assert set(np.unique(teacher.targets(own)[..., TYPE])) == {0, 3}
    head.bias[:] = 0
    assert not teacher.targets(OUTLINED)[..., TYPE].any()


def test_simulated_immunostains_span_pale_to_dark_and_nuclear_to_membranous():
    image, targets = patches(60)
    settings = Augmentation(dab=1, stain=0, fade=0, grey=0)
    rgb = 255 * restain(image, targets, settings, 0.5).permute(0, 2, 3, 1).numpy()
    amounts = stains.optical_density(rgb) @ np.linalg.inv(stains.HDAB.mixing())
    inside = targets[:, FOREGROUND].numpy() > 0.5
    pairs = list(zip(amounts, inside, strict=True))
    blue, brown = np.transpose([own[mask, :2].mean(0) for own, mask in pairs])
    around = np.array([own[~mask, 1].mean() for own, mask in pairs])
    assert blue.min() < 0.15 and brown.max() > 0.8 and (around > brown + 0.05).sum() > 5


def test_a_change_is_computed_only_for_the_patches_that_get_it():
    torch.manual_seed(0)
    seen = []
    changed = for_some(
        0.25, lambda own: seen.append(len(own)) or own + 1, torch.zeros(400, 1, 1, 1)
    )
    assert seen == [changed.sum()] and 70 < seen[0] < 130


def test_points_take_the_outlines_that_a_model_finds_and_share_those_that_it_merges():
    points = pointed(2)
    found = outlined(points, LABELS)
    assert np.array_equal(found.labels > 0, np.isin(LABELS, LABELS[tuple(MIDDLES[::2].T)]))
    assert found.count == points.count and not len(found.bare_points)
    pair = replace(points, points=Points(np.array([(20, 14), (20, 26)]), np.full(2, "")))
    merged = np.pad(np.ones((10, 21), int), ((15, 275), (10, 269)))
    assert sorted(np.bincount(outlined(pair, merged).labels.ravel())[1:]) == [100, 110]
