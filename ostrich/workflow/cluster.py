"""The dask cluster of a `segment` job, and the flow of tasks through it."""

import asyncio
import logging
import os
import socket
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import dask
from distributed import Client, LocalCluster, Worker, WorkerPlugin, as_completed, get_worker
from distributed.system import MEMORY_LIMIT

from ostrich.errors import SettingsError
from ostrich.models.devices import find_device, gpu_count, gpus_are_exclusive
from ostrich.workflow.locks import lock

_THREAD_MB, _GPU_WORKER_MB, _GPU_THREADS = 900, 1800, 4
_PATIENCE_S = 60
_QUIET = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.limit": "1h",
    # Nothing that a worker holds can spill, so pausing it would only stall the job.
    **{f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause")},
}


@dataclass(frozen=True)
class Size:
    workers: int
    threads: int  # of each worker


def cluster_size(threads: int, memory_mb: int, gpus: int, *, exclusive: bool = False) -> Size:
    """One process per core on CPUs. On GPUs several threads share each process's CUDA context."""
    if not gpus:
        return Size(max(1, min(threads, memory_mb // _THREAD_MB)), 1)
    per_thread_mb = _THREAD_MB + _GPU_WORKER_MB // _GPU_THREADS
    threads = max(1, min(threads, memory_mb // per_thread_mb))
    workers = min(threads, gpus * (1 if exclusive else max(1, threads // _GPU_THREADS // gpus)))
    return Size(workers, threads // workers)


class _QuietEnd(WorkerPlugin):
    """A worker that closes cuts off its own heartbeat, and would print that as an error."""

    def teardown(self, worker: Worker) -> None:
        logging.getLogger("distributed.worker").disabled = True


@contextmanager
def connected(
    scheduler: str | None, device: str, threads: int, memory_mb: int | None, scratch: Path
) -> Iterator[Client]:
    """A client of the given scheduler, or of a new cluster on loopback."""
    with ExitStack() as stack, dask.config.set(_QUIET):
        if scheduler:
            yield stack.enter_context(_remote(scheduler))
            return
        gpus = 0 if device == "cpu" else gpu_count()
        if gpus and "SLURM_JOB_ID" not in os.environ:  # one job at a time on a workstation's GPUs
            stack.enter_context(lock(Path(f"gpu-{socket.gethostname()}.lock")))
        memory_mb = memory_mb or MEMORY_LIMIT >> 20
        size = cluster_size(threads, memory_mb, gpus, exclusive=bool(gpus) and gpus_are_exclusive())
        cluster = LocalCluster(
            n_workers=size.workers,
            threads_per_worker=size.threads,
            memory_limit=(memory_mb << 20) // size.workers,
            local_directory=str(scratch.absolute() / "dask"),
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.ERROR,
        )
        client = stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))
        client.register_plugin(_QuietEnd())
        yield client


def _remote(scheduler: str) -> Client:
    try:
        client = Client(scheduler, timeout=_PATIENCE_S / 4, set_as_default=False)
        client.wait_for_workers(1, _PATIENCE_S)
    except (OSError, ValueError) as error:
        raise SettingsError(
            f"no dask scheduler with a worker answers at {scheduler} ({error}). "
            "Start them, or unset `scheduler`."
        ) from error
    return client


def _seat(worker: Worker) -> int:
    """The worker's number, by which it picks a GPU."""
    return int(worker.name) if str(worker.name).isdecimal() else os.getpid()


def _seated(task: Callable[..., None], *arguments: Any) -> None:
    task(*arguments, _seat(get_worker()))


async def _seated_device(request: str, dask_worker: Worker) -> tuple[str, str]:
    # Importing torch takes seconds, in which a worker must go on answering.
    return await asyncio.to_thread(find_device, request, _seat(dask_worker))


def common_device(client: Client, request: str) -> tuple[str, str]:
    """The kind of device that all workers have, and any notice. Two would give two precisions."""
    found = client.run(_seated_device, request).values()
    kinds, notices = {device.partition(":")[0] for device, _ in found}, [one for _, one in found]
    if len(kinds) > 1:
        notices.append("only some dask workers have a GPU, so all used their CPUs.")
    return "cuda" if kinds == {"cuda"} else "cpu", max(notices)


def completed[Key](
    client: Client, task: Callable[..., None], calls: Iterable[tuple[Key, tuple]]
) -> Iterator[tuple[Key, BaseException | None]]:
    """Run the calls in order, a bounded number at a time; yield each one's key and its error."""
    calls, keys = iter(calls), {}
    running = as_completed(loop=client.loop)

    def submit(count: int) -> None:
        for key, arguments in islice(calls, count):
            future = client.submit(_seated, task, *arguments, pure=False)
            keys[future.key] = key
            running.add(future)

    submit(2 * sum(client.nthreads().values()) + 2)
    for future in running:
        error = future.exception() if future.status == "error" else None
        if future.status == "cancelled":
            raise SettingsError(
                "the dask scheduler went away. Start it again, and run the same command."
            )
        yield keys.pop(future.key), error
        submit(1)
