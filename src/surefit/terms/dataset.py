"""Typed columns with what is to be learned from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from surefit.core.arrays import Array, Floats, Integers, frozen
from surefit.core.source import MemorySource, Source
from surefit.tables import Column


@dataclass(frozen=True)
class Outcome:
    target: Array  # float64, or each row's class number
    weights: Floats | None = None  # all positive
    groups: Integers | None = None  # each row's cluster, numbered from 0

    def take(self, rows: Integers | slice) -> "Outcome":
        weights = None if self.weights is None else frozen(self.weights[rows])
        return Outcome(frozen(self.target[rows]), weights, None if self.groups is None else self.groups[rows])


@dataclass(frozen=True)
class Dataset:
    columns: Mapping[str, Column]
    outcome: Outcome
    start: int = 0

    @property
    def rows(self) -> int:
        return len(self.outcome.target)

    def take(self, rows: Integers | slice) -> "Dataset":
        columns = {name: Column(column.type, column.values[rows]) for name, column in self.columns.items()}
        return Dataset(columns, self.outcome.take(rows), rows.start if isinstance(rows, slice) else 0)

    def chunks(self, spans: Sequence[tuple[int, int]]) -> Source["Dataset"]:
        return MemorySource(len(spans), lambda index: self.take(slice(*spans[index])))
