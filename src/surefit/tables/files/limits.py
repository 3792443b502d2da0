"""The sizes past which an input is refused."""

from collections.abc import Iterable, Iterator

from surefit.errors import DataError

COLUMNS = 100_000
CELL_LENGTH = 1_000_000
LINE_BYTES = 2**24  # several of the longest cells, or 160 bytes for each of the most columns
WORKBOOK_BYTES = 2 * 2**30
UNPACKED_BYTES, PACKING = 8 * 2**30, 50
# For formats in which a few bytes can stand for a vast empty rectangle.
SHEET_CELLS = 100_000_000
MATRIX_CELLS = 500_000_000
ANY_CELLS = 5_000_000  # A rectangle up to this size takes some hundred MB, so it is read however empty it is.
SPARSEST = 100  # A larger one may have so many cells for each that the file writes out.
BLANK_LINES = 2**21  # twice the rows of a spreadsheet, which may save all of its empty ones
ROW_BYTES = 2**27  # more than those empty rows take, with a hundred columns
_BLANK = b' \t\r\n,;"'
_STRIDE = 1009  # A byte in so many shows what a text is made of, at no cost. A prime falls in step with few rows.


def check_width(width: int, label: str) -> None:
    if width > COLUMNS:
        raise DataError(
            f"{label} has {width:,} columns, and the limit is {COLUMNS:,}. "
            "For data so wide, pass a matrix to surefit.LinearRegression or surefit.LogisticRegression."
        )


def is_hollow(cells: int, written: int) -> bool:
    """Say whether a rectangle is too large for the few cells that a file writes out."""
    return cells > max(ANY_CELLS, SPARSEST * written)


def check_lines(text: bytes, width: int, label: str) -> None:
    """Refuse a text that is mostly blank or short lines, each of which would be padded to a whole row."""
    for step in (_STRIDE, 1):
        sample = text[::step]
        lines = step * sample.count(b"\n")
        # A whole row has a byte or more for each cell, so this leaves room for many short ones.
        padded = lines * width > max(ANY_CELLS, 4 * len(text))
        if not padded and lines - step * len(sample.translate(None, _BLANK)) <= BLANK_LINES:
            return
    raise DataError(
        f"{label} has {lines:,} lines or more, and most are blank or far shorter than its header. "
        "Delete them, or choose the table with --lines."
    )


def within_rows(chunks: Iterable[bytes], label: str) -> Iterator[bytes]:
    """Pass on the chunks of a file, but refuse it as soon as too many go by without a row."""
    run = 0
    for chunk in chunks:
        sample = chunk[::_STRIDE]
        blank = sample.count(b"\n") >= len(sample.translate(None, _BLANK))
        # These end the rows of text, JSON and XML, and a binary file is full of zeros.
        run = run + len(chunk) if blank or not any(mark in chunk for mark in b"\n\r}>\0") else 0
        if run > ROW_BYTES:
            cause = "of blank lines" if blank else "in one cell or line"
            raise DataError(f"{label} has more than the limit of {ROW_BYTES // 2**20} MiB {cause}. Delete that part.")
        yield chunk


def check_matrix(height: int, width: int, label: str) -> None:
    check_width(width, label)
    if height * width > MATRIX_CELLS:
        raise DataError(
            f"{label} would fill {height:,} rows by {width:,} columns, and the limit is {MATRIX_CELLS:,} "
            "cells. Pass it as a sparse matrix to surefit.LinearRegression or surefit.LogisticRegression."
        )
