"""Worker processes that exit with their parent, and this process's rank under torchrun."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from datetime import timedelta
from multiprocessing.connection import Connection
from typing import NamedTuple

from dsnet_tracker.core.errors import DSNetError

MAX_DEFAULT_JOBS = 8
"""Each worker holds a network and a few hundred megabytes."""


def get_default_job_count(threads: int) -> int:
    """The number of workers, of `threads` threads each, that this process's CPU cores can run."""
    has_affinity = hasattr(os, "sched_getaffinity")
    core_count = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count()
    local_rank_count = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(max((core_count or 1) // (threads * local_rank_count), 1), MAX_DEFAULT_JOBS)


@contextmanager
def open_worker_pool(size: int, threads: int) -> Iterator[ProcessPoolExecutor]:
    """Yield `size` spawned processes, which exit when the block ends or this process is killed.

    Args:
        size: The number of processes.
        threads: The thread limit of each process's numerical libraries.
    """
    # These are read when a library loads, which is before the worker's initializer runs.
    limits = {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "OPENBLAS", "MKL")}
    previous_limits = {name: os.environ[name] for name in limits if name in os.environ}
    os.environ.update(limits)
    context = multiprocessing.get_context("spawn")
    read_end, write_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(size, context, initializer=_exit_on_eof, initargs=(read_end,))
    try:
        yield pool
    except BrokenExecutor:
        raise DSNetError("a worker process died; if memory ran out, use fewer --jobs") from None
    finally:
        write_end.close()
        pool.shutdown(cancel_futures=True)
        read_end.close()
        for name in limits:
            del os.environ[name]
        os.environ.update(previous_limits)


def _exit_on_eof(read_end: Connection) -> None:
    """Exit when the pipe's write end closes, which the kernel does however the parent ends."""

    def wait_for_eof() -> None:
        with suppress(EOFError):
            read_end.recv_bytes()
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent handles Ctrl-C.
    threading.Thread(target=wait_for_eof, daemon=True).start()


class ProcessGroup(NamedTuple):
    """The processes that torchrun has started; without torchrun, this process alone."""

    rank: int = 0
    size: int = 1
    gpu: int | None = None
    """The index of the CUDA device that is assigned to this rank."""
    barrier: Callable[[], object] = lambda: None
    """Blocks until every rank has called it."""


@contextmanager
def join_process_group() -> Iterator[ProcessGroup]:
    """Initialise `torch.distributed` if torchrun started several ranks, and yield the group."""
    if "LOCAL_RANK" not in os.environ or int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup()
        return
    import torch
    from torch import distributed

    # One rank can reach a barrier hours before another.
    distributed.init_process_group("gloo", timeout=timedelta(days=30))
    gpu_count = torch.cuda.device_count()
    gpu = int(os.environ["LOCAL_RANK"]) % gpu_count if gpu_count else None
    try:
        yield ProcessGroup(
            distributed.get_rank(), distributed.get_world_size(), gpu, distributed.barrier
        )
    finally:
        distributed.destroy_process_group()
