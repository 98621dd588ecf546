"""The real command on an archive with awkward names and damaged slides."""

import json
import shutil
import subprocess
import sys
import zipfile

import geopandas
import numpy as np
import ome_zarr_models.v05
import pytest
import shapely
import yaozarrs
import zarr

from ostrich.demo import write_slide
from ostrich.results import geojson
from ostrich.results.parquet import Table
from tests import formats
from tests.running import centres, cohort, distances, snakemake, summary, table

NAMES = ["=1+1.svs", "a/x.SVS", "b/x.SVS", "é [1] {b} 'q\" $(touch hacked) v1.2.svs"]
OUTPUTS = "geojson,qupath,zarr,tiatoolbox"


@pytest.fixture(scope="module")
def archive(tmp_path_factory, tissue):
    slides = tmp_path_factory.mktemp("my {slides} $HOME")
    good = write_slide(slides / "good.svs", np.tile(tissue, (1, 4, 1)), mpp=0.5)
    for name in NAMES:
        write_slide(slides / name, tissue[:200, :200], mpp=0.5)
    formats.with_corrupt_tile(slides / "corrupt.svs", tissue, 1)
    (slides / "cut.svs").write_bytes(good.read_bytes()[:50_000])
    (slides / "text.ndpi").write_text("no slide")
    results = slides / "results"
    return slides, results, *snakemake(slides, results, outputs=OUTPUTS)


def test_every_slide_has_results_or_a_stated_cause(archive):
    slides, results, code, output = archive
    statuses = {name.removeprefix("'"): row["status"] for name, row in cohort(results).items()}
    bad = {"corrupt.svs": "partial", "cut.svs": "failed", "text.ndpi": "failed"}
    assert statuses == dict.fromkeys(["good.svs", *NAMES], "ok") | bad
    assert code and all(
        f"{status}: {slides / name}: " in "\n".join(output.splitlines()[-4:])
        for name, status in bad.items()
    )
    assert "'=1+1.svs" in cohort(results)
    assert (results / NAMES[-1].replace("{", "%7B").replace("}", "%7D") / "nuclei.geojson").exists()
    assert not list(slides.rglob("hacked")) and not list(results.rglob("*.arrow"))


def test_the_nuclei_are_those_that_were_drawn(archive, labels):
    assert summary(archive[1] / "good.svs")["nuclei"] == pytest.approx(4 * labels.max(), rel=0.01)
    assert np.percentile(distances(centres(labels) + (1280, 0), archive[1] / "good.svs"), 95) < 1


def test_a_corrupt_tile_is_listed_and_left_out_of_the_tissue(archive, labels):
    figures = summary(archive[1] / "corrupt.svs")
    assert figures["unreadable"] == [{"x_px": 256, "y_px": 0, "width_px": 256, "height_px": 256}]
    assert figures["tissue_mm2"] == pytest.approx((labels.size - 256**2) * 0.25e-6, rel=0.01)
    assert figures["nuclei"] == pytest.approx(0.8 * labels.max(), rel=0.08)


def test_the_files_agree_with_each_other(archive):
    result = archive[1] / "good.svs"
    frame = geopandas.read_parquet(result / "nuclei.parquet")
    features = json.loads((result / "nuclei.geojson").read_bytes())["features"]
    assert frame.crs is None and [one["id"] for one in features] == frame.uuid.tolist()
    assert shapely.equals_exact(
        [shapely.geometry.shape(one["geometry"]) for one in features], frame.geometry.values
    ).all()
    assert [one["properties"]["measurements"]["Area µm^2"] for one in features] == pytest.approx(
        (frame.area / 4).tolist(), rel=1e-4
    )
    assert (result / "nuclei.geojson").stat().st_size < 1000 * len(frame)
    instances = zarr.open_array(result / "nuclei.ome.zarr/labels/nuclei/0")[...]
    assert (instances[frame.y_px.astype(int), frame.x_px.astype(int)] == frame.label).all()
    tiles = [
        one["properties"]["measurements"]
        for one in json.loads((result / "density.geojson").read_bytes())["features"]
    ]
    assert sum(tile["Nuclei"] for tile in tiles) == len(frame)
    assert sum(tile["Tissue area mm^2"] for tile in tiles) == pytest.approx(
        summary(result)["tissue_mm2"], rel=0.01
    )


