"""From what the user named to files: paths, globs, folders, and the keys in the names of folders."""

import glob
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from surefit.errors import DataError
from surefit.notes import printable
from surefit.tables.words import folded

STDIN = "-"
_PARQUET_SUFFIXES = (".parquet", ".parq", ".pq", "")  # Hive writes none.
_NO_DATA = ("~$", "_SUCCESS", "_metadata", "_common_metadata")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"


def named_files(data: Any) -> list[Path | str] | None:
    """The paths, or STDIN, that `data` names; None if it is a frame."""
    items = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return None
    return [file for item in items for file in ([STDIN] if item == STDIN else _expand(os.fsdecode(item)))]


def input_paths(data: Any) -> list[Path]:
    """The files that `data` names, with globs and folders expanded; none for frames and stdin."""
    return [file for file in named_files(data) or [] if isinstance(file, Path)]


def _expand(name: str) -> list[Path]:
    name = os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises for a name such as ~old.csv)
    if os.path.lexists(name) or not glob.has_magic(name):
        return _parquet_files(Path(name)) if os.path.isdir(name) else [Path(name)]  # noqa: PTH112
    matches = [Path(match) for match in sorted(glob.glob(name, recursive=True))]  # noqa: PTH207
    # Excel keeps a lock file beside an open workbook, and Spark and Dask keep records beside their parts.
    files = [path for path in matches if not path.is_dir() and not path.name.startswith(_NO_DATA)]
    if not (files := files or [file for folder in matches if folder.is_dir() for file in _parquet_files(folder)]):
        raise DataError(f"No file matches {printable(name)}. Check the name and the folder.")
    return files


def _parquet_files(folder: Path) -> list[Path]:
    """All below the folder, except the bookkeeping of Spark and its like, whose names start with _ or a point."""
    label = printable(str(folder))
    if any(next(folder.glob(log), None) for log in ("_delta_log", ".hoodie", "metadata/*.metadata.json")):
        raise DataError(
            f"{label} is a Delta, Hudi or Iceberg table, whose files hold old rows too. Pass it as a frame."
        )
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part[0] in "._" and "=" not in part for part in path.relative_to(folder).parts)
        if path.suffix.lower() in _PARQUET_SUFFIXES and (path.suffix or path.name[0].isdigit()) and path.is_file()
    ]
    if not files:
        raise DataError(f"{label} is a folder without Parquet files. Name the files in it, such as '{label}/*.csv'.")
    return files


def partition_keys(files: Sequence[Path | str], expected: Collection[str]) -> list[dict[str, str]]:
    """Return for each file the keys of its key=value folders that tell the files apart or that a model needs."""
    folders = (Path(os.path.abspath(file)).parent.parts for file in files)  # noqa: PTH100 (A link keeps its name.)
    pairs = ([name.partition("=") for name in names if "=" in name[1:]] for names in folders)
    found = [{unquote(key): unquote(value) for key, _, value in own} for own in pairs]
    needed = set(map(folded, expected))
    shared = [key for key in found[0] if all(key in own for own in found)]
    kept = [key for key in shared if folded(key) in needed or len({own[key] for own in found}) > 1]
    return [{key: own[key].replace(_NO_KEY, "") for key in kept} for own in found]
