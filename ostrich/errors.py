"""Errors that a user can act on. Each message names the file, the cause and the remedy."""

import errno
from importlib.util import find_spec

_EXTRAS = {"torch": "train", "onnx": "train", "timm": "train", "tiatoolbox": "tiatoolbox"}


class OstrichError(Exception):
    """Base of every error that Ostrich explains."""


class SettingsError(OstrichError):
    """A setting, a sheet, a regions file or a recipe is wrong."""


class SlideError(OstrichError):
    """A slide cannot be segmented."""


class UnreadableError(SlideError):
    """One area of an open slide cannot be decoded."""


class ModelError(OstrichError):
    """A model cannot be loaded, or cannot run where it was asked to."""


class DataError(OstrichError):
    """Training or evaluation data is wrong."""


def install_hint(extra: str) -> str:
    return f"Install Ostrich's extra `{extra}`: pip install '/path/to/checkout[{extra}]'."


def require(*packages: str) -> None:
    """Of those that only an extra installs."""
    for package in packages:
        if not find_spec(package):
            raise OstrichError(f"this needs {package}. {install_hint(_EXTRAS[package])}")


def explained(error: BaseException) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name in _EXTRAS:
        return f"this needs {error.name}. {install_hint(_EXTRAS[error.name])}"
    if isinstance(error, OstrichError):
        return str(error)
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the disk is full ({error}). Free some space, and run again."
    if isinstance(error, OSError):
        return f"{error}. Check the path and its permissions, and run again."
    return (
        f"Ostrich met a fault of its own ({type(error).__name__}: {error}). "
        "Please report it with the log in .ostrich/logs."
    )
