"""The cores and GPUs that this job may use."""

import ctypes
import logging
import os
import re
from functools import cache

from ostrich.errors import ModelError, install_hint

KINDS = ("cpu", "cuda")
_GIVEN_BY_SLURM = ("SLURM_JOB_GPUS", "SLURM_STEP_GPUS", "SLURM_GPUS_ON_NODE")
_COMPUTE_MODE, _EXCLUSIVE_PROCESS = 20, 3  # an attribute of the driver's, and one of its values


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def was_given_gpu() -> bool:
    return any(os.environ.get(name) for name in _GIVEN_BY_SLURM)


@cache
def _compute_modes() -> list[int]:
    """Of each GPU. It asks the driver, since importing torch takes seconds.

    A SLURM job sees only what it was given.
    """
    if "SLURM_JOB_ID" in os.environ and not was_given_gpu():
        return []
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return []
    count, device, mode = (ctypes.c_int(0) for _ in range(3))
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    modes = []
    for index in range(count.value):
        driver.cuDeviceGet(ctypes.byref(device), index)
        driver.cuDeviceGetAttribute(ctypes.byref(mode), _COMPUTE_MODE, device)
        modes.append(mode.value)
    return modes


def gpu_count() -> int:
    return len(_compute_modes())


def gpus_are_exclusive() -> bool:
    """Whether any admits only one process."""
    return _EXCLUSIVE_PROCESS in _compute_modes()


def _why_unusable(device: str) -> str | None:
    try:
        import torch
    except ImportError:
        return f"torch is not installed. {install_hint('gpu')}"
    try:
        own = "{}{}".format(*torch.cuda.get_device_capability(device))
        built = (int(one) for one in re.findall(r"\d+", " ".join(torch.cuda.get_arch_list())))
        if int(own) < (oldest := min(built, default=0)):
            return (
                f"it is of the generation sm_{own}, and torch {torch.__version__} begins at "
                f"sm_{oldest}. No driver mends that: install a build of torch for CUDA 12.6."
            )
        torch.cuda.set_device(device)
        (torch.ones(1, device=device) + 1).item()
    except (AssertionError, RuntimeError) as error:
        return (
            f"torch {torch.__version__} cannot use it ({str(error).splitlines()[0]}). "
            "Install a CUDA build of torch that suits the driver (docs/clusters.md)."
        )
    return None


@cache
def find_device(request: str, worker: int = 0) -> tuple[str, str]:
    """`cpu` or `cuda:N`, and a notice if a GPU goes unused. Workers take the GPUs in turn."""
    if request not in ("auto", *KINDS):
        raise ModelError(f"`device` cannot be {request!r}. Set it to auto, cpu or cuda.")
    if request == "cpu":
        return "cpu", ""
    count = gpu_count()
    device = f"cuda:{worker % max(count, 1)}"
    cause = _why_unusable(device) if count else "NVIDIA's driver finds none."
    if cause is None:
        return device, ""
    if request == "cuda" or was_given_gpu():
        raise ModelError(f"this job is to run on a GPU, but {cause} To use CPUs, set device=cpu.")
    return "cpu", f"there is a GPU, but the CPU was used, since {cause}" if count else ""


@cache
def choose_device(request: str, worker: int = 0) -> str:
    device, notice = find_device(request, worker)
    if notice:
        logging.getLogger(__name__).warning("Ostrich: %s", notice)
    return device
