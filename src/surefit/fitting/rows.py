"""Which rows of a table are fitted, with what weight, and in which cluster."""

import numpy as np

from surefit.core.arrays import Floats, Integers, Mask
from surefit.errors import DataError
from surefit.fitting.options import Options
from surefit.model.evaluation import read_weights
from surefit.notes import Note, counted, listed
from surefit.tables import MISSING, Column, Table


def usable_rows(
    table: Table, target: Column, features: dict[str, Column], options: Options
) -> tuple[Mask, Floats | None, list[Note]]:
    """The rows to use, every row's weight, and a note on each kind of row that is left out."""
    used, notes = _complete_rows({target.type.name: target}, np.ones(table.height, bool), "with no")
    if options.missing == "drop":
        used, more = _complete_rows(features, used, "with a missing value in")
        notes += more
    weights = None
    if name := options.weights or options.counts:
        weights = read_weights(table, name, used)
        if absent := int((used & (weights == 0)).sum()):
            notes.append(Note("dropped_rows", (name,), f"Left out {counted(absent, 'row')} whose {name} is 0."))
        used &= weights > 0
    if not used.any():
        reasons = " ".join(note.message for note in notes)
        raise DataError(f"There are no rows left to fit. {reasons} Check those columns.")
    return used, weights, notes


def _absent(column: Column) -> Mask:
    return column.values == MISSING if column.type.kind == "category" else np.isnan(column.values)


def _complete_rows(columns: dict[str, Column], used: Mask, reason: str) -> tuple[Mask, list[Note]]:
    complete, names = used.copy(), []
    for name, column in columns.items():
        if (absent := _absent(column) & used).any():
            complete &= ~absent
            names.append(name)
    message = f"Left out {counted(int(used.sum() - complete.sum()), 'row')} {reason} {listed(names)}."
    return complete, [Note("dropped_rows", tuple(names), message)] if names else []


def clusters(table: Table, name: str, used: Mask) -> Integers:
    column = table.column(name, categorical=True)
    if (absent := _absent(column) & used).any():
        raise DataError(f"In {table.where(int(absent.argmax()))}, {name} is missing. Give every row a cluster.")
    present = np.bincount(column.values[used], minlength=len(column.type.levels))
    if np.count_nonzero(present) < 2:
        raise DataError(f"--cluster needs two clusters or more, and {name} has one. Name another column.")
    return (np.cumsum(present > 0) - 1)[column.values]
