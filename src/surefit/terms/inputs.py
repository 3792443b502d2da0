"""What a model remembers of each column that it reads: its type, range, mean and levels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from surefit.arrays import Array, Floats, Integers, Mask
from surefit.core.block import Shape
from surefit.core.sources.parts import Parts
from surefit.records import cached_property, record
from surefit.tables import MISSING, UNSEEN, Column, ColumnType
from surefit.tables.columns import spelt
from surefit.terms.dataset import Dataset
from surefit.terms.expressions import Expression

MISSING_LEVEL = "missing"
_MICROSECONDS_A_DAY = 86_400_000_000


@record
class Number:
    type: ColumnType
    mean: float  # stands in for a missing value
    low: float | None = None
    high: float | None = None
    missing: int = 0
    flag: bool = False  # whether its only values are 0 and 1
    category: "Category | None" = None  # if the model takes the column as one too, as in `C(year) + state:year`
    sd: float | None = None  # unless an old file lacks it

    def filled(self, values: Floats) -> Floats:
        absent = np.isnan(values)
        return np.where(absent, self.mean, values) if absent.any() else values

    def within(self, values: Floats) -> Floats:
        """Return the values, held at the edges of the training range."""
        return values if self.low is None else np.clip(values, self.low, self.high)

    def outside(self, values: Floats, margin: float) -> Mask:
        """The values that lie beyond the training range by more than `margin` times its width."""
        if self.low is None or self.high is None:
            return np.zeros(len(values), bool)
        slack = margin * (self.high - self.low)
        return (values < self.low - slack) | (values > self.high + slack)


@record
class Category:
    type: ColumnType
    levels: tuple[str, ...]  # those that the training rows have
    counts: tuple[float, ...]  # their rows, by weight
    missing: int = 0
    names: tuple[str, ...] = ()  # what the type's levels are called here, if they are the numbers of months or weekdays

    @cached_property
    def _places(self) -> Integers:
        # The codes UNSEEN and MISSING are negative, so they index the last two entries.
        if self.levels == self.type.levels and not (self.names or self.missing or self.type.pool):
            return np.minimum(np.arange(len(self.levels) + 2, dtype=np.int32), len(self.levels))
        places = {level: place for place, level in enumerate(self.levels)}
        lookup = [places.get(level, len(self.levels)) for level in (*(self.names or self.type.levels), None, None)]  # type: ignore[arg-type]
        if self.missing:
            lookup[MISSING] = places[MISSING_LEVEL]
        lookup[UNSEEN] = places.get(self.type.pool or None, len(self.levels))  # type: ignore[arg-type]
        return np.array(lookup, np.int32)

    def commonest(self, most: int | None = None) -> dict[str, float]:
        """Levels with their counts, the largest first."""
        return dict(sorted(zip(self.levels, self.counts, strict=True), key=lambda level: -level[1])[:most])

    def places(self, values: Array) -> Integers:
        """Each row's place among the levels, or one past them for a level that training never saw."""
        return self._places.take(codes_of(self.type, values))


Input = Number | Category


def as_category(found: Input) -> Category:
    """The levels of a column that the model takes as a category."""
    category = found if isinstance(found, Category) else found.category
    assert category is not None
    return category


def are_alike(known: Input, found: Input | None) -> bool:
    """Say whether two summaries of a column could be of the same rows. A number and its levels could."""
    if found is None:
        return False
    if isinstance(known, Number) and isinstance(found, Number):
        return abs(known.mean - found.mean) <= 1e-9 * max(abs(found.low or 0), abs(found.high or 0))
    if isinstance(known, Category) and isinstance(found, Category):
        same_levels = (known.type.levels, known.levels) == (found.type.levels, found.levels)
        return same_levels and np.allclose(known.counts, found.counts)
    return True


def with_levels(type: ColumnType, values: Floats) -> ColumnType:
    """The type of a number or date that is a category too, with a level for each of these rising values."""
    if type.kind == "number":
        return replace(type, levels=tuple(map(spelt, values.tolist())))
    moments = np.round(values * _MICROSECONDS_A_DAY).astype("M8[us]")
    return replace(type, levels=tuple(np.datetime_as_string(moments, "auto").tolist()))


def level_values(type: ColumnType) -> Floats:
    """The values that `with_levels` was given."""
    if type.kind == "number":
        return np.array(type.levels, np.float64)
    return np.array(type.levels, "M8[us]").astype(np.int64) / _MICROSECONDS_A_DAY


