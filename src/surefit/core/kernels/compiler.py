"""How a kernel is compiled and called."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numba import njit
from numba.core import event

from surefit import progress
from surefit.arrays import packed
from surefit.core.kernels.cache import KernelCache

# Inner functions allocate nothing, so they skip reference counting, whose atomic steps stall the loads.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
part = njit(forceinline=True, **_INNER)
routine = njit(**_INNER)
allocating = njit(**_INNER | {"_nrt": True})


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, run without the GIL, and kept on disk where a folder can be written.

    A kernel reads through raw pointers, which know nothing of strides, so every array that it is given is
    `packed` here. An array that it writes to must be made that way, or the result would go to a copy.
    """
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):
        compiled._cache = KernelCache(function)
    return lambda *arguments: compiled(*map(_for_pointers, arguments))


def _for_pointers(argument: Any) -> Any:
    if isinstance(argument, np.ndarray):
        return packed(argument)
    return tuple(map(_for_pointers, argument)) if isinstance(argument, tuple) else argument


class _Announcer(event.Listener):
    """Says once, on a terminal, why the first large fit is slow. A kernel from the cache sets off no event."""

    said = False

    def on_start(self, started: Any) -> None:
        ours = str(started.data["dispatcher"].py_func.__module__).startswith("surefit.")
        if ours and not self.said:
            self.said = True
            progress.announce("compiling for this processor, which takes a few seconds, once.")

    def on_end(self, _: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
