"""`ostrich train` on users' own outlines and points."""

import json
import re

import numpy as np
import pytest
import shapely
from PIL import Image

import ostrich
from ostrich.cli import main
from ostrich.datasets.examples import Example
from ostrich.datasets.labelled import read_labelled
from ostrich.datasets.manifests import read_manifest
from ostrich.demo import draw_nuclei, stain, write_slide
from ostrich.errors import DataError
from ostrich.evaluation.metrics import paired_points, score
from ostrich.evaluation.scoring import score_example, score_model
from ostrich.models.catalogue import model_path
from ostrich.models.loading import load_model
from ostrich.models.storage import read_model, write_model
from ostrich.training import loop
from ostrich.training.validation import search_thresholds
from tests.formats import feature, geojson
from tests.running import centres, one_slide, rows


@pytest.fixture(autouse=True)
def few_calibration_patches(monkeypatch):
    monkeypatch.setattr(loop, "_CALIBRATION_PATCHES", 4)


def inverted(seed):
    """Nuclei that are paler than their surroundings, as no shipped model knows them."""
    labels = draw_nuclei((210, 210), mpp=0.5, seed=seed)
    return 255 - stain(labels, mpp=0.5, seed=seed), labels


def manifest(folder, column="labels", count=3):
    folder.mkdir(exist_ok=True)
    lines = [f"image,{column},mpp"]
    for n in range(count):
        image, labels = inverted(n)
        Image.fromarray(image).save(folder / f"{n}.png")
        Image.fromarray(labels.astype(np.uint16)).save(folder / f"{n}.tif")
        (folder / f"{n}.csv").write_text(
            "x,y\n" + "".join(f"{x},{y}\n" for x, y in centres(labels))
        )
        lines.append(f"{n}.png,{n}.{'tif' if column == 'labels' else 'csv'},0.5")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


def train(data, out, *words):
    recipe = data.with_name("quick.yaml")
    recipe.write_text(
        "like: fine-tune\nvalidations: 1\nbatch: 4\npatch_px: 64\nlearning_rate: 0.004"
    )
    main(list(map(str, ["train", data, "-o", out, "--recipe", recipe, "--device", "cpu", *words])))


def steps(folder):
    return [entry["step"] for entry in json.loads((folder / "history.json").read_bytes())]


@pytest.mark.parametrize("column", ["labels", "points"])
def test_fine_tuning_learns_what_the_shipped_model_cannot_see(tmp_path, capsys, column):
    data = manifest(tmp_path / "data", column)
    train(data, tmp_path / "mine", "--steps", 120)
    unseen = read_manifest(manifest(tmp_path / "more", "points", 4))[3:]
    before, after = (score_model(load_model(one), unseen) for one in ("he", tmp_path / "mine"))
    assert before["point_f1"] < 0.6 and after["point_f1"] > 0.9
    # What is printed is what the written model gives on the image that was held out.
    held = score_model(load_model(tmp_path / "mine"), read_manifest(data)[2:])
    [line] = [one for one in capsys.readouterr().out.splitlines() if "data, after" in one]
    assert f"{held['pq' if column == 'labels' else 'point_f1']:.3f}" in line


def test_a_run_that_was_cut_short_goes_on_and_a_finished_one_says_so(tmp_path, capsys):
    data, out = manifest(tmp_path), tmp_path / "mine"
    train(data, out, "--steps", 6, "--minutes", 1e-6)
    assert steps(out) == [0, 1]
    train(data, out, "--steps", 6)
    assert steps(out) == [0, 1, 6] and "Wrote" in capsys.readouterr().out
    train(data, out, "--steps", 6)
    assert steps(out) == [0, 1, 6] and "Wrote" not in capsys.readouterr().out
    data.write_text(data.read_text().replace("0.5", "0.4"))
    with pytest.raises(SystemExit, match="other data or settings"):
        train(data, out, "--steps", 6)


def test_a_teacher_changes_what_is_learned_under_the_default_weights(tmp_path):
    data = manifest(tmp_path)
    for name, words in {"alone": [], "taught": ["--teacher", "he-large"]}.items():
        train(data, tmp_path / name, "--steps", 2, *words)
    alone, taught = (
        json.loads((tmp_path / name / "history.json").read_bytes())[-1]["loss"]
        for name in ("alone", "taught")
    )
    assert abs(alone - taught) > 0.05 * alone
    with pytest.raises(SystemExit, match="another kind of image"):
        train(data, tmp_path / "other", "--teacher", "dapi")


def test_the_search_mends_a_threshold_that_loses_nuclei(tmp_path, labels, tissue):
    file = read_model(model_path("he"))
    file.header["thresholds"]["min_area_um2"] = 42
    write_model(tmp_path / "wrong", file)
    assert score(labels, ostrich.segment(tissue, mpp=0.5, model=tmp_path / "wrong"))["f1"] < 0.9
    assert (
        search_thresholds(file, {"a": [Example(tissue, labels, 0.5, "a")]}, "pq").min_area_um2 < 9
    )


@pytest.mark.parametrize("growth", [-1, 1])
def test_the_search_fits_the_outlines_to_the_annotators(tmp_path, tissue, growth):
    own = ostrich.segment(tissue, mpp=0.5).astype(np.int32)
    file = read_model(model_path("he"))
    right, file.header["thresholds"]["growth"] = file.header["thresholds"]["growth"], growth
    write_model(tmp_path / "wrong", file)
    wrong = ostrich.segment(tissue, mpp=0.5, model=tmp_path / "wrong")
    assert growth * score(own, wrong)["outline_error"] > 0.02
    found = search_thresholds(file, {"a": [Example(tissue, own, 0.5, "a")]}, "pq")
    assert found.growth == pytest.approx(right, abs=0.21)


