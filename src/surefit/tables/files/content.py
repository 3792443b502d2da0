"""The bytes of a file or of standard input, unpacked."""

import io
import mmap
import os
import re
import stat
import sys
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from surefit.core.sources.memory import streamed_from
from surefit.core.sources.spill import on_temporary_disk
from surefit.errors import DataError, SurefitError
from surefit.notes import listed, printable
from surefit.streams import write_whole
from surefit.tables.files import limits
from surefit.tables.files.stored import Stored
from surefit.tables.words import quoted, refusing

ZIP = b"PK\x03\x04"
_DEFLATE64 = 9  # the number of the method with which Windows zips large files
_OF_A_WORKBOOK = {"[Content_Types].xml", "mimetype"}
# What an archive holds beside its table.
_NO_TABLE = re.compile(r"(?i)/$|(^|/)(\.|__MACOSX|(readme|licen[sc]e)(\.|$))|\.(md|pdf|names|html?|docx?|png|jpe?g)$")
_CHUNK_BYTES = 2**20  # few enough to stay in the processor's cache
_PEEK_BYTES = 2**22  # several of a packed file's blocks, so that they show how well it packs


@dataclass(frozen=True)
class Content:
    """The bytes of an input: in memory, in a temporary file that is mapped, or still in the user's file."""

    label: str
    data: bytes | mmap.mmap | Stored
    lines_before: int = 0  # if this is a stretch of a longer text
    keys: Mapping[str, str] = field(default_factory=dict)  # of the key=value folders that it lies in

    def unchanged(self) -> AbstractContextManager[None]:
        """Return a context for any reading that a library does by itself, which refuses a file that has changed."""
        return self.data.unchanged() if isinstance(self.data, Stored) else nullcontext()

    def open(self) -> Any:
        """Open the bytes as a file without a name, so that they alone tell a library what it is."""
        if isinstance(self.data, Stored):
            return os.fdopen(os.open(self.data.path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb")
        return io.BytesIO(self.data) if isinstance(self.data, bytes) else self.for_arrow()

    def for_arrow(self) -> Any:
        """Open the bytes as a file that Arrow reads by itself, without mapping it."""
        import pyarrow

        return pyarrow.OSFile(str(self.data.path)) if isinstance(self.data, Stored) else pyarrow.BufferReader(self.data)

    def between(self, start: int, stop: int, lines_before: int = 0) -> "Content":
        """Some of the bytes, in memory. The pages of a mapped file that held them no longer count as this process's."""
        data = self.data[start:stop]
        if isinstance(self.data, mmap.mmap) and hasattr(mmap, "MADV_DONTNEED") and data:
            self.data.madvise(mmap.MADV_DONTNEED, start - start % mmap.PAGESIZE, len(data))
        return replace(self, data=data, lines_before=lines_before)

    def chunks(self, start: int = 0, stop: int | None = None) -> Iterator[bytes]:
        """Yield these bytes, a few at a time."""
        stop = len(self.data) if stop is None else min(stop, len(self.data))
        return (self.between(at, min(at + _CHUNK_BYTES, stop)).data[:] for at in range(start, stop, _CHUNK_BYTES))

    def after_lines(self, count: int, start: int = 0) -> int:
        """Return the place after so many line feeds from `start`, or the end if there are fewer."""
        for chunk in self.chunks(start) if count else ():
            feeds = np.flatnonzero(np.frombuffer(chunk, np.uint8) == ord("\n"))
            if count <= len(feeds):
                return start + int(feeds[count - 1]) + 1
            start, count = start + len(chunk), count - len(feeds)
        return start


@contextmanager
def _unpacking(content: Content) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """The file, and what it unpacks to: the same object if it is not packed."""
    from xopen import xopen

    complaint = f"{content.label} cannot be unpacked: it is damaged, cut short or locked"
    with refusing(complaint, "Copy or save it again."), content.unchanged(), content.open() as file:
        yield file, _table_in(file, content.label) if content.data[:4] == ZIP else xopen(file, "rb", threads=0)


def _table_in(file: IO[bytes], label: str) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    if _OF_A_WORKBOOK.intersection(archive.namelist()):
        return file
    if len(tables := [name for name in archive.namelist() if not _NO_TABLE.search(name)]) != 1:
        held = listed(map(quoted, tables)) or "no table"
        raise DataError(f"The archive {label} holds {held}. Unpack it, and name the file to read.")
    try:
        return archive.open(tables[0])
    except NotImplementedError:
        method = "Deflate64" if archive.getinfo(tables[0]).compress_type == _DEFLATE64 else "a rare method"
        raise DataError(f"{label} is packed with {method}, which surefit cannot unpack. Unpack it first.") from None


def peek(content: Content) -> tuple[Content, float, bool]:
    """The first unpacked bytes, about how many there are in all, and whether the file is packed."""
    with _unpacking(content) as (file, stream):
        if stream is file:
            return content.between(0, _CHUNK_BYTES), len(content.data), False
        top, ahead = stream.read(1), file.tell()
        size = len(top := top + stream.read(_PEEK_BYTES - 1))
        # A library reads ahead, so a file that packs very well would seem small from its first bytes.
        while file.tell() == ahead and size < streamed_from() and (more := stream.read(_CHUNK_BYTES)):
            size += len(more)
        share = 1 if len(top) < _PEEK_BYTES else file.tell() / len(content.data)
        return replace(content, data=top), size / share, True


def load(content: Content) -> Content:
    """A file's bytes, unpacked."""

    def within_limit(stream: IO[bytes]) -> Iterator[bytes]:
        for count, chunk in enumerate(limits.within_rows(chunks_of(stream), content.label)):
            # Tables pack some tenfold at most, so a file that packs far better is held to the limit.
            if count * _CHUNK_BYTES + len(chunk) > max(limits.UNPACKED_BYTES, limits.PACKING * len(content.data)):
                limit = f"{limits.UNPACKED_BYTES / 2**30:g} GiB, and to over {limits.PACKING} times its own size"
                raise DataError(f"{content.label} unpacks to more than the limit of {limit}. Unpack it first.")
            yield chunk

    with _unpacking(content) as (file, stream):
        return content if stream is file else replace(content, data=spooled(within_limit(stream)))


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


def chunks_of(stream: IO[bytes]) -> Iterable[bytes]:
    return iter(lambda: stream.read(_CHUNK_BYTES), b"")


def _stdin() -> Content:
    if sys.stdin is None or sys.stdin.isatty():
        raise DataError("Nothing is piped to standard input. Pipe a table in, or name a file.")
    stream = getattr(sys.stdin, "buffer", None)
    return Content("standard input", spooled(chunks_of(stream)) if stream else sys.stdin.read().encode())


def open_file(path: Path | str) -> Content:
    """Return a file's content. The one name that is no `Path` stands for standard input."""
    if isinstance(path, str):
        return _stdin()
    label = printable(str(path))
    try:
        with path.open("rb") as file:
            status, real = os.fstat(file.fileno()), path.resolve()
            if stat.S_ISREG(status.st_mode) and status.st_size and real.exists():
                return Content(label, Stored(label, real, real.stat()))
            # A pipe, or a descriptor whose file has no name or no known size, can be read only once.
            return Content(label, spooled(chunks_of(file)))
    except FileNotFoundError:
        raise DataError(f"The file {label} does not exist. Check the name and the folder.") from None
    except SurefitError:
        raise
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {label}: {getattr(error, 'strerror', error)}.") from None
