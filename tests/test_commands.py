"""From a user's files to scores, pictures and a model that the workflow runs."""

import subprocess
import sys

import numpy as np
import pytest
import shapely
from PIL import Image
from scipy import ndimage
from skimage.measure import find_contours

from ostrich.cli import main
from ostrich.datasets.labelled import read_labelled
from ostrich.datasets.manifests import read_manifest
from ostrich.demo import write_slide
from ostrich.evaluation.metrics import score
from tests import formats
from tests.formats import feature, geojson
from tests.running import centres, one_slide, rows, summary

BOXES = [shapely.box(30, 30, 240, 210), shapely.box(300, 240, 540, 450)]


def ostrich(*words):
    main(list(map(str, words)))


@pytest.fixture(scope="module")
def outlines(labels):
    return [
        shapely.Polygon(
            find_contours(np.pad(labels[box] == n, 1), 0.5)[0][:, ::-1]
            + (box[1].start - 0.5, box[0].start - 0.5)
        )
        for n, box in enumerate(ndimage.find_objects(labels), 1)
    ]


@pytest.fixture
def study(tmp_path, tissue, outlines):
    """A slide, with nuclei outlined inside two boxes."""
    write_slide(tmp_path / "study/a.svs", tissue, mpp=0.5)
    inside = [one for one in outlines if one.intersects(shapely.union_all(BOXES))]
    geojson(tmp_path / "study/a.geojson", [*map(feature, BOXES + inside)])
    return tmp_path / "study"


def test_boxes_become_examples_and_nothing_else_is_known(study, labels):
    pieces = read_labelled(study, None, None, None)
    assert len(pieces) == 2
    for piece, box in zip(sorted(pieces, key=lambda one: one.corner_px), BOXES, strict=True):
        (x, y), found = map(int, piece.corner_px), piece.example.labels
        assert score(found, labels[y : y + found.shape[0], x : x + found.shape[1]])["pq"] > 0.99
        row, column = np.nonzero(found == 0)
        assert (
            shapely.contains_xy(box, column + x + 0.5, row + y + 0.5).all()
            and (found >= 0).sum() >= box.area
        )


def test_label_images_and_aperio_xml_give_the_same_example(tmp_path, tissue, labels, outlines):
    for folder in ("images", "masks", "xml"):
        (tmp_path / folder).mkdir()
    Image.fromarray(tissue).save(tmp_path / "images/a.png")
    Image.fromarray(labels.astype(np.uint16) * 7).save(tmp_path / "masks/a_mask.tif")
    regions = (
        "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in one.exterior.coords) for one in outlines
    )
    text = "".join(
        f'<Region Type="0"><Vertices>{vertices}</Vertices></Region>' for vertices in regions
    )
    (tmp_path / "xml/a.xml").write_text(f'<Annotations MicronsPerPixel="0.5">{text}</Annotations>')
    for annotations, mpp in ((None, 0.5), (tmp_path / "xml", None)):
        [found] = read_labelled(
            tmp_path / "images" if annotations else tmp_path, annotations, mpp, None
        )
        assert np.array_equal(found.example.image, tissue) and np.array_equal(
            found.example.labels, labels
        )


def test_real_aperio_xml_gives_the_published_labels(shared):
    data = shared / "data/monuseg/test"
    for found in read_labelled(data / "images", data / "xml", 0.25, None):
        assert (
            score(np.array(Image.open(data / "labels" / found.slide)), found.example.labels)["f1"]
            > 0.99
        )


def test_training_ends_with_a_model_that_the_workflow_runs(study, tmp_path, labels, capsys):
    ostrich("train", study, "-o", tmp_path / "mine", "--steps", 1, "--batch", 2, "--device", "cpu")
    assert {"your data, before", "your data, after"} <= {
        line[:17].strip() for line in capsys.readouterr().out.splitlines()
    }
    assert Image.open(tmp_path / "mine/curves.png").width > 500
    assert summary(one_slide(study / "a.svs", model=tmp_path / "mine"))["nuclei"] == pytest.approx(
        labels.max(), rel=0.02
    )
    with pytest.raises(SystemExit, match="other data or settings"):
        ostrich("train", study, "-o", tmp_path / "mine", "--steps", 6)


