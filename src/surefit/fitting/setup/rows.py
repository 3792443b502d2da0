"""Which rows of a table are fitted, with what weight, and in which cluster."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers, Mask
from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import CannotExplain
from surefit.model.checks import carries_nothing, checked_weights, computed
from surefit.model.target import Target
from surefit.notes import Note, counted, listed
from surefit.records import record
from surefit.tables import Column, Reader, Table
from surefit.terms.expressions import Expression
from surefit.terms.offsets import Offset

_REASONS = {"needed": "with no {}", "weights": "whose {} is 0", "features": "with a missing value in {}"}
_WAY_BACK = "To explain, --exclude such columns, or give --missing drop to use the complete rows alone."
_FEW_ROWS = 5  # a class with fewer may lose them all to gaps by chance


@record
class TypedPart:
    """Every row of one part of the table."""

    table: Table  # If it is streamed, only the target's cells are kept.
    target: Array
    columns: dict[str, Column]  # the features, and any other column that may order a series
    weighing: Column | None
    amounts: dict[str, Column]  # the trials, the exposure and the offset
    clusters: list[Integers]  # of each kind
    used: Mask
    left_out: Counter[tuple[str, str | None]]  # by reason: the rows for each column, and under None those for any

    @property
    def weights(self) -> Floats | None:
        return None if self.weighing is None else self.weighing.values

    def of_used(self, values: Array) -> Array:
        return values if self.used.all() else values[self.used]

    def without(self, reason: str, masks: Mapping[str, Mask]) -> "TypedPart":
        """Leave out the rows that any column's mask marks, and count them under this reason."""
        if not any(map(np.count_nonzero, masks.values())):
            return self
        used, left_out = self.used.copy(), self.left_out.copy()
        for name, mask in masks.items():
            left_out[reason, name] = int(np.count_nonzero(mask & self.used))
            used &= ~mask
        left_out[reason, None] = int(np.count_nonzero(self.used) - np.count_nonzero(used))
        return replace(self, used=used, left_out=left_out)


@record
class Roles:
    """The readers of the columns that a fit uses."""

    target: Reader
    form: Target  # all that the formula says of it
    features: dict[str, Reader]  # those of absorbed effects too
    weights: Reader | None
    clusters: list[Reader]
    times: dict[str, Reader]  # the columns that may order a series
    time: str | None  # the one that the user named
    amounts: dict[str, Reader]  # the trials and the offsets' columns
    trials: str | None
    offsets: tuple[Offset, ...]

    @property
    def names(self) -> list[str]:
        readers = (*self.features.values(), self.weights, *self.clusters, *self.times.values(), *self.amounts.values())
        return list(dict.fromkeys(type.name for type in (*self.form.columns, *(r.type for r in readers if r))))

    def read(self, table: Table, streamed: bool) -> TypedPart:
        """Type the columns, and leave out the rows that no goal could use."""
        target, weights = self.target.read(table), self.weights.read(table) if self.weights else None
        columns = {name: reader.read(table) for name, reader in (self.times | self.features).items()}
        clusters = [each.read(table) for each in self.clusters]
        amounts = {n: r.read(table) for n, r in self.amounts.items()}
        part = TypedPart(
            table.only([self.form.columns[0].name]) if streamed else table,
            target.values,
            columns,
            weights,
            amounts,
            [each.values for each in clusters],
            np.ones(table.height, bool),
            Counter(),
        )
        needed = filter(None, (target, *clusters, columns.get(self.time or ""), *amounts.values()))
        part = part.without("needed", {column.type.name: column.absent for column in needed})
        sizes = filter(None, [self.trials, *(offset.type.name for offset in self.offsets if offset.logged)])
        empty = {name: carries_nothing(target, amounts[name]) for name in sizes}
        empty |= {weights.type.name: weights.values == 0} if weights and weights.type.kind == "number" else {}
        return part.without("weights", empty)


def completed(part: TypedPart, needed: Sequence[str], expressions: Sequence[Expression]) -> TypedPart:
    """Leave out the rows that lack a `needed` feature. Check the weights and the formula's functions in the rest."""
    part = part.without("features", {name: part.columns[name].absent for name in needed})
    if part.weighing:
        checked_weights(part.table, part.weighing, part.used)
    for expression in expressions:
        computed(part.table, expression, part.columns, part.used)
    return part


def left_out_notes(left_out: Mapping[tuple[str, str | None], int], kept: int, options: Options) -> list[Note]:
    """Say which rows were left out. Raise `CannotExplain` if gaps cost more than half of them unasked."""
    notes = []
    for reason, wording in _REASONS.items():
        if not (rows := left_out.get((reason, None))):
            continue
        names = tuple(name for (own, name), count in left_out.items() if own == reason and name and count)
        if reason == "features" and options.missing is None and rows > kept:
            names = tuple(sorted(names, key=lambda name: -left_out[reason, name]))
            finding = f"{rows:,} of the {rows + kept:,} rows have a missing value in {listed(names)}"
            raise CannotExplain(Note("missing", names, finding), _WAY_BACK)
        notes.append(Note("dropped_rows", names, f"Left out {counted(rows, 'row')} {wording.format(listed(names))}."))
    if not kept:
        reasons = " ".join(note.message for note in notes)
        raise DataError(f"There are no rows left to fit. {reasons} Check those columns.")
    return notes


def gap_shares(left_out: Mapping[tuple[str, str | None], int], kept: int) -> dict[str, float]:
    """Return the share of the rows that were left out for lacking each feature."""
    lacking = {name: rows for (reason, name), rows in left_out.items() if reason == "features" and name and rows}
    return {name: rows / (kept + left_out["features", None]) for name, rows in lacking.items()}


def check_classes_kept(classes: Sequence[object], before: Array, after: Array, notes: Sequence[Note]) -> None:
    """Raise `CannotExplain` if the gaps take a whole class with them, by its rows `before` and `after`."""
    lost = (before >= (_FEW_ROWS if np.count_nonzero(after) > 1 else 1)) & (after == 0)
    if lost.any():
        names = notes[-1].columns
        finding = f"Every row of the class '{classes[int(lost.argmax())]}' has a missing value in {listed(names)}"
        raise CannotExplain(Note("missing", names, finding), _WAY_BACK)


@record
class UsedRows:
    by_part: list[int]
    weight: float
    notes: list[Note]
    gaps: dict[str, float]  # as `gap_shares` gives them

    @staticmethod
    def of(parts: Source[TypedPart], options: Options) -> "UsedRows":
        def count(part: TypedPart) -> tuple[Any, ...]:
            rows = int(np.count_nonzero(part.used))
            weight = rows if part.weights is None else float(part.weights[part.used].sum())
            return [rows], weight, part.left_out.copy()

        def merge(first: tuple[Any, ...], more: tuple[Any, ...]) -> tuple[Any, ...]:
            first[2].update(more[2])
            return first[0] + more[0], first[1] + more[1], first[2]

        by_part, weight, left_out = parts.reduce(count, merge)
        return UsedRows(
            by_part, weight, left_out_notes(left_out, sum(by_part), options), gap_shares(left_out, sum(by_part))
        )
