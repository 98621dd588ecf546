"""What earlier releases wrote opens whole, and no figure moves unless `METHOD` says so.

`released/eaff699.tar.gz` holds a drawn slide, and a tiny model and results that this commit made.
"""

import json
import os
import tarfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from scipy import ndimage

import ostrich
from ostrich.demo import draw_nuclei
from ostrich.models.decoding import decode
from ostrich.models.network_file import unpack_network
from ostrich.models.spec import OFFSETS, Thresholds
from ostrich.models.storage import read_model
from ostrich.slides.fluorescence import fluorescence_reading
from ostrich.training.targets import target_maps
from ostrich.workflow.freshness import METHOD
from tests import formats
from tests.running import EVERYTHING, cohort, process, snakemake, summary, table

RELEASED = Path(__file__).with_name("released")


@pytest.fixture
def study(tmp_path):
    with tarfile.open(RELEASED / "eaff699.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "study"


def run(study, start=process, **settings):
    stated = {"model": study / "model.safetensors", "regions": study / "regions.geojson"}
    stated |= {"positive": "area_um2 > 35"} | settings
    return start(study / "slides", study / "results", **stated)


def test_released_results_are_kept_whole_and_can_be_worked_on(study):
    result = study / "results/a.svs"
    row, nuclei = cohort(result.parent)["a.svs"], table(result)
    geojson = (result / "nuclei.geojson").read_bytes()
    code, output = run(study, snakemake)
    assert code and "upgrade=keep" in output
    assert run(study, upgrade="keep") == {"a.svs": ["export", "report"]}  # adds tissue.geojson
    assert cohort(result.parent)["a.svs"] == row
    assert (result / "nuclei.geojson").read_bytes() == geojson
    run(study, upgrade="keep", positive="area_um2 > 0")
    assert summary(result)["positive_nuclei"] == len(nuclei) == 23
    assert table(result).drop(columns="positive").equals(nuclei.drop(columns="positive"))


def test_a_released_model_finds_what_it_found_then(study):
    result = study / "results/a.svs"
    before = table(result)
    assert run(study, upgrade="redo") == {"a.svs": EVERYTHING}
    after = table(result)
    assert after.uuid.equals(before.uuid)
    np.testing.assert_allclose(after.area_um2, before.area_um2, 1e-3)
    assert unpack_network(read_model(study / "model.safetensors")).topology.width == 16
    blank = np.full((40, 40, 3), 243, np.uint8)
    assert not ostrich.segment(blank, mpp=0.5, model=study / "model.safetensors").any()


def test_no_outline_or_measurement_moves_unless_the_method_is_raised(study):
    """To record a raised `METHOD`, run this test with OSTRICH_RECORD_METHOD=1."""
    run(study, upgrade="redo", types="none")  # a classifier has an identity of its own
    nuclei, figures = table(study / "results/a.svs"), summary(study / "results/a.svs")
    weights = np.arange(len(nuclei)) % 7 + 1.0
    found = {
        name: float(np.abs(values) @ weights)
        for name, values in nuclei.select_dtypes(["number", "bool"]).astype(float).items()
    }
    found["vertices"] = len(shapely.get_coordinates(shapely.from_wkb(nuclei.geometry)))
    found |= {name: one for name, one in figures.items() if isinstance(one, float)}

    labels = draw_nuclei((200, 200), mpp=0.5)
    labels = np.where(labels, labels, np.roll(labels, (9, 11), (0, 1)) * 2)
    labels = ndimage.label(labels > 0)[0] * 2 + labels % 2 * (labels > 0)
    maps = formats.true_maps(target_maps(labels, mpp=0.5), OFFSETS)
    maps += np.random.default_rng(0).normal(0, 0.2, maps.shape)
    votes = decode(maps, Thresholds(), mpp=0.5)
    found |= {"voted": int(votes.labels.sum()), "anchors": int(votes.anchors.sum())}
    window = fluorescence_reading(formats.glowing(labels)[..., None], (0.5, 0.5)).window
    found |= dict(zip(("darkest", "brightest"), window, strict=True))

    path = RELEASED / "known-output.json"
    known = json.loads(path.read_bytes())
    if os.environ.get("OSTRICH_RECORD_METHOD") and known["method"] != METHOD:
        known = {"method": METHOD, "figures": found}
        path.write_text(json.dumps(known, indent=1) + "\n")
    assert known["method"] == METHOD, "record the new method's figures"
    assert {name: found[name] for name in known["figures"]} == pytest.approx(
        known["figures"], rel=1e-4
    ), "raise METHOD"
