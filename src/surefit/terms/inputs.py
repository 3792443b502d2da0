"""What a model remembers of each column that it reads: its type, range, mean and levels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.core.arrays import Floats, Integers, Mask
from surefit.core.block import Shape
from surefit.core.sources.parts import Parts
from surefit.tables import MISSING, UNSEEN, Column, ColumnType
from surefit.terms.dataset import Dataset

MISSING_LEVEL = "missing"


@dataclass(frozen=True)
class Number:
    type: ColumnType
    mean: float  # stands in for a missing value
    low: float | None = None
    high: float | None = None
    missing: int = 0
    flag: bool = False  # whether its only values are 0 and 1

    def filled(self, values: Floats) -> Floats:
        absent = np.isnan(values)
        return np.where(absent, self.mean, values) if absent.any() else values

    def outside(self, values: Floats, margin: float) -> Mask:
        """The values that lie beyond the training range by more than `margin` times its width."""
        if self.low is None or self.high is None:
            return np.zeros(len(values), bool)
        slack = margin * (self.high - self.low)
        return (values < self.low - slack) | (values > self.high + slack)


@dataclass(frozen=True)
class Category:
    type: ColumnType
    levels: tuple[str, ...]  # those that the training rows have
    counts: tuple[float, ...]  # their rows, by weight
    missing: int = 0

    @cached_property
    def _places(self) -> Integers:
        # The codes UNSEEN and MISSING are negative, so they index the last two entries.
        places = {level: place for place, level in enumerate(self.levels)}
        lookup = [places.get(level, len(self.levels)) for level in (*self.type.levels, None, None)]  # type: ignore[arg-type]
        if self.missing:
            lookup[MISSING] = places[MISSING_LEVEL]
        lookup[UNSEEN] = len(self.levels)
        return np.array(lookup, np.int32)

    def commonest(self, most: int | None = None) -> dict[str, float]:
        """Levels with their counts, the largest first."""
        return dict(sorted(zip(self.levels, self.counts, strict=True), key=lambda level: -level[1])[:most])

    def places(self, codes: Integers) -> Integers:
        """Each row's place among the levels, or one past them for a level that training never saw."""
        return self._places[codes]


Input = Number | Category


def profile(data: Parts[Dataset], types: Sequence[ColumnType]) -> dict[str, Input]:
    def summarise(chunk: Dataset) -> list[Floats]:
        return [_summary(chunk.columns[type.name], chunk.outcome.weights) for type in types]

    numeric = [type.kind != "category" for type in types]
    chunks = data.cut(Shape(data.rows, len(types)).blocks).source
    summaries = chunks.reduce(summarise, lambda first, second: list(map(_merged, numeric, first, second)))
    return {type.name: _input(type, summary) for type, summary in zip(types, summaries, strict=True)}


def _merged(numeric: bool, first: Floats, second: Floats) -> Floats:
    merged = first + second
    if numeric:
        merged[-2:] = min(first[-2], second[-2]), max(first[-1], second[-1])
    return merged


def _summary(column: Column, weights: Floats | None) -> Floats:
    values = column.values
    if column.type.kind == "category":
        counts = np.bincount(values + 1, weights, len(column.type.levels) + 1)
        return np.append(np.roll(counts, -1), np.count_nonzero(values == MISSING))
    low, missing = values.min(), 0
    if np.isnan(low):
        present = ~np.isnan(values)
        missing, values = len(values) - int(present.sum()), values[present]
        weights, low = None if weights is None else weights[present], values.min(initial=np.inf)
    high = values.max(initial=-np.inf)
    total, weight = (values.sum(), len(values)) if weights is None else (values @ weights, weights.sum())
    flag = low >= 0 and high <= 1 and np.count_nonzero(values) == np.count_nonzero(values == 1)
    return np.array([total, weight, missing, not flag, low, high])


def _input(type: ColumnType, summary: Floats) -> Input:
    if type.kind == "category":
        *counts, missing = summary
        levels: dict[str, float] = {}
        for level, count in zip((*type.levels, MISSING_LEVEL), counts, strict=True):
            if count:
                levels[level] = levels.get(level, 0.0) + float(count)
        return Category(type, tuple(levels), tuple(levels.values()), int(missing))
    total, weight, missing, other_values, low, high = summary.tolist()
    if not weight:
        return Number(type, 1.0, None, None, int(missing))
    return Number(type, min(max(total / weight, low), high), low, high, int(missing), not other_values)
