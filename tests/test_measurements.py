"""Each measurement against a known value or an independent library."""

import re

import numpy as np
import pytest
import shapely
from scipy import ndimage, stats
from scipy.spatial import KDTree
from skimage.color import separate_stains
from skimage.measure import regionprops

from ostrich import stains
from ostrich.demo import write_slide
from ostrich.nuclei.hot_spots import densest
from ostrich.nuclei.intensities import gather, stain_amounts, statistics, texture
from ostrich.nuclei.neighbours import measure_neighbours
from ostrich.nuclei.outlines import Outlines, placed, trace
from ostrich.nuclei.scanning import label_runs
from ostrich.nuclei.shapes import measure_shapes
from ostrich.nuclei.summaries import axial_distribution, distribution
from tests.running import ROOT, cohort, one_slide, summary, table


def traced(foreground):
    labels, count = ndimage.label(foreground > 0)
    return labels, trace(labels, foreground.astype(np.float32), label_runs(labels, count), (0, 0))


@pytest.mark.parametrize("mpp", [0.12, 0.25, 0.5, 0.7])
@pytest.mark.parametrize(("a", "b", "degrees"), [(4, 4, 0), (7, 3.5, 30), (6, 4, -70)])
def test_ellipses_measure_right_at_any_pixel_size(mpp, a, b, degrees):
    y, x = (np.indices((round(20 / mpp),) * 2) + 0.5) * mpp - 10.1
    turned = (x - 1j * y) * np.exp(-1j * np.radians(degrees))
    _, outlines = traced(1 - np.hypot(turned.real / a, turned.imag / b))
    found = {name: values[0] for name, values in measure_shapes(outlines, mpp=(mpp, mpp)).items()}
    perimeter = np.pi * (3 * (a + b) - np.sqrt((3 * a + b) * (a + 3 * b)))
    assert found["area_um2"] == pytest.approx(np.pi * a * b, rel=0.01)
    assert found["perimeter_um"] == pytest.approx(perimeter, rel=0.01)
    assert found["circularity"] == pytest.approx(4 * np.pi**2 * a * b / perimeter**2, rel=0.02)
    assert (found["max_diameter_um"], found["min_diameter_um"]) == pytest.approx(
        (2 * a, 2 * b), rel=0.025
    )
    assert (found["solidity"], found["irregularity"]) == pytest.approx((1, 0), abs=0.012)
    assert (found["x_px"] * mpp, found["y_px"] * mpp) == pytest.approx((10.1, 10.1), abs=0.03)
    if a != b:
        assert found["eccentricity"] == pytest.approx(np.sqrt(1 - b**2 / a**2), abs=0.015)
        assert found["orientation_deg"] == pytest.approx(degrees, abs=1.5)


@pytest.mark.parametrize("seed", range(4))
def test_any_blob_is_valid_and_measures_as_shapely_does(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(150, 150)), 0.6 + seed)
    field = np.where(
        ndimage.binary_fill_holes(field > field.std() / 2), np.abs(field), -np.abs(field)
    )
    polygons = placed(traced(field)[1], (1.7, 2.1), (255, 315))
    assert shapely.is_valid(polygons).all() and not shapely.get_num_interior_rings(polygons).any()
    found = measure_shapes(Outlines.of(polygons), mpp=(0.3, 0.2))
    scaled = shapely.transform(polygons, lambda xy: xy * (0.3, 0.2))
    hulls = shapely.convex_hull(scaled)

    def width(hull):
        xy = shapely.get_coordinates(hull) @ (1, 1j)
        return np.ptp((xy[:, None] / np.exp(1j * np.angle(np.diff(xy)))).imag, axis=0).min()

    expected = {
        "area_um2": shapely.area(scaled),
        "perimeter_um": shapely.length(scaled),
        "solidity": shapely.area(scaled) / shapely.area(hulls),
        "max_diameter_um": 2 * shapely.minimum_bounding_radius(scaled),
        "min_diameter_um": list(map(width, hulls)),
        "x_px": shapely.get_x(shapely.centroid(polygons)),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, 1e-5, 1e-6, err_msg=name)


def test_a_square_is_as_irregular_as_geometry_says():
    found = measure_shapes(Outlines.of(np.array([shapely.box(0, 0, 4, 4)])), mpp=(1, 1))
    assert found["irregularity"][0] == pytest.approx(2 / np.sqrt(np.pi) - 1)


def test_stains_are_qupaths(tissue):
    pixels = tissue.reshape(-1, 3)[::97]
    expected = (
        separate_stains(pixels, np.linalg.inv(stains.HE.mixing())) * 6
    )  # it scales by log(1e-6)
    np.testing.assert_allclose(
        stain_amounts(pixels, stains.HE).clip(0).T, expected[:, :2], atol=1e-5
    )


