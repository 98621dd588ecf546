"""What counts as tissue, and which stains it has."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ostrich.demo import draw_nuclei, stain, write_slide
from tests.formats import on_glass
from tests.running import centres, cohort, distances, one_slide, summary, table

PIXEL_MM2 = 0.25e-6


def run(tmp_path, pixels, name="a.svs", **settings):
    return one_slide(write_slide(tmp_path / name, pixels, mpp=0.5), **settings)


def test_faded_sections_and_small_fragments_are_kept_beside_strong_ones(tmp_path, tissue, labels):
    faded = stain(labels, mpp=0.5, tissue=0.3)
    result = run(
        tmp_path, on_glass((tissue, (40, 40)), (faded, (880, 600)), (tissue[:60, :60], (200, 1000)))
    )
    for found, corner in (
        (labels, (40, 40)),
        (labels, (880, 600)),
        (labels[:60, :60], (200, 1000)),
    ):
        assert (distances(centres(found) + corner, result) < 3).mean() > 0.95
    assert summary(result)["tissue_mm2"] == pytest.approx(
        (2 * labels.size + 3600) * PIXEL_MM2, rel=0.06
    )


@pytest.mark.parametrize("strength", [1, 0.3])
def test_an_image_that_is_all_tissue_is_all_kept(tmp_path, labels, strength):
    result = run(tmp_path, stain(labels, mpp=0.5, tissue=strength))
    assert summary(result)["tissue_mm2"] == pytest.approx(labels.size * PIXEL_MM2, rel=0.01)


def test_fat_is_tissue(tmp_path):
    row, column = np.indices((804, 804))
    walls = (row % 160 < 4) | (column % 160 < 4)
    fat = stain(np.zeros(walls.shape, int), mpp=0.5, tissue=walls)
    assert summary(run(tmp_path, on_glass((fat, (200, 200)))))["tissue_mm2"] == pytest.approx(
        walls.size * PIXEL_MM2, rel=0.06
    )


@pytest.mark.parametrize("ink", [(20, 20, 25), (30, 60, 170), (30, 140, 90), (200, 30, 40)])
def test_pen_dust_and_coverslip_edges_add_nothing(tmp_path, tissue, ink):
    clean = on_glass((tissue, (40, 40)))
    picture = Image.fromarray(clean)
    pen = ImageDraw.Draw(picture)
    pen.line([(900, 100), (1300, 500), (1000, 1000)], ink, 160, "curve")
    pen.line([(0, 1130), (1600, 1100)], (110, 110, 112), 12)
    for x, y in np.random.default_rng(0).integers((20, 650), (700, 1050), (25, 2)):
        pen.ellipse([x, y, x + 16, y + 12], (70, 70, 70))
    marked, plain = (
        summary(run(tmp_path, np.array(picture))),
        summary(run(tmp_path, clean, "b.svs")),
    )
    assert marked["nuclei"] == plain["nuclei"]
    assert marked["tissue_mm2"] == pytest.approx(plain["tissue_mm2"], rel=0.01)


@pytest.mark.parametrize("glass", [(243, 243, 243), (255, 255, 255), (236, 226, 234)])
def test_a_blank_slide_gives_valid_empty_results_and_says_so(tmp_path, glass):
    noise = np.random.default_rng(0).normal(0, 1, (700, 900, 3))
    result = run(tmp_path, (glass + noise).clip(0, 255).round().astype(np.uint8))
    assert json.loads((result / "nuclei.geojson").read_bytes())["features"] == []
    assert len(table(result)) == summary(result)["tissue_mm2"] == 0
    assert cohort(result.parent)["a.svs"]["note"] == "no tissue was found"


def test_immunostains_get_dab_columns_even_without_dab(tmp_path):
    labels = draw_nuclei((512, 512), mpp=0.5)
    brown = np.arange(labels.max() + 1) % 4 == 0
    positive = run(tmp_path, stain(labels, mpp=0.5, brown=brown), positive="DAB: Mean > 0.2")
    negative = run(
        tmp_path, stain(labels, mpp=0.5, brown=brown & False), "b.svs", positive="dab_mean > 0.2"
    )
    assert list(table(positive)) == list(table(negative)) and "eosin_mean" not in table(negative)
    assert summary(positive)["nuclei"] == pytest.approx(labels.max(), rel=0.02)
    assert summary(positive)["positive_fraction"] == pytest.approx(brown[1:].mean(), abs=0.01)
    assert summary(negative)["positive_fraction"] == 0
    features = json.loads((positive / "nuclei.geojson").read_bytes())["features"]
    classes = [one["properties"]["classification"]["name"] for one in features]
    assert classes.count("Positive") == summary(positive)["positive_nuclei"]


def test_stain_overrides_the_detection(tmp_path, tissue):
    assert summary(run(tmp_path, tissue))["stain_detected"]
    assert "dab_mean" in table(run(tmp_path, tissue, stain="H-DAB"))
    stated = """{"Name": "Own", "Stain 1": "Hematoxylin", "Values 1": "0.65 0.70 0.29",
        "Stain 2": "Red", "Values 2": "0.12 0.93 0.35", "Background": "243 243 243"}"""
    result = one_slide(
        write_slide(tmp_path / "c.svs", tissue, mpp=0.5, compression="zlib"), stain=stated
    )
    assert not summary(result)["stain_detected"]
    assert table(result).Red_mean.mean() == pytest.approx(0.26, abs=0.03)  # as it was drawn
