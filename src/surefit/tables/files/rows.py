"""Checks that each row of separated text has the cells it should. Parsers pad and swallow without a word."""

import io
from dataclasses import replace
from itertools import compress

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.notes import Note, counted
from surefit.tables.files.content import Content
from surefit.tables.sheet import Sheet
from surefit.tables.words import quoted


def checked(sheet: Sheet, content: Content, separator: str, rows_before: int, regular: bool, whole: bool) -> Sheet:
    """Return the sheet without its surplus columns, which must be empty, and with a note on any doubtful rows.

    It was read from `content`, which is either the `whole` body of a table or a stretch of it. Unless the text was
    `regular` enough for polars, a quote that seems to swallow rows is an error.
    """
    _check_surplus(sheet)
    sheet = replace(sheet, columns=sheet.columns[: len(sheet.names)])
    texts = {place: column for place, column in enumerate(sheet.columns) if column.dtype == pl.String}
    broken = {place: column for place, column in texts.items() if column.str.contains("\n", literal=True).any()}
    # With line breaks inside cells, rows can no longer be found by their lines.
    doubt = _swallowed(sheet, broken, separator) if broken else _short(sheet, content, separator, rows_before, whole)
    if doubt and broken and not regular:
        raise DataError(doubt)
    return replace(sheet, notes=(*sheet.notes, Note("layout", (), doubt))) if doubt else sheet


def _check_surplus(sheet: Sheet) -> None:
    width = len(sheet.names)
    for column in sheet.columns[width:]:
        for row in (column.str.strip_chars() != "").arg_true():
            raise DataError(
                f"Row {sheet.row_number(row):,} of {sheet.label} has more cells than the table's "
                f"{counted(width, 'column')}: {quoted(column[row])} is left over. Put quotes around "
                "a value that holds the separator, or give --separator."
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


def _short(sheet: Sheet, content: Content, separator: str, rows_before: int, whole: bool) -> str | None:
    """Return a message on any rows that lack their last cell because their line has too few separators."""
    last = max((place for place, name in enumerate(sheet.names) if name or sheet.headerless), default=0)
    if not last or not sheet.columns[last].has_nulls() or sheet.row_numbers is None:
        return None
    numbers = sheet.row_numbers[sheet.columns[last].is_null().to_numpy()]
    chosen = np.bincount(numbers - rows_before - 1).tolist()
    lines, mark = compress(io.BytesIO(content.data[:]), chosen), separator.encode()
    short = [row for row, line in zip(numbers, lines, strict=False) if line.count(mark) < last and line.strip()]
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