def test_intensities_and_texture_match_plain_formulas(labels):
    image = ndimage.gaussian_filter(np.random.default_rng(0).random(labels.shape), 1).astype(
        np.float32
    )
    runs = label_runs(labels, labels.max())
    values, starts = gather(image[..., None], runs)
    found = statistics(values[:, 0], starts) | texture(values[:, 0], runs, (0, 1))
    for n, region in enumerate(regionprops(labels, image)):
        own, grid = (
            region.image_intensity[region.image],
            np.where(region.image, region.image_intensity, np.nan),
        )
        pairs = np.hstack([[one[:, :-1].ravel(), one[:, 1:].ravel()] for one in (grid, grid.T)])
        a, b = pairs[:, np.isfinite(pairs).all(0)]
        expected = [
            own.mean(),
            np.median(own),
            own.min(),
            own.max(),
            own.std(ddof=1),
            ((a - b) ** 2).mean(),
        ]
        expected += [
            np.corrcoef([*a, *b], [*b, *a])[0, 1],
            stats.entropy(np.histogram(own, 32, (0, 1))[0], base=2),
        ]
        assert [values[n] for values in found.values()] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("count", "side_um"), [(2, 900), (40, 3000), (3000, 700)])
def test_neighbours_match_a_kd_tree(count, side_um):
    points = np.random.default_rng(count).random((count, 2)) * side_um
    found, tree = measure_neighbours(points, 2), KDTree(points)
    np.testing.assert_allclose(found["nearest_neighbour_um"], tree.query(points, 2)[0][:, 1], 1e-6)
    for radius in (25, 50):
        assert (
            found[f"neighbours_{radius}um"]
            == tree.query_ball_point(points, radius, return_length=True) - 1
        ).all()
    cells = np.argwhere(np.ones((np.ptp(points, axis=0) // 25 + 1).astype(int)))
    fullest = tree.query_ball_point(
        points.min(0) + 25 * (cells + 0.5), 250, return_length=True
    ).max()
    assert densest(points).value == pytest.approx(fullest / (np.pi * 0.25**2))


def test_distributions():
    values = np.random.default_rng(0).normal(size=100)
    found = distribution(np.append(values, np.nan))
    assert [found[key] for key in ("n", "sd", "p5", "median")] == pytest.approx(
        [100, values.std(ddof=1), *np.percentile(values, [5, 50])]
    )
    assert distribution(values[:0])["mean"] is None
    assert abs(axial_distribution(np.array([85.0, -85.0]))["mean"]) == pytest.approx(90)


@pytest.fixture(scope="module")
def strip(tmp_path_factory, tissue):
    """Two blocks wide, with nuclei cut by its left edge."""
    pixels = np.tile(tissue[:300], (1, 7, 1))[:, 15:]
    return one_slide(
        write_slide(tmp_path_factory.mktemp("strip") / "a.svs", pixels, mpp=0.5),
        positive="area_um2 > 40",
    )


def test_neighbours_reach_across_blocks(strip):
    found = table(strip)
    points = found[["x_px", "y_px"]].to_numpy() / 2
    assert (
        found.neighbours_50um == KDTree(points).query_ball_point(points, 50, return_length=True) - 1
    ).all()


def test_cut_nuclei_are_counted_but_not_in_shape_statistics(strip):
    found, figures = table(strip), summary(strip)
    bounds = shapely.bounds(shapely.from_wkb(found.geometry))
    clearance = np.minimum(
        bounds[:, :2], (figures["width_px"], figures["height_px"]) - bounds[:, 2:]
    ).min(1)
    assert (
        found.on_edge.sum() >= 5
        and found.on_edge[clearance < 0.3].all()
        and not found.on_edge[clearance > 1].any()
    )
    whole = found.area_um2[~found.on_edge]
    assert figures["nuclei"] == len(found) and figures["measurements"]["area_um2"]["n"] == len(
        whole
    )
    assert figures["pleomorphism"] == pytest.approx(whole.std() / whole.mean(), rel=1e-5)
    assert figures["density_per_mm2"] == pytest.approx(len(found) / figures["tissue_mm2"])
    assert figures["positive_fraction"] == pytest.approx((found.area_um2 > 40).mean())
    assert figures["hot_spot_per_mm2"] is None  # the strip is narrower than the circle
    assert found.confidence.between(0.5, 1).all()


def test_the_docs_define_every_column(strip):
    defined = set(re.findall(r"`([^`]+)`", (ROOT / "docs/results.md").read_text("utf-8")))
    per_nucleus = {re.sub(r"^(hematoxylin|eosin)_", "NAME_", name) for name in table(strip)}
    statistics = tuple(f"{name}_" for name in table(strip))
    per_slide = {name for name in cohort(strip.parent)["a.svs"] if not name.startswith(statistics)}
    names = {re.sub("epithelial|immune|stromal", "TYPE", one) for one in per_nucleus | per_slide}
    assert names - defined == set()
