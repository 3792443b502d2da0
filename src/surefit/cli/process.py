"""Settings that suit a process which runs one command, and that a library must not impose."""

import gc
import os
import sys
from importlib.util import LazyLoader, find_spec, module_from_spec

# Importing SciPy touches every name of NumPy, and so loads these, which take an eighth of a short run and are not used.
_UNUSED = ("f2py", "testing", "fft")


def prepare_process() -> None:
    # Importing makes many objects and little garbage.
    gc.set_threshold(200_000)
    if _has_memory_limit():
        # Arrow's own allocator is the quicker, but reserves a gigabyte at once, which such a limit counts as used.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def defer_unused_imports() -> None:
    """Have parts of NumPy load only if something is taken from them."""
    import numpy as np

    for name in _UNUSED:
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)
            setattr(np, name, module)


def _has_memory_limit() -> bool:
    if sys.platform == "win32":
        return False
    import resource

    return any(
        resource.getrlimit(kind)[0] != resource.RLIM_INFINITY for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)
    )