def codes_of(type: ColumnType, values: Array) -> Integers:
    """Each value's place among the type's levels, or MISSING, or UNSEEN."""
    if type.kind == "category":
        return values
    known = np.append(level_values(type), np.nan)
    codes = np.searchsorted(known, values)
    return np.where(known[codes] == values, codes, np.where(np.isnan(values), MISSING, UNSEEN))


def computed_category(data: Parts[Dataset], expression: Expression) -> Category:
    """Return the levels that an expression takes in these rows."""
    from surefit.terms import date_parts

    def with_values(type: ColumnType, part: Dataset) -> Dataset:
        return replace(part, columns={type.name: Column(type, expression.of(part.columns))})

    distinct = data.source.reduce(lambda part: np.unique(expression.of(part.columns)), np.union1d)
    type = with_levels(ColumnType(expression.name, "number"), distinct[~np.isnan(distinct)])
    found = as_category(profile(data.map(partial(with_values, type)), [type])[type.name])
    if not (names := date_parts.NAMES.get(expression.operator)):
        return found
    named = {level: names[int(level) - 1] for level in type.levels}
    return replace(found, levels=tuple(named.get(level, level) for level in found.levels), names=tuple(named.values()))


def profile(data: Parts[Dataset], types: Sequence[ColumnType]) -> dict[str, Input]:
    """Summarise each column in one pass: as a number, as a category, or as both."""
    roles = [(type, True) for type in types if type.kind != "category"]
    roles += [(type, False) for type in types if type.kind == "category" or type.levels]

    def summarise(chunk: Dataset) -> list[Floats]:
        return [
            _summary(type, numeric, chunk.columns[type.name].values, chunk.response.weights) for type, numeric in roles
        ]

    def merge(first: list[Floats], second: list[Floats]) -> list[Floats]:
        return list(map(_merged, (numeric for _, numeric in roles), first, second))

    found: dict[str, Input] = {}
    summaries = data.cut(Shape(data.rows, len(types)).blocks).source.reduce(summarise, merge)
    for (type, numeric), summary in zip(roles, summaries, strict=True):
        if numeric:
            found[type.name] = _number(type, summary)
        elif isinstance(number := found.get(type.name), Number):
            found[type.name] = replace(number, category=_category(type, summary))
        else:
            found[type.name] = _category(type, summary)
    return {type.name: found[type.name] for type in types}


def _merged(numeric: bool, first: Floats, second: Floats) -> Floats:
    merged = first + second
    if numeric:
        # The sum of squares about the mean, as Chan, Golub and LeVeque combine it.
        if first[1] and second[1]:
            merged[-3] += (first[0] / first[1] - second[0] / second[1]) ** 2 * first[1] * second[1] / merged[1]
        merged[-2:] = min(first[-2], second[-2]), max(first[-1], second[-1])
    return merged


def _summary(type: ColumnType, numeric: bool, values: Array, weights: Floats | None) -> Floats:
    if not numeric:
        codes = codes_of(type, values)
        counts = np.bincount(np.add(codes, 1, dtype=np.intp), weights, len(type.levels) + 1)
        return np.concatenate([counts[1:], [counts[0], counts[0] and np.count_nonzero(codes == MISSING)]], dtype=float)
    low, missing = values.min(), 0
    if np.isnan(low):
        present = ~np.isnan(values)
        missing, values = len(values) - int(present.sum()), values[present]
        weights, low = None if weights is None else weights[present], values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    total, weight = (values.sum(), len(values)) if weights is None else (values @ weights, weights.sum())
    flag = low >= 0 and high <= 1 and np.count_nonzero(values) == np.count_nonzero(values == 1)
    deviations = values - total / (weight or 1)
    squares = deviations @ (deviations if weights is None else deviations * weights)
    return np.array([total, weight, missing, not flag, squares, low, high])


def _category(type: ColumnType, summary: Floats) -> Category:
    *counts, missing = summary.tolist()
    if not counts[-1] and summary[:-2].all():
        return Category(type, type.levels, tuple(counts[:-1]))
    levels: dict[str, float] = {}
    for level, count in zip((*type.levels, MISSING_LEVEL), counts, strict=True):
        if count:
            levels[level] = levels.get(level, 0.0) + count
    return Category(type, tuple(levels), tuple(levels.values()), int(missing))


def _number(type: ColumnType, summary: Floats) -> Number:
    total, weight, missing, other_values, squares, low, high = summary.tolist()
    if not weight:
        return Number(type, 1.0, None, None, int(missing))
    mean = min(max(total / weight, low), high)
    return Number(type, mean, low, high, int(missing), not other_values, sd=(squares / weight) ** 0.5)
