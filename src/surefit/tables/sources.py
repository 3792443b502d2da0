"""From what the user named to bytes: paths, globs, stdin and gzip."""

import glob
import gzip
import io
import mmap
import os
import sys
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from surefit.errors import DataError
from surefit.tables import limits
from surefit.tables.words import printable

STDIN = "-"
_MAP_FROM_BYTES = 2**22


@dataclass(frozen=True)
class Source:
    """A large file is mapped and keeps its `path`, so that polars can read it without a copy."""

    label: str
    data: bytes | mmap.mmap
    suffix: str = ""
    path: Path | None = None

    @property
    def for_polars(self) -> Path | bytes:
        return self.path or self.data[:]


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


def load(file: Path | str) -> Source:
    source = _open(file) if isinstance(file, Path) else _stdin()
    if source.data[:2] != b"\x1f\x8b":
        return source
    return Source(source.label, _gunzip(source), Path(Path(file).stem).suffix.lower())


def _stdin() -> Source:
    if sys.stdin is None or sys.stdin.isatty():
        raise DataError("Nothing is piped to standard input. Pipe a table in, or name a file.")
    stream = getattr(sys.stdin, "buffer", None)
    return Source("standard input", stream.read() if stream else sys.stdin.read().encode())


def _open(path: Path) -> Source:
    label, suffix = printable(str(path)), path.suffix.lower()
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size < _MAP_FROM_BYTES:
                return Source(label, file.read(), suffix)
            return Source(label, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), suffix, path.resolve())
    except FileNotFoundError:
        raise DataError(f"The file {label} does not exist. Check the name and the folder.") from None
    except IsADirectoryError:
        raise DataError(f"{label} is a folder. Name the files in it, such as '{label}/*.csv'.") from None
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {label}: {getattr(error, 'strerror', error)}.") from None


def _gunzip(source: Source) -> bytes:
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(source.data)) as stream:
            # Deflate packs at most 1,032 to 1. A file that could pass the limit is measured first.
            if len(source.data) * 1032 > limits.GZIP_BYTES:
                if stream.seek(limits.GZIP_BYTES + 1) > limits.GZIP_BYTES:
                    raise DataError(
                        f"{source.label} unpacks to more than the limit of "
                        f"{limits.GZIP_BYTES / 2**30:g} GiB. Unpack it first."
                    )
                stream.seek(0)
            return stream.read()
    except (OSError, EOFError, zlib.error):
        raise DataError(f"{source.label} is a gzip file that is damaged or cut short. Copy it again.") from None
