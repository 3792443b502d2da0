"""Compiled kernels on disk, each used again only if it is whole and was made from today's source."""

import hashlib
import pickle
import re
import sys
from contextlib import suppress
from functools import cache
from importlib import import_module
from importlib.resources import files
from numbers import Number
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_SEAL_BYTES = hashlib.sha256().digest_size
# This is read on import, so that an upgrade under a running process cannot lend the new source to old code.
_SOURCES = {
    f"{__package__}.{file.name.removesuffix('.py')}": file.read_bytes()
    for file in files(__package__).iterdir()
    if re.fullmatch(r"[a-z]\w*\.py", file.name)
}


@cache
def _ingredients() -> bytes:
    """All that goes into a kernel: the compiler, the source, and the constants that it imports from elsewhere."""
    found: list[Any] = [numba.__version__, llvmlite.__version__]
    for module, source in sorted(_SOURCES.items()):
        names = vars(import_module(module))
        found += [source, {name: value for name, value in names.items() if isinstance(value, Number | tuple)}]
    return repr(found).encode()


def _seal(code: bytes) -> bytes:
    return hashlib.sha256(_ingredients() + code).digest()


class KernelCache(FunctionCache):
    """One file for each kernel, list of argument types and processor, in the folder that Numba chooses.

    Numba's own cache looks only at the file that defines a kernel, and trusts whatever it reads. Here a file
    starts with a hash of the ingredients and of its own contents, so a stale or damaged one is compiled again.
    """

    def _path(self, signature: Any, codegen: Any) -> Path:
        variant = repr((list(map(str, signature)), codegen.magic_tuple(), sys.implementation.cache_tag))
        name = f"{self._py_func.__module__.rpartition('.')[2]}.{self._py_func.__name__}"
        return Path(self.cache_path, f"{name}-{hashlib.sha256(variant.encode()).hexdigest()[:16]}.nbc")

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        seal, code = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
        return self._impl.rebuild(context, pickle.loads(code)) if seal == _seal(code) else None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            path, code = self._path(signature, compiled.codegen), dumps(self._impl.reduce(compiled))
            with suppress(OSError):
                # An earlier file may be read-only, or still in another process's hands.
                path.unlink(missing_ok=True)
                path.write_bytes(_seal(code) + code)
