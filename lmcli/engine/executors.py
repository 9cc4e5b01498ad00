"""Where parts are worked on: threads here, or the workers of a Dask cluster."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple
lazy import logging
lazy from importlib import metadata

lazy import distributed

from lmcli.errors import LmfitError
from lmcli.version import __version__

_CONNECT_SECONDS = 4
CGROUP = Path("/sys/fs/cgroup")


class Workers(NamedTuple):
    executor: Executor
    threads: int
    remote: bool = False

    def ahead[J, T](self, jobs: Iterable[tuple[J, Future[T]]]) -> Iterator[tuple[J, Future[T]]]:
        """Draw on jobs that are submitted as they are drawn, so that the workers stay busy and memory stays flat."""
        pending: deque[tuple[J, Future[T]]] = deque()
        try:
            for job in jobs:
                pending.append(job)
                if len(pending) > self.threads + 1:
                    yield pending.popleft()
            while pending:
                yield pending.popleft()
        finally:
            for _, future in pending:
                future.cancel()

    def map[A, T](self, task: Callable[[A], T], items: Iterable[A]) -> Iterator[T]:
        if not self.threads:
            return map(task, items)
        return (future.result() for _, future in self.ahead((None, self.executor.submit(task, item)) for item in items))


class _Inline(Executor):
    def submit[T](self, task: Callable[..., T], /, *arguments: Any, **keywords: Any) -> Future[T]:
        future: Future[T] = Future()
        try:
            future.set_result(task(*arguments, **keywords))
        except Exception as error:
            future.set_exception(error)
        return future


# For work that is itself on a worker, and so must not wait for another.
SERIAL = Workers(_Inline(), 0)


def available_cores() -> int:
    """A container sees all the machine's cores, but its quota may allow it only a few."""
    cores = os.process_cpu_count() or 1
    # The quota and its period, in version 2 of Linux's control groups and in version 1.
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            quota, period = map(int, [*(CGROUP / file).read_text().split() for file in files])
        except OSError, ValueError:
            continue
        if quota > 0:
            return min(cores, math.ceil(quota / period))
    return cores


def start(threads: int | None, scheduler: str | None, cleanup: ExitStack) -> Workers:
    if scheduler:
        return _cluster(scheduler, cleanup)
    count = threads or available_cores()
    executor = ThreadPoolExecutor(count)
    # An interrupted run does not wait for the parts that are under way.
    cleanup.callback(executor.shutdown, wait=False, cancel_futures=True)
    return Workers(executor, count)


def _cluster(address: str, cleanup: ExitStack) -> Workers:
    try:
        connect = distributed.Client
    except ImportError:
        message = '--scheduler needs Dask. In the source folder, run: pip install ".[dask]"'
        raise LmfitError(message, "missing_extra") from None
    logger = logging.getLogger("distributed")
    cleanup.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.CRITICAL)
    try:
        client = cleanup.enter_context(connect(address, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise LmfitError(f"Cannot reach a Dask scheduler at {address}: {error}", "scheduler") from None
    if not (count := sum(client.nthreads().values())):
        message = f"The Dask scheduler at {address} has no workers. Start some with: dask worker {address}"
        raise LmfitError(message, "scheduler")
    versions = client.run(metadata.version, "lmcli", on_error="return")
    if others := [worker for worker, version in versions.items() if version != __version__]:
        raise LmfitError(
            f"Every Dask worker needs lmcli {__version__} installed, and {others[0]} lacks it.", "scheduler"
        )
    return Workers(client.get_executor(pure=False), count, remote=True)
