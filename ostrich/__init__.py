"""Ostrich finds and measures every cell nucleus in whole-slide images."""

from typing import TYPE_CHECKING, Any

from ostrich.locations import provide_caches

if TYPE_CHECKING:
    from ostrich.segmentation.arrays import segment

__version__ = "0.2.0"
__all__ = ["segment"]

provide_caches()


def __getattr__(name: str) -> Any:
    if name != "segment":
        raise AttributeError(f"module 'ostrich' has no attribute {name!r}")
    from ostrich.segmentation.arrays import segment

    return segment
