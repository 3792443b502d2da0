"""Whether work goes to a Dask cluster, and getting there. Dask is imported only if it does."""

import logging
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

from surefit.core.sources.source import Source
from surefit.core.sources.spill import SpilledSource
from surefit.core.sources.threads import thread_count
from surefit.errors import ClusterError

CONNECT_SECONDS = 5

_asked: ContextVar[bool] = ContextVar("scheduler", default=False)


def cluster_source() -> type[Source[Any]] | None:
    """The kind of source for files, if a scheduler was asked for."""
    if not _asked.get():
        return None
    from surefit.core.sources.cluster import ClusterSource

    return ClusterSource


def partitions(delayed: Sequence[Any]) -> Source[Any]:
    """Dask's partitions: on the current client or, without one, here and a few at a time."""
    if "distributed" in sys.modules:
        from surefit.core.sources import cluster

        if cluster.has_client():
            return cluster.ClusterSource.of_tasks(delayed)
    return SpilledSource.of(delayed).map(lambda task: task.compute(scheduler="synchronous"))


@contextmanager
def connected(scheduler: str | None) -> Iterator[None]:
    """To the scheduler at an address, or to a new cluster on this machine for 'local'."""
    if scheduler is None or _asked.get():
        yield
        return
    try:
        import distributed

        from surefit.core.sources import cluster
    except ImportError:
        raise ClusterError("--scheduler needs Dask. Install it with: pip install 'surefit[dask]'") from None
    with ExitStack() as stack:
        # What goes wrong is raised, so Dask need not log it too.
        logger = logging.getLogger("distributed")
        stack.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        try:
            address = stack.enter_context(local_cluster(thread_count())) if scheduler == "local" else scheduler
            client = stack.enter_context(distributed.Client(address, timeout=CONNECT_SECONDS))
        except (OSError, ValueError, RuntimeError):
            raise ClusterError(_unreachable(scheduler)) from None
        if (found := cluster.results_of([client.submit(_version, pure=False)])[0]) != _version():
            raise ClusterError(f"The workers have surefit {found}, and this is {_version()}. Install the same on all.")
        if scheduler == "local" and hasattr(os, "setpgrp"):
            # Ctrl-C reaches a whole group of processes. This one alone should answer it, and end the others.
            client.run(os.setpgrp)
        stack.callback(_asked.reset, _asked.set(True))
        yield


def _version() -> str:
    return sys.modules["surefit"].__version__


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """On loopback, with no dashboard. It leaves no scratch folder, and no limit on this process's threads."""
    import dask
    from distributed import LocalCluster

    with ExitStack() as stack:
        # Dask sets these for its workers to inherit, and OMP_NUM_THREADS would hold later fits to one thread.
        for name in dask.config.get("distributed.nanny.pre-spawn-environ").keys() - os.environ.keys():
            stack.callback(os.environ.pop, name, None)
        scratch = stack.enter_context(TemporaryDirectory(prefix="surefit-", ignore_cleanup_errors=True))
        start = partial(
            LocalCluster,
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", "local_directory": scratch},
            silence_logs=logging.CRITICAL,
            local_directory=scratch,
        )
        # No signal interrupts another thread, so a cluster is never left half started, with nothing to close it.
        with ThreadPoolExecutor(1) as aside:
            cluster = aside.submit(lambda: stack.enter_context(start())).result()
        yield cluster


def _unreachable(scheduler: str) -> str:
    if scheduler == "local":
        return "Cannot start a local cluster. In a script, call surefit under `if __name__ == '__main__':`."
    return (
        f"No Dask scheduler answers at {scheduler!r} within {CONNECT_SECONDS} seconds. "
        "Check the address, such as tcp://host:8786, and that the scheduler is running."
    )
