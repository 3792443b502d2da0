"""Dates as people write them, as days since 1970-01-01."""

import polars as pl

from surefit.errors import OptionError
from surefit.tables.words import quoted

_MICROSECONDS_A_DAY = 86_400_000_000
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
# A cheap test that every form above passes.
LOOKS_LIKE_DATE = r"\d[-/.] ?\d+[-/.] ?\d|\d{4}[-/年]|/\d{4}|\p{L}{3}[-/., ]*\d\d|\p{L}{3}\.?[-/ ]\d"


def days_of(moments: pl.Series) -> pl.Series:
    """Typed dates, moments or durations as days. A moment with a time zone counts in UTC."""
    if moments.dtype == pl.Date:
        return moments.to_physical().cast(pl.Float64)
    ticks = moments.dt.cast_time_unit("us").to_physical()
    # polars multiplies by the reciprocal, which would leave midnight off a whole day.
    return pl.Series(ticks.to_numpy() / _MICROSECONDS_A_DAY, nan_to_null=True)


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
    return days_of(moments).set(doubtful.fill_null(False), None)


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
    return days_of(parts.select(ticks.cast(pl.Datetime("us"))).to_series())
