"""Floors on real data that no shipped model was trained on. They lie a little under its scores."""

import pytest

import ostrich
from benchmarks.validation import dimmed
from ostrich.datasets.manifests import read_manifest
from ostrich.evaluation.scoring import score_model
from ostrich.models.loading import load_model
from ostrich.slides.opening import open_source
from ostrich.slides.source import Box


@pytest.mark.parametrize(
    ("model", "folder", "group", "name", "floor"),
    [
        ("he", "consep/train", "train_8", "pq", 0.48),
        ("he", "monuseg/train", "TCGA-A7-A13E", "pq", 0.625),
        ("he", "epcam/validation", None, "pq", 0.51),
        ("he-large", "monuseg/train", "TCGA-A7-A13E", "pq", 0.62),
        ("he-large", "epcam/validation", None, "pq", 0.52),
        ("he-open", "monuseg/train", "TCGA-A7-A13E", "pq", 0.61),
        ("dapi", "intestine/train", "E2F4_EdU_mouse2", "aji", 0.595),
        ("dapi", "bitdepth/train", "heart", "aji", 0.53),
        ("compositional", "bitdepth/train", "heart", "aji", 0.43),
    ],
)
def test_a_model_keeps_its_score(shared, model, folder, group, name, floor):
    network, manifest = load_model(model), shared / "data" / folder / "manifest.csv"
    examples = read_manifest(manifest, network.channels, group and {"group": group})
    assert score_model(network, examples)[name] >= floor


@pytest.mark.parametrize("model", ["he", "he-large", "he-open"])
def test_bare_glass_has_next_to_no_nuclei(shared, model):
    source = open_source(shared / "data/slides/CMU-1-Small-Region.svs")
    glass = source.read(0, Box(1250, 0, 1717, 450), [0, 1, 2])
    assert ostrich.segment(glass, mpp=0.499, model=model).max() <= 5


def test_nuclei_of_a_tenth_of_their_neighbours_brightness_are_found(shared):
    manifest, model = shared / "data/intestine/train/manifest.csv", load_model("dapi")
    examples = read_manifest(manifest, 1, {"group": "E2F4_EdU_mouse2"})
    even, uneven = (
        score_model(model, [dimmed(one, share) for one in examples])["f1"] for share in (1, 0.1)
    )
    assert uneven > even - 0.04
