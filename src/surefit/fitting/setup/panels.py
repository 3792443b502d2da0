"""Whether the rows are a panel: a category's levels and another column together name each of them.

The rows of a unit then go together, even beside an effect of its own, so the errors are clustered by the unit.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import prod

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.fitting.setup.series import GLANCE, NEARLY_ALL, TIME_NAME, are_whole, are_years, distinct, wants_series
from surefit.fitting.setup.task import Task
from surefit.response import Response
from surefit.tables import ColumnType
from surefit.terms.dataset import Dataset
from surefit.terms.features import TableFeatures
from surefit.terms.inputs import codes_of
from surefit.terms.occurring import Occurring, once_each

# Without periods to tell a unit from a treatment, a category with fewer levels is taken for a treatment, as in a Latin
# square. The first number is for one that is absorbed, and the second for one whose effects the user wants listed.
_FEWEST_UNITS, _FEWEST_LISTED = 6, 10
_MANY_UNITS = 20  # With so many, clustering costs under a tenth of an interval's width, and a hint of a panel will do.
# Rows name themselves by design if fewer share a pair of values than this share of those that chance would make.
_BY_DESIGN, _FEWEST_BY_CHANCE = 0.1, 3
_COUNTED_ROWS = 50_000  # Past so many, the pairs are counted in an even share of the units.
_COMMON = 20  # rows of a sample for each value, at which it has missed next to none
# More periods than this, without effects of their own, are clusters too: what befalls all units at once then matters
# more than the degrees of freedom that this costs.
_MANY_PERIODS = 30
_DATED_LEVEL = re.compile(r"(1[5-9]|2[01])\d\d(\D.*)?")


@dataclass(frozen=True, eq=False)
class _Index:
    """A column, or the columns of an absorbed effect, as one side of a panel."""

    types: tuple[ColumnType, ...]
    size: int  # the number of its values
    is_period: bool
    is_absorbed: bool = False
    is_used: bool = True
    rising: Floats | None = None  # its values, if it is no category

    @property
    def name(self) -> str:
        return ":".join(type.name for type in self.types)

    @property
    def is_category(self) -> bool:
        return self.rising is None

    def codes(self, part: Dataset) -> Integers:
        """Return a number from 0 for each row's levels or value, with one more for a gap."""
        if self.rising is not None:
            return np.searchsorted(self.rising, part.columns[self.name].values)
        codes = np.zeros(1, np.int64)
        for type in self.types:
            own = codes_of(type, part.columns[type.name].values)
            codes = codes * (len(type.levels) + 1) + np.where(own < 0, len(type.levels), own)
        return codes


def as_panel(task: Task, others: Sequence[ColumnType]) -> Task | None:
    """Return the task with its rows in clusters, if they are a panel. `others` are columns that are not features."""
    features, options = task.features, task.options
    if not wants_series(options) or options.errors or options.time or options.lags is not None or options.l1:
        return None
    if not isinstance(features, TableFeatures) or not any(type.levels for type in features.types):
        return None
    indices = sorted(_indices(features, others), key=lambda each: (not each.is_used, not each.is_period, each.size))
    units = [each for each in indices if each.is_category and each.is_used and not each.is_period and each.size > 1]
    names = [type.name for each in indices for type in each.types]
    rows_of: dict[_Index, Dataset] = {}
    for other, unit in product(indices, units):
        if not (by := _clustering(features, unit, other)):
            continue
        rows_of[unit] = rows_of.get(unit) or _some_units(features, names, unit)
        if _names_each_row(rows_of[unit], unit, other):
            # Rows may also go together within the other column, which the residuals are then checked for.
            first = {} if other in by or other.is_category else {other.name: features.first(GLANCE).columns[other.name]}
            return replace(_clustered(task, features, by), unused=first)
    return None


