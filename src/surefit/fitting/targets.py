"""From the target's column to the kind of model, its classes, and the values that the engine fits."""

from dataclasses import replace

import numpy as np
import polars as pl

from surefit.core.arrays import Array, Floats, Integers, Mask
from surefit.errors import DataError, OptionError
from surefit.fitting.options import Options
from surefit.model.evaluation import transformed
from surefit.model.target import Target
from surefit.notes import Note, listed
from surefit.tables import Column, Table, truth
from surefit.terms.effects import Variable

MOST_CLASSES = 200


def read_target(
    table: Table, variable: Variable, column: Column, used: Mask, weights: Floats | None, options: Options
) -> tuple[Target, Array, list[Note]]:
    """The target, and its value for every row of the table; only the `used` rows decide anything."""
    name, notes = variable.column, list(column.notes)
    if variable.functions and (column.type.kind == "category" or options.model == "logistic"):
        raise OptionError(f"The formula takes {variable.name}, which needs a numeric target and a linear model.")
    if column.type.kind != "category":
        if variable.functions or not _has_classes(name, column.values[used], options):
            return (
                Target(column.type, variable.functions),
                transformed(table, variable, column.values, used),
                notes,
            )
    elif options.model == "linear":
        raise OptionError(
            f"--model linear needs a numeric target, and {name} holds classes ({listed(column.type.levels, 5)}). "
            "Use --model logistic, or code them as numbers."
        )
    stored = table.raw(name).dtype
    numeric = column.type.kind == "number" or (stored.is_numeric() and stored != pl.Decimal)
    if column.type.kind != "category":
        column = table.column(name, categorical=True)
    totals = np.bincount(column.values[used], None if weights is None else weights[used], len(column.type.levels))
    classes = tuple(level for level, total in zip(column.type.levels, totals, strict=True) if total)
    check_classes(name, classes)
    numeric = numeric and not pl.Series(classes).cast(pl.Float64, strict=False).has_nulls()
    target = Target(column.type, (), classes, None, "number" if numeric else "text")
    if stored == pl.Boolean and set(classes) == {"False", "True"}:
        target = replace(target, labels="boolean")
    if len(classes) == 2:
        target = replace(target, positive=_positive(name, classes, totals[totals > 0], numeric, options.positive))
    numbers = [target.numbered.index(level) if level in classes else 0 for level in column.type.levels]
    codes: Integers = np.array(numbers, np.uint8)[column.values]
    return target, codes, notes


def check_classes(name: str, classes: tuple[str, ...]) -> None:
    if len(classes) == 1:
        raise DataError(
            f"{name} has only one class, '{classes[0]}', so there is nothing to tell apart. "
            "Add rows of another class, or choose another target."
        )
    if len(classes) > MOST_CLASSES:
        raise DataError(
            f"{name} has {len(classes):,} classes, and the limit is {MOST_CLASSES}. If it is a quantity, use "
            "--model linear; if not, merge its rare classes."
        )


def _has_classes(name: str, values: Floats, options: Options) -> bool:
    if options.model is not None:
        return options.model == "logistic"
    if len(np.unique(values[:1000])) > 20:
        return False
    ends = np.unique([values.min(), values.max()])
    distinct = ends if ((values == ends[0]) | (values == ends[-1])).all() else np.unique(values)
    if len(distinct) == 1:
        raise DataError(
            f"{name} is {distinct[0]:g} in every row: with one class or value there is nothing to learn. "
            "Add rows with another value, or choose another target."
        )
    if 3 <= len(distinct) <= 20 and len(values) >= 5 * len(distinct) and (distinct % 1 == 0).all():
        raise OptionError(
            f"{name} has {len(distinct)} whole-number values ({listed((f'{v:g}' for v in distinct), 6)}), which "
            "may be classes or quantities. Say which, with --model logistic or --model linear."
        )
    return len(distinct) == 2


def _positive(name: str, classes: tuple[str, ...], totals: Array, numeric: bool, asked: str | None) -> str:
    if asked is not None:
        return _find_class(name, classes, asked)
    if numeric:
        return "1" if "1" in classes and float(classes[0]) < 1 else max(classes, key=float)
    first, second = map(truth, classes)
    if first != second and (first or second):
        return classes[0 if first else 1]
    return classes[0 if totals[0] < totals[1] else 1]


def _find_class(name: str, classes: tuple[str, ...], asked: str) -> str:
    def loosely(label: str) -> object:
        try:
            return float(label)
        except ValueError:
            return label.strip().casefold()

    for same in (str, loosely, truth):
        found = [label for label in classes if same(label) == same(asked) and same(label) is not None]
        if len(found) == 1:
            return found[0]
    raise OptionError(f"--positive '{asked}' is not a class of {name}. Give '{classes[0]}' or '{classes[1]}'.")
