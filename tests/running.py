"""Runs the workflow as a user does, and reads its results."""

import csv
import json
import re
import secrets
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy import ndimage
from scipy.spatial import KDTree

from ostrich.study.listing import list_tasks
from ostrich.study.settings import checked

EVERYTHING = ["tile", "segment", "stitch", "measure", "export", "report"]
ROOT = Path(__file__).parents[1]


def command(slides, results, *options, cores=2, **settings):
    stated = {"slides": slides, "results": results} | settings
    # The quotes and spaces keep Snakemake from reading a value as YAML.
    config = [
        f"{key}= {json.dumps(str(one), ensure_ascii=False)} "
        for key, one in stated.items()
        if one is not None
    ]
    words = [sys.executable, "-m", "snakemake", "-s", ROOT / "Snakefile", *options]
    return [*words, *(("--cores", str(cores)) if cores else ()), "--config", *config]


def snakemake(slides, results, *options, run=None, **settings):
    done = subprocess.run(
        command(slides, results, *options, **settings),
        **{
            "cwd": ROOT,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "text": True,
            "timeout": 900,
        }
        | (run or {}),
    )
    return done.returncode, done.stdout


def listed(slides, results, **settings):
    return list_tasks(checked({"slides": slides, "results": results} | settings, "test"))


def stages_in(output):
    """Those that Snakemake announced, for each slide."""
    found = {}
    for stage in EVERYTHING:
        for names in re.findall(rf"^Job \d+: {stage}: (.*)", output, re.MULTILINE):
            for name in names.split(", "):
                found.setdefault(name, []).append(stage)
    return found


def process(slides, results, *options, **settings):
    """A run that comes to its end, whatever becomes of its slides. Gives the stages that ran."""
    _, output = snakemake(slides, results, *options, **{"cores": 1} | settings)
    assert " slides ok, " in output and "Traceback" not in output, output
    return stages_in(output)


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def cohort(results):
    return {row["slide"]: row for row in rows(results / "cohort.csv")}


def summary(result):
    return json.loads((result / "summary.json").read_bytes())


def table(result):
    return pq.read_table(result / "nuclei.parquet").to_pandas()


def one_slide(path, **settings):
    """The folder of results of a slide that must succeed."""
    results = path.parent / f"results-{secrets.token_hex(4)}"
    process(path, results, **{"outputs": "geojson"} | settings)
    [row] = cohort(results).values()
    assert row["status"] == "ok", row["error"]
    return results / path.name


def run_all(folder, writers, **settings):
    """Writes a slide with each writer, under its name, and runs them all. Gives the results."""
    (folder / "in").mkdir()
    for name, write in writers.items():
        write(folder / "in" / name)
    process(folder / "in", folder / "out", **{"outputs": "geojson"} | settings)
    return folder / "out"


def centres(labels):
    """The (x, y) of each nucleus."""
    return (
        np.array(ndimage.center_of_mass(labels > 0, labels, np.unique(labels[labels > 0])))[:, ::-1]
        + 0.5
    )


def distances(points, result):
    """From each true (x, y) to the nearest centroid that was found."""
    return KDTree(table(result)[["x_px", "y_px"]]).query(points)[0]
