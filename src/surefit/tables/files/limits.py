"""The sizes past which an input is refused."""

from surefit.errors import DataError

COLUMNS = 100_000
CELL_LENGTH = 1_000_000
WORKBOOK_BYTES = 2 * 2**30
UNPACKED_BYTES, PACKING = 8 * 2**30, 50
# For formats in which a few bytes can stand for a vast empty rectangle.
SHEET_CELLS = 100_000_000
MATRIX_CELLS = 500_000_000


def check_width(width: int, label: str) -> None:
    if width > COLUMNS:
        raise DataError(
            f"{label} has {width:,} columns, and the limit is {COLUMNS:,}. "
            "For data so wide, pass a matrix to surefit.LinearRegression or surefit.LogisticRegression."
        )


def check_matrix(height: int, width: int, label: str) -> None:
    check_width(width, label)
    if height * width > MATRIX_CELLS:
        raise DataError(
            f"{label} would fill {height:,} rows by {width:,} columns, and the limit is {MATRIX_CELLS:,} "
            "cells. Pass it as a sparse matrix to surefit.LinearRegression or surefit.LogisticRegression."
        )
