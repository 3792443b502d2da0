"""Typed columns with what is to be learned from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from surefit.core.arrays import Array, Floats, Integers, frozen
from surefit.tables import Column


@dataclass(frozen=True)
class Outcome:
    target: Array  # float64, or each row's class number
    weights: Floats | None = None  # all positive
    groups: Integers | None = None  # each row's cluster, or its period in a series, numbered from 0

    def take(self, rows: Integers | slice) -> "Outcome":
        weights = None if self.weights is None else frozen(self.weights[rows])
        return Outcome(frozen(self.target[rows]), weights, None if self.groups is None else self.groups[rows])

    @staticmethod
    def join(parts: Sequence["Outcome"]) -> "Outcome":
        target, weights, groups = (
            None if arrays[0] is None else frozen(np.concatenate(arrays))
            for arrays in zip(*(vars(part).values() for part in parts), strict=True)
        )
        assert target is not None
        return Outcome(target, weights, groups)


@dataclass(frozen=True)
class Dataset:
    columns: Mapping[str, Column]
    outcome: Outcome
    start: int = 0

    @property
    def rows(self) -> int:
        return len(self.outcome.target)

    def take(self, rows: Integers | slice) -> "Dataset":
        columns = {name: replace(column, values=column.values[rows]) for name, column in self.columns.items()}
        return Dataset(columns, self.outcome.take(rows))

    def between(self, start: int, stop: int) -> "Dataset":
        return replace(self.take(slice(start, stop)), start=self.start + start)

    def only(self, names: Sequence[str]) -> "Dataset":
        return replace(self, columns={name: self.columns[name] for name in names})

    @classmethod
    def join(cls, parts: Sequence["Dataset"]) -> "Dataset":
        columns = {
            name: Column(column.type, np.concatenate([part.columns[name].values for part in parts]))
            for name, column in parts[0].columns.items()
        }
        return Dataset(columns, Outcome.join([part.outcome for part in parts]))
