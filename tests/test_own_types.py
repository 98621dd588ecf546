"""Types by rules, and by a classifier that a user has taught."""

import json
import subprocess
import sys

import numpy as np
import pytest
import shapely

from ostrich.cell_types.classifier import FILE, read_classifier
from ostrich.cell_types.marks import Marks
from ostrich.errors import ModelError
from tests import formats
from tests.panels import labels_of, panel
from tests.running import centres, cohort, files_in, process, snakemake, summary, table

CLASSES = ["Ignore*", "Helper", "Killer"]


def train(folder, *options):
    words = ["train", "in", "--annotations", "marks", "--recipe", "types", "-o", "mine", *options]
    done = subprocess.run(
        [sys.executable, "-m", "ostrich", *words], cwd=folder, capture_output=True, text=True
    )
    return done.returncode, done.stdout + done.stderr


def classed(geometry, name, kind="annotation"):
    return formats.feature(geometry, kind, classification={"name": name})


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Each class is marked in another way, among detections that Ostrich classed."""
    folder, truths = tmp_path_factory.mktemp("own"), {}
    for seed, name in enumerate("abc"):
        labels, kinds = truths[name] = panel(folder / f"in/{name}.ome.tif", seed=seed)
        points, own = shapely.points(centres(labels)), kinds[1:]
        marks = [
            classed(shapely.box(400, 100, 520, 220), "Ignore*"),
            classed(shapely.multipoints(points[own == 1][:8]), "helper" if seed else "Helper"),
            *(
                classed(one.buffer(6), "Killer: Positive", "detection")
                for one in points[own == 2][:8]
            ),
            *(classed(one.buffer(6), "Negative", "detection") for one in points),
        ]
        if name != "c":
            formats.geojson(folder / f"marks/{name}.geojson", marks)
    process(folder / "in", folder / "out")
    return folder, truths


def test_a_few_marks_teach_types_that_a_run_applies_without_segmenting(study):
    folder, truths = study
    code, output = train(folder)
    assert not code and "On slides that were held out" in output and "were not used" in output
    assert "Balanced accuracy: 100%" in output
    stages = process(folder / "in", folder / "out", types=folder / "mine")
    assert stages["c.ome.tif"] == ["measure", "export", "report"]
    nuclei, (labels, kinds) = table(folder / "out/c.ome.tif"), truths["c"]
    truth = np.array(CLASSES)[kinds[labels_of(nuclei, labels)]]
    assert (nuclei.cell_type.str.lower() == np.char.lower(truth)).mean() > 0.97
    assert nuclei.cell_type_probability.median() > 0.8
    figures, counted = summary(folder / "out/c.ome.tif"), (nuclei.cell_type != "Ignore*").sum()
    assert (figures["nuclei"], figures["nuclei_ignored"]) == (counted, len(nuclei) - counted)
    assert "Ignore*" not in figures["cell_types"]
    found = read_classifier(folder / "mine")
    assert found.model == "dapi" and "CD8_cytoplasm_mean" in found.columns
    process(folder / "in/c.ome.tif", folder / "other", types=folder / "mine", cell_um=5)
    assert "learned with cell_um=3" in cohort(folder / "other")["c.ome.tif"]["error"]


def test_a_rule_on_a_missing_column_lists_those_there_are_and_spoils_nothing(study):
    folder, _ = study
    before = {
        path: one for path, one in files_in(folder / "out").items() if "logs" not in path.parts
    }
    for settings in ({"types": "{T: CD4_mean > 1}"}, {"positive": "CD4_mean > 1"}):
        code, output = snakemake(folder / "in", folder / "out", **settings)
        assert code and "'CD4_mean'" in output and "CD8_cell_mean" in output
    assert files_in(folder / "out").items() >= before.items()


def test_the_first_rule_that_holds_wins_and_qupath_gets_both_classes(study):
    folder, _ = study
    rules = "{Killer: CD8_cell_mean > 400, T: CD3_cell_mean > 400}"
    process(folder / "in", folder / "out", types=rules, positive="area_um2 > 30 40 50")
    nuclei = table(folder / "out/a.ome.tif")
    expected = np.select(
        [nuclei.CD8_cell_mean > 400, nuclei.CD3_cell_mean > 400], ["Killer", "T"], ""
    )
    assert nuclei.cell_type.fillna("").tolist() == expected.tolist()
    scores = np.array(["Negative", "1+", "2+", "3+"])[np.digitize(nuclei.area_um2, [30, 40, 50])]
    features = json.loads((folder / "out/a.ome.tif/nuclei.geojson").read_bytes())["features"]
    shown = [one["properties"]["classification"] for one in features]
    assert [one["name"] for one in shown] == [
        ": ".join(filter(None, pair)) for pair in zip(expected, scores, strict=True)
    ]
    assert all(len(one["color"]) == 3 for one in shown)
    apart = (
        np.hypot(*(nuclei[["x_px", "y_px"]] - nuclei.loc[0, ["x_px", "y_px"]]).to_numpy(float).T)
        / 2
    )
    others = apart[1:][expected[1:] == "T"]
    assert nuclei.nearest_T_um[0] == pytest.approx(others.min(), 1e-5)
    assert nuclei.T_within_50um[0] == (others <= 50).sum()


def test_marks_that_cannot_teach_are_refused_by_name(tmp_path):
    labels, _ = panel(tmp_path / "in/a.ome.tif", (200, 200))
    points = shapely.points(centres(labels))
    some = classed(shapely.multipoints(points[:5]), "A")
    for marks, words in [
        ([some], "only the class 'A'"),
        ([some, classed(points[9], "B")], "the class 'B' marks 1"),
        ([some, classed(shapely.Point(900, 9), "B")], "a.geojson: a mark lies outside"),
    ]:
        formats.geojson(tmp_path / "marks/a.geojson", marks)
        code, output = train(tmp_path)
        assert code and words in output and "Traceback" not in output
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / FILE).write_text("mine")
    assert (
        "another folder" in train(tmp_path)[1] and (tmp_path / "mine" / FILE).read_text() == "mine"
    )
    with pytest.raises(ModelError, match="not a classifier"):
        read_classifier(tmp_path / "mine")


def test_the_limit_on_area_counts_what_lies_around_scattered_squares():
    tumour, rare = shapely.box(0, 0, 9000, 9000), shapely.points([(50, 50), (8000, 700)])
    area = Marks(np.array([tumour, *rare]), np.array([0, 1, 1])).sampled_area(2)
    assert shapely.contains(area, rare).all()
    assert 1.5e6 < (shapely.buffer(area, 85, join_style="mitre") & tumour).area <= 2.1e6
    small = shapely.box(1, 1, 299, 299)
    assert Marks(np.array([small]), np.array([0])).sampled_area(0.1).contains(small)
