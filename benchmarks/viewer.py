"""The viewer on a slide of two million nuclei: its first view, its moves and its memory."""

import argparse
import subprocess
import sys
import time

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.watch import run_workflow
from benchmarks.workbench import parse, print_table

_DRAWS = "+(document.querySelector('#drawn')?.dataset.draws ?? 0)"
_TILED = "document.querySelector('.leaflet-tile') && !document.querySelector('.leaflet-tile:not(.leaflet-tile-loaded)')"  # noqa: E501


def seconds_to_show(page: Page, address: str) -> float:
    """Until the nuclei are drawn, and every tile of the slide has come."""
    before, start = page.evaluate(_DRAWS), time.monotonic()
    page.goto(address, wait_until="commit")
    page.wait_for_function(f"() => {_DRAWS} > {before} && {_TILED}", polling=10)
    return time.monotonic() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chromium", default="/usr/bin/chromium")
    bench, arguments = parse(parser)
    slide, results = (
        bench.mosaic("272", grid=(66, 66), margin_px=(17_000, 17_000)),
        bench.work / "272",
    )
    if not (results / "slides.json").exists():
        run_workflow(slide.parent, results)
    command = [sys.executable, "-m", "ostrich", "view", results / slide.name]
    with (
        psutil.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as tool,
    ):
        try:
            address, random = server.stdout.readline().split()[1], np.random.default_rng(0)
            browser = tool.chromium.launch(executable_path=arguments.chromium)
            page = browser.new_page(viewport={"width": 1600, "height": 900}, bypass_csp=True)
            rows, peak = [["The first view", seconds_to_show(page, address), ""]], 0
            for zoom, by in [(-6, "density"), (-4, "area_um2"), (-2, "cell_type"), (0, "area_um2")]:
                moves = [
                    seconds_to_show(page, f"{address}&x={x}&y={y}&zoom={zoom}&by={by}")
                    for x, y in random.integers(20_000, 80_000, (12, 2))
                ]
                peak = max(peak, server.memory_info().rss)
                rows.append(
                    [f"A jump at 1:{2**-zoom}, by `{by}`", float(np.median(moves)), max(moves)]
                )
        finally:
            server.terminate()
    print_table(["", "Seconds, the median", "The slowest"], rows)
    print(f"\nThe server took {peak / 2**30:.2f} GiB.")


if __name__ == "__main__":
    main()