def test_the_zarr_passes_both_validators(archive):
    path = archive[1] / "good.svs/nuclei.ome.zarr"
    image = ome_zarr_models.v05.Image.from_zarr(zarr.open_group(path, mode="r"))
    yaozarrs.validate_zarr_store(path)
    assert len(image.ome_attributes.multiscales[0].datasets) == 2


def test_tiatoolbox_opens_its_store(archive):
    from ostrich.results.tiatoolbox_store import Store

    found, store = table(archive[1] / "good.svs"), Store(archive[1] / "good.svs/nuclei.db")
    assert len(store) == len(found) and store[found.uuid[7]].geometry.wkb == found.geometry[7]
    assert set(store.query((0, 0, 100, 100), where="props['area_um2'] > 30")) >= set(
        found.uuid[(found.x_px < 100) & (found.y_px < 100) & (found.area_um2 > 30)]
    )


def test_the_zip_holds_the_same_features_in_parts(archive, tmp_path, monkeypatch):
    monkeypatch.setattr("ostrich.results.parquet.PIECE_ROWS", 100)
    monkeypatch.setattr(geojson, "PIECE_ROWS", 100)
    monkeypatch.setattr(geojson, "PART_FEATURES", 500)
    result = archive[1] / "good.svs"
    geojson.write_nuclei(Table(result / "nuclei.parquet"), None, tmp_path / "q.zip", 2)
    with zipfile.ZipFile(tmp_path / "q.zip") as parts:
        features = [json.loads(parts.read(name))["features"] for name in parts.namelist()]
    assert max(map(len, features)) == 500
    assert sum(features, []) == json.loads((result / "nuclei.geojson").read_bytes())["features"]


def test_the_independent_checker_agrees(archive, shared):
    for name in ("good.svs", "corrupt.svs"):
        checker = [sys.executable, shared / "tools/check_results.py", archive[1] / name]
        assert subprocess.run(checker, capture_output=True, text=True).stdout == "ok\n"


def test_a_rerun_retries_only_what_failed_and_the_next_does_nothing(archive, tmp_path):
    slides = shutil.copytree(archive[0], tmp_path / "moved")
    for name in ("corrupt.svs", "cut.svs"):
        shutil.copy(slides / NAMES[0], slides / name)
    (slides / "text.ndpi").unlink()

    def dates(folder, rewritten=()):
        return {
            path: path.stat().st_mtime_ns
            for path in folder.rglob("*.*")
            if ".ostrich" not in path.parts and path.name not in rewritten
        }

    pages = "summary.json", "report.html"  # which name the slide's place
    good = dates(slides / "results/good.svs", pages)
    code, output = snakemake(slides, slides / "results")
    assert (
        code == 0
        and "7 of 7 slides ok" in output
        and dates(slides / "results/good.svs", pages) == good
    )
    assert all(str(slides) in (slides / "results/good.svs" / one).read_text() for one in pages)
    assert "text.ndpi" not in output
    # Neither the path nor the company of a slide changes a byte.
    assert (
        len(
            {
                (slides / "results" / name / "nuclei.geojson").read_bytes()
                for name in (NAMES[0], "cut.svs")
            }
        )
        == 1
    )
    everything = dates(slides / "results")
    code, output = snakemake(slides, slides / "results")
    assert code == 0 and "Nothing to be done" in output and dates(slides / "results") == everything


@pytest.mark.parametrize(
    ("slides", "settings", "words"),
    [
        ("", {}, "no slides in it"),
        ("gone", {}, "does not exist"),
        ("", {"mdoel": "he"}, "unknown setting `mdoel`"),
    ],
)
def test_a_bad_start_gives_one_clear_error(tmp_path, slides, settings, words):
    code, output = snakemake(tmp_path / slides, tmp_path / "out", **settings)
    assert (
        code and words in output and "Traceback" not in output and not (tmp_path / "out").exists()
    )
