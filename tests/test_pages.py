"""The reports, in a real browser."""

import base64
import io
import re

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from scipy import ndimage

from ostrich.demo import draw_nuclei, stain, write_slide
from ostrich.results.cohort import Entry
from ostrich.results.flags import slide_flags, standing_out
from ostrich.results.index import index_html
from tests import formats
from tests.running import one_slide, process, summary

NAME = '<img src=x onerror=alert(1)> #1 %20 & "é".svs'


@pytest.fixture(scope="module")
def results(tmp_path_factory, tissue):
    folder = tmp_path_factory.mktemp("pages")
    path = formats.with_corrupt_tile(folder / "in" / NAME, tissue, 1)
    label = np.full((300, 300, 3), (255, 0, 255), np.uint8)
    tifffile.imwrite(
        path,
        label,
        append="force",
        description="Aperio\nlabel 300x300",
        subfiletype=1,
        metadata=None,
    )
    formats.geojson(
        folder / "r.geojson", [formats.feature(shapely.box(0, 0, 600, 500), name="<b>R</b>")]
    )
    process(folder / "in", folder / "out", regions=folder / "r.geojson")
    return folder / "out"


def test_the_index_leads_to_a_report_with_pictures_and_names_as_text(page, results):
    page.goto((results / "index.html").as_uri())
    assert "unreadable" in page.inner_text("td.flag")
    page.get_by_role("link", name=NAME).last.click()
    assert page.inner_text("h1") == NAME and page.get_by_text("<b>R</b>", exact=True).is_visible()
    assert page.inner_text("#nuclei") == str(summary(results / NAME)["nuclei"])
    assert "Ostrich" in page.inner_text("#methods") and page.locator(".unreadable").count() == 1
    outlines = page.locator("path.nuclei").first
    paths = page.locator("svg:has(path.nuclei)").first.locator("path").all()
    assert sum(one.get_attribute("d").count("M") for one in paths) > 30 and outlines.is_visible()
    page.uncheck("#outlines")
    assert not outlines.is_visible()


def test_a_report_never_shows_the_label(results):
    pictures = re.findall(r"base64,([^\"]+)", (results / NAME / "report.html").read_text("utf-8"))
    assert len(pictures) >= 3
    for picture in pictures:
        pixels = np.array(Image.open(io.BytesIO(base64.b64decode(picture))).convert("RGB"), int)
        assert np.abs(pixels - (255, 0, 255)).sum(2).min() > 60


def test_2000_slides_sort_filter_and_plot_by_the_sheets_columns(page, results, tmp_path):
    plain = summary(results / NAME) | {"unreadable": [], "tissue_mm2": 50.0}
    densities = np.append(np.random.default_rng(0).uniform(900, 1100, 1998), 9000).tolist()
    entries = [
        Entry(
            f"{n}.svs",
            "",
            f"{n}.svs",
            "ok",
            "",
            {"case": str(n), "arm": "</script>" if n % 2 else "b"},
            plain | {"density_per_mm2": density},
        )
        for n, density in enumerate(densities)
    ]
    entries.append(Entry("x.svs", "", "x.svs", "failed", "it is truncated", {}, {}))
    (tmp_path / "index.html").write_text(index_html(entries), "utf-8")
    page.goto((tmp_path / "index.html").as_uri())
    assert page.locator("#plot circle").count() == 1999 and "</script> (999)" in page.text_content(
        "#plot"
    )
    for first in (int(np.argmin(densities)), 1998):
        page.locator("th", has_text="Nuclei per mm²").click()
        assert page.inner_text("tbody td") == f"{first}.svs"
    page.check("#flagged")
    flags = page.locator("tbody tr:not([hidden]) td.flag").all_inner_texts()
    assert [flag.split(":")[0] for flag in flags] == ["outlying density", "it is truncated"]


def test_blur_and_little_tissue_are_flagged(tmp_path, tissue):
    sharp, blurred = (
        slide_flags(
            summary(
                one_slide(
                    write_slide(
                        tmp_path / f"{sigma}.svs",
                        ndimage.gaussian_filter(tissue, (sigma, sigma, 0)),
                        mpp=0.5,
                    ),
                    artefacts="keep",
                )
            )
        )
        for sigma in (0, 3)
    )
    assert [flag.split(":")[0] for flag in sharp] == ["little tissue"]
    assert [flag.split(":")[0] for flag in blurred] == ["little tissue", "blurred"]


