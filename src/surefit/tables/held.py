"""One column of a frame, typed by itself: without a table around it, and without polars' threads where it can be."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.numbers import Locale
from surefit.tables.meaning.rules import read_column
from surefit.tables.options import DETECTED, ReadOptions
from surefit.tables.series import is_of, series_of

_NO_CODES = ReadOptions(na="none")


def frame_column(name: str, values: Any, trained: ColumnType | None) -> Column:
    """The column with the type that its values show, or read by a model's type."""
    if of_pandas := is_of(values, "pandas", "Series"):
        held = values.to_numpy() if isinstance(values.dtype, np.dtype) else values.array
    else:
        held = series_of(values)
    cells = Cells(
        name, held, DETECTED, Locale(), lambda row: f"row {row + 1}", True, trained=trained, threaded=not of_pandas
    )
    if cells.dtype.is_numeric():
        cells.options = _NO_CODES  # As in an array, a number that is held as one is never taken for a code.
    column = read_column(cells)
    kind = column.type.kind
    if trained or kind == "category" or cells.dtype is not pl.String or not cells.series.count():
        return column
    message = f"{name} is text, and was read as {kind}s. If it holds codes, make it categorical; if not, convert it."
    return replace(column, notes=(*column.notes, Note("text", (name,), message)))


def are_numbers_or_flags(values: Any) -> bool:
    """Whether the column holds numbers, or else True or False in every row."""
    if is_of(getattr(values, "dtype", None), "pandas", "CategoricalDtype"):
        return False
    series = series_of(values)
    return series.dtype.is_numeric() or (series.dtype == pl.Boolean and not series.null_count())
