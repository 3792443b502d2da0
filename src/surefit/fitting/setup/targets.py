"""From the target's column to the kind of model, its classes, and the values that the engine fits."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from surefit.core.arrays import Array, Floats
from surefit.core.sources.source import Source
from surefit.errors import DataError, OptionError
from surefit.fitting.setup.levels import without_examples
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.rows import TypedPart
from surefit.model.evaluation import transformed
from surefit.model.target import Target
from surefit.notes import Note, listed
from surefit.tables import Reader, TableParts, Wanted, truth
from surefit.terms.effects import Variable

MOST_CLASSES = 200
_MOST_AMBIGUOUS = 20  # whole numbers that may be classes or quantities


@dataclass(frozen=True)
class TargetReader:
    """From a part to the values that the engine fits, for every row."""

    target: Target
    notes: tuple[Note, ...]
    read: Callable[[TypedPart], Array]


def read_target(
    table: TableParts, parts: Source[TypedPart], variable: Variable, reader: Reader, options: Options
) -> TargetReader:
    """Only the rows that are used decide anything."""
    name, type, notes = variable.column, reader.type, reader.notes
    if variable.functions and (type.kind == "category" or options.model == "logistic"):
        raise OptionError(f"The formula takes {variable.name}, which needs a numeric target and a linear model.")
    if type.kind != "category":
        if variable.functions or not _has_classes(name, parts, options):
            target = Target(type, variable.functions)
            return TargetReader(target, notes, lambda part: transformed(part.table, variable, part.target, part.used))
        (reader,) = table.readers([Wanted(name, categorical=True)])
    elif options.model == "linear":
        raise OptionError(
            f"--model linear needs a numeric target, and {name} holds classes ({listed(type.levels, 5)}). "
            "Use --model logistic, or code them as numbers."
        )

    def codes(part: TypedPart) -> Array:
        return part.target if type.kind == "category" else reader.read(part.table).values

    levels, stored = reader.type.levels, table.top.raw(name).dtype
    totals = parts.reduce(
        lambda part: np.bincount(codes(part)[part.used], _weights_used(part), len(levels)).astype(np.float64)
    )
    classes = tuple(level for level, total in zip(levels, totals, strict=True) if total)
    check_classes(name, classes)
    numeric = type.kind == "number" or (stored.is_numeric() and stored != pl.Decimal)
    numeric = numeric and not pl.Series(classes).cast(pl.Float64, strict=False).has_nulls()
    notes = notes if classes == levels else without_examples(notes)
    target = Target(
        replace(reader.type, levels=classes, missing=type.missing), (), classes, None, "number" if numeric else "text"
    )
    if stored == pl.Boolean and set(classes) == {"False", "True"}:
        target = replace(target, labels="boolean")
    if len(classes) == 2:
        if (positive := _positive(name, classes, numeric, options.positive)) is None:
            positive, other = (
                classes if totals[totals > 0].argmin() == 0 and np.ptp(totals[totals > 0]) else classes[::-1]
            )
            why = "the rarer class" if np.ptp(totals[totals > 0]) else "the later of two equally common classes"
            message = f"The model predicts '{positive}', {why} of {name}. --positive '{other}' turns every sign round."
            notes += (Note("positive", (name,), message),)
        target = replace(target, positive=positive)
    numbers = np.array([target.numbered.index(level) if level in classes else 0 for level in levels], np.uint8)
    return TargetReader(target, notes, lambda part: numbers[codes(part)])


def _weights_used(part: TypedPart) -> Floats | None:
    return None if part.weights is None else part.weights[part.used]


def check_classes(name: str, classes: tuple[str, ...]) -> None:
    if len(classes) == 1:
        raise DataError(
            f"{name} has only one class, '{classes[0]}', so there is nothing to tell apart. "
            "Add rows of another class, or choose another target."
        )
    if len(classes) > MOST_CLASSES:
        raise _too_many_classes(name, f"{len(classes):,}")


def _too_many_classes(name: str, count: str) -> DataError:
    return DataError(
        f"{name} has {count} classes, and the limit is {MOST_CLASSES}. If it is a quantity, use "
        "--model linear; if not, merge its rare classes."
    )


def _few_values(part: TypedPart) -> tuple[Floats, int]:
    """The distinct values or, if they are many, enough to show that; and the number of rows."""
    values = part.target[part.used]
    distinct = np.unique(values[:1000])
    if 0 < len(distinct) <= _MOST_AMBIGUOUS and not ((values == distinct[0]) | (values == distinct[-1])).all():
        distinct = np.unique(values)
    return distinct[: MOST_CLASSES + 1], len(values)


def _has_classes(name: str, parts: Source[TypedPart], options: Options) -> bool:
    if options.model == "linear":
        return False
    distinct, rows = parts.reduce(_few_values, lambda a, b: (np.union1d(a[0], b[0])[: MOST_CLASSES + 1], a[1] + b[1]))
    if options.model == "logistic":
        if len(distinct) > MOST_CLASSES:
            raise _too_many_classes(name, f"over {MOST_CLASSES}")
        return True
    if len(distinct) == 1:
        raise DataError(
            f"{name} is {distinct[0]:g} in every row: with one class or value there is nothing to learn. "
            "Add rows with another value, or choose another target."
        )
    if 3 <= len(distinct) <= _MOST_AMBIGUOUS and rows >= 5 * len(distinct) and (distinct % 1 == 0).all():
        raise OptionError(
            f"{name} has {len(distinct)} whole-number values ({listed((f'{v:g}' for v in distinct), 6)}), which "
            "may be classes or quantities. Say which, with --model logistic or --model linear."
        )
    return len(distinct) == 2


def _positive(name: str, classes: tuple[str, ...], numeric: bool, asked: str | None) -> str | None:
    """The class that was asked for or plainly means yes, if either does."""
    if asked is not None:
        return _find_class(name, classes, asked)
    if numeric:
        return "1" if "1" in classes and float(classes[0]) < 1 else max(classes, key=float)
    first, second = map(truth, classes)
    if first != second and (first or second):
        return classes[0 if first else 1]
    return None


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
