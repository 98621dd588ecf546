"""The reports, in a real browser."""

import base64
import io
import re

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy import ndimage

from ostrich.demo import write_slide
from ostrich.results.cohort import Entry
from ostrich.results.flags import slide_flags
from ostrich.results.index import index_html
from tests import formats
from tests.running import one_slide, process, summary

NAME = '<img src=x onerror=alert(1)> #1 %20 & "é".svs'


@pytest.fixture(scope="module")
def browser(need):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def page(browser):
    """Fails on any error, dialog or request beyond the disk."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on(
        "request",
        lambda request: request.url.startswith(("file:", "data:")) or faults.append(request),
    )
    yield page
    assert not faults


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
    page.get_by_role("link", name=NAME).click()
    assert page.inner_text("h1") == NAME and page.get_by_text("<b>R</b>").is_visible()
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
            {"patient": str(n), "arm": "</script>" if n % 2 else "b"},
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
