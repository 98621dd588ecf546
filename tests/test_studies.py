"""The studies of docs/studies.md, by that page's own commands."""

import os
import re
import shlex
import subprocess
import sys

import anndata
import numpy as np
import pytest
import shapely
from scipy import stats

from ostrich.demo import draw_nuclei, stain, write_slide
from ostrich.results.comparison import difference
from tests import formats
from tests.panels import labels_of, panel
from tests.running import ROOT, centres, cohort, process, rows, table

PAGE = (ROOT / "docs/studies.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


def follow(number, folder):
    words = [sys.executable, "-m", *shlex.split(blocks("sh")[number])]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert not done.returncode, done.stderr


def tumour(*boxes, name="Tumor"):
    return [formats.feature(shapely.box(*box), classification={"name": name}) for box in boxes]


def test_lymphocytes_in_tumour_differ_between_arms(shared, tmp_path):
    data, areas = shared / "data/brca-m2c/train", tumour((0, 0, 300, 450), (200, 0, 450, 450))
    images = sorted(
        rows(data / "manifest.csv"),
        key=lambda row: (data / row["points"]).read_text().count("immune"),
    )
    lines = ["path,id,mpp,patient,arm"]
    for n, row in enumerate(images[:6] + images[-6:]):
        lines.append(
            f"{data / row['image']},s{n},0.5,P{n // 2},{'treated' if n > 5 else 'control'}"
        )
        formats.geojson(tmp_path / f"tumour/s{n}.geojson", areas)
    (tmp_path / "trial.csv").write_text("\n".join(lines))
    follow(0, tmp_path)
    patients = rows(tmp_path / "lymphocytes/patients.csv")
    densities = [float(one["density_immune_per_mm2_in_Tumor"]) for one in patients]
    assert len(densities) == 6 and 5 * max(densities[:3]) < min(densities[3:])
    low, high = stats.ttest_ind(densities[3:], densities[:3], equal_var=False).confidence_interval()
    page = (tmp_path / "lymphocytes/index.html").read_text("utf-8")
    assert "Immune per mm², in Tumor" in page and f"interval {low:,.0f} to {high:,.0f}" in page


def test_an_h_score_has_its_hot_spot_where_the_brown_is(tmp_path):
    labels = draw_nuclei((1200, 1800), mpp=0.5)
    brown = np.append(False, np.hypot(*(centres(labels) - (1300, 600)).T) < 450)
    write_slide(tmp_path / "er/a.svs", stain(labels, mpp=0.5, brown=brown), mpp=0.5)
    follow(1, tmp_path)
    nuclei, row = table(tmp_path / "scores/a.svs"), cohort(tmp_path / "scores")["a.svs"]
    grades = np.digitize(nuclei.dab_mean, [0.2, 0.4, 0.6])
    assert (nuclei.grade == grades).all() and float(row["h_score"]) == pytest.approx(
        100 * grades.mean()
    )
    assert [float(row[f"grade_{n}_fraction"]) for n in range(4)] == pytest.approx(
        np.bincount(grades, minlength=4) / len(grades)
    )
    assert float(row["positive_fraction"]) == pytest.approx(brown.mean(), abs=0.01)
    share, x, y, radius = (
        float(row[f"positive_hot_spot_{key}"]) for key in ("fraction", "x_px", "y_px", "radius_um")
    )
    assert share > 0.99 and np.hypot(x - 1300, y - 600) < 80
    assert radius == pytest.approx(np.sqrt(500 * 15**2 / 0.8 / np.pi), 0.05)
    report = (tmp_path / "scores/a.svs/report.html").read_text("utf-8")
    assert f'cx="{x}"' in report and "H-score" in report


@pytest.fixture(scope="module")
def phenotypes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phenotypes")
    truth = panel(folder / "multiplex/a.ome.tif")
    (folder / "panel.yaml").write_text(blocks("yaml")[0])
    follow(2, folder)
    return folder, *truth


def test_two_markers_give_phenotypes(phenotypes):
    folder, labels, kinds = phenotypes
    nuclei, names = table(folder / "phenotypes/a.ome.tif"), ["Not T", "Other T", "Cytotoxic T"]
    assert (nuclei.cell_type == np.array(names)[kinds[labels_of(nuclei, labels)]]).mean() > 0.98
    counts = {
        one["cell_type"]: int(one["nuclei"]) for one in rows(folder / "phenotypes/composition.csv")
    }
    assert [counts[name] for name in names] == pytest.approx(np.bincount(kinds[1:]), abs=3)
    cells = anndata.read_h5ad(folder / "phenotypes/a.ome.tif/nuclei.h5ad")
    np.testing.assert_array_equal(cells.X, nuclei[cells.var_names])
    np.testing.assert_allclose(cells.obsm["spatial"], nuclei[["x_px", "y_px"]] / 2)
    assert cells.obs.cell_type.tolist() == nuclei.cell_type.tolist()


def test_squidpy_finds_that_t_cells_lie_together(phenotypes, need):
    check = """
assert list(markers.obs.cell_type.cat.categories) == ["Cytotoxic T", "Not T", "Other T"]
assert enrichment[0, 2] > 3 and enrichment[0, 1] < -3, enrichment
assert len(spatial["nuclei"]) == spatial["table"].n_obs == len(cells)
"""
    python = need(str(ROOT / ".venv/scverse/bin/python"))
    done = subprocess.run(
        [python, "-c", "\n".join([*blocks("python"), check])],
        cwd=phenotypes[0],
        env=os.environ | {"NUMBA_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
    )
    assert not done.returncode, done.stderr


def test_classes_of_regions_and_patients_pool_their_nuclei(tmp_path, tissue):
    for name, pixels in {"a": tissue, "b": tissue[::-1, :500], "c": tissue}.items():
        formats.tiff(tmp_path / f"{name}.tif", pixels)
    areas = tumour((50, 50, 250, 300), (200, 50, 350, 300)) + tumour(
        (0, 0, 480, 500), name="Stroma"
    )
    regions = formats.geojson(tmp_path / "r.geojson", areas)
    (tmp_path / "s.csv").write_text("path,Patient\na.tif,P1\nb.tif,p1\nc.tif,P2\n")
    types = "{Large: area_um2 > 42, Small: area_um2 > 0}"
    process(
        tmp_path / "s.csv", tmp_path / "out", regions=regions, types=types, positive="y_px > 200"
    )
    a, b = (table(tmp_path / f"out/{name}.tif") for name in "ab")
    points, drawn = shapely.points(a[["x_px", "y_px"]]), shapely.box(50, 50, 350, 300)
    inside = shapely.contains(drawn, points)
    signed = shapely.distance(drawn.boundary, points) / 2 * np.where(inside, -1, 1)
    np.testing.assert_allclose(a.distance_to_Tumor_um, signed, atol=1e-3)
    assert [list(one) for one in a.region_classes] == [["Stroma", "Tumor"][: 1 + n] for n in inside]

    key = {"slide": "a.tif", "region_class": "Tumor", "cell_type": "Large"}
    [row] = (one for one in rows(tmp_path / "out/composition.csv") if one.items() >= key.items())
    large, area_mm2 = a[inside & (a.cell_type == "Large")], drawn.area / 4e6
    expected = {
        "nuclei": len(large),
        "fraction": len(large) / inside.sum(),
        "density_per_mm2": len(large) / area_mm2,
        "positive_fraction": large.positive.mean(),
        "area_um2_mean": large.area_um2.mean(),
    }
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected, 0.01)

    first, second = rows(tmp_path / "out/patients.csv")
    both = np.concatenate([one.area_um2[~one.on_edge] for one in (a, b)])
    slides = [cohort(tmp_path / "out")[f"{name}.tif"] for name in "ab"]
    large = (a.cell_type == "Large").sum() + (b.cell_type == "Large").sum()
    expected = {
        "slides": 2,
        "density_per_mm2": (len(a) + len(b)) / sum(float(one["tissue_mm2"]) for one in slides),
        "count_Large": large,
        "fraction_Large": large / (len(a) + len(b)),
        "positive_fraction": np.append(a.positive, b.positive).mean(),
        "area_um2_mean": both.mean(),
        "area_um2_sd": both.std(ddof=1),
    }
    assert {name: float(first[name]) for name in expected} == pytest.approx(expected, 1e-4)
    assert (second["patient"], second["nuclei"]) == ("P2", str(len(a)))


def defined(result):
    """Whether the docs' table has every column of a slide's table."""
    known = set(re.findall(r"`([^`]+)`", (ROOT / "docs/results.md").read_text("utf-8")))
    names = {re.sub("^(DAPI|CD3|CD8)", "NAME", name) for name in table(result)}
    return {re.sub("(Not|Other|Cytotoxic) T", "TYPE", name) for name in names} <= known


def test_the_docs_define_the_columns_of_cells(phenotypes):
    assert defined(phenotypes[0] / "phenotypes/a.ome.tif")


def test_differences_have_scipys_intervals():
    a, b = np.random.default_rng(0).normal([[0], [1]], [[1], [3]], (2, 8))
    first = dict(zip("abcdefgh", a, strict=True))
    paired, apart = (
        difference(first, dict(zip(keys, b, strict=True))) for keys in (first, "ijklmnop")
    )
    assert paired.interval == pytest.approx(stats.ttest_rel(b, a).confidence_interval())
    assert apart.interval == pytest.approx(
        stats.ttest_ind(b, a, equal_var=False).confidence_interval()
    )
    assert difference({"a": 1}, {"b": 3}).interval is None
