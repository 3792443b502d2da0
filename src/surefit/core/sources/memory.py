"""How much data is held in memory, and from what size on it is streamed."""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np

from surefit.errors import OptionError

_ALWAYS_HELD = 400e6  # bytes. A streamed fit needs about as much, so streaming less would save nothing.
_COPIES = 6  # times a table's size, which reading it, typing it and fitting to it may take together
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def _given_limit() -> float | None:
    if (given := os.environ.get("SUREFIT_STREAM_MB")) is None:
        return None
    with suppress(ValueError):
        if float(given) > 0:
            return float(given) * 1e6
    raise OptionError(f"The variable SUREFIT_STREAM_MB takes a number of megabytes above 0, not {given!r}.")


def streamed_from() -> float:
    """Return the size in bytes past which data is streamed, unless `is_held` finds room for it."""
    return _given_limit() or _ALWAYS_HELD


def is_held(size: float) -> bool:
    """Say whether a table of so many bytes is fitted in memory. That is quicker, where there is ample room."""
    return size <= streamed_from() or (_given_limit() is None and _COPIES * size <= free_memory())


def free_memory() -> float:
    """Return the bytes that the machine has free, within any limit on the container or the process."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    for name in ("RLIMIT_DATA", "RLIMIT_AS"):
        if hasattr(psutil, name):
            limits.append(psutil.Process().rlimit(getattr(psutil, name))[0])
    return min(limit for limit in limits if limit >= 0)


def part_bytes() -> int:
    """Return about how much of streamed data a thread holds at once."""
    return int(np.clip(streamed_from() / 4, 64, 16e6))
