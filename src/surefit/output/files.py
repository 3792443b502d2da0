"""Writing a file so that nothing is lost."""

import os
import re
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from surefit.errors import OutputError
from surefit.notes import printable
from surefit.tables.words import first_line


def check_output(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work, a path that cannot or must not be written."""
    name = printable(str(path))
    try:
        if path.is_dir():
            raise OutputError(f"{name} is a folder. Name a file in it.")
        if is_stream(path):
            return
        if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
            raise OutputError(f"{name} is also an input, and would be overwritten. Choose another name.")
        folder = Path(os.path.realpath(path)).parent
        if not folder.is_dir():
            raise OutputError(f"Cannot write {name}: its folder does not exist. Create it first.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise OutputError(f"Cannot write {name}: permission denied. Choose another place.")
    except OSError as error:
        raise _failure(path, error) from None


def is_stream(path: Path) -> bool:
    """Whether the path is a device, a pipe or an open descriptor, which must be written in place."""
    if re.fullmatch(r"/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+", path.as_posix()):
        return True
    return path.exists() and not path.is_file() and not path.is_dir()


@contextmanager
def atomic_output(path: Path, staging: Path | None = None) -> Iterator[BinaryIO]:
    """A file that replaces `path` only once it is whole, or that then waits in the folder from `all_or_none`."""
    try:
        if is_stream(path):
            # Appending leaves alone what a shell's >> has already put there.
            with path.open("ab") as stream:
                yield stream
        else:
            with _replacement(staging / path.name if staging else Path(os.path.realpath(path))) as file:
                yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise _failure(path, error) from None


@contextmanager
def _replacement(target: Path) -> Iterator[BinaryIO]:
    partial = _hidden_beside(target)
    try:
        with partial.open("xb") as file:
            with suppress(FileNotFoundError):
                partial.chmod(stat.S_IMODE(target.stat().st_mode))
            yield file
            if not file.closed:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(target)
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def all_or_none(paths: Sequence[Path]) -> Iterator[Path]:
    """A hidden folder in which to write these new files, which take their places once all of them are whole."""
    staging, path = _hidden_beside(paths[0]), paths[0]
    with ExitStack() as undo:
        try:
            undo.callback(_discard, staging)
            staging.mkdir()
            with suppress(OSError):
                # A cluster's workers may run as another user.
                shutil.copymode(staging.parent, staging)
            yield staging
            for path in paths:
                undo.callback(path.unlink, missing_ok=True)
                (staging / path.name).rename(path)
            staging.rmdir()
        except OSError as error:
            raise _failure(path, error) from None
        undo.pop_all()


def _discard(folder: Path) -> None:
    """The folder is renamed first, so that a thread or worker that is still writing can add nothing to it."""
    with suppress(OSError):
        folder = folder.replace(_hidden_beside(folder))
    shutil.rmtree(folder, ignore_errors=True)


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f".{path.name[:40]}.{os.urandom(6).hex()}.tmp")


def _failure(path: Path, error: OSError) -> OutputError:
    reason = error.strerror or first_line(error)
    return OutputError(f"Cannot write {printable(str(path))}: {reason}. Any earlier file is unchanged.")
