"""`ostrich view`, in a real browser and by plain requests."""

import shutil
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from urllib.parse import quote, urlsplit

import numpy as np
import psutil
import pytest
import shapely
from playwright.sync_api import expect

from ostrich.demo import draw_nuclei, stain, write_slide
from tests import formats
from tests.panels import panel
from tests.running import cohort, files_in, process, table

NAME = "<b>1 & 2 #%+é.svs"
expect.set_options(timeout=30_000)


@contextmanager
def viewer(*words):
    command = [sys.executable, "-m", "ostrich", "view", *words]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            assert [one.laddr.ip for one in server.net_connections()] == ["127.0.0.1"]
            yield address
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder, labels = tmp_path_factory.mktemp("viewer"), draw_nuclei((900, 1200), mpp=0.5)
    brown = np.arange(labels.max() + 1) % 4 == 0
    write_slide(folder / "in/x" / NAME, stain(labels, mpp=0.5, brown=brown), mpp=0.5)
    panel(folder / "in/panel.ome.tif")
    region = formats.feature(shapely.box(0, 0, 1100, 900), name="<i>Core</i>")
    regions = formats.geojson(folder / "r.geojson", [region])
    process(folder / "in", folder / "out", regions=regions, positive="area_um2 > 40")
    return folder


@pytest.fixture(scope="module")
def address(study):
    before = files_in(study)
    with viewer(study / "out") as address:
        yield address
    assert files_in(study).items() >= before.items()


def view(address, slide, rest=""):
    return f"{address}.viewer/viewer.html#slide={quote(slide)}{rest}"


def colour_at(page, x, y):
    return np.array(formats.decoded(page.screenshot()))[y, x, :3].astype(int)


def test_from_the_cohort_to_a_nucleus_and_back(page, address, study):
    nuclei = table(study / "out/x" / NAME)
    page.goto(address)
    page.locator("tr", has_text=NAME).get_by_role("link", name="view").click()
    expect(page.locator("h1")).to_have_text(f"x/{NAME}")
    expect(page.get_by_text("<i>Core</i>")).to_be_visible()
    expect(page.locator("#drawn")).to_have_attribute("data-count", str(len(nuclei)))
    page.click(".leaflet-control-zoom-out")
    page.wait_for_url(lambda url: "zoom=-1" in url)
    page.go_back()
    expect(page.locator("h1")).to_have_text("2 slides")

    page.goto(view(address, f"x/{NAME}", "&x=600&y=450&zoom=-2"))
    expect(page.locator("#key")).to_contain_text("Nuclei per mm², in squares of 50 µm")
    one = nuclei[nuclei.dab_mean > 0.4].iloc[60]
    page.goto(view(address, f"x/{NAME}", f"&x={one.x_px:.0f}&y={one.y_px:.0f}&zoom=2"))
    expect(page.locator("#key")).to_contain_text("Negative")
    expect(page.locator("#scale")).to_have_text("20 µm")
    assert page.locator("#scale").bounding_box()["width"] == pytest.approx(160)
    page.wait_for_function(
        "document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)') == null"
    )
    middle = round(page.locator("#map").bounding_box()["width"] / 2), 360
    red, _, blue = colour_at(page, *middle)
    assert red > blue + 10 and blue < 110  # the slide shows that brown nucleus there
    page.mouse.click(*middle)
    expect(page.locator("#row")).to_contain_text(one.uuid)

    page.mouse.down()
    page.mouse.move(middle[0] - 200, 360, steps=4)
    page.wait_for_timeout(200)
    page.mouse.up()
    page.wait_for_url(lambda url: f"x={one.x_px + 50:.0f}&" in url)
    page.click("#report")
    page.locator("figcaption a.view").first.click()
    expect(page.locator("#scale")).to_have_text("50 µm")


