"""Whether the rows form a series, or a panel of several, and each row's period in it."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.errors import DataError, OptionError
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import Series, Task
from surefit.tables import ColumnType, Reader, TableParts, Wanted
from surefit.terms.dataset import Dataset
from surefit.terms.features import Features, TableFeatures

# A gradient is held for each period. Past so many dates neighbours share one, which loses no dependence between them.
_MOST_PERIODS = 100_000
_FEWEST_ROWS = 12  # in fewer, not even a correlation of 0.7 stands out from chance
_NEARLY_ALL = 0.95  # of the rows have a date of their own; a few may repeat, as an hour does when the clocks go back
_FEWEST_DATES = 24  # of a panel. A shorter one needs clusters, and only the user knows by what.
# The sd of the steps between dates, over their mean: about 0.6 for working days, and 1 for dates that fall at random.
_UNEVEN = 0.7
_TIME_NAME = re.compile(
    r"(?i:(\b|_)(date|datum|fecha|(date)?time(stamp)?|hour|day|week|month|quarter|year|jahr|année|año|period|ds|t)(\b|_))"
    r"|[a-z](Date|Time)|日期|时间|年|月"
)


def wants_series(options: Options) -> bool:
    """Whether the order of the rows could change the errors or the validation."""
    return options.inference and not options.cluster and bool(options.time or options.errors in (None, "hac"))


def unused_times(table: TableParts, names: Sequence[str]) -> dict[str, Reader]:
    """Those of these columns that are named like a time and may order a series, though the model does not use them."""
    found = {}
    for name in filter(_TIME_NAME.search, names):
        try:
            top = table.top.first(name, 1000)
            if top.n_unique() >= _NEARLY_ALL * len(top):
                (found[name],) = table.readers([Wanted(name)])
        except DataError:
            continue  # Only a column that is used may stop a fit.
    return {name: reader for name, reader in found.items() if reader.type.kind != "category"}


def with_periods(task: Task, others: Sequence[ColumnType] = (), named: str | None = None) -> Task:
    """Number each row's period, if the `named` column or any other orders the rows. `others` are not features."""
    features, options = task.features, task.options
    if not wants_series(options):
        return task
    types = [*features.types, *others] if isinstance(features, TableFeatures) else []
    found = _clock(features, [type for type in types if _may_order(type, named)], named) if types else None
    if found is None:
        if options.errors == "hac" or options.lags is not None:
            raise OptionError("--errors hac needs the order of the rows. Name the column that gives it with --time.")
        return task
    assert isinstance(features, TableFeatures)
    (series, starts), kept = found, [type.name for type in features.types]

    def numbered(part: Dataset) -> Dataset:
        periods = np.searchsorted(starts[1:], part.columns[series.time].values, side="right")
        return replace(part.only(kept), response=replace(part.response, groups=periods))

    data = features.data.map(numbered)
    return replace(task, features=replace(features, data=replace(data, source=data.source.keep())), series=series)


def _may_order(type: ColumnType, named: str | None) -> bool:
    if named and type.name == named and type.kind == "category":
        raise OptionError(f"--time needs dates or numbers, and {named} holds text. Name another column.")
    if named:
        return type.name == named
    return type.kind == "date" or (type.kind == "number" and bool(_TIME_NAME.search(type.name)))


def _clock(features: Features, types: Sequence[ColumnType], named: str | None) -> tuple[Series, Floats] | None:
    """The most evenly spaced of the columns that could order the rows, with the time at which each period starts."""
    assert isinstance(features, TableFeatures)
    if not types or (features.rows < _FEWEST_ROWS and not named):
        return None
    names = [type.name for type in types]
    sample, found = features.data.map(lambda part: part.only(names)).sample(_MOST_PERIODS), []
    for type in types:
        values = sample.columns[type.name].values
        starts = np.unique(values[~np.isnan(values)])
        distinct = len(starts) >= _NEARLY_ALL * sample.rows
        unevenness = np.diff(starts).std() / np.diff(starts).mean() if len(starts) > 2 else np.inf
        dated = type.kind == "date" and type in features.types
        if named and len(starts) < 3:
            raise DataError(f"--time needs three dates or more, and {named} has fewer. Name another column.")
        # Any column but a date feature must be evenly spaced: it may be a duration, or each person's date of birth.
        if named or (distinct and (dated or unevenness < _UNEVEN)) or (dated and len(starts) >= _FEWEST_DATES):
            series = Series(type.name, features.rows / sample.rows if distinct else 1.0, panel=not distinct)
            found.append(((series.panel, unevenness), series, starts))
    return min(found, key=lambda each: each[0])[1:] if found else None
