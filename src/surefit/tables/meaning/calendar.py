"""From the texts, numbers and typed values of dates to days since 1970-01-01."""

import re

import numpy as np
import polars as pl

from surefit.errors import OptionError
from surefit.tables.meaning.spellings import BASIC_MOMENT, MONTHS, ORDERED, PERIODS, TIME, UNMISTAKABLE, WEEKDAY
from surefit.tables.words import quoted

COMPACT = {digits: "%Y%m%d%H%M%S"[: digits - 2] for digits in (6, 8, 10, 12, 14)}
_COMPACT_YEARS = (1900, 2100)  # Outside these, so many digits are more likely a quantity or a code.
_DATE_NAME = re.compile(r"(?i:(\b|_)(date|datum|day)(\b|_))|[a-z]Date|日期")
# One six-digit number in eight is a valid month, so five different ones are all valid by chance once in 40,000 times.
_FEWEST_COMPACT = 5
_CODE_NAME = re.compile(r"(?i)quarter|qtr|week|wk|zip|post|code")  # of columns in which 201904 is no month
# Two-digit years end by 2068, as POSIX has it. Births end by 2030, and so do years that all come after '30.
_LATEST_YEAR, _LATEST_PAST_YEAR = 2068, 2030


def days_of(moments: pl.Series) -> np.ndarray:
    """Typed dates, moments or durations as days, to the microsecond. A moment with a time zone counts in UTC."""
    ticks = moments.to_numpy()
    ticks = ticks.astype(f"{ticks.dtype.kind}8[us]", copy=False)
    return ticks.view("m8[us]") / np.timedelta64(1, "D")


def as_days(moments: pl.Series) -> pl.Series:
    return pl.Series(days_of(moments), nan_to_null=True)


def years_of(dates: np.ndarray) -> np.ndarray:
    return dates.astype("M8[Y]").astype(np.int64) + 1970


def in_one_century(days: np.ndarray, short: np.ndarray, first_year: int | None, births: bool) -> np.ndarray:
    """Move the dates that were written with a `short` year into the hundred years from `first_year`.

    By default those are the years around the other dates or, without any, those that keep the dates closest together.
    """
    if not short.any():
        return days
    dates = np.floor(days).astype("M8[D]")
    years, months = years_of(dates), dates.astype("M8[M]")
    if first_year is None and not short.all():
        first_year = int(np.median(years[~short])) - 49
    if first_year is None:
        written = np.unique(years % 100)
        last = written[np.diff(written, append=written[0] + 100).argmax()]  # the year before the longest gap
        latest = _LATEST_PAST_YEAR if births or written[0] > _LATEST_PAST_YEAR % 100 else _LATEST_YEAR
        first_year = latest - (latest - last) % 100 - 99
    moved = months - 1200 * ((years - first_year) // 100) * short
    return days + (moved.astype("M8[D]") - months.astype("M8[D]")).astype(np.int64)


def compact_form(values: np.ndarray) -> str:
    """The pattern, if any, that one of the numbers has the size for. It takes no time, so any column may be asked."""
    one = values[0] if len(values) and values[0] == values[0] else np.fmax.reduce(values, initial=0)
    digits = str(int(one)) if 1e5 < one < 1e14 else ""
    return COMPACT.get(len(digits), "") if digits[:2] in ("19", "20") and "01" <= digits[4:6] <= "12" else ""


def is_compact_dates(name: str, values: np.ndarray) -> bool:
    """Whether numbers such as 20240131 are plainly dates: all are valid, and they vary or are named as dates."""
    form = compact_form(values)
    if not form or (form == COMPACT[6] and _CODE_NAME.search(name)) or compact_days(values) is None:
        return False
    return bool(_DATE_NAME.search(name)) or len(np.unique(values[~np.isnan(values)])) >= _FEWEST_COMPACT


def compact_days(values: np.ndarray) -> np.ndarray | None:
    """Numbers such as 202401, 20240131 or 20240131235959 as days, if all that are not NaN are valid in one form."""
    if not (form := compact_form(values)):
        return None
    known, digits = ~np.isnan(values), len(form) + 2
    whole = np.clip(values[known], 0, 10**digits).astype(np.int64)
    full = whole * 10 ** (14 - digits) + 10**6 * (digits == 6)
    year, (month, day, hour, minute, second) = full // 10**10, (full // 10**power % 100 for power in (8, 6, 4, 2, 0))
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    dates = months.astype("M8[D]") + (day - 1)
    valid = (whole == values[known]) & (year >= _COMPACT_YEARS[0]) & (year <= _COMPACT_YEARS[1])
    valid &= (month >= 1) & (month <= 12) & (dates.astype("M8[M]") == months) & (hour <= 24) & (minute < 60)
    days = np.full(len(values), np.nan)
    days[known] = (((dates.astype(np.int64) * 24 + hour) * 60 + minute) * 60 + second) / 86_400
    return days if (valid & (second <= 60)).all() else None


def parse_dates(texts: pl.Series, form: str) -> pl.Series:
    """Days for each trimmed text, or null. `form` is dmy, mdy, ymd or a strftime pattern."""
    days = _by_pattern(texts, form if "%" in form else "%Y%m%d" if form == "ymd" else "%Y-%m-%d")
    lowered = texts.str.to_lowercase().str.replace_all("[\xa0\u202f]", " ")
    lowered = lowered.str.replace(BASIC_MOMENT, "$1-$2-$3 $4:$5:$6") if days.has_nulls() else lowered
    ordered = [ORDERED[form]] if form in ORDERED else []
    for pattern in (*UNMISTAKABLE, *ordered):
        if days.has_nulls():
            days = days.fill_null(_by_parts(lowered, pattern))
    for pattern in PERIODS:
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
    return as_days(moments).set(doubtful.fill_null(False), None)


def _by_parts(texts: pl.Series, pattern: str) -> pl.Series:
    parts = texts.str.extract_groups(f"^{WEEKDAY}{pattern}{TIME}$").struct.unnest()
    if parts["year"].null_count() == len(texts):
        return parts["year"].cast(pl.Float64)

    def number(name: str, default: int = 0) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(default)

    written = number("year")
    year = written + pl.when(written < 69).then(2000).when(written < 100).then(1900).otherwise(0)
    month = pl.col("month").str.strip_suffix("月").replace_strict(MONTHS, default=None)
    date = pl.format("{}-{}-{}", year, month, number("day", 1)).str.to_date("%Y-%m-%d", strict=False)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(number("hour")).otherwise(number("hour") % 12 + 12 * (half == "pm"))
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    zone = number("zone") * 60 + number("zone_minute") * (1 - 2 * west.cast(pl.Int64))
    second = (pl.col("second").cast(pl.Float64, strict=False).fill_null(0) * 1e6).round().cast(pl.Int64)
    minutes = (date.cast(pl.Int64) * 24 + hour) * 60 + number("minute") - zone
    ticks = pl.when(number("hour") <= 24).then(minutes * 60_000_000 + second)
    return as_days(parts.select(ticks.cast(pl.Datetime("us"))).to_series())
