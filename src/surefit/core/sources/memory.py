"""How much data is held in memory, and from what size on it is streamed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np

from surefit.errors import OptionError

_ALWAYS_HELD = 400e6  # bytes. A streamed fit needs about as much, so streaming less would save nothing.
_COPIES = 6  # times a table's size, which reading it, typing it and fitting to it may take together
_PROCESS = Path("/proc/self")
_CONTROLLERS = {"cgroup": "memory", "cgroup2": ""}  # by file system, what names the hierarchy that limits memory
_LIMITS = ("memory.limit_in_bytes", "memory.max", "memory.high")  # Past the last, a process is all but stopped.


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
    """Return the bytes that the machine has free, within any limit on the container, the job or the process."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for folder, name in product(_control_groups(), _LIMITS):
        with suppress(OSError, ValueError):  # A group without a limit has no such file, or "max" in it.
            limits.append(int((folder / name).read_text()))
    for name in ("RLIMIT_DATA", "RLIMIT_AS"):
        if hasattr(psutil, name):
            limits.append(psutil.Process().rlimit(getattr(psutil, name))[0])
    return min(limit for limit in limits if limit >= 0)


def _control_groups() -> Iterator[Path]:
    """Yield the folders of this process's cgroup and of all above it, in either version of Linux's interface."""
    with suppress(OSError, ValueError):
        groups, mounts = (os.fsdecode((_PROCESS / name).read_bytes()).splitlines() for name in ("cgroup", "mountinfo"))
        own = {name: Path(path) for _, names, path in (g.split(":", 2) for g in groups) for name in names.split(",")}
        for fields in map(str.split, mounts):
            if path := own.get(_CONTROLLERS.get(fields[fields.index("-") + 1], "none")):
                # A container mounts only its own part of the hierarchy, from this root down.
                root, folder = fields[3:5]
                below = path.relative_to(root) if path.is_relative_to(root) else Path()
                yield from (folder / each for each in (below, *below.parents))


def part_bytes() -> int:
    """Return about how much of streamed data a thread holds at once."""
    return int(np.clip(streamed_from() / 4, 64, 16e6))
