"""Runs a reduction on several threads, with a result that does not depend on their number."""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from surefit import progress

S = TypeVar("S")

MOST_THREADS = 256
_requested: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _blas() -> Any:
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.

    return ThreadpoolController().select(user_api="blas")


class _Process:
    """What the fits of one process share. A forked child has none of the threads, so it starts anew."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.pool = ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="surefit")
        self.lock = threading.Lock()
        self.fits = 0
        self.blas_limit: Any = None


_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.reset)


@contextmanager
def computing(threads: int | None = None, silently: bool = False) -> Iterator[None]:
    """Spread blocks over `threads` (default: all cores), and hold BLAS to one thread meanwhile.

    A threaded BLAS would compete with ours, and its order of summation varies with the machine.
    Overflow is silent here because the engine tests its results for it.
    """
    token = _requested.set(threads or _requested.get())
    with _process.lock:
        if _process.fits == 0:
            _process.blas_limit = _blas().limit(limits=1)
        _process.fits += 1
    try:
        with np.errstate(all="ignore"), nullcontext() if silently else progress.shown():
            yield
    finally:
        _requested.reset(token)
        with _process.lock:
            _process.fits -= 1
            if _process.fits == 0:
                _process.blas_limit.restore_original_limits()


def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(_requested.get() or cores, MOST_THREADS)


class _Failure(NamedTuple):
    error: Exception


class _Reduction(Generic[S]):
    """Threads take the next block as they come free; whoever holds the next summary in order merges it."""

    def __init__(self, count: int, summarise: Callable[[int], S], merge: Callable[[S, S], S], lead: int) -> None:
        self.count, self.summarise, self.merge = count, summarise, merge
        self.lead = lead  # bounds the summaries that wait in memory behind a slow block
        self.changed = threading.Condition()
        self.taken = self.merged = 0
        self.waiting: dict[int, S | _Failure] = {}
        self.total: list[S] = []
        self.failed = False

    def work(self) -> None:
        # The cores are taken, so a reduction within a block stays on its thread.
        _requested.set(1)
        try:
            while (index := self._take()) is not None:
                try:
                    summary: S | _Failure = self.summarise(index)
                except Exception as error:
                    summary = _Failure(error)
                self._deliver(index, summary)
        except BaseException:
            with self.changed:
                self.failed = True
                self.changed.notify_all()
            raise

    def _take(self) -> int | None:
        with self.changed:
            self.changed.wait_for(lambda: self.failed or self.taken - self.merged < self.lead)
            if self.failed or self.taken == self.count:
                return None
            self.taken += 1
            return self.taken - 1

    def _deliver(self, index: int, summary: S | _Failure) -> None:
        with self.changed:
            self.waiting[index] = summary
            while self.merged in self.waiting:
                ready = self.waiting.pop(self.merged)
                if isinstance(ready, _Failure):
                    raise ready.error
                self.total = [self.merge(self.total[0], ready) if self.total else ready]
                self.merged += 1
            self.changed.notify_all()


def ordered_reduce(count: int, summarise: Callable[[int], S], merge: Callable[[S, S], S]) -> S:
    """merge(… merge(summarise(0), summarise(1)) …), with the calling thread as one of the workers."""
    if count == 1:
        return summarise(0)
    threads = min(thread_count(), count)
    reduction = _Reduction(count, summarise, merge, lead=2 * threads + 2)
    helpers = [_process.pool.submit(copy_context().run, reduction.work) for _ in range(threads - 1)]
    copy_context().run(reduction.work)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return reduction.total[0]
