"""Which rows of a table are fitted, with what weight, and in which cluster."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.core.arrays import Array, Floats, Integers, Mask
from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.model.evaluation import checked_weights, transformed
from surefit.notes import Note, counted, listed
from surefit.tables import MISSING, Column, Reader, Table
from surefit.terms.effects import Variable

_REASONS = {"target": "with no {}", "features": "with a missing value in {}", "weights": "whose {} is 0"}


@dataclass(frozen=True)
class TypedPart:
    """Every row of one part of the table."""

    table: Table  # with only the target's cells
    target: Array
    features: dict[str, Column]
    weights: Floats | None
    clusters: Integers | None
    used: Mask
    left_out: Counter[tuple[str, str | None]]  # by reason: the rows for each column, and under None those for any


@dataclass(frozen=True)
class Roles:
    """The readers of the columns that a fit uses."""

    target: Reader
    features: dict[str, Reader]
    weights: Reader | None
    cluster: Reader | None
    variables: Sequence[Variable]  # what the formula computes from the features
    drop: bool  # whether to leave out a row that lacks a feature

    @property
    def names(self) -> list[str]:
        readers = (self.target, *self.features.values(), self.weights, self.cluster)
        return [reader.type.name for reader in readers if reader]

    def read(self, table: Table) -> TypedPart:
        target, features = self.target.read(table), {name: each.read(table) for name, each in self.features.items()}
        used, left_out = np.ones(table.height, bool), Counter[tuple[str, str | None]]()

        def leave_out(reason: str, masks: dict[str, Mask]) -> None:
            before = used.copy()
            for name, mask in masks.items():
                left_out[reason, name] = int(np.count_nonzero(mask & before))
                np.logical_and(used, ~mask, out=used)
            left_out[reason, None] = int(np.count_nonzero(before) - np.count_nonzero(used))

        leave_out("target", {target.type.name: _absent(target)})
        if self.drop and features:
            leave_out("features", {name: _absent(column) for name, column in features.items()})
        weights = clusters = None
        if self.weights:
            weights = checked_weights(table, self.weights.read(table), used)
            leave_out("weights", {self.weights.type.name: weights == 0})
        for variable in self.variables:
            transformed(table, variable, features[variable.column].values, used)
        if self.cluster:
            clusters = self.cluster.read(table).values
            if (absent := (clusters == MISSING) & used).any():
                place = table.where(int(absent.argmax()))
                raise DataError(f"In {place}, {self.cluster.type.name} is missing. Give every row a cluster.")
        return TypedPart(table.only([target.type.name]), target.values, features, weights, clusters, used, left_out)


def _absent(column: Column) -> Mask:
    return column.values == MISSING if column.type.kind == "category" else np.isnan(column.values)


@dataclass(frozen=True)
class UsedRows:
    by_part: list[int]
    weight: float
    cluster_numbers: Integers | None  # by level, counting only those in use
    notes: list[Note]

    @staticmethod
    def of(parts: Source[TypedPart], roles: Roles) -> "UsedRows":
        def count(part: TypedPart) -> tuple[Any, ...]:
            rows = int(np.count_nonzero(part.used))
            weight = rows if part.weights is None else float(part.weights[part.used].sum())
            return (
                [rows],
                weight,
                part.left_out.copy(),
                [] if part.clusters is None else np.unique(part.clusters[part.used]),
            )

        def merge(first: tuple[Any, ...], more: tuple[Any, ...]) -> tuple[Any, ...]:
            return first[0] + more[0], first[1] + more[1], first[2] + more[2], np.union1d(first[3], more[3])

        by_part, weight, left_out, present = parts.reduce(count, merge)
        notes = []
        for reason, wording in _REASONS.items():
            if names := tuple(name for name in dict.fromkeys(roles.names) if left_out[reason, name]):
                message = f"Left out {counted(left_out[reason, None], 'row')} {wording.format(listed(names))}."
                notes.append(Note("dropped_rows", names, message))
        if not any(by_part):
            reasons = " ".join(note.message for note in notes)
            raise DataError(f"There are no rows left to fit. {reasons} Check those columns.")
        if not roles.cluster:
            return UsedRows(by_part, weight, None, notes)
        if len(present) < 2:
            name = roles.cluster.type.name
            raise DataError(f"--cluster needs two clusters or more, and {name} has one. Name another column.")
        return UsedRows(by_part, weight, np.searchsorted(present, np.arange(len(roles.cluster.type.levels))), notes)
