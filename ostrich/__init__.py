"""Ostrich finds and measures every cell nucleus in whole-slide images."""

import importlib
from typing import TYPE_CHECKING, Any

from ostrich.locations import provide_caches

if TYPE_CHECKING:
    from ostrich.inspection.measuring import measure
    from ostrich.inspection.result import read_result
    from ostrich.segmentation.arrays import segment

__version__ = "0.5.2"
__all__ = ["measure", "read_result", "segment"]
_HOMES = {
    "measure": "inspection.measuring",
    "read_result": "inspection.result",
    "segment": "segmentation.arrays",
}

provide_caches()


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ostrich' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ostrich.{_HOMES[name]}"), name)
