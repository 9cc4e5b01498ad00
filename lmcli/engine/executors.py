"""Where parts are worked on: threads here, or the workers of a Dask cluster."""

import logging
import os
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import NamedTuple

import pyarrow as pa

from lmcli import __version__
from lmcli.errors import LmfitError
from lmcli.options import Running

_CONNECT_SECONDS = 4


class Workers(NamedTuple):
    executor: Executor
    threads: int
    remote: bool = False


def start(running: Running, cleanup: ExitStack) -> Workers:
    if running.scheduler:
        return _cluster(running.scheduler, cleanup)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = running.threads or cores
    pa.set_cpu_count(count)
    executor = ThreadPoolExecutor(count)
    cleanup.callback(executor.shutdown, cancel_futures=True)
    return Workers(executor, count)


def _cluster(address: str, cleanup: ExitStack) -> Workers:
    from importlib import metadata

    try:
        from distributed import Client
    except ImportError:
        raise LmfitError('--scheduler needs Dask. In the source folder, run: pip install ".[dask]"') from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = cleanup.enter_context(Client(address, timeout=_CONNECT_SECONDS, set_as_default=False))
    except (OSError, ValueError, RuntimeError) as error:
        raise LmfitError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    if not (count := sum(client.nthreads().values())):
        raise LmfitError(f"The Dask scheduler at {address} has no workers. Start some with: dask worker {address}")
    versions = client.run(metadata.version, "lmcli", on_error="return")
    if others := [worker for worker, version in versions.items() if version != __version__]:
        raise LmfitError(f"Every Dask worker needs lmcli {__version__} installed, and {others[0]} lacks it.")
    return Workers(client.get_executor(pure=False), count, remote=True)
