"""`ostrich.measure` and `ostrich.read_result`."""

import shutil

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import shapely
import tifffile

import ostrich
from ostrich.demo import GLASS
from ostrich.errors import OstrichError
from ostrich.evaluation.metrics import score
from tests import formats
from tests.panels import panel
from tests.running import ROOT, one_slide, summary

RULE = "area_um2 > 40"


@pytest.fixture(scope="module")
def result(tmp_path_factory, tissue):
    path = formats.tiff(tmp_path_factory.mktemp("python") / "a.tif", tissue)
    return one_slide(path, positive=RULE)


def test_a_path_an_array_and_a_region_give_the_workflows_own_table(result, tissue):
    nuclei, path = ostrich.read_result(result).nuclei, summary(result)["path"]
    pd.testing.assert_frame_equal(ostrich.measure(path, positive=RULE), nuclei)
    found = ostrich.measure(tissue, 0.5, positive=RULE)
    pd.testing.assert_frame_equal(found.drop(columns="uuid"), nuclei.drop(columns="uuid"))
    assert found.attrs["tissue_mm2"] == summary(result)["tissue_mm2"]
    inside = nuclei[nuclei.x_px.between(100, 300) & nuclei.y_px.between(50, 200)]
    for region in ((100, 50, 200, 150), shapely.box(100, 50, 300, 200)):
        found = ostrich.measure(path, region=region)
        assert found.uuid.tolist() == inside.uuid.tolist()
        assert found.eosin_mean.tolist() == inside.eosin_mean.tolist()


def test_an_array_of_named_channels_is_measured_as_its_file_is(tmp_path):
    panel(tmp_path / "a.ome.tif", (200, 240))
    pixels = np.moveaxis(tifffile.imread(tmp_path / "a.ome.tif"), 0, 2)
    found = ostrich.measure(pixels, 0.5, channel_names=["DAPI", "CD3", "CD8"], cell_um=2)
    assert found.CD8_cell_mean.equals(
        ostrich.measure(tmp_path / "a.ome.tif", cell_um=2).CD8_cell_mean
    )
    assert len(ostrich.measure(pixels[..., 0], 0.5)) == len(found) > 30
    assert ostrich.measure(np.full((64, 64, 3), GLASS, np.uint8), 0.5).empty


def test_labels_come_at_the_scale_asked_for(result, labels):
    found = ostrich.read_result(result)
    assert score(labels, found.labels())["pq"] > 0.8
    fine, nuclei = found.labels(mpp=0.125, region=(100, 50, 200, 150)), found.nuclei
    whole = nuclei[nuclei.within(shapely.box(100, 50, 300, 200))]
    assert fine.shape == (600, 800) and found.labels(2).shape == (128, 160)
    np.testing.assert_allclose(np.bincount(fine.ravel())[whole.label] / 64, whole.area_um2, 0.02)
    assert found.to_anndata().n_obs == len(nuclei) == found.summary["nuclei"]


def test_show_draws_outlines_where_they_are(result):
    found = ostrich.read_result(result)
    one = found.nuclei.iloc[200]
    pixels = np.array(found.show(one.x_px, one.y_px, width_um=25), int)
    assert pixels[400, 400].sum() < pixels.sum(2).mean() - 100  # its dark middle
    x, y = np.array(one.geometry.exterior.coords[0]) - (one.x_px, one.y_px)
    around = pixels[397 + round(16 * y) :, 397 + round(16 * x) :][:7, :7].reshape(-1, 3)
    assert np.ptp(around, axis=0).max() > 80


def test_wrong_calls_name_their_remedy(result, tissue, tmp_path):
    found = ostrich.read_result(result)
    for call, words in [
        (lambda: ostrich.measure(tissue), "`mpp`"),
        (lambda: ostrich.measure(tmp_path / "none.svs"), "none.svs: the file does not exist"),
        (lambda: ostrich.measure(tissue, 0.5, (1, 2, 3)), "x, y, width and height"),
        (lambda: ostrich.measure(tissue, 0.5, (900, 0, 9, 9)), "outside the slide"),
        (lambda: ostrich.measure(tissue, 0.5, postive=RULE), "Did you mean `positive`"),
        (lambda: ostrich.measure(tissue, 0.5, outputs="zarr"), "for a whole run"),
        (lambda: ostrich.measure(tissue, 0.5, channel_names=["a"]), "1 names"),
        (lambda: ostrich.read_result(result.parent), "not a slide's finished results"),
        (lambda: found.labels(mpp=0.001), "over 500,000,000 pixels"),
        (lambda: found.show(-5, 0), "no place on the slide"),
    ]:
        with pytest.raises(OstrichError, match=words):
            call()


def test_the_example_notebook_runs_and_shows_a_picture(tmp_path):
    notebook = nbformat.read(shutil.copy(ROOT / "docs/example.ipynb", tmp_path), 4)
    nbclient.execute(notebook, cwd=tmp_path, timeout=600)
    shown = [one.get("data", {}) for cell in notebook.cells for one in cell.get("outputs", ())]
    assert any("image/png" in one for one in shown)
    assert any("Nuclei per mm²" in one.get("text/html", "") for one in shown)


def test_the_empty_colours_of_fluorescence_in_rgb_stay_dark(tmp_path, labels):
    pixels = np.random.default_rng(0).integers(0, 4, (*labels.shape, 3), np.uint8)
    pixels[..., 2] = formats.as_bytes(formats.glowing(labels, 180))
    path = formats.tiff(tmp_path / "a.tif", pixels, photometric="rgb")
    shown = np.asarray(ostrich.read_result(one_slide(path)).show().convert("RGB"))
    red, _, blue = np.percentile(shown, 95, (0, 1))
    assert blue > 150 and red < 0.4 * blue
