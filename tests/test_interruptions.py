"""Kills, full disks and second runs lose nothing and change no byte."""

import json
import os
import re
import resource
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pytest

from ostrich.demo import write_slide
from tests.running import ROOT, cohort, command, one_slide, snakemake


@pytest.fixture(scope="module")
def slide(tmp_path_factory, tissue):
    """Several blocks, and the GeoJSON of an unbroken run in a single process."""
    path = write_slide(
        tmp_path_factory.mktemp("long") / "a.svs", np.tile(tissue[:400], (1, 32, 1)), mpp=0.5
    )
    return path, (one_slide(path) / "nuclei.geojson").read_bytes()


@contextmanager
def running(slides, results, stderr=subprocess.DEVNULL, **settings):
    process = psutil.Popen(
        command(slides, results, **settings), cwd=ROOT, start_new_session=True, stderr=stderr
    )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(process, condition):
    while not (found := condition()):
        assert process.poll() is None
        time.sleep(0.03)
    return found


def members(process, word):
    found = []
    for child in process.children(recursive=True):
        with suppress(psutil.Error):
            found += [child] * (word in " ".join(child.cmdline()))
    return found


def parts(results):
    return {
        path.name: path.stat().st_mtime_ns for path in results.glob("a.svs/.ostrich/*/parts/[!.]*")
    }


def test_the_same_command_goes_on_after_a_kill_in_each_stage(slide, tmp_path):
    path, expected = slide
    with running(path, tmp_path) as process:
        wait_for(process, lambda: members(process, "ostrich.workflow tile"))
    with running(path, tmp_path) as process:
        finished = wait_for(process, lambda: parts(tmp_path))
    later = {"stitch", "measure", "export", "report"}
    while later:
        with running(path, tmp_path) as process:
            later.remove(
                *wait_for(
                    process,
                    lambda: [one for one in later if members(process, f"ostrich.workflow {one}")][
                        :1
                    ],
                )
            )
        assert parts(tmp_path).items() >= finished.items()
    assert snakemake(path, tmp_path)[0] == 0
    assert (tmp_path / "a.svs/nuclei.geojson").read_bytes() == expected and not parts(tmp_path)


def test_a_second_run_is_refused_and_a_killed_worker_costs_only_its_block(slide, tmp_path):
    path, expected = slide
    with running(path, tmp_path) as process:
        wait_for(process, lambda: parts(tmp_path))
        family = [process, *process.children(recursive=True)]
        listening = {
            one.laddr.ip
            for member in family
            for one in member.net_connections()
            if one.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
        members(process, "spawn_main")[0].kill()
        process.suspend()
        code, output = snakemake(path, tmp_path)
        dry_code, foreseen = snakemake(path, tmp_path, "--dry-run")
        process.resume()
        assert dry_code == 0 and re.search("a.svs: .*report", foreseen)
        assert code and "another run is writing" in output
        assert process.wait() == 0
    assert (tmp_path / "a.svs/nuclei.geojson").read_bytes() == expected


def test_a_full_disk_gives_a_clear_error_and_no_file_that_looks_finished(slide, tmp_path):
    path, expected = slide
    limit = len(expected) - 1000
    code, _ = snakemake(
        path,
        tmp_path,
        run={"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))},
    )
    assert code and "disk is full" in cohort(tmp_path)["a.svs"]["error"]
    assert not list(tmp_path.glob("a.svs/*geojson*"))
    assert (
        snakemake(path, tmp_path)[0] == 0
        and (tmp_path / "a.svs/nuclei.geojson").read_bytes() == expected
    )


@pytest.mark.parametrize("send", ["group", "main"])
def test_ctrl_c_and_sigterm_stop_at_once_and_quietly(slide, tmp_path, send):
    path, _ = slide
    with (tmp_path / "log").open("w") as log, running(path, tmp_path / "out", log) as process:
        wait_for(process, lambda: parts(tmp_path / "out"))
        family = process.children(recursive=True)
        if send == "group":
            os.killpg(process.pid, signal.SIGINT)
        else:
            process.terminate()
        assert process.wait() == {"group": 130, "main": 143}[send]
        _, alive = psutil.wait_procs(family, 5)
        assert all(one.status() == psutil.STATUS_ZOMBIE for one in alive)
    output = (tmp_path / "log").read_text()
    assert output.endswith("The same command goes on from here.\n")
    assert "Traceback" not in output and "Error" not in output
    assert 0 < len(parts(tmp_path / "out")) < 6  # it did not wait for the slide


def test_a_late_part_of_another_model_or_device_is_not_taken(slide, tmp_path):
    """The parts of a killed run arrive after the next has begun, as from a remote worker."""
    path, expected = slide
    folder = tmp_path / "a.svs/.ostrich/next/parts"
    with running(path, tmp_path, model="paper") as process:
        wait_for(process, lambda: parts(tmp_path))
    late = {one.name: one.read_bytes() for one in folder.glob("[!.]*")}
    assert snakemake(path, tmp_path, "--until", "tile")[0] == 0
    run = json.loads(folder.with_name("plan.json").read_bytes())["run"]
    for name, content in late.items():
        (folder / name).write_bytes(content)
        (folder / f"{name[:9]}-{run}-cuda.arrow").write_bytes(content)
    assert snakemake(path, tmp_path)[0] == 0
    assert (tmp_path / "a.svs/nuclei.geojson").read_bytes() == expected
