"""One tissue under the ordinary flaws of a scan gives the figures of its clean twin."""

from functools import partial

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import ostrich
from ostrich.datasets.pictures import read_image
from ostrich.demo import GLASS, draw_nuclei, stain
from tests import formats
from tests.formats import as_bytes, on_glass
from tests.running import cohort, run_all, summary, table

LABELS = draw_nuclei((400, 400), mpp=0.5)
TISSUE, PLACE, SHAPE = stain(LABELS, mpp=0.5), (420, 400), (1100, 1200)
CLEAN = on_glass((TISSUE, PLACE), shape=SHAPE)
ROW, COLUMN = np.indices(SHAPE)
NOISE = np.random.default_rng(0).normal(0, 2, CLEAN.shape)


def with_dirt(draw):
    picture, random = Image.fromarray(CLEAN), np.random.default_rng(0)
    draw(ImageDraw.Draw(picture), random.integers((40, 40), (1160, 300), (40, 2)).tolist())
    return np.array(picture)


def padded(colour, glass):
    """The scan ends in a circle."""
    scanned = np.hypot(ROW - 600, COLUMN - 620)[..., None] < 480
    return as_bytes(np.where(scanned, CLEAN * np.divide(glass, GLASS) + NOISE, colour))


def with_outliers(pixels, value):
    pixels[::97, ::89] = value
    return pixels


BRIGHTFIELD = {
    "clean": CLEAN,
    "yellowed": as_bytes(CLEAN * np.array([223, 208, 180]) / GLASS + NOISE),
    "bluish": as_bytes(CLEAN * np.array([195, 210, 235]) / GLASS + NOISE),
    "pink": as_bytes(CLEAN * np.array([238, 216, 230]) / GLASS + NOISE),
    "dim": as_bytes(CLEAN * 0.5 + NOISE),
    "sloping": as_bytes(CLEAN * (1 - COLUMN[..., None] / 4000) ** [1, 1.1, 1.4] + NOISE),
    "striped": as_bytes(
        CLEAN * (1 - 0.08 * (COLUMN[..., None] % 300 / 150 - 1) ** 2) ** [1, 1.3, 1.6]
    ),
    "black-margin": on_glass((TISSUE, PLACE), shape=SHAPE, glass=0),
    "white-margin": on_glass((TISSUE, PLACE), shape=SHAPE, glass=255),
    "black-corners": padded(0, (243, 243, 243)),
    "white-corners": padded(255, (215, 205, 180)),
    "grey-corners": padded(128, (243, 243, 243)),
    "dust": with_dirt(lambda pen, at: [pen.circle(xy, 6, (60, 42, 30)) for xy in at]),
    "precipitate": with_dirt(lambda pen, at: pen.circle(at[0], 8, (110, 90, 170))),
    "rings": with_dirt(
        lambda pen, _: [pen.circle((x, 150), 90, None, (90, 40, 130), 24) for x in (200, 500, 800)]
    ),
    "bubble": with_dirt(
        lambda pen, _: pen.circle((190, 880), 170, (228, 228, 226), (50, 55, 80), 9)
    ),
    "fibre": with_dirt(lambda pen, at: pen.line(sorted(at)[::10], (50, 60, 160), 12)),
    "ycbcr-tagged-rgb": np.array(Image.fromarray(CLEAN).convert("YCbCr")),
}
DEEP = {
    "10-bit": with_outliers(CLEAN.astype(np.uint16) * 4, 65535),
    "11-bit": CLEAN.astype(np.uint16) * 8,
    "15-bit": CLEAN.astype(np.uint16) * 128,
    "float": with_outliers(CLEAN / np.float32(255), 1.7),
    "per-cent": CLEAN / np.float32(2.55),
    "nan-margin": np.where(ROW[..., None] < 300, np.nan, CLEAN / 255).astype(np.float32),
}


def glowing(gain=1, offset=1):
    signal = np.pad(formats.glowing(LABELS) - 150, ((400, 300), (420, 380))).clip(0)
    return 1100 * offset + signal * gain + 4 * NOISE[..., 0]


def with_value(where, value, pixels=None):
    return np.where(where, value, glowing() if pixels is None else pixels)


HOT = np.random.default_rng(1).random(SHAPE) < 0.003
DIM = ndimage.grey_dilation(np.pad(LABELS, ((400, 300), (420, 380))), 7) % 2
FLUORESCENCE = {
    "clean": glowing(),
    "speck": with_value(np.hypot(ROW - 150, COLUMN - 200) < 40, 65535),
    "grains": with_value(np.hypot(ROW % 300 - 50, COLUMN - 100) < 8, 65535, glowing(0.5)),
    "hot-pixels": with_value(HOT, 65535),
    "hot-lines": with_value((COLUMN == 500) | (COLUMN == 90) | (ROW == 611), 65535),
    "dead-column": with_value(COLUMN == 200, 0),
    "zero-margin": with_value(COLUMN > 830, 0),
    "nan-margin": with_value(ROW < 390, np.nan) + 9000,
    "uneven-light": glowing(1 - COLUMN / 1000, 1 - COLUMN / 2000),
    "dim-half": glowing(np.where(COLUMN > 630, 0.15, 1)),
    "dim-among-bright": glowing(np.where(DIM, 0.25, 1)),
}