def test_evaluate_scores_another_tool_beside_ostrich_and_lists_doubtful_outlines(
    study, tmp_path, outlines, capsys
):
    geojson(tmp_path / "perfect/a.geojson", [feature(one, "detection") for one in outlines])
    results = one_slide(study / "a.svs").parent
    ostrich(
        "evaluate",
        study,
        "--predictions",
        tmp_path / "perfect",
        "--predictions",
        results,
        "-o",
        tmp_path / "s.csv",
    )
    own, perfect, exported = np.reshape(
        [float(row["pq"]) for row in rows(tmp_path / "s.csv")], (3, 2)
    )
    assert (perfect == 1).all() and own.min() > 0.75 and exported == pytest.approx(own, abs=0.02)
    assert not rows(tmp_path / "s-doubts.csv")
    pair = shapely.Point(100, 100).buffer(12) | shapely.Point(121, 100).buffer(12)
    geojson(
        study / "a.geojson",
        [feature(BOXES[0]), feature(shapely.Point(60, 60).buffer(12)), feature(pair)],
    )
    ostrich("evaluate", study)
    assert "a.svs: feature 3, at x 110, y 100" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "text"),
    [("s.csv", "image,labels,mpp\n"), ("s-doubts.csv", "image,feature,x_px,y_px,checked\r\n")],
)
def test_evaluate_replaces_its_own_files_and_no_other(study, tmp_path, name, text):
    for _ in range(2):
        ostrich("evaluate", study, "-o", tmp_path / "s.csv")
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(SystemExit, match=f"{name}: Ostrich did not write"):
        ostrich("evaluate", study, "-o", tmp_path / "s.csv")
    assert (tmp_path / name).read_bytes() == text.encode()


@pytest.mark.parametrize(
    ("shapes", "words"),
    [
        ([BOXES[0], shapely.LineString([(50, 50), (60, 60)])], "feature 2 is a line"),
        ([BOXES[0], shapely.Point(300, 300).buffer(150)], "feature 2 measures"),
        ([BOXES[0], shapely.Point(3000, 300).buffer(9)], "feature 2 lies outside"),
        ([shapely.Point(50, 50).buffer(9)], "it marks no box"),
    ],
)
def test_bad_annotations_name_the_file_and_the_feature(study, tmp_path, shapes, words):
    geojson(study / "a.geojson", [*map(feature, shapes)])
    with pytest.raises(SystemExit, match=f"a.geojson: {words}"):
        ostrich("train", study, "-o", tmp_path / "mine")


def test_rectangles_train_a_compositional_model_that_can_be_explained(tmp_path, labels, outlines):
    slide = formats.ome_tiff(
        tmp_path / "a.ome.tif", formats.glowing(labels).astype(np.uint16)[None], names=["DAPI"]
    )
    geojson(tmp_path / "a.geojson", [feature(one.envelope) for one in outlines[::4]])
    ostrich("train", slide, "--recipe", "compositional", "-o", tmp_path / "mine")
    figures = summary(one_slide(slide, model=tmp_path / "mine"))
    assert figures["nuclei"] == labels.max()
    assert figures["measurements"]["area_um2"]["mean"] == pytest.approx(
        (labels > 0).sum() / 4 / labels.max(), rel=0.12
    )
    ostrich(
        "explain",
        slide,
        "--at",
        *centres(labels)[40],
        "--model",
        tmp_path / "mine",
        "-o",
        tmp_path / "why.png",
    )
    assert Image.open(tmp_path / "why.png").height > 800
    with pytest.raises(SystemExit, match="No nucleus"):
        ostrich("explain", slide, "--at", 635, 511, "-o", tmp_path / "why.png")


def test_synthesized_tissue_has_its_nuclei_where_the_labels_say(tmp_path, labels, tissue):
    labels = labels[:150, :210]
    Image.fromarray(labels.astype(np.uint16)).save(tmp_path / "l.png")
    Image.fromarray(tissue[:100, :100]).save(tmp_path / "like.png")
    drawn = []
    for name, options in {
        "a": [],
        "b": [],
        "c": ["--seed", 1],
        "d": ["--like", tmp_path / "like.png"],
    }.items():
        ostrich("synthesize", tmp_path / "l.png", "--mpp", 0.5, "-o", tmp_path / name, *options)
        [example] = read_manifest(tmp_path / name / "manifest.csv")
        assert example.image[labels > 0].mean() < example.image[labels == 0].mean() - 8
        drawn.append(example.image.tobytes())
    assert drawn[0] == drawn[1] and len(set(drawn)) == 3


def test_help_imports_nothing_heavy():
    code = "import sys, ostrich.cli; ostrich.cli.parser(); assert 'numpy' not in sys.modules"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
