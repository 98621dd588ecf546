"""Where Ostrich's own files are, and where its libraries may keep theirs."""

import getpass
import os
import tempfile
from contextlib import suppress
from pathlib import Path

_PACKAGE = Path(__file__).parent
IS_CHECKOUT = not (_PACKAGE / "_workflow").is_dir()
WORKFLOW = _PACKAGE.parent if IS_CHECKOUT else _PACKAGE / "_workflow"  # holds the Snakefile


def _can_write(folder: str) -> bool:
    path = Path(os.path.expanduser(folder))
    nearest = next(one for one in (path, *path.parents) if os.path.exists(one))
    return path.is_absolute() and nearest.is_dir() and os.access(nearest, os.W_OK)


def _private_folder() -> str:
    """numba runs what it finds in its cache, so nobody else may write there."""
    with suppress(KeyError, OSError):
        path = Path(tempfile.gettempdir(), f"ostrich-cache-{getpass.getuser()}")
        path.mkdir(0o700, exist_ok=True)
        if path.lstat().st_mode == 0o40700 and path.owner() == getpass.getuser():
            return str(path)
    return tempfile.mkdtemp(prefix="ostrich-cache-")


def provide_caches() -> None:
    """Without a writable home, numba and Snakemake would fail, and matplotlib would complain."""
    if os.name == "posix" and not _can_write(os.environ.get("XDG_CACHE_HOME") or "~/.cache"):
        os.environ["XDG_CACHE_HOME"] = folder = _private_folder()
        os.environ.setdefault("MPLCONFIGDIR", os.path.join(folder, "matplotlib"))
