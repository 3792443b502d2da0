"""Settings that suit a process which runs one command, and that a library must not impose."""

import gc
import os
import sys


def prepare_process() -> None:
    # Importing makes many objects and little garbage.
    gc.set_threshold(200_000)
    if _has_memory_limit():
        # Arrow's own allocator is the quicker, but reserves a gigabyte at once, which such a limit counts as used.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def _has_memory_limit() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    return any(
        resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    )
