"""The command of every rule: one stage on one batch."""

import argparse
import gc
import importlib
import logging
import os
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Snakemake's process ends ours, and quietly
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage")
    parser.add_argument("batch", type=Path)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--mem-mb", default="")
    parser.add_argument("--log", type=Path, required=True)
    arguments = parser.parse_args()
    logging.basicConfig(filename=arguments.log, format="%(asctime)s %(name)s: %(message)s")
    # Snakemake gives every library all the job's threads. We divide them ourselves.
    for library in ("OMP", "MKL", "OPENBLAS", "NUMEXPR"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    from ostrich.errors import OstrichError, explained

    try:
        sys.exit(_wants_retry(arguments))
    except (OstrichError, OSError) as error:
        sys.exit(f"Ostrich: {explained(error)}")
    finally:
        gc.freeze()  # or Python looks through every object once more as it exits


def _wants_retry(arguments: argparse.Namespace) -> bool:
    if arguments.stage == "cohort":
        from ostrich.workflow.cohort import write_cohort

        write_cohort(arguments.batch)
        return False
    from ostrich.workflow.attempts import Attempt, each_slide

    gc.disable()  # imports leave next to no garbage
    stage = importlib.import_module(f"ostrich.workflow.stages.{arguments.stage}")
    gc.freeze()
    gc.enable()
    attempt = Attempt(arguments.stage, arguments.batch)
    if arguments.stage == "segment":
        memory_mb = int(arguments.mem_mb) if arguments.mem_mb.isdecimal() else None
        stage.run(attempt, arguments.threads, memory_mb)
    else:
        each_slide(stage.run, attempt, arguments.threads)
    return attempt.wants_retry


if __name__ == "__main__":
    main()
