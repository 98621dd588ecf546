"""Locks that the operating system releases when their holder dies."""

import time
from pathlib import Path
from typing import IO

import portalocker

_PAUSE_S = 0.1


def lock(path: Path, *, wait: bool = True) -> IO[bytes]:
    """Held until the returned file is closed. Without `wait`, raises BlockingIOError if taken."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.open("ab")
    while True:
        try:
            portalocker.lock(file, portalocker.LOCK_EX | portalocker.LOCK_NB)
        except portalocker.AlreadyLocked as error:
            if not wait:
                file.close()
                raise BlockingIOError from error
            time.sleep(_PAUSE_S)
            continue
        except portalocker.LockException:  # this disk has no locks
            pass
        return file
