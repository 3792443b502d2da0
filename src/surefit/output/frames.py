"""A result frame as CSV, TSV, Parquet or Excel."""

import glob
import io
import math
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from surefit.core.sources.source import Source
from surefit.errors import OutputError
from surefit.notes import UNPRINTABLE, printable
from surefit.output.files import all_or_none, atomic_output, check_output, is_stream
from surefit.streams import write_whole

_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_BATCH_ROWS = 100_000  # turned into text at a time, so that a large result is never held twice
_EXCEL_ROWS, _EXCEL_COLUMNS, _EXCEL_CELL_LENGTH = 1_048_575, 16_384, 32_767
_FORMULA = r"^\s*[-=+@]|^[\t\r]"
_HARMLESS = r"^\s*([-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?%?|[-+]+)\s*$"


def check_table_path(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any work, a path to which a table cannot or must not be written."""
    if "*" not in path.name:
        check_output(path, inputs)
    elif earlier := next(path.parent.glob("*".join(map(glob.escape, path.name.split("*")))), None):
        raise OutputError(
            f"{printable(str(earlier))} matches {printable(path.name)}, and would be overwritten or taken for a "
            "part of the result. Remove such files, or choose another name."
        )
    else:
        check_output(_numbered(path, 0, 1), inputs)
    if path.suffix.lower() not in (*_SEPARATORS, ".parquet", ".xlsx") and not is_stream(path):
        raise OutputError(
            f"Cannot write a table as {printable(path.name)}. End the name in .csv, .tsv, .parquet or .xlsx."
        )


def _numbered(pattern: Path, number: int, count: int) -> Path:
    return pattern.with_name(pattern.name.replace("*", f"{number:0{len(str(count - 1))}}"))


def write_table(frames: Source[pl.DataFrame], path: Path | None) -> None:
    """Write in the format that the suffix names, or as CSV to stdout.

    With a * in the name, each part gets a numbered file, written where that part lives. They appear together.
    """
    if path is None:
        _write_stdout(frames)
    elif "*" in path.name:
        paths = [_numbered(path.absolute(), number, len(frames)) for number in range(len(frames))]
        with all_or_none(paths) as staging:
            frames.map_with(lambda frame, own: _write_file([frame], own, staging), paths).each(lambda _: None)
    else:
        _write_file(frames, path)


def _write_file(frames: Iterable[pl.DataFrame], path: Path, staging: Path | None = None) -> None:
    suffix = path.suffix.lower()
    with atomic_output(path, staging) as file:
        if suffix == ".xlsx":
            file.write(_workbook(frames))
        elif suffix == ".parquet":
            _write_parquet(iter(frames), file)
        else:
            file.writelines(part.encode() for part in csv_parts(frames, _SEPARATORS.get(suffix, ","), file.isatty()))


def _write_parquet(frames: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(frames).to_arrow()
    # A dictionary and compression shorten labels, and only slow the writing of numbers.
    labels = [field.name for field in first.schema if str(field.type) != "double"]
    with ParquetWriter(
        file, first.schema, use_dictionary=labels, compression=dict.fromkeys(labels, "snappy")
    ) as writer:
        for table in chain([first], map(pl.DataFrame.to_arrow, frames)):
            writer.write_table(table)


def _write_stdout(frames: Iterable[pl.DataFrame]) -> None:
    terminal = sys.stdout.isatty()
    try:
        sys.stdout.flush()
        for part in csv_parts(frames, ",", terminal):
            if not hasattr(sys.stdout, "buffer"):
                sys.stdout.write(part)
                continue
            write_whole(
                sys.stdout.buffer, part.encode(sys.stdout.encoding if terminal else "utf-8", "backslashreplace")
            )
        sys.stdout.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write to standard output: {error.strerror}.") from None


def csv_parts(frames: Iterable[pl.DataFrame], separator: str, terminal: bool) -> Iterator[str]:
    for index, frame in enumerate(frames):
        if index == 0:
            names = _inert(pl.Series(frame.columns, dtype=pl.String), terminal)
            yield names.to_frame().transpose().write_csv(include_header=False, separator=separator)
        for batch in frame.iter_slices(_BATCH_ROWS):
            columns = [_inert(column, terminal) for column in batch.get_columns()]
            yield pl.DataFrame(columns).write_csv(include_header=False, separator=separator)


def _inert(column: pl.Series, terminal: bool) -> pl.Series:
    """Text that a spreadsheet would run gets a leading apostrophe, its own sign for 'this is text'."""
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    column = column.cast(pl.String).replace("", None)
    if terminal and column.str.contains(UNPRINTABLE).any():
        column = pl.Series(column.name, [cell and printable(cell) for cell in column], pl.String)
    formula = (column.str.contains(_FORMULA) & ~column.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + column).zip_with(formula, column).alias(column.name) if formula.any() else column


class _Exact(float):
    """XlsxWriter formats a number to 16 digits, and a float can need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))


def _workbook(frames: Iterable[pl.DataFrame]) -> bytes:
    import xlsxwriter

    held, height = [], 0
    for frame in frames:
        height += frame.height
        held += [frame] * (height <= _EXCEL_ROWS)
    if height > _EXCEL_ROWS or frame.width > _EXCEL_COLUMNS:
        raise OutputError(
            f"An Excel sheet holds {_EXCEL_ROWS:,} rows and {_EXCEL_COLUMNS:,} columns, and the result has "
            f"{height:,} and {frame.width:,}. Write .csv or .parquet."
        )
    packed = io.BytesIO()
    with xlsxwriter.Workbook(packed, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for place, column in enumerate(pl.concat(held).get_columns()):
            for row, cell in enumerate([column.name, *column.to_list()]):
                if cell is None or cell == "" or cell != cell:
                    continue
                if isinstance(cell, bool):
                    sheet.write_boolean(row, place, cell)
                elif isinstance(cell, float) and math.isfinite(cell):
                    sheet.write_number(row, place, _Exact(cell))
                elif isinstance(cell, int) and abs(cell) < 10**15:  # Excel would round a longer one.
                    sheet.write_number(row, place, cell)
                elif len(str(cell)) > _EXCEL_CELL_LENGTH:
                    raise OutputError(
                        f"An Excel cell holds {_EXCEL_CELL_LENGTH:,} characters, and one in row {row + 1:,} "
                        "is longer. Write .csv or .parquet."
                    )
                else:
                    sheet.write_string(row, place, str(cell))
    return packed.getvalue()
