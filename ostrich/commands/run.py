"""`ostrich run`: the Snakefile, from any folder."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from pathlib import Path

from ostrich.cli import SETTINGS
from ostrich.locations import WORKFLOW


def _is_local(options: list[str]) -> bool:
    """On a cluster, the cores of this machine would cap the threads of every job."""
    chooses = any(one.startswith(("--prof", "--exec", "-e")) for one in options)
    if not (chooses or os.environ.get("SNAKEMAKE_PROFILE")):
        return True
    from snakemake.cli import parse_args

    return parse_args(options)[1].executor in (None, "local")


def snakemake_command(arguments: Namespace) -> list[str]:
    stated = {name: getattr(arguments, name) for name in ("slides", *SETTINGS)} | {
        "results": arguments.out
    }
    # Unquoted, Snakemake would read the folder 007 as 7. The spaces keep it from removing quotes.
    config = [
        f"{key}= {json.dumps(str(value), ensure_ascii=False)} "
        for key, value in stated.items()
        if value
    ]
    options = list(arguments.passed_on)
    for at in range(1, len(options)):
        if options[at - 1 : at + 1] == ["--profile", "slurm"] and not Path("slurm").exists():
            options[at] = str(WORKFLOW / "profiles/slurm")
    quiet = () if "--verbose" in options else ("--quiet", "rules", "progress", "host")
    return [
        *(sys.executable, "-m", "snakemake", "--snakefile", str(WORKFLOW / "Snakefile")),
        *("--workflow-profile", str(WORKFLOW / "profiles/default"), *quiet),
        *(("--cores", "all") if _is_local(options) else ()),
        *(*options, "--config", *config, *arguments.config),
    ]


def main(arguments: Namespace) -> None:
    command = snakemake_command(arguments)
    if os.name == "nt":  # where exec would return to the prompt at once
        sys.exit(subprocess.call(command))
    os.execv(sys.executable, command)
