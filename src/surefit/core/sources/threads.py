"""Runs a reduction on several threads, with a result that does not depend on their number."""

import os
import re
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from surefit import progress
from surefit.core.sources.blas import one_blas_thread

S = TypeVar("S")

MOST_THREADS = 256
_requested: ContextVar[int | None] = ContextVar("threads", default=None)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MOST_THREADS, thread_name_prefix="surefit")


@cache
def _cores() -> int:
    """Those that the process's affinity and its container's quota allow. The import would slow a small fit."""
    from joblib import cpu_count

    return cpu_count()


if hasattr(os, "register_at_fork"):
    # A forked child has none of the pool's threads, and may be given other cores.
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_cores.cache_clear)


@cache
def _keep_freed_memory() -> None:
    """Free one large array. glibc then keeps smaller ones for reuse, and NumPy's temporaries cost no page faults."""
    np.empty(30_000_000, np.uint8)


class computing(ContextDecorator):
    """Spread blocks over `threads`, or over the default number, and hold BLAS to one thread meanwhile.

    Overflow is silent here because the engine tests its results for it.
    """

    def __init__(self, threads: int | None = None, silently: bool = False) -> None:
        self.threads, self.blas, self.quiet = threads, one_blas_thread(), np.errstate(all="ignore")
        self.line = None if silently or not progress.is_watched() else progress.shown()

    def _recreate_cm(self) -> "computing":
        return computing(self.threads, self.line is None)

    def __enter__(self) -> None:
        _keep_freed_memory()
        self.blas.__enter__()
        self.quiet.__enter__()
        self.token = _requested.set(self.threads or _requested.get())
        if self.line:
            self.line.__enter__()

    def __exit__(self, *raised: Any) -> None:
        try:
            if self.line:
                self.line.__exit__(*raised)
        finally:
            _requested.reset(self.token)
            self.quiet.__exit__(*raised)
            self.blas.__exit__(*raised)


def thread_count() -> int:
    """The number that was asked for or, by default, every core at hand up to OMP_NUM_THREADS."""
    # The variable may list a number for each level of nesting, and the first is ours.
    cap = re.match(r"\s*([1-9][0-9]*)", os.environ.get("OMP_NUM_THREADS", ""))
    return min(_requested.get() or min(_cores(), int(cap[1]) if cap else MOST_THREADS), MOST_THREADS)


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

    def help(self) -> None:
        """`work`, on a thread of the pool."""
        with one_blas_thread():
            self.work()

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
    threads = min(thread_count(), count)
    reduction = _Reduction(count, summarise, merge, lead=2 * threads + 2)
    helpers = [_pool().submit(copy_context().run, reduction.help) for _ in range(threads - 1)]
    copy_context().run(reduction.work)
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return reduction.total[0]