@pytest.fixture(scope="module")
def trial(tmp_path_factory, labels, tissue):
    """Five immunostains, of which one has hardly a nucleus; fluorescence; and bare glass."""
    folder, brown = tmp_path_factory.mktemp("trial"), np.arange(labels.max() + 1) % 3 == 0
    arms = ["Adjuvant chemotherapy with long names", "Neoadjuvant chemotherapy with long names"]
    lines = ["path,arm,positive,regions,stain"]
    for n in range(5):
        own = labels * (labels % (40 if n == 4 else 1) == 0)
        write_slide(folder / f"{n}.svs", stain(own, mpp=0.5, brown=brown, seed=n), mpp=0.5)
        arm = arms[n % 2].lower() if n == 2 else arms[n % 2]
        lines.append(f"{n}.svs,{arm},dab_mean > 0.2,{'' if n else 'r.geojson'},hdab")
    names = ["DAPI", *(f"M{n}" for n in range(8))]
    formats.ome_tiff(
        folder / "f.ome.tif",
        np.stack([formats.glowing(labels[:200])] * 9).astype("u2"),
        names=names,
    )
    write_slide(folder / "glass.svs", np.full_like(tissue, 243), mpp=0.5)
    formats.geojson(
        folder / "r.geojson", [formats.feature(shapely.box(0, 0, 500, 380), name="Core")]
    )
    (folder / "s.csv").write_text("\n".join([*lines, "f.ome.tif,,M7_mean > 9,,", "glass.svs,,,,"]))
    process(folder / "s.csv", folder / "out")
    return folder / "out"


def test_back_brings_the_plot_and_the_filter_that_the_menus_name(page, trial):
    page.goto((trial / "index.html").as_uri())
    page.select_option("#figure", "area_um2_mean")
    page.select_option("#group", label="arm")
    groups = page.locator("#plot .group").all_text_contents()
    assert [one.split()[0] for one in groups] == ["(empty)", "Adjuvant", "Neoadjuvant"]
    assert groups[1].endswith("(3)") and "different stains" in page.inner_text("#stains")
    page.check("#flagged")
    before = page.inner_html("#plot"), page.locator("tbody tr:not([hidden])").count()
    page.locator("#plot a").last.click()
    assert page.url.endswith("report.html")
    page.go_back()
    assert (page.inner_html("#plot"), page.locator("tbody tr:not([hidden])").count()) == before
    assert page.text_content("#axis") == "Mean area µm²" and page.is_checked("#flagged")
    box = page.locator("td.flag").first.bounding_box()
    assert box["x"] + box["width"] < 1280


def test_a_report_explains_itself(page, trial):
    page.goto((trial / "0.svs/report.html").as_uri())
    assert page.locator(".key").all_inner_texts() == ["■ Negative", "■ Positive"]
    assert page.locator(".threshold").count() == 1 and "non-commercial" in page.inner_text(
        "#licence"
    )
    share = 100 * summary(trial / "0.svs")["regions"][0]["positive_fraction"]
    assert (
        f"{share:.3g}" in page.inner_text("#regions") and page.text_content(".region") == "1. Core"
    )
    assert page.locator(".details svg").first.bounding_box()["width"] == 400
    assert "DAB: Mean (optical density) > 0.2" in page.inner_text("#methods")
    assert not page.inner_text("#in-cohort")
    page.get_by_role("link", name="All slides").click()
    page.get_by_role("link", name="4.svs", exact=True).last.click()
    assert "outlying density" in page.inner_text("#in-cohort")
    page.goto((trial / "f.ome.tif/report.html").as_uri())
    assert re.search(r"DAPI.*M7", page.inner_text("#channels"), re.DOTALL)
    assert page.locator("figure", has_text="Mean (raw units)").count() == 9
    page.goto((trial / "glass.svs/report.html").as_uri())
    assert "nothing was segmented" in page.inner_text("#methods")


def test_a_report_shows_tissue_in_which_no_nucleus_was_found(page, tmp_path):
    labels = draw_nuclei((800, 1200), mpp=0.5)
    labels[np.isin(labels, labels[400:, 400:800])] = 0
    result = one_slide(write_slide(tmp_path / "a.svs", stain(labels, mpp=0.5), mpp=0.5))
    page.goto((result / "report.html").as_uri())
    assert "2. The fewest nuclei. x 400, y 400 px" in page.inner_text(".details")


def test_a_density_near_zero_stands_out_in_a_mixed_cohort():
    densities = {"H&E": [1500, 9000, 4000, 6000, 2500, 30], "DAPI": [400, 500, 450, 480, 430, 900]}
    slides = [
        {"stain": key, "density_per_mm2": one} for key, own in densities.items() for one in own
    ]
    assert np.flatnonzero(standing_out([*slides, {}])).tolist() == [5, 11]