def test_a_threshold_gives_the_index_that_a_run_with_its_text_gives(page, address, study, tmp_path):
    page.goto(view(address, f"x/{NAME}"))
    page.select_option("#by", "dab_mean")
    expect(page.locator("#slider")).to_be_visible()
    drawn = page.evaluate("document.querySelector('#drawn').toDataURL()")
    page.locator("#slider").click()
    expect(page.locator("#rule")).to_contain_text("dab_mean > 0.")
    assert page.evaluate("document.querySelector('#drawn').toDataURL()") != drawn
    rule, index = page.inner_text("#rule"), page.inner_text("#index")
    page.reload()
    expect(page.locator("#rule")).to_have_text(rule)
    process(study / "in/x", tmp_path, regions=study / "r.geojson", positive=rule)
    row = cohort(tmp_path)[NAME]
    assert index.startswith(
        f"{float(row['positive_fraction']):.1%} positive: {row['positive_nuclei']} of"
    )
    assert float(row["positive_fraction"]) == pytest.approx(0.25, abs=0.03)


def test_channels_have_their_own_colours_and_ranges(page, address):
    page.goto(view(address, "panel.ome.tif", "&x=150&y=250&zoom=1&show="))
    page.get_by_label("DAPI", exact=True).uncheck()
    page.get_by_label("CD8", exact=True).uncheck()
    page.get_by_label("CD3: colour").fill("#ff0000")
    page.get_by_label("CD3: brightest").fill("3000")
    page.keyboard.press("Tab")
    page.wait_for_url(lambda url: url.endswith("ff0000%2C50%2C3000"))
    page.reload(wait_until="networkidle")
    pixels = np.array(formats.decoded(page.screenshot()))[100:600, 250:700, :3]
    assert np.percentile(pixels, 90, (0, 1)) == pytest.approx([125, 0, 0], abs=15)


def get(address, path, **headers):
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request(headers.pop("method", "GET"), path, headers=headers)
    response = connection.getresponse()
    return response.status, response.read()


def test_it_serves_only_its_own_pages_and_only_with_the_token(address, study):
    root, slide = urlsplit(address).path, "slide=panel.ome.tif"
    (study / "out/mine.csv").write_text("private")
    (study / "out/patients.csv").symlink_to(study / "r.geojson")
    assert get(address, root)[0] == get(address, root, Host="localhost:9")[0] == 200
    assert get(address, root, Host="example.org")[0] == 403
    assert {
        get(address, path)[0] for path in ("/", "/index.html", "/x/cohort.csv", root[:-2] + "/")
    } == {403}
    assert get(address, root, method="PUT")[0] == 405
    for path in (
        *("mine.csv", "patients.csv", "../r.geojson", "%2e%2e/r.geojson", "slides.json", "%00"),
        *(".viewer/../server.py", ".viewer/about?slide=../in", ".viewer/about"),
        f".viewer/key?{slide}&by=uuid",
    ):
        assert get(address, root + path)[0] == 404, path
    for query in ("tile?z=9&x=0&y=0", "nucleus?x=nan&y=0", "layer?bounds=1&by=density"):
        assert get(address, f"{root}.viewer/{query}&{slide}")[0] == 400


def test_a_slide_that_has_moved_says_how_to_point_at_it(page, tmp_path, tissue):
    path = write_slide(tmp_path / "in/a.svs", tissue[:300, :300], mpp=0.5)
    process(path.parent, tmp_path / "out")
    shutil.move(path.parent, tmp_path / "archive")
    write_slide(path, tissue[200:500, :300], mpp=0.5)
    with viewer(tmp_path / "out/a.svs") as address:
        page.goto(address)
        expect(page.locator("#problem")).to_contain_text("--slides")
        expect(page.locator("#key")).to_contain_text("Epithelial")
    with viewer(tmp_path / "out/a.svs", "--slides", tmp_path / "archive") as address:
        page.goto(address)
        expect(page.locator(".leaflet-tile-loaded").first).to_be_visible()
        expect(page.locator("#problem")).to_be_empty()
