import os
import shutil
from pathlib import Path

import pytest

from ostrich.demo import draw_nuclei, stain

os.environ.setdefault(
    "OMP_NUM_THREADS", "1"
)  # torch's threads would fight the other tests for cores
SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("the public data is not beside this checkout")
    return SHARED


@pytest.fixture(scope="session")
def need():
    """Finds a program or a file. Without it a test skips, except in CI, which installs them all."""

    def find(program):
        path = (
            program if os.path.isabs(program) and os.path.exists(program) else shutil.which(program)
        )
        if not path:
            (pytest.fail if os.environ.get("OSTRICH_REQUIRE_PROGRAMS") else pytest.skip)(
                f"no {program}"
            )
        return path

    return find


@pytest.fixture(scope="session")
def labels():
    """Nuclei on 512 × 640 px at 0.5 µm."""
    return draw_nuclei((512, 640), mpp=0.5)


@pytest.fixture(scope="session")
def tissue(labels):
    return stain(labels, mpp=0.5)


@pytest.fixture(scope="module")
def browser(need):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def page(browser):
    """Fails on any error, dialog or request beyond this machine."""
    page, faults, own = browser.new_page(), [], ("file:", "data:", "http://127.0.0.1:")
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
    yield page
    page.close()
    assert not faults
