"""Holds BLAS to one thread while anything is computed, and then puts it back as it was.

A threaded BLAS would compete with our own threads, and its order of summation varies with their number.
"""

import os
import threading
from collections.abc import Iterable
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

_Counts = dict[LibController, int]


@cache
def _libraries() -> tuple[list[LibController], list[LibController]]:
    """Those whose limit holds for the whole process, and those in which each thread has its own."""
    import scipy.linalg  # noqa: F401  SciPy's own BLAS must be loaded to be found.

    found = ThreadpoolController().select(user_api="blas")
    own = found.select(internal_api="mkl", threading_layer="openmp").lib_controllers
    return [library for library in found.lib_controllers if library not in own], own


def _set(counts: _Counts) -> None:
    """threadpoolctl ignores all but the thread that last set a limit, and a fit may begin or end on any other."""
    if counts:
        release = getattr(OpenBLASController, "clear_controlling_thread", lambda force=False: None)  # from 3.8 on
        release(force=True)
        for library, count in counts.items():
            library.set_num_threads(count)
        release()


def _lower(libraries: Iterable[LibController]) -> _Counts:
    """Set each to one thread, and return the counts that it changed."""
    before = {library: count for library in libraries if (count := library.num_threads) != 1}
    _set(dict.fromkeys(before, 1))
    return before


class _Holders:
    """The fits that overlap in one process. The first lowers the shared limits, and the last puts them back."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.count = 0
        self.before: _Counts = {}


_holders = _Holders()


def _start_anew() -> None:
    """A forked child has none of its parent's other threads, so their fits would never end in it."""
    global _holders
    before, _holders = _holders.before, _Holders()
    _holders.before = before


if hasattr(os, "register_at_fork"):
    # The lock keeps a fork from falling between the steps of `_set`, where threadpoolctl holds a lock of its own.
    os.register_at_fork(
        before=lambda: _holders.lock.acquire(),
        after_in_parent=lambda: _holders.lock.release(),
        after_in_child=_start_anew,
    )


class one_blas_thread:
    """Every thread that computes must be within this."""

    def __enter__(self) -> None:
        self.holders, (shared, own) = (holders := _holders), _libraries()
        with holders.lock:
            self.own_before = _lower(own) if own else {}
            if not holders.count:
                holders.before |= _lower(shared)
            holders.count += 1

    def __exit__(self, *_: object) -> None:
        with (holders := self.holders).lock:
            holders.count -= 1
            _set(self.own_before)
            if not holders.count:
                _set(holders.before)
                holders.before = {}
