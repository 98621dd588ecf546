"""Cells, their compartments, and the neighbourhoods of nuclei."""

import json
import zipfile

import numpy as np
import pytest
import shapely
from scipy import ndimage
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from skimage.segmentation import expand_labels, find_boundaries

from ostrich.demo import draw_nuclei, stain
from ostrich.models.loading import load_model
from ostrich.nuclei.cells import Cells, grow
from ostrich.nuclei.hot_spots import densest, most_positive
from ostrich.nuclei.intensities import gather
from ostrich.nuclei.neighbours import neighbours_by_kind
from ostrich.segmentation.grid import Grid
from tests import formats
from tests.panels import BRIGHT, DIM, labels_of, panel
from tests.running import one_slide, table


@pytest.mark.parametrize("reach_px", [1, 5.5, 6, 13])
def test_cells_are_those_of_scikit_image_but_for_ties(labels, reach_px):
    ours, theirs = grow(labels, reach_px), expand_labels(labels, reach_px)
    assert ((ours > 0) == (theirs > 0)).all() and (ours != theirs).mean() < 0.01
    for pixel in np.argwhere(ours != theirs)[:40]:
        a, b = (cdist([pixel], np.argwhere(labels == one[*pixel])).min() for one in (ours, theirs))
        assert a == b


def test_compartments_have_the_means_of_their_pixels_and_none_of_the_unread(labels):
    nuclei, image = labels.copy(), np.random.default_rng(0).random(labels.shape, np.float32)
    unread = (nuclei == 0) & (np.arange(labels.shape[1]) > 500)
    nuclei[unread], image[unread], image[:60] = -1, 1e6, np.nan
    grown, numbers = grow(nuclei, 6), np.unique(labels[90:, :520])[1:]
    cells = Cells.of(nuclei, grown, numbers)
    means = cells.means(gather(image[..., None], cells.runs)[0][:, 0])
    border = find_boundaries(grown, mode="inner")
    away = ~np.isin(numbers, labels[:, 490:]) & ~np.isin(numbers, labels[:90])
    for part, mask in {"cell": True, "cytoplasm": nuclei == 0, "membrane": border}.items():
        expected = ndimage.mean(np.nan_to_num(image), grown.clip(0) * mask, numbers[away])
        np.testing.assert_allclose(means[part][away], expected, 1e-5)
        assert np.nanmax(means[part]) < 1


def test_markers_around_nuclei_are_measured_and_go_to_qupath_as_cells(tmp_path):
    labels, kinds = panel(tmp_path / "a.ome.tif", names=("DAPI", "CD3 (Opal 520)", "PD-L1"))
    rule = "CD3 (Opal 520)_cytoplasm_mean > 700 and not PD-L1_cytoplasm_mean > 700"
    result = one_slide(tmp_path / "a.ome.tif", outputs="cells,geojson", positive=rule)
    nuclei = table(result)
    truth = kinds[labels_of(nuclei, labels)]
    assert (nuclei.positive == (truth == 1)).mean() > 0.99
    both = nuclei[truth == 2].median(numeric_only=True)
    assert both["PD-L1_membrane_mean"] > 0.9 * BRIGHT and both["PD-L1_median"] == DIM
    assert both["PD-L1_mean"] < both["PD-L1_cell_mean"] < both["PD-L1_cytoplasm_mean"]
    true_um2 = np.bincount(expand_labels(labels, 6).ravel())[labels_of(nuclei, labels)] / 4
    assert np.median(nuclei.cell_area_um2 / true_um2) == pytest.approx(1, abs=0.08)
    with zipfile.ZipFile(result / "cells.zip") as archive:
        [features] = (json.loads(archive.read(name))["features"] for name in archive.namelist())
    cells, inner = (
        np.array([shapely.geometry.shape(one[key]) for one in features])
        for key in ("geometry", "nucleusGeometry")
    )
    assert [one["id"] for one in features] == nuclei.uuid.tolist() and shapely.is_valid(cells).all()
    assert shapely.covers(shapely.buffer(cells, 0.02), inner).all()
    np.testing.assert_allclose(shapely.area(cells) / 4, nuclei.cell_area_um2, 0.05)
    assert features[0]["properties"]["objectType"] == "cell"
    assert b"Cytoplasm" not in (result / "nuclei.geojson").read_bytes()


def test_neither_blocks_nor_regions_show_in_cells_or_types(tmp_path):
    """The tissue repeats with the patches, so a nucleus on a border has twins that are not."""
    period = stain(draw_nuclei((224, 224), mpp=0.5), mpp=0.5)
    slide = formats.tiff(tmp_path / "a.tif", np.tile(period, (2, 19, 1)))
    whole = table(one_slide(slide, cell_um=4))
    compared = ["cell_area_um2", "eosin_membrane_mean", "cell_type_probability"]
    model = load_model("he")
    places = 7, Grid(model.patch_px, model.halo_px).block_side - 1
    twins = [whole[whole.x_px // 224 == n].sort_values(["y_px", "x_px"]) for n in places]
    assert len(twins[0]) > 50 and twins[0].cell_type.tolist() == twins[1].cell_type.tolist()
    np.testing.assert_allclose(twins[0][compared], twins[1][compared], atol=0.002)
    box = formats.geojson(tmp_path / "r.json", [formats.feature(shapely.box(900, 0, 1120, 224))])
    inside = table(one_slide(slide, cell_um=4, regions=box)).set_index("uuid")
    assert len(inside) > 20
    assert inside[compared].equals(whole.set_index("uuid").loc[inside.index, compared])


def test_neighbours_of_each_kind_are_those_of_a_full_search():
    random = np.random.default_rng(0)
    points, kinds = random.uniform(0, 700, (900, 2)), random.integers(-1, 2, 900).astype(np.int8)
    kinds[0], apart = 2, cdist(points, points) + np.diag(np.full(900, np.inf))
    nearest, counts = neighbours_by_kind(points, kinds, 4, threads=2)
    for kind in range(4):
        least = apart[:, kinds == kind].min(1, initial=np.inf)
        np.testing.assert_allclose(nearest[kind], np.where(np.isinf(least), np.nan, least), 1e-6)
        assert (counts[kind, 1] == (apart[:, kinds == kind] <= 50).sum(1)).all()


@pytest.mark.parametrize("seed", range(3))
def test_hot_spots_are_those_of_a_full_search(seed):
    random = np.random.default_rng(seed)
    points = np.vstack([random.uniform(0, 1500, (3000, 2)), random.normal(1100, 90, (800, 2))])
    positive = random.random(3800) < np.exp(-np.hypot(*(points - 400).T) / 500)
    centres = points.min(0) + 25 * (np.unique((points - points.min(0)) // 25, axis=0) + 0.5)
    radii, near = KDTree(points).query(centres, 500)
    spot = most_positive(points, positive)
    [best] = np.flatnonzero(np.isclose(centres, spot.xy_um).all(1))
    assert spot.value == positive[near].mean(1).max() == positive[near[best]].mean()
    assert spot.radius_um == pytest.approx(radii[best, -1])
    assert np.hypot(*(densest(points).xy_um - 1100)) < 100
    assert most_positive(points[:499], positive[:499]) is None
