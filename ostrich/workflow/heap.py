"""Has the stages' processes keep the memory that they free, since each block needs it again.

By default glibc and Arrow give large arrays back at once, and the next pays for every page, most
dearly on a virtual machine. In return no array may be larger than it need be.
"""

import os

_KEEP = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**31 - 1),
    "MALLOC_ARENA_MAX": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def keep_freed_memory() -> None:
    """In processes that start from now on, unless the user has settings of their own."""
    for name, value in _KEEP.items():
        os.environ.setdefault(name, value)