def _indices(features: TableFeatures, others: Sequence[ColumnType]) -> Iterator[_Index]:
    types, sample = {type.name: type for type in features.types}, features.data.sample(GLANCE)
    absorbed = {effect.columns for effect in features.absorbed}
    for columns in absorbed:
        if len(columns) > 1 and all(types[name].levels for name in columns):
            size = min(prod(len(types[name].levels) for name in columns), features.rows // 2)
            yield _Index(tuple(map(types.__getitem__, columns)), size, False, True)
    for type in (*features.types, *others):
        used, values = type.name in types, sample.columns[type.name].values
        period = type.kind == "date" or (used and bool(TIME_NAME.search(type.name)))
        if type.levels:
            period = period or all(map(_DATED_LEVEL.fullmatch, type.levels))
            yield _Index((type,), len(type.levels), period, (type.name,) in absorbed, used)
            continue
        values = distinct(values)
        period = period or are_years(values)
        if type.kind == "date" or (
            2 * len(values) <= sample.rows and (period or (len(values) > 2 and are_whole(values)))
        ):
            # Only values that the sample may have missed are worth a pass.
            if sample.rows < features.rows and (type.kind == "date" or _COMMON * len(values) > sample.rows):
                values = features.data.source.map(partial(_values, type.name)).reduce(distinct, np.union1d)
            yield _Index((type,), len(values), period, is_used=used, rising=values)


def _values(name: str, part: Dataset) -> Floats:
    return part.columns[name].values


def _clustering(features: TableFeatures, unit: _Index, other: _Index) -> list[_Index]:
    """Return what to cluster by, if these two turn out to name each row."""
    if unit.size * other.size < NEARLY_ALL * features.rows or {*unit.types} & {*other.types}:
        return []
    if not other.is_used:
        if other.is_period:
            return [unit] * (unit.is_absorbed or unit.size >= _FEWEST_LISTED)
        return [unit] * (unit.is_absorbed and unit.size >= _MANY_UNITS)
    if other.is_period:
        return [unit, other] if not other.is_category and other.size > _MANY_PERIODS else [unit]
    by = [
        each
        for each in (unit, other)
        if each.is_category and each.size >= (_FEWEST_UNITS if each.is_absorbed else _FEWEST_LISTED)
    ]
    # Blocks and treatments name each row of an experiment too, and then the model has nothing else to estimate.
    own = {type.name for each in (unit, other) if each.is_category for type in each.types}
    return by if any(not own.issuperset(effect.columns) for effect in features.effects) else []


def _some_units(features: TableFeatures, names: Sequence[str], unit: _Index) -> Dataset:
    """Return these columns for all rows of an even share of the units."""
    every = max(min(features.rows // _COUNTED_ROWS, unit.size // _MANY_UNITS), 1)

    def of_part(part: Dataset) -> Dataset:
        codes, columns = unit.codes(part), Dataset(part.only(names).columns, Response.unknown(part.rows))
        return columns.take(np.flatnonzero(codes // every * every == codes))

    return Dataset.join(features.data.source.each(of_part))


def _names_each_row(rows: Dataset, unit: _Index, other: _Index) -> bool:
    units, places = unit.codes(rows), other.codes(rows)
    repeated = len(units) - len(once_each(units * (places.max(initial=0) + 1) + places))
    in_unit, with_value = (np.unique(each, return_counts=True)[1] for each in (units, places))
    by_chance = (in_unit @ (in_unit - 1) / 2) * (with_value @ (with_value - 1)) / max(len(units), 1) ** 2
    return by_chance >= _FEWEST_BY_CHANCE and repeated <= min(_BY_DESIGN * by_chance, (1 - NEARLY_ALL) * len(units))


def _clustered(task: Task, features: TableFeatures, by: Sequence[_Index]) -> Task:
    """Return the task with its rows in these clusters. With two kinds, each row is a pair of its own."""
    present = [Occurring.of(features.data.source.map(each.codes)) for each in by]

    def grouped(part: Dataset) -> Dataset:
        first, *second = (own.numbers(each.codes(part)) for each, own in zip(by, present, strict=True))
        crossed = np.array([*second, part.start + np.arange(part.rows)]).T if second else None
        return replace(part, response=replace(part.response, groups=first, crossed=crossed))

    provenance = replace(task.provenance, cluster=by[0].name, second_cluster=by[1].name if by[1:] else None)
    return replace(task, features=features.converted(grouped), provenance=provenance)
