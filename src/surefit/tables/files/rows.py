"""Checks that each row of separated text has the cells it should. Parsers pad and swallow without a word."""

from dataclasses import replace

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.notes import Note, counted
from surefit.tables.files import limits
from surefit.tables.files.content import Content
from surefit.tables.sheet import Sheet
from surefit.tables.words import quoted

_CHUNK_BYTES = 2**24


def checked(sheet: Sheet, content: Content, separator: str, line_offset: int, regular: bool, whole: bool) -> Sheet:
    """The sheet without its surplus columns, which must be empty, and with notes on doubtful rows."""
    _check_surplus(sheet)
    sheet = replace(sheet, columns=sheet.columns[: len(sheet.names)])
    texts = {place: column for place, column in enumerate(sheet.columns) if column.dtype == pl.String}
    for column in texts.values():
        _check_lengths(sheet, column)
    broken = {place: column for place, column in texts.items() if column.str.contains("\n", literal=True).any()}
    # With line breaks inside cells, rows can no longer be found by their lines.
    doubt = _swallowed(sheet, broken, separator) if broken else _short(sheet, content, separator, line_offset, whole)
    if doubt and broken and not regular:
        raise DataError(doubt)
    return replace(sheet, notes=(*sheet.notes, Note("layout", (), doubt))) if doubt else sheet


def line_starts(content: Content) -> np.ndarray:
    """Where each line starts, and then where the file ends."""
    data = np.frombuffer(content.data[:], np.uint8)
    starts = [
        np.flatnonzero(data[at : at + _CHUNK_BYTES] == ord("\n")) + at + 1 for at in range(0, len(data), _CHUNK_BYTES)
    ]
    return np.concatenate([[0], *starts, [len(data)]])


def _check_surplus(sheet: Sheet) -> None:
    width = len(sheet.names)
    for column in sheet.columns[width:]:
        for row in (column.str.strip_chars() != "").arg_true():
            raise DataError(
                f"Row {sheet.row_number(row):,} of {sheet.label} has more cells than the table's "
                f"{counted(width, 'column')}: {quoted(column[row])} is left over. Put quotes around "
                "a value that holds the separator, or give --separator."
            )


def _check_lengths(sheet: Sheet, column: pl.Series) -> None:
    if (column.str.len_bytes() > limits.CELL_LENGTH).any():
        for row in (column.str.len_chars() > limits.CELL_LENGTH).arg_true():
            raise DataError(
                f"A cell in row {sheet.row_number(row):,} of {sheet.label} is longer than the limit of "
                f"{limits.CELL_LENGTH:,} characters. Check the row's quotes, and --separator."
            )


def _swallowed(sheet: Sheet, columns: dict[int, pl.Series], separator: str) -> str | None:
    """Two stray quotes make one cell of the rest of a row, any whole rows, and the start of another."""
    gaps = len(sheet.names) - 1
    for place, column in columns.items():
        breaks = column.str.count_matches("\n", literal=True)
        marks = column.str.count_matches(separator, literal=True)
        for row in ((breaks > 0) & (marks >= breaks * gaps)).arg_true():
            first, *middle, _ = (line.count(separator) for line in column[row].split("\n"))
            if gaps and first == gaps - place and all(count >= gaps for count in middle):
                return (
                    f"A quoted cell in row {sheet.row_number(row):,} of {sheet.label} runs over "
                    f"{breaks[row] + 1:,} lines that look like rows. Close or remove its quote if they are."
                )
    return None


def _short(sheet: Sheet, content: Content, separator: str, line_offset: int, whole: bool) -> str | None:
    last = max((place for place, name in enumerate(sheet.names) if name or sheet.headerless), default=0)
    if not last or not sheet.columns[last].has_nulls() or sheet.row_numbers is None:
        return None
    numbers = sheet.row_numbers[sheet.columns[last].is_null().to_numpy()]
    content = replace(content, data=content.data[:])
    starts, mark = line_starts(content), separator.encode()
    spans = (starts.take(numbers + line_offset - back, mode="clip").tolist() for back in (1, 0))
    lines = (content.data[start:end] for start, end in zip(*spans, strict=True))
    short = [row for row, line in zip(numbers, lines, strict=True) if line.count(mark) < last and line.strip()]
    if not short:
        return None
    if sheet.locale.separator == " ":
        raise DataError(
            f"Row {short[0]:,} of {sheet.label} has too few cells, and spaces do not show which is absent. "
            "Write NA in empty cells, or give --separator."
        )
    count = ("" if whole else "at least ") + counted(len(short), "row")
    return (
        f"{sheet.label} has {count} with too few cells, first row {short[0]:,}. "
        "The last columns were taken as missing there."
    )
