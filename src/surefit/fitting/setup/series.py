"""Whether the rows form a series, and each row's period in it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Array, Floats
from surefit.errors import DataError, OptionError
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import Series, Task
from surefit.model.records import Dates
from surefit.tables import Column, ColumnType
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures

# A gradient is held for each period. Past so many dates neighbours share one, which loses no dependence between them.
_MOST_PERIODS = 100_000
_FEWEST_ROWS = 12  # in fewer, not even a correlation of 0.7 stands out from chance
_FEWEST_SHARED = 24  # dates of several rows each, below which a date among the features is no series unless it is named
NEARLY_ALL = 0.95  # of the rows have a date of their own; a few may repeat, as an hour does when the clocks go back
GLANCE = 5000  # rows, from which a column is seen to be no time, and in which unused ones are checked for clusters
# The sd of the steps between dates, over their mean: about 0.6 for working days, and 1 for dates that fall at random.
_UNEVEN = 0.7
_YEARS, _LONGEST_STEP = (1500, 2200), 10  # Numbers within the first are years, if they are at most decades apart.
TIME_NAME = re.compile(
    r"(?i:(\b|_)(date|datum|fecha|(date)?time(stamp)?|(hour|day|week|month|quarter|year)s?|jahr|année|año|period|wave"
    r"|visit|session|round|ds|t)(\b|_))|[a-z](Date|Time)|日期|时间|年|月"
)


def wants_series(options: Options) -> bool:
    """Whether the order of the rows could change the errors or the validation."""
    return options.inference and not options.cluster and bool(options.time or options.errors in (None, "hac"))


def could_order(first: Column) -> bool:
    """Say from a column's first rows whether it could give each row a date, or a place in a count, of its own."""
    if first.type.kind != "number":
        return first.type.kind == "date"
    values = distinct(first.values)
    return len(values) >= NEARLY_ALL * len(first.values) and (are_whole(values) or _unevenness(values) < _UNEVEN)


def distinct(values: Floats) -> Floats:
    """Return those that are not missing, each once and rising."""
    return np.unique(values[~np.isnan(values)])


def are_whole(values: Floats) -> bool:
    return not (values != np.rint(values)).any()


def are_years(rising: Floats) -> bool:
    within = len(rising) > 1 and _YEARS[0] <= rising[0] and rising[-1] <= _YEARS[1]
    return bool(within and np.diff(rising).mean() <= _LONGEST_STEP)


def _unevenness(rising: Floats) -> float:
    steps = np.diff(rising)
    return float(np.sqrt(max(len(steps) * (steps @ steps) / steps.sum() ** 2 - 1, 0))) if len(steps) > 1 else np.inf


def with_periods(task: Task, others: Sequence[ColumnType] = (), named: str | None = None) -> Task:
    """Number each row's period, if the `named` column or any other orders the rows. `others` are not features."""
    features, options = task.features, task.options
    if not wants_series(options):
        return task
    found = _clock(task, features, others, named) if isinstance(features, TableFeatures) else None
    if found is None:
        if options.errors == "hac" or options.lags is not None:
            raise OptionError("--errors hac needs the order of the rows. Name the column that gives it with --time.")
        return task
    assert isinstance(features, TableFeatures)
    series, starts = found

    def numbered(part: Dataset) -> Dataset:
        # Unlike a binary search, interpolation looks first beside the last row's place. A gap gets the last period.
        places = np.interp(part.columns[series.time].values, starts, np.arange(len(starts), dtype=np.float64))
        periods = np.fmin(places, len(starts) - 1, out=places).astype(np.intp)
        return replace(part, response=replace(part.response, groups=periods))

    return replace(task, features=features.converted(numbered), series=series)


def _clock(
    task: Task, features: TableFeatures, others: Sequence[ColumnType], named: str | None
) -> tuple[Series, Floats] | None:
    """Return the column that best orders the rows, with the time at which each period starts.

    Dates and years come before a plain counter, and then the more evenly spaced.
    """
    types = [type for type in (*features.types, *others) if named in (None, type.name)]
    if named and types[0].kind == "category":
        raise OptionError(f"--time needs dates or numbers, and {named} holds text. Name another column.")
    if not named:
        first = features.first(GLANCE).columns if features.rows >= _FEWEST_ROWS else {}
        types = [type for type in types if first and could_order(first[type.name])]
    if not (names := [type.name for type in types]):
        return None
    sample, found = features.data.map(lambda part: part.only(names)).sample(_MOST_PERIODS), []
    for type in types:
        values, used = sample.columns[type.name].values, type in features.types
        starts = distinct(values)
        if named and len(starts) < 3:
            raise DataError(f"--time needs three dates or more, and {named} has fewer. Name another column.")
        own, unevenness, dated = len(starts) >= NEARLY_ALL * sample.rows, _unevenness(starts), type.kind == "date"
        even = unevenness < _UNEVEN
        # Uneven dates that the model does not use may be each person's date of birth.
        certain = bool(named) or (own and ((dated and (used or even)) or (even and are_years(starts))))
        timed = certain or dated or bool(TIME_NAME.search(type.name))
        if not (named or (own and (dated or even)) or (dated and used and len(starts) >= _FEWEST_SHARED)):
            continue
        if certain or used or not _is_sorted(sample.response.target[np.argsort(values)]):
            dates = Dates(type, float(starts[0]), float(starts[-1]))
            series = Series(dates, features.rows / sample.rows if own else 1.0, not own, not certain, timed)
            found.append(((series.panel, series.doubtful, round(unevenness, 6)), series, starts))
    return min(found, key=lambda each: each[0])[1:] if found else None


def _is_sorted(target: Array) -> bool:
    """Say whether the rows were sorted or grouped by their target, so that a counter is only their rank."""
    steps = np.diff(target.astype(np.float64))
    if target.dtype.kind == "f":
        return bool((steps >= 0).all() or (steps <= 0).all())
    return bool(np.count_nonzero(steps) <= target.max())
