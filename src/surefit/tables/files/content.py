"""From what the user named to bytes: paths, globs, stdin and gzip."""

import glob
import gzip
import io
import mmap
import os
import stat
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from surefit.core.sources.spill import on_temporary_disk, streamed_from
from surefit.errors import DataError, SurefitError
from surefit.streams import write_whole
from surefit.tables.files import limits
from surefit.tables.files.stored import Stored
from surefit.tables.words import printable

STDIN = "-"
GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 2**20  # few enough to stay in the processor's cache
_IN_PLACE_BYTES = 2**22  # from this size on, a copy in memory costs more than reading a few pieces twice

Bytes = bytes | mmap.mmap | Stored
Guard = Callable[[], AbstractContextManager[None]]


@dataclass(frozen=True)
class Content:
    """The bytes of an input: in memory, in a temporary file that is mapped, or still in the user's file."""

    label: str
    data: Bytes
    suffix: str = ""
    lines_before: int = 0  # if this is a stretch of a longer text

    @property
    def for_polars(self) -> str | bytes:
        """polars maps a file that is named by its path, but not one that is named by its URI."""
        return self.data.path.as_uri() if isinstance(self.data, Stored) else self.data[:]

    @property
    def unchanged(self) -> Guard:
        """It goes around any reading that a library does by itself."""
        return self.data.unchanged if isinstance(self.data, Stored) else nullcontext

    def chunks(self) -> Iterator[bytes]:
        return (self.data[at : at + _CHUNK_BYTES] for at in range(0, len(self.data), _CHUNK_BYTES))


def named_files(data: Any) -> list[Path | str] | None:
    """The paths, or STDIN, that `data` names; None if it is a frame."""
    items = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    return [file for item in items for file in ([STDIN] if item == STDIN else _expand(os.fsdecode(item)))]


def input_paths(data: Any) -> list[Path]:
    """The files that `data` names, with globs expanded; none for frames and stdin."""
    return [file for file in named_files(data) or [] if isinstance(file, Path)]


def _expand(name: str) -> list[Path]:
    name = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for a name such as ~old.csv)
    if os.path.lexists(name) or not glob.has_magic(name):
        return [Path(name)]
    matches = [Path(match) for match in sorted(glob.glob(name, recursive=True))]  # noqa: PTH207
    # Excel keeps a lock file named ~$book.xlsx beside an open workbook.
    files = [path for path in matches if not path.is_dir() and not path.name.startswith("~$")]
    if not files:
        raise DataError(f"No file matches {printable(name)}. Check the name and the folder.")
    return files


def load(content: Content) -> Content:
    """A file's bytes, unpacked, and in memory if they are few."""
    if len(content.data) < _IN_PLACE_BYTES:
        content = replace(content, data=content.data[:])
    if content.data[:2] != GZIP:
        return content
    return Content(content.label, _gunzip(content), Path(Path(content.label).stem).suffix.lower())


def open_file(file: Path | str) -> Content:
    return _open(file) if isinstance(file, Path) else _stdin()


def spooled(chunks: Iterable[bytes]) -> bytes | mmap.mmap:
    """The bytes, in a temporary file if they are many."""
    most = int(min(streamed_from(), 2**62))
    with tempfile.SpooledTemporaryFile(most, buffering=0, prefix="surefit-") as file:
        for chunk in chunks:
            with on_temporary_disk():
                write_whole(file, chunk)
        if file.tell() > most:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        file.seek(0)
        return file.read()


def _chunks(stream: IO[bytes] | gzip.GzipFile) -> Iterable[bytes]:
    return iter(lambda: stream.read(_CHUNK_BYTES), b"")


def _stdin() -> Content:
    if sys.stdin is None or sys.stdin.isatty():
        raise DataError("Nothing is piped to standard input. Pipe a table in, or name a file.")
    stream = getattr(sys.stdin, "buffer", None)
    return Content("standard input", spooled(_chunks(stream)) if stream else sys.stdin.read().encode())


def _open(path: Path) -> Content:
    label, suffix = printable(str(path)), path.suffix.lower()
    try:
        with path.open("rb") as file:
            status, real = os.fstat(file.fileno()), path.resolve()
            if stat.S_ISREG(status.st_mode) and status.st_size and real.exists():
                return Content(label, Stored(label, real, real.stat()), suffix)
            # A pipe, or a descriptor whose file has no name or no known size, can be read only once.
            return Content(label, spooled(_chunks(file)), suffix)
    except FileNotFoundError:
        raise DataError(f"The file {label} does not exist. Check the name and the folder.") from None
    except IsADirectoryError:
        raise DataError(f"{label} is a folder. Name the files in it, such as '{label}/*.csv'.") from None
    except SurefitError:
        raise
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {label}: {getattr(error, 'strerror', error)}.") from None


def _as_file(data: Bytes) -> AbstractContextManager[Any]:
    if isinstance(data, mmap.mmap):
        data.seek(0)
        return nullcontext(data)
    return data.path.open("rb") if isinstance(data, Stored) else io.BytesIO(data)


def _gunzip(content: Content) -> bytes | mmap.mmap:
    def unpacked(stream: gzip.GzipFile) -> Iterable[bytes]:
        for chunk in _chunks(stream):
            # Tables pack some tenfold at most, so a file that packs far better is held to the limit.
            if stream.tell() > max(limits.GZIP_BYTES, limits.GZIP_RATIO * len(content.data)):
                limit = f"{limits.GZIP_BYTES / 2**30:g} GiB"
                raise DataError(f"{content.label} unpacks to more than the limit of {limit}. Unpack it first.")
            yield chunk

    try:
        with content.unchanged(), _as_file(content.data) as packed, gzip.GzipFile(fileobj=packed) as stream:
            return spooled(unpacked(stream))
    except (OSError, EOFError, zlib.error):
        raise DataError(f"{content.label} is a gzip file that is damaged or cut short. Copy it again.") from None