def as_stored(pixels):
    return pixels.astype(np.float32 if np.isnan(pixels).any() else np.uint16)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    slides = {f"{name}.tif": pixels for name, pixels in (BRIGHTFIELD | DEEP).items()}
    slides |= {f"dark-{name}.tif": as_stored(pixels) for name, pixels in FLUORESCENCE.items()}
    slides["grey.tif"], slides["grey-crop.tif"] = CLEAN[..., 0], TISSUE[..., 1].astype(np.uint16)
    slides["grey-padded.tif"] = BRIGHTFIELD["black-margin"][..., [1, 1, 1]]
    slides["magenta.tif"] = np.array(
        Image.frombytes("YCbCr", SHAPE[::-1], CLEAN.tobytes()).convert("RGB")
    )
    smear = np.where(LABELS % 3 == 0, LABELS, 0)
    brown = np.arange(LABELS.max() + 1) % 2 == 0
    slides["smear.tif"] = on_glass((stain(smear, mpp=0.5, tissue=smear > 0, brown=brown), PLACE))
    writers = {name: partial(formats.tiff, pixels=pixels) for name, pixels in slides.items()}
    writers["12-bit.png"] = lambda path: path.write_bytes(
        imagecodecs.png_encode(CLEAN.astype(np.uint16) * 16)
    )
    markers = np.stack([FLUORESCENCE["clean"], with_value(COLUMN < 600, np.nan, 70 + 0 * ROW)])
    writers["marker.ome.tif"] = partial(
        formats.ome_tiff, pixels=markers.astype(np.float32), names=["DAPI", "CD3"]
    )
    return run_all(tmp_path_factory.mktemp("flaws"), writers, mpp=0.5)


def check_twins(results, name, twin, rel):
    row, clean = (cohort(results)[one] for one in (name, twin))
    assert row["status"] == "ok" and row["modality"] == clean["modality"], row["error"]
    assert float(row["artefact_mm2"]) == 0 == float(row["ink_mm2"])
    assert int(row["nuclei"]) == pytest.approx(LABELS.max(), rel=0.02)
    for figure in ("tissue_mm2", "area_um2_mean"):
        assert float(row[figure]) == pytest.approx(float(clean[figure]), rel=rel)
    return row, clean


@pytest.mark.parametrize("name", [*(f"{name}.tif" for name in BRIGHTFIELD | DEEP), "12-bit.png"])
def test_brightfield(results, name):
    row, clean = check_twins(results, name, "clean.tif", 0.045)
    for figure in ("hematoxylin_mean_mean", "eosin_mean_mean"):
        assert float(row[figure]) == pytest.approx(float(clean[figure]), abs=0.025)


@pytest.mark.parametrize("name", FLUORESCENCE)
def test_fluorescence(results, name):
    check_twins(results, f"dark-{name}.tif", "dark-clean.tif", 0.08 if "dim" in name else 0.045)


def test_ordinary_glass_leaves_the_pixels_as_they_are(results):
    corrected = {
        name: summary(results / f"{name}.tif")["provenance"]["light_corrected"]
        for name in ("clean", "dim")
    }
    assert corrected == {"clean": False, "dim": True}


def test_hot_pixels_are_not_measured(results):
    hot, clean = (table(results / f"dark-{name}.tif") for name in ("hot-pixels", "clean"))
    assert hot["Channel 1_mean"].mean() == pytest.approx(clean["Channel 1_mean"].mean(), rel=0.01)


def test_a_smear_keeps_its_brown_cells_and_its_blue_ones(results):
    assert summary(results / "smear.tif")["nuclei"] == pytest.approx(LABELS.max() // 3, abs=1)


@pytest.mark.parametrize("name", ["grey", "grey-crop", "grey-padded", "magenta"])
def test_what_has_no_true_colours_fails(results, name):
    assert name.partition("-")[0] in cohort(results)[f"{name}.tif"]["error"].partition(": ")[2]


def test_a_marker_that_was_not_scanned_is_missing_and_not_zero(results):
    found = table(results / "marker.ome.tif")
    assert found.CD3_mean[found.x_px < 585].isna().all()
    assert (found.CD3_mean[found.x_px > 600] == 70).all() and found.CD3_mean.notna().any()
    assert summary(results / "marker.ome.tif")["measurements"]["CD3_min"]["mean"] == 70


@pytest.mark.parametrize("name", ["yellowed", "black-margin", *DEEP])
def test_an_array_is_read_as_its_slide_is(results, name):
    found = ostrich.segment((BRIGHTFIELD | DEEP)[name], mpp=0.5)
    assert found.max() == summary(results / f"{name}.tif")["nuclei"]


@pytest.mark.parametrize("name", ["12-bit.png", "15-bit.tif", "per-cent.tif"])
def test_an_image_of_a_manifest_is_too(results, name):
    image = read_image(results.with_name("in") / name, None, 0.5)
    assert np.abs(image.astype(int) - CLEAN).max() <= 3
