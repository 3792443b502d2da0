"""From a column's cells to a typed column: by what they hold, or by a model's type."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning.cells import Cells, as_text
from surefit.tables.meaning.dates import days_of, parse_dates
from surefit.tables.meaning.levels import as_category, as_known_category
from surefit.tables.meaning.quantities import as_dates, as_numbers, dated_column, finite, plain_numbers

_DATE_NAME = re.compile(r"(?i:(\b|_)(date|datum|day)(\b|_))|[a-z]Date|日期")
_COMPACT_DATES = (19000101, 21001231)
# A spreadsheet's numbers for 1900-03-01, 1970-01-01 and 2100-01-01. It miscounts the days before the first.
_FIRST_SERIAL, _SERIAL_OF_1970, _LAST_SERIAL = 61, 25_569, 73_051


def infer_column(cells: Cells, categorical: bool) -> Column:
    cells = usable(cells)
    dtype = cells.series.dtype
    if categorical or dtype in (pl.Boolean, pl.Enum, pl.Categorical):
        return as_category(cells)
    if dtype in (pl.Date, pl.Datetime):
        return dated_column(cells.name, days_of(cells.series).to_numpy())
    numbers = cells.series if dtype.is_numeric() else plain_numbers(cells)
    if numbers is None:
        return as_dates(cells) or as_numbers(cells) or as_category(cells)
    values = finite(cells, _floats(numbers))
    plain = ColumnType(cells.name, "number", decimal=cells.options.decimal or cells.locale.decimal or ".")
    return _compact_dates(cells, values) or Column(plain, values)


def convert_column(cells: Cells, trained: ColumnType) -> Column:
    cells = usable(cells)
    dtype = cells.series.dtype
    if trained.kind == "category":
        return as_known_category(cells, trained)
    if trained.kind == "date" and dtype in (pl.Date, pl.Datetime):
        return Column(trained, days_of(cells.series).to_numpy())
    if trained.kind == "date":
        column = _serial_dates(cells, trained) or as_dates(_as_text(cells), trained)
    else:
        typed = dtype.is_numeric() or dtype == pl.Boolean
        numbers = cells.series if typed else plain_numbers(cells)
        column = as_numbers(cells, trained) if numbers is None else Column(trained, finite(cells, _floats(numbers)))
    assert column is not None  # With a model's type, cells that do not fit it raise.
    return column


def usable(cells: Cells) -> Cells:
    series = cells.series
    if series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Object):
        raise cells.error(
            "holds lists, records or other objects, not single values. Flatten it, or give it to --exclude."
        )
    if series.dtype == pl.Duration:
        return replace(cells, series=days_of(series))
    if series.dtype == pl.Decimal:
        return replace(cells, series=series.cast(pl.String).cast(pl.Float64))
    if series.dtype in (pl.Time, pl.Null):
        return replace(cells, series=series.cast(pl.String))
    return cells


def _floats(numbers: pl.Series) -> np.ndarray:
    return numbers.cast(pl.Float64).to_numpy()


def _as_text(cells: Cells) -> Cells:
    return replace(cells, series=as_text(cells.series)) if cells.series.dtype.is_numeric() else cells


def _serial_dates(cells: Cells, trained: ColumnType) -> Column | None:
    """A spreadsheet's dates that lost their format. Smaller numbers may as well be years, or days since 1970."""
    numbers = cells.series if cells.series.dtype.is_numeric() else plain_numbers(cells)
    if numbers is None or "%" in (cells.options.date_format or ""):
        return None
    values = _floats(numbers)
    known = values[~np.isnan(values)]
    if not len(known) or known.min() < _FIRST_SERIAL or not _SERIAL_OF_1970 < known.max() < _LAST_SERIAL:
        return None
    day = np.datetime64(int(known[0]) - _SERIAL_OF_1970, "D")
    message = f"{cells.name} was read as a spreadsheet's day numbers: {int(known[0])} is {day}."
    return Column(trained, values - _SERIAL_OF_1970, (Note("date", (cells.name,), message),))


def may_be_compact_dates(cells: Cells) -> bool:
    """Whether numbers in this column could be dates, which only all of them can settle."""
    return bool(cells.options.date_format or _DATE_NAME.search(cells.name))


def _compact_dates(cells: Cells, values: np.ndarray) -> Column | None:
    """20240131 is a date if the column's name or --date-format says so."""
    form = cells.options.date_format or ""
    if not re.fullmatch(r"(%[a-zA-Z]){2,}", form):
        if form != "ymd" and not _DATE_NAME.search(cells.name):
            return None
        form = "%Y%m%d"
        if (values < _COMPACT_DATES[0]).any() or (values > _COMPACT_DATES[1]).any():
            return None
    cells = _as_text(cells)
    days = parse_dates(cells.texts, form)
    return None if days.has_nulls() or not len(days) else dated_column(cells.name, cells.spread(days), form)
