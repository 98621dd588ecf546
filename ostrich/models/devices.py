"""The cores and GPUs that this job may use."""

import ctypes
import logging
import os
from functools import cache

from ostrich.errors import ModelError

_GIVEN_BY_SLURM = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def was_given_gpu() -> bool:
    return any(os.environ.get(name) for name in _GIVEN_BY_SLURM)


@cache
def gpu_count() -> int:
    """Asks the driver, since importing torch takes seconds.

    A SLURM job sees only what it was given.
    """
    if "SLURM_JOB_ID" in os.environ and not was_given_gpu():
        return 0
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


def _why_unusable(device: str) -> str | None:
    import torch

    try:
        (torch.ones(1, device=device) + 1).item()
    except (AssertionError, RuntimeError) as error:
        return f"torch {torch.__version__} cannot use it ({str(error).splitlines()[0]})"
    return None


@cache
def choose_device(request: str, worker: int = 0) -> str:
    """`cpu` or `cuda:N`. Workers take the GPUs in turn."""
    if request not in ("auto", "cpu", "cuda"):
        raise ModelError(f"`device` cannot be {request!r}. Set it to auto, cpu or cuda.")
    if request == "cpu":
        return "cpu"
    count = gpu_count()
    device = f"cuda:{worker % max(count, 1)}"
    cause = _why_unusable(device) if count else "NVIDIA's driver finds none"
    if cause is None:
        return device
    remedy = (
        "Install a CUDA build of torch that suits the driver (docs/clusters.md), or set device=cpu."
    )
    if request == "cuda" or was_given_gpu():
        raise ModelError(f"this job is to run on a GPU, but {cause}. {remedy}")
    if count:
        logging.getLogger(__name__).warning(
            "There is a GPU, but %s. Using the CPU. %s", cause, remedy
        )
    return "cpu"
