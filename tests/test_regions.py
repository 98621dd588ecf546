import gzip
import json
import zipfile

import pytest
import shapely

from ostrich.errors import SettingsError
from ostrich.slides.annotations import read_annotations
from ostrich.slides.regions import read_regions
from ostrich.slides.slide import Frame
from tests import formats
from tests.formats import feature, geojson
from tests.running import cohort, listed, one_slide, process, rows, table

FRAME = Frame(640, 512, 0.5, 0.5)
HOLED = shapely.box(20, 20, 400, 400) - shapely.box(100, 100, 200, 200)


def test_a_nucleus_counts_in_each_region_and_once_for_its_slide(tmp_path, tissue):
    path = formats.tiff(tmp_path / "a.tif", tissue)
    nested, core, ignored = (
        shapely.box(220, 40, 380, 300),
        shapely.Point(450, 350).buffer(120),
        shapely.box(0, 300, 120, 512),
    )
    features = [
        feature(
            HOLED,
            name="=A1",
            classification={"names": ["Tumor", "Rim"]},
            childObjects=[feature(nested)],
        ),
        feature(core, "tmaCore", name="B-2"),
        feature(ignored, classification={"name": "Ignore*"}),
        feature(shapely.box(500, 10, 520, 30), "detection"),
    ]
    geojson(tmp_path / "regions/A.GeoJSON", features)
    everything = table(one_slide(path))
    process(path, tmp_path / "out", regions=tmp_path / "regions")
    found = rows(tmp_path / "out/regions.csv")
    assert [(row["region"], row["class"]) for row in found] == [
        ("'=A1", "Tumor: Rim"),
        ("Region 2", ""),
        ("B-2", ""),
    ]
    areas = [HOLED - ignored, nested, core]
    for row, area in zip(
        [*found, cohort(tmp_path / "out")["a.tif"]], [*areas, shapely.union_all(areas)], strict=True
    ):
        assert (
            int(row["nuclei"]) == shapely.contains_xy(area, everything.x_px, everything.y_px).sum()
        )
        assert float(row["tissue_mm2"]) == pytest.approx(area.area * 0.25e-6, rel=0.01)
    assert {tuple(one) for one in table(tmp_path / "out/a.tif").regions} >= {
        (1,),
        (1, 2),
        (3,),
        (1, 3),
    }


def test_every_version_and_wrapping_of_qupaths_export_reads_the_same(tmp_path):
    new = feature(HOLED, classification={"names": ["Tumor", "Rim"], "color": [1, 2, 3]})
    derived = {"classification": {"name": "Rim", "colorRGB": -1, "parentClass": {"name": "Tumor"}}}
    old = new | {"id": "PathAnnotationObject", "properties": derived}
    middle = new | {"properties": derived | {"object_type": "annotation"}}
    (tmp_path / "1.json").write_text(json.dumps(old), "utf-8-sig")
    (tmp_path / "2.geojson").write_text(
        json.dumps([middle], indent=1).replace("\n", "\r\n"), "utf-16"
    )
    (tmp_path / "3.geojson.gz").write_bytes(gzip.compress(json.dumps({"features": [new]}).encode()))
    with zipfile.ZipFile(tmp_path / "4.zip", "w") as archive:
        archive.writestr("x.geojson", json.dumps(new))
    for path in tmp_path.iterdir():
        [region] = read_regions(path, FRAME)
        assert region.classification == "Tumor: Rim" and region.geometry.equals(HOLED)


def test_real_exports_are_read(shared):
    for path in (shared / "data/qupath").iterdir():
        objects = read_annotations(path)
        assert objects and all(one.geometry.is_valid for one in objects), path


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("{", "not GeoJSON"),
        ("[]", "no annotation"),
        (
            json.dumps([feature(HOLED), {"geometry": {"type": "Polygon", "coordinates": [[[1]]]}}]),
            "feature 2",
        ),
        (json.dumps(feature(shapely.box(900, 900, 950, 950))), "feature 1 lies outside"),
        (json.dumps(feature(HOLED)).replace("400.0", "Infinity"), "feature 1.*no number"),
        ("[" * 100_000, "nested"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_refused_by_name(tmp_path, text, words):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(SettingsError, match=f"a.geojson.*{words}"):
        read_regions(tmp_path / "a.geojson", FRAME)


def test_a_file_that_unpacks_beyond_the_limit_is_refused(tmp_path):
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(b" " * 3_000_000))
    with pytest.raises(SettingsError, match="over 2 MB"):
        read_annotations(tmp_path / "a.json.gz", 2 << 20)


def test_a_slide_without_a_file_fails_and_a_file_without_a_slide_is_reported(tmp_path):
    for name in (
        "in/a/x.svs",
        "in/b/x.svs",
        "in/y.svs",
        "regions/a/x.geojson",
        "regions/x.geojson",
        "regions/y.svs.json",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (first, second, third), notices = listed(
        tmp_path / "in", tmp_path / "out", regions=tmp_path / "regions"
    )
    assert first.regions.endswith("a/x.geojson") and third.regions.endswith("y.svs.json")
    assert "x.geojson may be meant for it or for another" in second.problem
    assert len(notices) == 1 and "regions/x.geojson" in notices[0]


def test_an_id_that_is_another_slides_name_gets_neither_the_others_regions(tmp_path):
    (tmp_path / "s.csv").write_text("path,id\n1.tif,2\n2.tif,1\n3.tif,x\n3.tif,y\n4.tif,z\n")
    for name in "123":
        geojson(tmp_path / f"regions/{name}.geojson", [])
    tasks, _ = listed(tmp_path / "s.csv", tmp_path / "out", regions=tmp_path / "regions")
    assert all("for another slide" in task.problem for task in tasks[:2])
    assert all(task.regions.endswith("3.geojson") and not task.problem for task in tasks[2:4])
    assert "none fits it" in tasks[4].problem
