"""Times of day and durations, as numbers in a stated unit."""

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.columns import SECONDS_IN, Column, ColumnType
from surefit.tables.meaning import strays
from surefit.tables.meaning.cells import Cells
from surefit.tables.meaning.spellings import CLOCK, WORDED_DURATION
from surefit.tables.words import quoted

MINUTES_FIRST = "%M:%S"  # the `date_format` of a column in which 59:30 is minutes and seconds
_MOST_SLIPS = 0.1  # With a larger share of other cells, such as 1:5, the colons mark ratios or ranges.
_DILUTION = r"^1:([1-5]0|16|25|32)$"  # ratios, which a column of times would not keep to
_GLANCE = 20  # distinct cells, one of which must be a duration for the others to be tried
_EARLIEST_HOUR = 5  # A timetable has some time after it, and a race or a film seldom lasts so long.


def typed_durations(cells: Cells) -> Column | None:
    """A frame's durations are days, and its times of day are hours, unless the model has another unit."""
    if (dtype := cells.dtype) not in (pl.Duration, pl.Time):
        return None
    seconds = cells.series.cast(pl.Duration("us")).cast(pl.Int64).to_numpy() / 1e6
    return _column(cells, seconds, "hours" if dtype == pl.Time else "days")


def written_durations(cells: Cells) -> Column | None:
    """Text such as 6:45 or 3:41:07 is hours. Written with days, as pandas writes it, it is days."""
    trained, parsed = cells.trained, cells.texts.str.contains(CLOCK)
    if not parsed.any() or (trained and trained.unit not in SECONDS_IN):
        return None
    if not trained and cells.texts.str.contains(_DILUTION).all():
        return None
    if not _are_all(cells, parsed, "time"):
        return None
    parts = cells.texts.str.to_lowercase().str.extract_groups(CLOCK).struct.unnest()
    numbers = parts.drop("minus", "half").cast(pl.Float64).fill_null(0)
    days, first, second, third, fraction = (part.to_numpy() for part in numbers)
    short, half = parts["third"].is_null().to_numpy(), parts["half"]
    first = np.where(half.is_null(), first, first % 12 + 12 * half.eq_missing("pm").to_numpy())
    # Beside 1:02:10, the 59:30 of a quicker runner is minutes. Beside 7:30:15, the 6:45 of a timetable is hours.
    hours, leading = first[~short], first[short].max(initial=0)
    few = len(hours) > 0 and hours.min() > 0 and 2 * hours.max() < leading
    beside_longer = few and (hours.max() < _EARLIEST_HOUR or leading > 24)
    minutes = trained.date_format == MINUTES_FIRST if trained else beside_longer or fraction[short].any()
    seconds = np.where(short & minutes, 60 * first + second, 3600 * first + 60 * second + third) + fraction
    seconds = np.where(parts["minus"].is_null(), seconds, -seconds) + SECONDS_IN["days"] * days
    unit = "days" if parts["days"].count() else "minutes" if minutes and short.all() else "hours"
    shown = int(short.argmax())
    example = f": {quoted(cells.texts[shown])} is {seconds[shown] / SECONDS_IN[unit]:.6g}"
    return _column(cells, cells.spread(pl.Series(seconds)), unit, MINUTES_FIRST if minutes else "", example)


def worded_durations(cells: Cells) -> Column | None:
    """Text such as 2h 50m is hours. Some cell must have two parts, since 5m may be metres or months, and 30S a size."""
    if cells.dtype is not pl.String or not cells.texts.head(_GLANCE).str.contains(WORDED_DURATION).any():
        return None
    parts = cells.texts.str.extract_groups(WORDED_DURATION).struct.unnest().cast(pl.Float64)
    counts = parts.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    if cells.trained.unit not in SECONDS_IN if cells.trained else not (counts > 1).any():
        return None
    if not _are_all(cells, counts > 0, "duration"):
        return None
    seconds = parts.fill_null(0).to_numpy() @ [SECONDS_IN.get(unit, 1.0) for unit in parts.columns]
    example = f": {quoted(cells.texts[0])} is {seconds[0] / SECONDS_IN['hours']:.6g}"
    return _column(cells, cells.spread(pl.Series(seconds)), "hours", example=example)


def _are_all(cells: Cells, parsed: pl.Series, noun: str) -> bool:
    """Say whether every text was parsed. A few that were not are faults, as are any in a model's column."""
    if not parsed.all() and (cells.trained or cells.rows_with(~parsed) < _MOST_SLIPS * cells.rows_with(parsed)):
        raise strays.fault(cells, ~parsed, noun)
    return parsed.all()


def _column(cells: Cells, seconds: np.ndarray, unit: str, form: str = "", example: str = "") -> Column:
    if trained := cells.trained:
        return Column(trained, seconds / SECONDS_IN.get(trained.unit, SECONDS_IN[unit]))
    note = Note("date", (cells.name,), f"{cells.name} holds times or durations, used as {unit}{example}.")
    return Column(ColumnType(cells.name, "number", unit=unit, date_format=form), seconds / SECONDS_IN[unit], (note,))
