"""From the target's column to the family, its classes, and the values that the engine fits."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

import numpy as np
import polars as pl

from surefit.arrays import Array, Floats
from surefit.core.sources.source import Source
from surefit.errors import DataError, OptionError
from surefit.families import Family, family_for
from surefit.fitting.setup.classes import MOST_CLASSES, check_classes, choose_family, in_order, too_many_classes
from surefit.fitting.setup.levels import without_examples
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.references import positive_beside
from surefit.fitting.setup.rows import Roles, TypedPart
from surefit.model.checks import checked_target
from surefit.model.target import Target
from surefit.notes import Note, listed
from surefit.records import record
from surefit.response import class_type
from surefit.tables import Column, Reader, TableParts, Wanted, truth
from surefit.terms.level_names import find_level

_MOST_AMBIGUOUS = 20  # whole numbers that may be classes or quantities
_ROWS_A_CLASS = 5  # With fewer for each of its values, a target is too short to look like classes.


@record
class TargetReader:
    """From a part to the values that the engine fits, for every row."""

    target: Target
    family: Family
    notes: tuple[Note, ...]
    read: Callable[[TypedPart], Array]


def trials_of(target: Target, part: TypedPart) -> Column | None:
    """Return the column of trials. Beside shares, that of the counts serves."""
    return part.amounts.get(target.trials, part.weighing) if target.trials else None


def read_target(table: TableParts, parts: Source[TypedPart], roles: Roles, options: Options) -> TargetReader:
    """Only the rows that are used decide anything."""
    reader, target, model, whole = roles.target, roles.form, options.implied_model, True
    if target.transform and model not in (None, "linear"):
        raise OptionError(f"The formula takes {target.name}, which needs a numeric target and a linear model.")
    if reader.type.kind == "category" and model and not family_for(model, 2):
        choose_family(model, replace(target, classes=reader.type.levels), options)
    if target.outcome:
        if not (target.transform or options.trials) and family_for(model or "logistic", 2) and _is_binary(parts):
            labels = ("False", "True") if target.outcome.is_logical else ("0", "1")
            stored: pl.DataType = pl.Boolean() if target.outcome.is_logical else pl.Int64()
            reader = reader._replace(type=replace(reader.type, kind="category", levels=labels))
            return _of_classes(parts, target, reader, lambda part: (part.target == 1).view(np.uint8), stored, options)
    elif reader.type.kind == "category":
        stored, coded = table.top.raw(target.name).dtype, table.top.sheets[0].labels.get(reader.type.name, {})
        return _of_classes(parts, target, reader, attrgetter("target"), stored, options, (coded.get(0), coded.get(1)))
    elif not (target.transform or _is_quantity(target.name, parts, options)):
        (levels,), stored = table.readers([Wanted(target.name, categorical=True)]), table.top.raw(target.name).dtype
        return _of_classes(
            parts,
            target,
            levels._replace(notes=reader.notes),
            lambda part: levels.read(part.table).values,
            stored,
            options,
        )
    if (family := choose_family(model or "linear", target, options)).of_probability:
        trials = roles.trials or (roles.weights.type.name if roles.weights and options.counts else None)
        successes = bool(roles.trials) and not _are_shares(parts)
        target, whole = replace(target, trials=trials, successes=successes), bool(trials)
    elif not family.quadratic:
        whole = not _fractions(parts)[0]
    family = family if whole else choose_family(family.model, target, options, whole=False)

    def read(part: TypedPart) -> Floats:
        return checked_target(part.table, target, family, part.target, trials_of(target, part), part.used)

    return TargetReader(target, family, reader.notes, read)


def _is_binary(parts: Source[TypedPart]) -> bool:
    return parts.reduce(lambda part: bool(np.isin(part.target[part.used], (0, 1)).all()), min)


def _of_classes(
    parts: Source[TypedPart],
    form: Target,
    reader: Reader,
    codes: Callable[[TypedPart], Array],
    stored: pl.DataType,
    options: Options,
    labelled: tuple[str | None, ...] = (),
) -> TargetReader:
    """`reader` has the levels, and `codes` each row's place among them. The table holds the column as `stored`.

    `labelled` has the labels that a file gives the codes 0 and 1.
    """
    name, type, notes, levels = reader.type.name, form.type, reader.notes, reader.type.levels
    totals = parts.reduce(
        lambda part: np.bincount(codes(part)[part.used], _weights_used(part), len(levels)).astype(np.float64)
    )
    classes = tuple(level for level, total in zip(levels, totals, strict=True) if total)
    check_classes(name, classes)
    numeric = (type.kind == "number" and stored != pl.Boolean) or (stored.is_numeric() and stored != pl.Decimal)
    numeric = numeric and not pl.Series(classes).cast(pl.Float64, strict=False).has_nulls()
    notes = notes if classes == levels else without_examples(notes)
    type = replace(reader.type, levels=classes, missing=type.missing)
    target = replace(form, type=type, classes=classes, labels="number" if numeric else "text")
    if stored == pl.Boolean and set(classes) == {"False", "True"}:
        target = replace(target, labels="boolean")
    family = choose_family(options.implied_model or "logistic", target, options)
    if "order" in family.options:
        target = replace(target, classes=in_order(name, classes, options.order, stored == pl.Enum))
    elif len(classes) == 2:
        references = {key.strip().casefold(): level for key, level in (options.reference or {}).items()}
        asked = positive_beside(classes, name.casefold(), references) if options.positive is None else options.positive
        asked = labelled[1] if asked is None and set(labelled) == set(classes) else asked
        positive, said = _positive_class(name, classes, totals[totals > 0], numeric, asked)
        target, notes = replace(target, positive=positive), notes + said
    number_of = {label: number for number, label in enumerate(target.numbered)}
    numbers = np.array([number_of.get(level, 0) for level in levels], class_type(len(classes)))
    return TargetReader(target, family, notes, lambda part: numbers[codes(part)])


def _positive_class(
    name: str, classes: Sequence[str], totals: Floats, numeric: bool, asked: str | None
) -> tuple[str, tuple[Note, ...]]:
    """Return the class that was asked for, or plainly means yes, or else is the rarer, which a note then says."""
    if asked is not None:
        if (label := find_level(classes, asked)) is None:
            raise OptionError(f"--positive '{asked}' is not a class of {name}. Give '{classes[0]}' or '{classes[1]}'.")
        return label, ()
    if numeric:
        return "1" if "1" in classes and float(classes[0]) < 1 else max(classes, key=float), ()
    first, second = map(truth, classes)
    if first != second and (first or second):
        return classes[0 if first else 1], ()
    positive, other = classes if totals[0] < totals[1] else classes[::-1]
    why = "the rarer class" if totals[0] != totals[1] else "the later of two equally common classes"
    message = f"The model predicts '{positive}', {why} of {name}. --positive '{other}' turns every sign round."
    return positive, (Note("positive", (name,), message),)


def _weights_used(part: TypedPart) -> Floats | None:
    return None if part.weights is None else part.weights[part.used]


def _fractions(parts: Source[TypedPart]) -> Array:
    """Count the used rows whose target is no whole number, and those of them that lie between 0 and 1."""

    def count(part: TypedPart) -> Array:
        fractions = part.target[part.used & (part.target % 1 != 0)]
        return np.array([len(fractions), np.count_nonzero((fractions > 0) & (fractions < 1))])

    return parts.reduce(count)


def _are_shares(parts: Source[TypedPart]) -> bool:
    """Say whether a target beside trials is shares. It is if more of its values lie inside 0 to 1 than above it."""
    above = parts.reduce(lambda part: int(np.count_nonzero(part.used & (part.target > 1))))
    return bool(_fractions(parts)[1] > above)


def _few_values(part: TypedPart) -> tuple[Floats, int]:
    """The distinct values or, if they are many, enough to show that; and the number of rows."""
    values = part.target[part.used]
    distinct = np.unique(values[:1000])
    if 0 < len(distinct) <= _MOST_AMBIGUOUS and not ((values == distinct[0]) | (values == distinct[-1])).all():
        distinct = np.unique(values)
    return distinct[: MOST_CLASSES + 1], len(values)


def _is_quantity(name: str, parts: Source[TypedPart], options: Options) -> bool:
    """Say whether a column of numbers is fitted as numbers, and not as classes."""
    model = options.implied_model
    if model and (not family_for(model, 2) or (options.trials and family_for(model, 0))):
        return True
    distinct, rows = parts.reduce(_few_values, lambda a, b: (np.union1d(a[0], b[0])[: MOST_CLASSES + 1], a[1] + b[1]))
    if model:
        # Shares are never classes. Nor are many other fractions, which are then refused as shares out of range.
        fractions, shares = _fractions(parts) if family_for(model, 0) else (0, 0)
        if 2 * shares > fractions or (fractions and len(distinct) > _MOST_AMBIGUOUS):
            return True
        if len(distinct) > MOST_CLASSES:
            raise too_many_classes(name, f"over {MOST_CLASSES:,}")
        return False
    if len(distinct) == 1:
        raise DataError(
            f"{name} is {distinct[0]:g} in every row: with one class or value there is nothing to learn. "
            "Add rows with another value, or choose another target."
        )
    if 3 <= len(distinct) <= _MOST_AMBIGUOUS and rows >= _ROWS_A_CLASS * len(distinct) and (distinct % 1 == 0).all():
        raise OptionError(
            f"{name} has {len(distinct)} whole-number values ({listed((f'{v:g}' for v in distinct), 6)}), which may be "
            "classes or quantities. Say which: --model logistic for classes, --model ordinal for ratings, "
            "--model poisson for counts, or --model linear."
        )
    return len(distinct) != 2
