"""From a column's cells to a typed column: by what they hold, or by a model's type."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning.cells import Cells, as_text
from surefit.tables.meaning.dates import compact_days, days_of, parse_dates
from surefit.tables.meaning.levels import Labels
from surefit.tables.meaning.quantities import as_dates, as_numbers, dated_column, finite, holds_words, plain_numbers
from surefit.tables.series import from_extension

_DATE_NAME = re.compile(r"(?i:(\b|_)(date|datum|day)(\b|_))|[a-z]Date|日期")
_COMPACT = "%Y%m%d"
# A spreadsheet's numbers for 1900-03-01, 1970-01-01 and 2100-01-01. It miscounts the days before the first.
_FIRST_SERIAL, _SERIAL_OF_1970, _LAST_SERIAL = 61, 25_569, 73_051


def infer_column(cells: Cells, categorical: bool) -> Column:
    cells = usable(cells)
    dtype = cells.series.dtype
    if categorical or dtype in (pl.Boolean, pl.Enum, pl.Categorical) or holds_words(cells):
        return Labels.of(cells).as_category(cells.name, cells.counts)
    if dtype in (pl.Date, pl.Datetime):
        return dated_column(cells.name, days_of(cells.series))
    numbers = cells.series if dtype.is_numeric() else plain_numbers(cells)
    if numbers is None:
        return as_dates(cells) or as_numbers(cells) or Labels.of(cells).as_category(cells.name, cells.counts)
    values = finite(cells, _floats(numbers))
    plain = ColumnType(cells.name, "number", decimal=cells.options.decimal or cells.locale.decimal or ".")
    return _compact_dates(cells, values) or Column(plain, values)


def convert_column(cells: Cells, trained: ColumnType) -> Column:
    cells = usable(cells)
    dtype = cells.series.dtype
    if trained.kind == "category":
        return Labels.of(cells).as_known_category(trained)
    if trained.kind == "date" and dtype in (pl.Date, pl.Datetime):
        return Column(trained, days_of(cells.series))
    if trained.kind == "date":
        column = _numbered_dates(cells, trained) or as_dates(_as_text(cells), trained)
    else:
        typed = dtype.is_numeric() or dtype == pl.Boolean
        numbers = cells.series if typed else plain_numbers(cells)
        column = as_numbers(cells, trained) if numbers is None else Column(trained, finite(cells, _floats(numbers)))
    assert column is not None  # With a model's type, cells that do not fit it raise.
    return column


def usable(cells: Cells) -> Cells:
    series, dtype = cells.series, cells.series.dtype
    if isinstance(dtype, pl.Extension):
        return usable(replace(cells, series=from_extension(series)))
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise cells.error(
            "holds lists, records or other objects, not single values. Flatten it, or give it to --exclude."
        )
    if dtype == pl.Duration:
        return replace(cells, series=pl.Series(days_of(series), nan_to_null=True))
    if dtype == pl.Decimal:
        return replace(cells, series=series.cast(pl.String).cast(pl.Float64))
    if dtype in (pl.Time, pl.Null):
        return replace(cells, series=series.cast(pl.String))
    return cells


def _floats(numbers: pl.Series) -> np.ndarray:
    return numbers.cast(pl.Float64).to_numpy()


def _as_text(cells: Cells) -> Cells:
    cells.need_threads()
    return replace(cells, series=as_text(cells.series)) if cells.series.dtype.is_numeric() else cells


def _numbered_dates(cells: Cells, trained: ColumnType) -> Column | None:
    """Dates held as numbers: 20240131 if the model's were, or a spreadsheet's dates that lost their format.

    Numbers smaller than a spreadsheet's may as well be years, or days since 1970.
    """
    numbers = cells.series if cells.series.dtype.is_numeric() else plain_numbers(cells)
    if numbers is None or "%" in (cells.options.date_format or ""):
        return None
    values = _floats(numbers)
    known = values[~np.isnan(values)]
    if not len(known):
        return Column(trained, values)
    if trained.date_format == _COMPACT and (days := compact_days(values)) is not None:
        return Column(trained, days)
    if known.min() < _FIRST_SERIAL or not _SERIAL_OF_1970 < known.max() < _LAST_SERIAL:
        return None
    day = np.datetime64(int(known[0]) - _SERIAL_OF_1970, "D")
    message = f"{cells.name} was read as a spreadsheet's day numbers: {int(known[0])} is {day}."
    return Column(trained, values - _SERIAL_OF_1970, (Note("date", (cells.name,), message),))


def may_be_compact_dates(cells: Cells) -> bool:
    """Whether numbers in this column could be dates, which only all of them can settle."""
    return bool(cells.options.date_format or _DATE_NAME.search(cells.name))


def is_compact_dates(name: str, values: np.ndarray) -> bool:
    """Whether a column of numbers is read as dates when no option says so."""
    return bool(_DATE_NAME.search(name)) and compact_days(values) is not None


def _compact_dates(cells: Cells, values: np.ndarray) -> Column | None:
    """20240131 is a date if the column's name or --date-format says so."""
    form = cells.options.date_format or ""
    if not re.fullmatch(r"(%[a-zA-Z]){2,}", form):
        if form != "ymd" and not _DATE_NAME.search(cells.name):
            return None
        found = compact_days(values)
        return None if found is None else dated_column(cells.name, found, _COMPACT)
    cells = _as_text(cells)
    days = parse_dates(cells.texts, form)
    return None if days.has_nulls() or not len(days) else dated_column(cells.name, cells.spread(days), form)
