"""A running dask cluster, and a real SLURM of one node.

All daemons are the tests' own, on loopback.
"""

import asyncio
import getpass
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import yaml

from ostrich.demo import write_slide
from ostrich.workflow.cluster import connected
from tests.running import ROOT, cohort, one_slide, snakemake


@contextmanager
def daemon(*words, **options):
    with subprocess.Popen(list(map(str, words)), **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def wait_until(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("a daemon did not come up")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_blocks_run_on_the_workers_of_a_given_scheduler(tmp_path, tissue):
    path, contact = write_slide(tmp_path / "a.svs", tissue, mpp=0.5), tmp_path / "scheduler.json"
    dask, local = (
        [sys.executable, "-m", "dask"],
        ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"],
    )
    with daemon(*dask, "scheduler", *local, "--port", 0, "--scheduler-file", contact):
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        with daemon(
            *dask, "worker", address, *local, "--nworkers", 2, "--nthreads", 1, cwd=tmp_path
        ):
            code, output = snakemake(path, tmp_path / "out", scheduler=address)
            from distributed import Client

            with Client(address) as client:
                assert (
                    sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
                    == 1
                )
    assert code == 0, output
    assert (tmp_path / "out/a.svs/nuclei.geojson").read_bytes() == (
        one_slide(path) / "nuclei.geojson"
    ).read_bytes()


@pytest.fixture
def slurm(need):
    """Its environment.

    The node claims more than the machine has, so that the shipped profile fits.
    """
    munged, controller, node = (
        need(f"/usr/sbin/{name}") for name in ("munged", "slurmctld", "slurmd")
    )
    if os.geteuid():
        pytest.skip("slurmd needs root")
    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory())
        )  # a socket's path must be short
        folder.chmod(0o755)
        host = socket.gethostname().partition(".")[0]
        (folder / "key").write_bytes(os.urandom(128))
        (folder / "key").chmod(0o600)
        (folder / "slurm.conf").write_text(f"""
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={free_port()}
SlurmdPort={free_port()}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthInfo=socket={folder}/munge
SlurmUser={getpass.getuser()}
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0
JobCompType=jobcomp/filetxt
JobCompLoc={folder}/jobs.txt
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=16 RealMemory=100000
PartitionName=all Nodes=node Default=YES State=UP
""")
        environment = os.environ | {"SLURM_CONF": str(folder / "slurm.conf")}
        files = [f"--{name}-file={folder / name}" for name in ("key", "pid", "seed", "log")]
        stack.enter_context(
            daemon(munged, "--foreground", "--force", f"--socket={folder}/munge", *files)
        )
        wait_until((folder / "munge").exists)
        stack.enter_context(daemon(controller, "-D", env=environment))
        stack.enter_context(daemon(node, "-D", "-N", "node", env=environment))
        wait_until(
            lambda: (
                b"idle" in subprocess.run(["sinfo"], env=environment, capture_output=True).stdout
            )
        )
        yield environment, folder / "jobs.txt"


def on_slurm(slurm, folder, fate, *words):
    """Runs `words` with the shipped profile. `fate` is shell code that each job runs first."""
    environment, log = slurm
    profile = yaml.safe_load((ROOT / "profiles/slurm/config.yaml").read_text())
    del profile["set-resources"]["segment"]["gpu"]  # as the profile says for a cluster without GPUs
    profile["set-threads"]["segment"] = 3
    quick = {"slurm-init-seconds-before-status-checks": 2, "seconds-between-status-checks": 1}
    (folder / "profile").mkdir()
    (folder / "profile/config.yaml").write_text(
        yaml.safe_dump(profile | quick | {"slurm-status-command": "squeue"})
    )
    # The executor clears SLURM_CONF before it calls srun, so this puts it back.
    srun = folder / "profile/srun"
    srun.write_text(f"""#!/bin/sh
        export SLURM_CONF={environment["SLURM_CONF"]}
        {fate}
        exec {shutil.which("srun")} "$@"
    """)
    srun.chmod(0o755)
    done = subprocess.run(
        [sys.executable, "-m", *words, "--profile", folder / "profile"],
        cwd=ROOT,
        env=environment | {"PATH": f"{srun.parent}:{environment['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return log.read_text().splitlines()


def test_the_documented_command_runs_on_slurm_and_retries_with_more(slurm, tmp_path, tissue):
    write_slide(tmp_path / "in/a.svs", tissue, mpp=0.5)
    # As SLURM kills a job that outgrows its time or memory.
    kill = """echo "$*" | grep -q "segment:batch.*--attempt 1" &&
        scancel --signal=KILL --full $SLURM_JOB_ID && exit 1"""
    config = f"slides={tmp_path / 'in'}", f"results={tmp_path / 'out'}"
    jobs = on_slurm(slurm, tmp_path, kill, "snakemake", "--config", *config)
    assert len(jobs) == 7 and cohort(tmp_path / "out")["a.svs"]["status"] == "ok"
    assert "mem=24000M" in jobs[1] and "TimeLimit=120" in jobs[1]
    assert "mem=48000M" in jobs[2] and "TimeLimit=240" in jobs[2]


def test_ostrich_run_gives_each_slide_a_job_with_the_profiles_threads(slurm, tmp_path, tissue):
    for name in "ab":
        write_slide(tmp_path / f"in/{name}.svs", tissue[:200, :200], mpp=0.5)
    words = "ostrich", "run", tmp_path / "in", "-o", tmp_path / "out", "--until", "segment"
    jobs = on_slurm(slurm, tmp_path, "", *words)
    assert sorted(re.search(r"cpu=(\d+)", job)[1] for job in jobs) == ["3", "3", "4", "4"]
    batches = [
        json.loads(one.read_bytes()) for one in tmp_path.glob("out/.ostrich/batches/*-?/batch.json")
    ]
    assert [(len(one["tasks"]), one["retries"]) for one in batches] == [(1, 2), (1, 2)]


def test_a_cluster_closes_quietly_while_a_heartbeat_is_on_its_way(tmp_path, capfd):
    beating = threading.Event()

    async def slow(**_):
        beating.set()
        await asyncio.sleep(3)

    with connected(None, "cpu", 1, None, tmp_path) as client:
        client.cluster.scheduler.handlers["heartbeat_worker"] = slow
        assert beating.wait(60)
    assert "Traceback" not in capfd.readouterr().err
