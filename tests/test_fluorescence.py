import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

from ostrich.slides.arrays import ArraySource
from ostrich.slides.slide import Frame
from ostrich.slides.survey import survey
from tests import formats
from tests.running import centres, cohort, distances, one_slide, process, summary, table


@pytest.mark.parametrize(("dtype", "peak"), [("uint8", 200), ("uint16", 3000), ("float32", 0.02)])
@pytest.mark.parametrize("model", [None, "compositional"])
def test_every_channel_is_measured_in_raw_units(tmp_path, labels, dtype, peak, model):
    marker = (labels % 2) * peak / 2
    planes = np.stack(
        [marker, formats.glowing(labels, peak).clip(0), *[np.full(labels.shape, peak / 4)] * 4]
    )
    names = ["CD8 (Opal 520)", "Hoechst 33342", "a", "b", "c", "d"]
    result = one_slide(
        formats.ome_tiff(tmp_path / "a.ome.tif", planes.astype(dtype), names=names), model=model
    )
    found = table(result)
    assert summary(result)["provenance"]["model"] == (model or "dapi")
    assert len(found) == labels.max() and distances(centres(labels), result).max() < 1.5
    assert found.d_mean.tolist() == pytest.approx([peak / 4] * len(found))
    owners = labels[found.y_px.astype(int), found.x_px.astype(int)]
    assert found["CD8 (Opal 520)_median"].tolist() == pytest.approx(
        (owners % 2 * peak / 2).tolist()
    )
    assert ("likelihood" if model else "confidence") in found


def test_empty_blocks_do_not_turn_into_noise(tmp_path, labels):
    wide = np.pad(labels, ((0, 0), (0, 4200)))
    result = one_slide(
        formats.ome_tiff(
            tmp_path / "a.ome.tif", formats.glowing(wide).astype("uint16")[None], names=["DAPI"]
        )
    )
    assert summary(result)["nuclei"] == labels.max()
    assert summary(result)["tissue_mm2"] == pytest.approx(labels.size * 0.25e-6, rel=0.08)


def test_an_ambiguous_channel_is_asked_for_by_listing_them(tmp_path, labels):
    planes = np.stack(
        [ndimage.gaussian_filter(formats.glowing(labels), 9), formats.glowing(labels)]
    )
    path = formats.ome_tiff(tmp_path / "a.ome.tif", planes.astype("uint16"), names=["FITC", "DNA"])
    process(path, tmp_path / "out")
    assert "`channel` to one of 0 (FITC), 1 (DNA)" in cohort(tmp_path / "out")[path.name]["error"]
    assert {summary(one_slide(path, channel=name))["nuclei"] for name in ("dna", "1")} == {
        labels.max()
    }


def test_a_mixed_folder_just_works_and_no_slide_gets_the_wrong_model(tmp_path, labels, tissue):
    (tmp_path / "in").mkdir()
    blue = formats.glowing(labels, 200).clip(0, 255).astype(np.uint8)[..., None] * np.uint8(
        [0, 0, 1]
    )
    formats.tiff(tmp_path / "in/dark.tif", blue), formats.tiff(tmp_path / "in/bright.tif", tissue)
    process(tmp_path / "in", tmp_path / "out")
    assert [row["model"] for row in cohort(tmp_path / "out").values()] == ["he", "dapi"]
    process(tmp_path / "in", tmp_path / "forced", model="he")
    assert "fluorescence slide" in cohort(tmp_path / "forced")["dark.tif"]["error"]


@pytest.mark.parametrize("seed", range(3))
def test_a_field_that_is_all_nuclei_is_all_tissue_and_one_of_noise_has_none(seed):
    random = np.random.default_rng(seed)
    seeds = random.uniform(0, 400, (700, 2))
    apart, nearest = KDTree(seeds).query(np.moveaxis(np.indices((400, 400)), 0, 2), 2)
    walls = np.minimum((apart[..., 1] - apart[..., 0]) / 3, 1)
    crowd = ndimage.gaussian_filter(random.uniform(40, 160, 700)[nearest[..., 0]] * walls, 1)
    grain = ndimage.gaussian_filter(random.normal(0, 4, crowd.shape), 0.5 * seed)
    for pixels, share in ((crowd + grain + 20, 1), (grain + 20, 0)):
        source = ArraySource(pixels.clip(0).astype(np.uint8)[..., None])
        found = survey(source, Frame.of(source, (0.5, 0.5)), 1, channel="0").tissue
        assert found.mean() == pytest.approx(share, abs=0.01)
