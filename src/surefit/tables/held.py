"""One column of a frame, typed by itself: without a table around it, and without polars' threads where it can be.

For speed, a pandas column of numbers or labels is not converted to polars. Its labels go to the same rules as a list.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning.calendar import is_compact_dates
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.levels import Labels
from surefit.tables.meaning.numbers import Locale
from surefit.tables.meaning.rules import read_column
from surefit.tables.meaning.strays import are_words
from surefit.tables.options import ReadOptions
from surefit.tables.series import is_of, labelled, series_of


def frame_column(name: str, values: Any, trained: ColumnType | None) -> Column:
    """The column with the type that its values show, or read by a model's type."""
    of_pandas = is_of(values, "pandas", "Series")
    if of_pandas and not (trained and trained.missing) and (column := without_polars(name, values, trained)):
        return column
    series = series_of(values)
    # As in an array, a number that is held as one is never taken for a code.
    options = ReadOptions(na=("none",) * series.dtype.is_numeric())
    cells = Cells(
        name, series, options, Locale(), lambda row: f"row {row + 1}", None, not of_pandas, trained, typed=True
    )
    column = read_column(cells)
    kind = column.type.kind
    if trained or kind == "category" or series.dtype != pl.String or series.null_count() == len(series):
        return column
    message = f"{name} is text, and was read as {kind}s. If it holds codes, make it categorical; if not, convert it."
    return replace(column, notes=(*column.notes, Note("text", (name,), message)))


def are_numbers_or_flags(values: Any) -> bool:
    """Whether the column holds numbers, or else True or False in every row."""
    if is_of(getattr(values, "dtype", None), "pandas", "CategoricalDtype"):
        return False
    series = series_of(values)
    return series.dtype.is_numeric() or (series.dtype == pl.Boolean and not series.null_count())


def without_polars(name: str, values: Any, trained: ColumnType | None) -> Column | None:
    """None if the pandas column needs more than taking its numbers as they are, or its labels as levels."""
    kind, held = trained and trained.kind, values.dtype.kind
    if (held in "iuf" and kind in (None, "number")) or (held == "b" and kind == "number"):
        plain = isinstance(values.dtype, np.dtype)  # which has no missing value but NaN, and need not be searched
        numbers = np.ascontiguousarray(values.to_numpy() if plain else values.to_numpy(float, na_value=np.nan), float)
        if np.isinf(numbers).any() or (not trained and is_compact_dates(name, numbers)):
            return None
        return Column(trained or ColumnType(name, "number"), numbers)
    if kind not in (None, "category") or not (found := labelled(values.array)):
        return None
    texts, places = found
    declared = is_of(values.dtype, "pandas", "CategoricalDtype")
    labels = Labels(texts, places, ordered=declared)
    if trained:
        return labels.as_known_category(trained)
    counts = np.bincount(np.add(places, 1, dtype=np.intp), minlength=len(texts) + 1)[1:]
    return labels.as_category(name, counts, typed=True) if declared or are_words(texts, counts) else None
