"""Ctrl-C and SIGTERM stop a run at once. Every stage can be killed at any moment without loss."""

import logging
import signal
from contextlib import suppress
from subprocess import Popen
from types import FrameType

import psutil

_SIGNALS = signal.SIGINT, signal.SIGTERM


class Stop:
    """Takes over from Snakemake, which would wait for its jobs and report each as an error."""

    def __init__(self, *, kill_jobs: bool) -> None:
        """A cluster's jobs are not children of this process; its executor cancels them."""
        self.signal, self._kill_jobs = 0, kill_jobs
        for number in _SIGNALS:
            signal.signal(number, self._stop)

    def _stop(self, number: int, _frame: FrameType | None) -> None:
        self.signal = number
        logging.disable(logging.CRITICAL)
        self.disarm()
        if self._kill_jobs:
            _kill_children()
        raise KeyboardInterrupt

    def disarm(self) -> None:
        """From now on a signal ends the process where it stands."""
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_DFL)


def pass_signals_to(process: Popen) -> None:
    for number in _SIGNALS:
        signal.signal(number, lambda *_: process.terminate())


def _kill_children() -> None:
    """All are frozen first, so that none starts another or mourns one."""
    frozen: set[psutil.Process] = set()
    while running := set(psutil.Process().children(recursive=True)) - frozen:
        frozen |= running
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
    for process in frozen:
        with suppress(psutil.Error):
            process.kill()
