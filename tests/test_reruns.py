"""A change reruns what it affects, and nothing else; and Snakemake's options mean what they say."""

import base64
import json
import os
import re
import shutil
import sys

import pytest

from ostrich.models.catalogue import model_path
from tests import formats
from tests.running import EVERYTHING, cohort, files_in, process, snakemake, stages_in, summary


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tissue):
    folder = tmp_path_factory.mktemp("reruns")
    (folder / "study/in").mkdir(parents=True)
    formats.tiff(folder / "study/in/a.tif", tissue[:200, :200])
    assert process(folder / "study/in", folder / "study/out") == {"a.tif": EVERYTHING}
    return (folder / "study").rename(folder / "kept")


@pytest.fixture
def folders(finished):
    """Finished results, in the place where they were made."""
    study = shutil.copytree(finished, finished.with_name("study"))
    yield study / "in", study / "out"
    shutil.rmtree(study)


def foreseen(*arguments, **settings):
    code, output = snakemake(*arguments, "--dry-run", **settings)
    assert code == 0, output
    return stages_in(output)


@pytest.mark.parametrize(
    ("settings", "stages"),
    [
        ({"mpp": 0.3, "channel": "DAPI", "device": "cpu", "model": "he", "outputs": "geojson"}, []),
        ({"positive": "area_um2 > 30"}, ["measure", "export", "report"]),
        ({"stain": "hdab"}, EVERYTHING),
    ],
)
def test_a_changed_setting(folders, settings, stages):
    assert process(*folders, **settings).get("a.tif", []) == stages
    assert process(*folders, **settings) == {}
    assert cohort(folders[1])["a.tif"]["status"] == "ok"


