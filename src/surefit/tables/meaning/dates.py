"""The rules for dates, which become days since 1970-01-01."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.columns import Column, ColumnType
from surefit.tables.meaning import calendar, strays
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.missing import extent
from surefit.tables.meaning.spellings import LOOKS_LIKE_DATE, MONTH_AND_TWO_DIGITS

_BIRTH_NAME = re.compile(r"(?i)birth|born|(\b|_)(dob|geb)(\b|_)|gebur|gebor|naissance|nacimiento|出生")
# A spreadsheet's numbers for 1900-03-01, 1970-01-01 and 2100-01-01. It miscounts the days before the first.
_FIRST_SERIAL, _SERIAL_OF_1970, _LAST_SERIAL = 61, 25_569, 73_051
# A pattern without separators, other than the usual ones.
_DIGITS_ONLY = rf"(?!({'|'.join(calendar.COMPACT.values())})$)(%[a-zA-Z]){{2,}}"
_ORDER_NAMES = {"dmy": " (day first)", "mdy": " (month first)"}


def typed_dates(cells: Cells) -> Column | None:
    return _column(cells, calendar.days_of(cells.series)) if cells.dtype in (pl.Date, pl.Datetime) else None


def compact_dates(cells: Cells) -> Column | None:
    """Numbers that spell a month, a day or a moment, or that fit a pattern without separators in --date-format."""
    given, trained = cells.options.date_format or "", cells.trained
    if (numbers := cells.numbers) is None:
        return None
    if given and re.fullmatch(_DIGITS_ONLY, given):
        days = calendar.parse_dates(cells.as_text().texts, given)
        return None if days.has_nulls() or not len(days) else written_dates(cells)
    form = calendar.compact_form(numbers)
    expected = given == "ymd" or (trained and trained.date_format in ("ymd", *calendar.COMPACT.values()))
    if not form or not (expected or given == form or (not trained and calendar.is_compact_dates(cells.name, numbers))):
        return None
    return None if (found := calendar.compact_days(numbers)) is None else _column(cells, found, form)


def serial_dates(cells: Cells) -> Column | None:
    """Where a model has dates, a spreadsheet's dates that lost their format. Smaller numbers may as well be years."""
    if not cells.trained or (numbers := cells.numbers) is None:
        return None
    first, last = extent(numbers)
    if first > last:
        return Column(cells.trained, numbers)
    patterned = "%" in (cells.options.date_format or "") or re.fullmatch(_DIGITS_ONLY, cells.trained.date_format)
    if patterned or first < _FIRST_SERIAL or not _SERIAL_OF_1970 < last < _LAST_SERIAL:
        return None
    message = f"{cells.name} was read as a spreadsheet's day numbers: {last:.0f} is {_day(last - _SERIAL_OF_1970)}."
    return Column(cells.trained, numbers - _SERIAL_OF_1970, (Note("date", (cells.name,), message),))


def written_dates(cells: Cells) -> Column | None:
    """Dates as text. The whole column settles whether the day or the month comes first, and the century."""
    cells = cells.as_text()
    texts, given, trained = cells.texts, cells.options.date_format, cells.trained
    if (
        not trained
        and not given
        and (not strays.is_mostly(cells, texts.str.contains(LOOKS_LIKE_DATE)) or _lack_years(texts))
    ):
        return None
    # Nobody writes the month first with points.
    dotted = texts.str.contains(r"^\d\d?\. ?\d\d?\. ?\d{4}").any()
    preferred = given or ("dmy" if dotted else trained.date_format if trained else "")
    forms = [given] if given else list(dict.fromkeys(filter(None, [preferred, "dmy", "mdy"])))
    if {*forms} == {"dmy", "mdy"} and texts.str.contains(r"^\d{4}\D").all():  # With the year first, both read alike.
        readings = dict.fromkeys(forms, calendar.parse_dates(texts, forms[0]))
    else:
        readings = {form: calendar.parse_dates(texts, form) for form in forms}
    form = min(forms, key=lambda form: readings[form].null_count())
    days = readings[form]
    if days.has_nulls() or not (trained or len(days)):
        dated = pl.DataFrame([days, *(calendar.parse_dates(texts, order).alias(order) for order in ("dmy", "mdy"))])
        if trained or strays.is_mostly(cells, dated.max_horizontal().is_not_null()):
            raise strays.fault(cells, days.is_null(), "date", ", or describe the dates with --date-format")
        return None
    if form != preferred:
        differs = readings["dmy"].ne_missing(readings["mdy"])
        if differs.any() and not readings["dmy"].has_nulls() and not readings["mdy"].has_nulls():
            raise cells.error(
                f"has dates such as {cells.first(differs)}, where the day or the month could come first. "
                "Give --date-format dmy or --date-format mdy."
            )
        form = form if differs.any() else ""
    short = (~texts.str.contains(r"[12]\d{3}") | ("%y" in form)).to_numpy() & ("%s" not in form)
    if (
        not trained
        and not given
        and short.all()
        and _run_through_a_month(texts.str.extract(r"^\d\d[-/.]\d\d[-/.](\d\d)\b"))
    ):
        raise cells.error(
            f"has dates such as {cells.first(days.is_not_null())}, where the year could come first. "
            "Give --date-format ymd, dmy or mdy."
        )
    first_year, births = trained.first_year if trained else None, bool(_BIRTH_NAME.search(cells.name))
    placed = calendar.in_one_century(days.to_numpy(), short, first_year, births)
    return _column(cells, cells.spread(pl.Series(placed)), form)


def _lack_years(texts: pl.Series) -> bool:
    """Whether the 19 of Jan-19 may be a day: the numbers fit one month, run through one, or start at 1 in a season."""
    parts = texts.str.extract_groups(f"^{MONTH_AND_TWO_DIGITS}$").struct.unnest()
    (first, last), months = extent(parts["year"].cast(pl.Float64).to_numpy()), parts["month"].n_unique()
    return _run_through_a_month(parts["year"]) or (1 <= first <= last <= 31 and months < (4 if first == 1 else 2))


def _run_through_a_month(digits: pl.Series) -> bool:
    first, last = extent(digits.cast(pl.Float64).to_numpy())
    return 1 <= first <= 4 and 28 <= last <= 31


def _day(days: float) -> np.datetime64:
    return np.datetime64(int(np.floor(days)), "D")


def _column(cells: Cells, days: np.ndarray, form: str = "") -> Column:
    """The model keeps the hundred years around the middle of its dates, in which it will place a two-digit year."""
    if cells.trained:
        return Column(replace(cells.trained, date_format=form or cells.trained.date_format), days)
    first, last = (_day(end if np.isfinite(end) else 0) for end in extent(days))
    first_year = sum(calendar.years_of(np.array([first, last])).tolist()) // 2 - 49
    message = (
        f"{cells.name} holds dates{_ORDER_NAMES.get(form, '')} from {first} to {last}, used as days since 1970-01-01."
    )
    type = ColumnType(cells.name, "date", date_format=form, first_year=first_year)
    return Column(type, days, (Note("date", (cells.name,), message),))
