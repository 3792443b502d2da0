"""How a kernel is compiled and cached."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

# Inner functions allocate nothing, so they skip reference counting, whose atomic steps stall the loads.
_INNER = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
part = njit(forceinline=True, **_INNER)
routine = njit(**_INNER)
allocating = njit(**_INNER | {"_nrt": True})


def kernel(function: Callable[..., Any]) -> Any:
    """Compiled on first use, run without the GIL, and kept on disk where a folder can be written."""
    compiled = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    with suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