def test_points_pair_one_to_one_within_four_micrometres():
    marked, found = np.array([[0, 0], [0, 3], [0, 20], [9, 9]]), np.array([[0, 2], [0, 6], [9, 9]])
    assert np.array_equal(paired_points(marked, found), [[0, 1, 3], [0, 1, 2]])
    assert not len(paired_points(marked, found[:0])[0])


@pytest.mark.parametrize("boxed", [True, False])
def test_qupath_points_mark_all_nuclei_in_a_box_and_only_some_without_one(
    tmp_path, tissue, labels, boxed
):
    box, middles = shapely.box(30, 30, 120, 120), centres(labels)
    points = middles[shapely.contains_xy(box, middles)] if boxed else middles[::7]
    write_slide(tmp_path / "a.svs", tissue, mpp=0.5)
    geojson(tmp_path / "a.geojson", [feature(shapely.MultiPoint(points)), *[feature(box)] * boxed])
    examples = [one.example for one in read_labelled(tmp_path, None, None, None)]
    assert sum(one.count for one in examples) == len(points)
    assert {one.complete for one in examples} == {boxed}
    main(["evaluate", str(tmp_path), "-o", str(tmp_path / "s.csv")])
    for row in rows(tmp_path / "s.csv"):
        assert (row["point_recall"], row["pq"]) == ("1", "")
        assert (row["point_f1"], row["count_error"]) == (("1", "0") if boxed else ("", ""))


def test_nuclei_that_nobody_marked_count_against_a_model_only_in_a_complete_image(tmp_path):
    path = manifest(tmp_path, count=1)
    truth = inverted(0)[1]
    Image.fromarray((truth * (truth % 2)).astype(np.uint16)).save(tmp_path / "0.tif")
    assert score_example(read_manifest(path)[0], truth)["f1"] < 0.7
    path.write_text("image,labels,mpp,Complete\n0.png,0.tif,0.5,No")
    assert score_example(read_manifest(path)[0], truth)["f1"] == 1


@pytest.mark.parametrize("row", ["5,900", "-1,5", "a,5", "nan,5", ",5"])
def test_a_point_that_is_nowhere_in_its_image_is_refused_by_its_line(tmp_path, row):
    path = manifest(tmp_path, "points", 1)
    (tmp_path / "0.csv").write_text(f"X;Y\n1,5;2\n{row.replace(',', ';')}")
    with pytest.raises(DataError, match=r"0.csv, line 3"):
        read_manifest(path)


def test_a_classed_rectangle_is_no_box_and_untouched_outlines_are_counted(tmp_path, tissue, capsys):
    path = write_slide(tmp_path / "in/a.svs", tissue, mpp=0.5)
    ours = json.loads((one_slide(path, outputs="geojson") / "nuclei.geojson").read_bytes())[
        "features"
    ]
    box, file = shapely.box(0, 0, 300, 300), tmp_path / "a.geojson"
    words = ["evaluate", str(path), "--annotations", str(file)]
    geojson(file, [*ours, feature(box, classification={"name": "Tumor"})])
    with pytest.raises(SystemExit, match="it marks no box"):
        main(words)
    for one in ours[::2]:
        grown = shapely.geometry.shape(one["geometry"]).buffer(1)
        one["geometry"] = grown.__geo_interface__
    geojson(file, [*ours, feature(box)])
    main(words)
    assert re.search(r"\((4\d|5\d)%\) are Ostrich's own", capsys.readouterr().out)


def test_evaluate_gives_the_errors_of_count_area_and_positive_fraction(tmp_path, labels):
    brown = np.arange(labels.max() + 1) % 2 == 0
    write_slide(tmp_path / "a.svs", stain(labels, mpp=0.5, brown=brown), mpp=0.5)
    points = shapely.points(centres(labels))
    marked = [feature(one.buffer(4)) for one in points]
    geojson(tmp_path / "a.geojson", [*marked, feature(shapely.box(0, 0, 640, 512))])
    kept = brown[1:] | (np.arange(len(points)) % 4 == 0)  # half of the negative ones are missed
    found = geojson(tmp_path / "tool/a.geojson", [feature(one.buffer(5)) for one in points[kept]])
    options = (
        "--predictions",
        str(found),
        "--positive",
        "DAB: Mean > 0.2",
        "-o",
        str(tmp_path / "s.csv"),
    )
    main(["evaluate", str(tmp_path / "a.svs"), *options])
    row = rows(tmp_path / "s.csv")[-1]
    errors = [float(row[f"{name}_error"]) for name in ("count", "area", "positive")]
    assert errors == pytest.approx([-0.25, 25 / 16 - 1, 2 / 3 - 1 / 2], abs=0.03)


def test_users_choose_what_is_held_out_and_are_told(tmp_path, capsys):
    path = str(manifest(tmp_path, count=3))
    main(["train", path, "-o", str(tmp_path / "m"), "--steps", "1", "--hold-out", "1"])
    printed = capsys.readouterr().out
    assert "Held out for validation: 1.png\n" in printed and "non-commercial" in printed
    with pytest.raises(SystemExit, match=r"Name some of 0\.png, 1\.png, 2\.png"):
        main(["train", path, "-o", str(tmp_path / "n"), "--hold-out", "7"])
