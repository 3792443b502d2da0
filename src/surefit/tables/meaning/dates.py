"""Dates as people write them, as days since 1970-01-01."""

import re

import numpy as np
import polars as pl

from surefit.errors import OptionError
from surefit.tables.words import quoted

_COMPACT_DATES = (19000101, 21001231)  # Outside these, eight digits are more likely a quantity or a code.
_MONTH_NAMES = (
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_MONTHS |= {f"{month:0{width}}": month for month in range(1, 13) for width in (1, 2)}

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_TIME = (
    r"(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-6]\d(?:\.\d+)?))? ?(?<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?<zone>[-+]\d\d):?(?<zone_minute>\d\d)?)?)?"
)
_YEAR, _DAY, _NAME = r"(?<year>\d{4}|\d\d)", r"(?<day>\d\d?)(?:st|nd|rd|th)?", r"(?<month>\p{L}{3,10})\.?"
_FULL_YEAR, _MONTH = r"(?<year>[12]\d{3})", r"(?<month>\d\d?)"
_UNMISTAKABLE = (
    rf"(?<year>\d{{4}})[-/.年] ?(?<month>\d\d?|\p{{L}}{{3}})[-/.月] ?{_DAY}日?",
    rf"{_DAY}\.?[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    rf"{_NAME}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
)
_ORDERED = {
    "dmy": rf"{_DAY}[-/.] ?{_MONTH}[-/.] ?{_YEAR}",
    "mdy": rf"{_MONTH}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    "ymd": rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}",
}
_WHOLE_MONTHS = (
    rf"{_FULL_YEAR}(?:[-/]|年)(?<month>\d\d|\d月|\d\d月)",
    rf"{_NAME}[- ]{_FULL_YEAR}",
    rf"{_MONTH}/{_FULL_YEAR}",
)
# All of the forms above in one, with only real names for months.
_ANY_FORM, _NAMES = "|".join((*_UNMISTAKABLE, *_ORDERED.values(), *_WHOLE_MONTHS)), " ".join(_MONTH_NAMES)
ANY_DATE = re.sub(r"\\p\{L\}\{3(,10)?\}", _NAMES.replace(" ", "|"), f"(?i:^{_WEEKDAY}(?:{_ANY_FORM}){_TIME}$)")
# A cheap test that every form above passes.
LOOKS_LIKE_DATE = r"\d[-/.] ?\d+[-/.] ?\d|\d{4}[-/年]|/\d{4}|\p{L}{3}[-/., ]*\d\d|\p{L}{3}\.?[-/ ]\d"


def days_of(moments: pl.Series) -> np.ndarray:
    """Typed dates, moments or durations as days, to the microsecond. A moment with a time zone counts in UTC."""
    ticks = moments.to_numpy()
    ticks = ticks.astype(f"{ticks.dtype.kind}8[us]", copy=False)
    return ticks.view("m8[us]") / np.timedelta64(1, "D")


def _as_days(moments: pl.Series) -> pl.Series:
    return pl.Series(days_of(moments), nan_to_null=True)


def compact_days(values: np.ndarray) -> np.ndarray | None:
    """Numbers such as 20240131 as days, if all that are not NaN are such dates."""
    first, last = _COMPACT_DATES
    if not (len(values) and first <= np.fmin.reduce(values) and np.fmax.reduce(values) <= last):
        return None
    known = ~np.isnan(values)
    whole = values[known].astype(np.int64)
    year, month, day = whole // 10_000, whole // 100 % 100, whole % 100
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1)
    if ((whole != values[known]) | (month < 1) | (month > 12) | (dates.astype("M8[M]") != months)).any():
        return None
    days = np.full(len(values), np.nan)
    days[known] = dates.astype(np.int64)
    return days


def parse_dates(texts: pl.Series, form: str) -> pl.Series:
    """Days for each trimmed text, or null. `form` is dmy, mdy, ymd or a strftime pattern."""
    days = _by_pattern(texts, form if "%" in form else "%Y%m%d" if form == "ymd" else "%Y-%m-%d")
    lowered = texts.str.to_lowercase().str.replace_all("[\xa0\u202f]", " ")
    ordered = [_ORDERED[form]] if form in _ORDERED else []
    for pattern in (*_UNMISTAKABLE, *ordered):
        if days.has_nulls():
            days = days.fill_null(_by_parts(lowered, pattern))
    for pattern in _WHOLE_MONTHS:
        # All or none: 2010-11, 2011-12, 2012-13 are seasons.
        if days.null_count() == len(days) and not (months := _by_parts(lowered, pattern + "(?<day>)")).has_nulls():
            days = months
    return days


def _by_pattern(texts: pl.Series, pattern: str) -> pl.Series:
    try:
        moments = texts.str.to_datetime(pattern, time_unit="us", strict=False)
    except pl.exceptions.PolarsError:
        raise OptionError(
            f"--date-format {quoted(pattern)} is not a usable pattern. Give dmy, mdy or one such as %d/%m/%Y."
        ) from None
    # %Y takes the 24 of 01/02/24 for the year 24, and %m%d takes 111 for a date.
    doubtful = moments.dt.year() < 1000
    if pattern == "%Y%m%d":
        doubtful |= texts.str.len_bytes() != 8
    return _as_days(moments).set(doubtful.fill_null(False), None)


def _by_parts(texts: pl.Series, pattern: str) -> pl.Series:
    parts = texts.str.extract_groups(f"^{_WEEKDAY}{pattern}{_TIME}$").struct.unnest()
    if parts["year"].null_count() == len(texts):
        return parts["year"].cast(pl.Float64)

    def number(name: str, default: int = 0) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(default)

    written = number("year")
    year = written + pl.when(written < 69).then(2000).when(written < 100).then(1900).otherwise(0)
    month = pl.col("month").str.strip_suffix("月").replace_strict(_MONTHS, default=None)
    date = pl.format("{}-{}-{}", year, month, number("day", 1)).str.to_date("%Y-%m-%d", strict=False)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    zone = number("zone") * 60 + number("zone_minute") * (1 - 2 * west.cast(pl.Int64))
    second = (pl.col("second").cast(pl.Float64, strict=False).fill_null(0) * 1e6).round().cast(pl.Int64)
    minutes = (date.cast(pl.Int64) * 24 + hour) * 60 + number("minute") - zone
    ticks = pl.when(number("hour") <= 24).then(minutes * 60_000_000 + second)
    return _as_days(parts.select(ticks.cast(pl.Datetime("us"))).to_series())
