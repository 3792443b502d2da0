"""Checks of the columns that make a response, in training and in evaluation. Each message has the row and its value."""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.errors import DataError
from surefit.families import Family
from surefit.model.target import Target
from surefit.notes import listed
from surefit.tables import Column, ColumnType, Reader, Table
from surefit.terms.expressions import Expression
from surefit.terms.offsets import Offset, implausible_offsets, total_offset


def refuse(table: Table, wrong: Mask, name: str, values: Floats, rule: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        value = "missing" if np.isnan(values[row]) else f"{values[row]:.15g}"
        raise DataError(f"In {table.where(row)}, {name} is {value}, but {rule}")


def numbers_of(column: Column, role: str) -> Floats:
    if column.type.kind != "number":
        raise DataError(f"The {role} in {column.type.name} must be numbers. Name another column.")
    return column.values


def computed(table: Table, expression: Expression, columns: Mapping[str, Column], used: Any = True) -> Floats:
    """Return an expression's values: NaN if a column has a gap, and otherwise defined in every used row."""
    own = [columns[name] for name in expression.columns]
    values, gaps = expression.of(columns), reduce(or_, (column.absent for column in own))
    if (undefined := np.isnan(values) & ~gaps & used).any():
        row, logged = int(undefined.argmax()), any(each.operator == "log" for each in expression.walk())
        cells = listed(f"{c.type.name} is {c.values[row]:g}" for c in own if c.type.kind != "category")
        raise DataError(
            f"The formula's {expression.name} has no finite value in {table.where(row)}, where {cells}. "
            f"{'Use log1p for values from 0, or leave' if logged else 'Leave'} out such rows."
        )
    return np.where(gaps, np.nan, values) if gaps.any() else values


def outcome_reader(outcome: Expression, sources: Sequence[Reader]) -> Reader:
    """Return the reader of a target that is computed from these columns."""
    type = ColumnType(outcome.spelling, "number")

    def read(table: Table) -> Column:
        return Column(type, computed(table, outcome, {each.type.name: each.read(table) for each in sources}))

    return Reader(type, tuple(note for each in sources for note in each.notes), read)


def checked_weights(table: Table, column: Column, used: Any) -> Floats:
    values, rule = numbers_of(column, "weights or counts"), "a weight or count is 0 or more."
    refuse(table, ~(values >= 0) & used, column.type.name, values, f"{rule} Give it one; 0 leaves the row out.")
    return values


def valid_target(family: Family) -> str:
    """Return the end of the message on a target that is out of range."""
    return (
        f"the target of a {family.model} model is {family.words.valid}. Correct such rows, or choose another --model."
    )


def checked_target(
    table: Table, target: Target, family: Family, values: Floats, trials: Column | None, used: Any
) -> Floats:
    """Return a numeric target as it is fitted: through any function, and as a share of any `trials`."""
    name = target.type.name
    if trials:
        counts, column = numbers_of(trials, "trials"), trials.type.name
        refuse(table, ~(counts > 0) & used, column, counts, f"{name} needs trials above 0. Correct such rows.")
        if target.successes:
            rule = f"successes are whole numbers from 0 to the trials in {column}. Correct such rows."
            refuse(table, ((values < 0) | (values > counts) | (values % 1 > 0)) & used, name, values, rule)
            return values / counts
    refuse(table, family.outside(values) & used, name, values, valid_target(family))
    return computed(table, target.transform, {name: Column(target.type, values)}, used) if target.transform else values


def checked_offset(
    table: Table, offsets: Sequence[Offset], family: Family, columns: Mapping[str, Column], used: Any
) -> Floats | None:
    """Return the sum of the offsets, if there are any."""
    for offset in offsets:
        name, values = offset.type.name, numbers_of(columns[offset.type.name], "offsets or exposures")
        if offset.expression:
            name, values = offset.name, computed(table, offset.expression, columns, used)
        if offset.logged:
            refuse(table, (values <= 0) & used, name, values, "its log is taken, so it must be above 0. Correct it.")
        elif not family.quadratic:
            rule = (
                f"an offset is added to {family.link.scale.format('the mean')} as it is. For its log, use --exposure."
            )
            refuse(table, implausible_offsets(np.where(used, values, np.nan)), name, values, rule)
    return total_offset(offsets, columns)


def carries_nothing(target: Column, amount: Column) -> Mask:
    """Return the rows with no exposure or trials and a target of 0, which any model fits perfectly."""
    return (target.values == 0) & (amount.values == 0) & (target.type.kind == amount.type.kind == "number")
