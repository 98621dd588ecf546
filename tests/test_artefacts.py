"""Areas where no count can be trusted leave both the nuclei and the tissue."""

import json
from functools import partial

import numpy as np
import pytest
import shapely
import zarr
from PIL import Image
from scipy import ndimage

from ostrich.demo import GLASS, draw_nuclei, stain
from ostrich.results.tissue import mask_outline
from ostrich.slides.arrays import ArraySource
from ostrich.slides.artefacts import TALLIES, overview_artefacts
from ostrich.slides.slide import Frame
from ostrich.slides.survey import survey
from ostrich.slides.tallies import tallies
from tests import formats
from tests.formats import as_bytes, on_glass
from tests.running import cohort, one_slide, process, run_all, summary, table

LABELS = draw_nuclei((720, 1200), mpp=0.5)
TISSUE, SPOT = stain(LABELS, mpp=0.5), np.s_[:, 400:750]
SPOT_MM2 = 720 * 350 * 0.25e-6


def with_spot(pixels, tissue=TISSUE, spot=SPOT):
    changed = tissue.copy()
    changed[spot] = pixels[spot]
    return changed


def blurred(pixels, sigma_um):
    return ndimage.gaussian_filter(pixels, 2 * sigma_um, axes=(0, 1))


def stained(amount, colour):
    return as_bytes(GLASS * 10 ** -(amount[..., None] * colour))


STREAKS = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 1, LABELS.shape), (40, 1.2))
CROWD = np.maximum(LABELS, np.roll(LABELS, 15, (0, 1)))
GLOW = formats.glowing(LABELS)
SLIDES = {
    "clean": TISSUE,
    "soft": blurred(TISSUE, 0.5),
    "crowded": with_spot(stain(CROWD, mpp=0.5)),
    "tumour": with_spot(
        stain(CROWD, mpp=0.5, tissue=2), stain(LABELS * (LABELS % 5 == 0), mpp=0.5)
    ),
    "blur": with_spot(blurred(TISSUE, 2)),
    "fold": with_spot(as_bytes(TISSUE / GLASS * TISSUE[::-1, ::-1])),
    "keratin": with_spot(stained(1.1 + 0.2 * STREAKS / STREAKS.std(), (0.52, 0.85, 0.55))),
    "dye": with_spot(as_bytes(TISSUE * [0.1, 0.9, 0.7]), spot=np.s_[300:420, 400:600]),
    "spoiled": blurred(TISSUE, 2.5),
    "dark-clean": GLOW.clip(0).astype(np.uint16),
    "dark-large": blurred(GLOW.repeat(3, 0).repeat(3, 1)[:720, :1200], 0.4)
    .clip(0)
    .astype(np.uint16),
    "dark-blur": with_spot(blurred(GLOW, 3), GLOW).clip(0).astype(np.uint16),
}


def write(path, pixels):
    return formats.tiff(
        path, on_glass((pixels, (100, 100)), shape=(920, 1400)) if pixels.ndim == 3 else pixels
    )


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    writers = {f"{name}.tif": partial(write, pixels=pixels) for name, pixels in SLIDES.items()}
    return run_all(tmp_path_factory.mktemp("artefacts"), writers, outputs="geojson,zarr")


def annotations(result):
    features = json.loads((result / "tissue.geojson").read_bytes())["features"]
    assert all(one["properties"]["objectType"] == "annotation" for one in features)
    return {
        one["properties"]["classification"]["name"]: shapely.geometry.shape(one["geometry"])
        for one in features
    }


@pytest.mark.parametrize("name", ["clean", "soft", "crowded", "tumour", "dark-clean", "dark-large"])
def test_sound_tissue_loses_nothing(results, name):
    assert summary(results / f"{name}.tif")["artefact_mm2"] == 0
    assert list(annotations(results / f"{name}.tif")) == ["Tissue"]


def test_a_fold_is_found_in_dark_tissue_with_no_glass_in_sight():
    dark = as_bytes(0.9 * GLASS * (TISSUE / GLASS) ** 2.5)
    source = ArraySource(with_spot(as_bytes(dark / GLASS * np.roll(dark, 300, 0)), dark))
    seen = survey(source, Frame.of(source, (0.5, 0.5)), 1, stain=None, channel=None)
    found = overview_artefacts(seen.overview, seen.reading.glass[1], seen.tissue, eosin=True)
    assert found["fold"].mean() == pytest.approx(350 / 1200, rel=0.35)


