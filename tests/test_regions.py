import gzip
import json
import zipfile

import numpy as np
import pytest
import shapely

from ostrich.errors import SettingsError
from ostrich.slides.annotations import read_annotations
from ostrich.slides.coverage import covered_by_tile_mm2, covered_mm2, region_mask
from ostrich.slides.masks import grown
from ostrich.slides.regions import read_regions
from ostrich.slides.slide import Frame
from tests import formats
from tests.formats import feature, geojson
from tests.running import cohort, listed, one_slide, process, rows, summary, table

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


def random_shape(random):
    """On a coarse grid, so that shapes often share edges and corners, or have no area."""
    (left, right), (top, bottom) = np.sort(random.integers(0, 7, (2, 2)) * 100)
    box = shapely.box(left, top, right, bottom)
    tangle = shapely.Polygon(random.integers(0, 6, (5, 2)) * 100)
    return [box, box, box.buffer(100, join_style="mitre") - box, tangle][random.integers(4)]


@pytest.mark.parametrize("seed", range(60))
def test_touching_nested_and_degenerate_shapes_hold_what_their_points_say(tmp_path, seed):
    random = np.random.default_rng(seed)
    shapes = [shapely.box(50, 50, 250, 250), *(random_shape(random) for _ in range(6))]
    shapes = [one for one in shapes if one.intersects(shapely.box(1, 1, 639, 511))]
    classes = ["", *random.choice(["Tumor", "Ignore*", "Necrosis*"], len(shapes) - 1)]
    path = geojson(
        tmp_path / "a.geojson",
        [feature(one, classification=name) for one, name in zip(shapes, classes, strict=True)],
    )
    drawn = [one for one in read_annotations(path) if one.geometry.area]
    x, y = np.meshgrid(np.arange(640) + 0.513, np.arange(512) + 0.537)
    inside = {
        one.number: shapely.contains_xy(one.geometry, x[::4, ::4], y[::4, ::4]) for one in drawn
    }
    ignored = np.any([inside[one.number] for one in drawn if "*" in one.classification], 0)
    regions, coarse = read_regions(path, FRAME), FRAME.coarser(8)
    kept = [one for one in drawn if "*" not in one.classification]
    for region, one in zip(regions, kept, strict=True):
        found = shapely.contains_xy(region.geometry, x[::4, ::4], y[::4, ::4])
        assert np.array_equal(found, inside[one.number] & ~ignored)
    geometries, mask = np.array([one.geometry for one in regions]), np.ones((64, 80), bool)
    areas_mm2 = shapely.area(geometries) * 0.25e-6
    assert covered_mm2(mask, coarse, geometries) == pytest.approx(areas_mm2, rel=0.01, abs=2e-5)
    tiles = covered_by_tile_mm2(mask, coarse, geometries[0], np.array([150, 150]), (4, 5))
    squares = [
        shapely.box(150 * c, 150 * r, 150 * c + 150, 150 * r + 150) for r, c in np.ndindex(4, 5)
    ]
    assert tiles == pytest.approx(
        shapely.area(shapely.intersection(squares, geometries[0])) * 0.25e-6, abs=8e-5
    )
    assert grown(region_mask(geometries, coarse), 1)[
        shapely.contains_xy(shapely.union_all(geometries), x[::8, ::8], y[::8, ::8])
    ].all()


def test_a_grid_with_an_ignored_tile_and_a_shared_edge_runs(tmp_path, tissue):
    squares = [
        shapely.box(50 + 200 * c, 50 + 200 * r, 250 + 200 * c, 250 + 200 * r)
        for r, c in np.ndindex(2, 2)
    ]
    ignored = [
        feature(one, classification="Ignore*")
        for one in (squares[3], shapely.box(150, 100, 250, 200))
    ]
    regions = geojson(tmp_path / "a.geojson", [*map(feature, squares), *ignored])
    result = one_slide(formats.tiff(tmp_path / "a.tif", tissue), regions=regions)
    areas = [one["tissue_mm2"] for one in summary(result)["regions"]]
    assert areas == pytest.approx([0.0075, 0.01, 0.01, 0], abs=1e-5)


def test_a_starred_region_that_would_turn_the_selection_inside_out_is_refused(tmp_path):
    with pytest.raises(SettingsError, match=r"feature 1 has the class Region\*"):
        read_regions(
            geojson(tmp_path / "a.geojson", [feature(HOLED, classification="Region*")]), FRAME
        )