def test_added_copied_and_changed_slides(folders, tissue):
    slides, _ = folders
    shutil.copy(slides / "a.tif", slides / "b.tif")
    os.utime(slides / "a.tif", (1, 1))
    assert process(*folders) == {"b.tif": EVERYTHING}
    before = (slides / "b.tif").stat()
    formats.tiff(slides / "b.tif", tissue[200:400, :200])
    os.utime(slides / "b.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert foreseen(*folders) == {"b.tif": EVERYTHING}


def test_a_deleted_file_comes_back(folders):
    geojson = folders[1] / "a.tif/nuclei.geojson"
    before = geojson.read_bytes()
    geojson.unlink()
    assert process(*folders) == {"a.tif": ["export", "report"]} and geojson.read_bytes() == before


def test_a_retrained_model_at_the_same_path(folders, tmp_path):
    own = shutil.copy(model_path("paper"), tmp_path / "own.safetensors")
    assert process(*folders, model=own) == {"a.tif": EVERYTHING}
    shutil.copy(model_path("he"), own)
    assert foreseen(*folders, model=own) == {"a.tif": EVERYTHING}


def test_a_failed_rerun_keeps_the_files_and_says_that_they_are_old(folders):
    report = folders[1] / "a.tif/report.html"
    before = report.read_bytes()
    process(*folders, model="dapi")
    row = cohort(folders[1])["a.tif"]
    assert row["nuclei"] == "" and "from an earlier run" in row["error"]
    assert summary(report.parent)["nuclei"] > 0 and "A later run" in report.read_text("utf-8")
    assert process(*folders) == {"a.tif": ["report"]} and report.read_bytes() == before


@pytest.mark.parametrize("change", [{"method": 0}, {"model_hash": "other weights"}])
def test_an_upgrade_stops_and_names_the_setting(folders, change):
    tiling = folders[1] / "a.tif/.ostrich/current/plan.json"
    tiling.write_text(json.dumps(json.loads(tiling.read_bytes()) | change))
    code, output = snakemake(*folders)
    assert code and re.search("upgrade=redo.*upgrade=keep", output) and "Traceback" not in output
    assert process(*folders, upgrade="keep") == {}
    assert foreseen(*folders, upgrade="redo") == {"a.tif": EVERYTHING}


@pytest.mark.parametrize(
    ("options", "name", "stages"),
    [
        (["--forceall"], "nuclei.parquet", EVERYTHING),
        (["--forcerun", "segment"], "nuclei.parquet", EVERYTHING),
        (["--forcerun", "measure"], "nuclei.parquet", ["measure", "export", "report"]),
        (["--forcerun", "export"], "nuclei.geojson", ["export", "report"]),
        (["--forcerun", "cohort"], "../cohort.csv", []),
    ],
)
def test_forced_work_is_redone_and_gives_the_same(folders, options, name, stages):
    path = folders[1] / "a.tif" / name
    date, content = path.stat().st_mtime_ns, path.read_bytes()
    assert process(*folders, *options).get("a.tif", []) == stages
    assert path.stat().st_mtime_ns > date and path.read_bytes() == content
    assert cohort(folders[1])["a.tif"]["status"] == "ok"


def test_until_stops_there_and_the_next_run_goes_on(folders, tmp_path):
    code, output = snakemake(folders[0], tmp_path, "--until", "measure")
    assert code == 0 and "failed" not in output
    assert {one.name for one in tmp_path.glob("[!.]*/[!.]*")} == {"nuclei.parquet", "summary.json"}
    assert process(folders[0], tmp_path) == {"a.tif": ["stitch", "export", "report"]}


def test_a_dry_run_names_what_each_slide_needs_and_leaves_no_file(folders, tmp_path):
    slides, results = folders
    shutil.copy(slides / "a.tif", slides / "b.tif")
    before = files_in(slides.parent)
    for folder, first in ((results, "measure"), (tmp_path / "new", "tile, segment")):
        code, output = snakemake(
            slides, folder, "-n", positive="area_um2 > 9", run={"cwd": tmp_path}
        )
        assert code == 0 and f"a.tif: {first}" in output and "b.tif: tile, segment" in output
    assert files_in(slides.parent) == before and not list(tmp_path.iterdir())


def test_snakemakes_report_holds_the_pages_and_each_rule_has_a_log_and_a_benchmark(
    folders, tmp_path
):
    code, output = snakemake(*folders, "--report", tmp_path / "r.html")
    assert code == 0 and "Missing metadata" not in output, output
    page = (tmp_path / "r.html").read_text("utf-8")
    for name in ("a.tif/report.html", "index.html", "cohort.csv"):
        assert base64.b64encode((folders[1] / name).read_bytes()).decode() in page
    for kind in ("logs", "benchmarks"):
        rules = {one.stem.rpartition("-")[2] for one in (folders[1] / ".ostrich" / kind).iterdir()}
        assert rules == {*EVERYTHING, "cohort"} and all(f'"{rule}"' in page for rule in rules)


def test_snakemakes_report_has_the_run_times_although_a_slide_failed(folders, tmp_path):
    (folders[0] / "broken.tif").write_text("no image")
    assert process(*folders) == {"broken.tif": EVERYTHING}
    code, output = snakemake(*folders, "--report", "r.html", run={"cwd": tmp_path})
    assert code == 0 and "Missing metadata" not in output, output
    assert '"tile"' in (tmp_path / "r.html").read_text("utf-8")


def customised(folder, code):
    """An environment in which each Python first runs this code."""
    (folder / "sitecustomize.py").write_text(code)
    return {"env": os.environ | {"PYTHONPATH": str(folder)}}


def test_the_finished_slides_of_a_job_that_runs_out_of_retries_go_on(folders, tmp_path):
    slides, _ = folders
    shutil.copy(slides / "a.tif", slides / "b.tif")
    # The `segment` job is killed whenever b.tif is about to be finished.
    kill = """import os, sys
def hook(event, arguments):
    if event == "open" and "b.tif/.ostrich/next/.outcome" in str(arguments[0]):
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)"""
    code, output = snakemake(
        slides, tmp_path / "out", "--retries", "1", cores=1, run=customised(tmp_path, kill)
    )
    first, second = cohort(tmp_path / "out").values()
    assert code and "1 of 2 slides ok" in output and output.count("Error in rule segment") >= 2
    assert first["status"] == "ok" and "its segment job was killed" in second["error"]


def test_it_runs_with_spawned_processes_and_no_writable_home(folders, tmp_path):
    run = customised(tmp_path, "import multiprocessing as m; m.set_start_method('spawn')")
    run["env"] = {key: one for key, one in run["env"].items() if not key.startswith("XDG_")}
    run["env"] |= {"HOME": os.path.join(sys.executable, "none"), "TMPDIR": str(tmp_path)}
    code, output = snakemake(folders[0], tmp_path / "out", run=run)
    assert code == 0 and "Traceback" not in output and "atplotlib" not in output, output
    assert cohort(tmp_path / "out") == cohort(folders[1])