@pytest.mark.parametrize("name", ["blur", "fold", "keratin", "dye", "dark-blur"])
def test_a_spoiled_area_leaves_nuclei_and_tissue_alike(results, name):
    result, reason = results / f"{name}.tif", name.removeprefix("dark-")
    found, clean = summary(result), summary(results / f"{name.replace(reason, 'clean')}.tif")
    assert max(found["artefacts_mm2"], key=found["artefacts_mm2"].get) == reason
    assert found["artefact_mm2"] == pytest.approx(0.0065 if name == "dye" else SPOT_MM2, rel=0.35)
    assert found["tissue_mm2"] + found["artefact_mm2"] == pytest.approx(
        clean["tissue_mm2"], rel=0.03
    )
    assert found["density_per_mm2"] == pytest.approx(clean["density_per_mm2"], rel=0.06)
    drawn, nuclei = annotations(result), table(result)
    tissue, left_out = drawn.pop("Tissue"), shapely.union_all([*drawn.values()])
    assert tissue.is_valid and all(one.endswith("*") for one in drawn)
    assert [tissue.area, left_out.area] == pytest.approx(
        [found[key] / 0.25e-6 for key in ("tissue_mm2", "artefact_mm2")], rel=0.02
    )
    assert not shapely.contains_xy(left_out.buffer(-3), nuclei.x_px, nuclei.y_px).any()
    labels = zarr.open_array(result / "nuclei.ome.zarr/labels/nuclei/0")[:]
    assert np.array_equal(labels[nuclei.y_px.astype(int), nuclei.x_px.astype(int)], nuclei.label)
    assert labels.max() == len(nuclei) and "mm² left out" in (result / "report.html").read_text(
        "utf-8"
    )


def test_a_slide_that_is_spoiled_throughout_fails_unless_artefacts_are_kept(results):
    error = cohort(results)["spoiled.tif"]["error"]
    assert "out of focus" in error and "artefacts=keep" in error
    kept = summary(one_slide(results.with_name("in") / "spoiled.tif", artefacts="keep"))
    assert kept["artefact_mm2"] == 0 and kept["tissue_mm2"] > 0.2 and kept["nuclei"]


def test_the_tissue_file_can_be_given_back_as_regions(results):
    first = summary(results / "fold.tif")
    regions = results / "fold.tif/tissue.geojson"
    again = summary(
        one_slide(results.with_name("in") / "fold.tif", regions=regions, artefacts="keep")
    )
    assert again["nuclei"] == pytest.approx(first["nuclei"], abs=2)


@pytest.mark.parametrize("seed", range(4))
def test_an_outline_holds_just_the_pixels_of_its_mask(seed):
    noise = np.random.default_rng(seed).normal(size=(40, 1100))
    mask = ndimage.gaussian_filter(noise, seed) > 0
    outline, (row, column) = mask_outline(mask, (2, 3)), np.indices(mask.shape) + 0.5
    assert outline.is_valid and np.array_equal(
        shapely.contains_xy(outline, 2 * column, 3 * row), mask
    )


def test_a_set_pixel_size_that_is_far_off_fails_and_a_sheets_is_believed(tmp_path):
    (tmp_path / "in").mkdir()
    picture = Image.fromarray(TISSUE)
    for name, size in {"right": 2400, "near": 1700, "coarse": 600, "twofold": 1200}.items():
        picture.resize((size, size * 3 // 5)).save(tmp_path / f"in/{name}.png")
    formats.tiff(tmp_path / "in/stated.tif", TISSUE)
    process(tmp_path / "in", tmp_path / "out", mpp=0.25, outputs="geojson")
    found = cohort(tmp_path / "out")
    assert [found[name]["mpp_source"] for name in ("right.png", "near.png", "stated.tif")] == [
        "setting",
        "setting",
        "file",
    ]
    assert (
        "fit 1 µm" in found["coarse.png"]["error"] and "fit 0.5 µm" in found["twofold.png"]["error"]
    )
    (tmp_path / "s.csv").write_text("path,mpp\nin/coarse.png,0.25\n")
    process(tmp_path / "s.csv", tmp_path / "believed", outputs="geojson")
    assert cohort(tmp_path / "believed")["in/coarse.png"]["mpp_source"] == "sheet"


def test_each_tally_is_what_its_name_says():
    seen = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
    grey = ndimage.correlate(seen @ [0.299, 0.587, 0.114], np.full((2, 2), 0.25))[1:, 1:]

    def squared_laplacian(step):
        around = sum(np.roll(grey, way, axis) for way in (step, -step) for axis in (0, 1))
        return (around - 4 * grey)[3:-3, 3:-3] ** 2

    fine, coarse, inner = squared_laplacian(1), squared_laplacian(3), seen[3:-4, 3:-4]
    expected = {
        "pixels": np.ones(fine.shape),
        "coarse": coarse,
        "shared": fine * coarse,
        "squared": coarse**2,
        "stained": inner[..., 1] < 200,
        "dark": inner[..., 0] < 86,
    }
    sums = tallies(seen, np.arange(23) // 12, np.arange(33) // 20)
    found = dict(zip(TALLIES, sums[1, 0], strict=True))
    assert found == pytest.approx({n: one[12:, :20].sum() for n, one in expected.items()}, rel=1e-4)
