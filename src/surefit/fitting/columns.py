"""From a table and the user's options to a task: which columns, in what role, and which rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.core.arrays import Integers, Mask, frozen
from surefit.core.source import MemorySource
from surefit.errors import DataError, OptionError
from surefit.fitting.options import Options
from surefit.fitting.targets import read_target
from surefit.fitting.task import Task
from surefit.model.evaluation import read_weights, transformed
from surefit.notes import Note, counted, listed
from surefit.tables import MISSING, Column, ReadOptions, Table, read_table
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.formula import Formula, names_in, parse_formula

MOST_LEVELS = 200_000


def task_from_table(data: Any, options: Options, reading: ReadOptions) -> Task:
    if options.formula is None and options.target is None:
        raise OptionError("Say what to predict, with --target COLUMN or --formula.")
    named = names_in(options.formula) if options.formula else [options.target or ""]
    table = read_table(data, reading, expected=named, as_text=[*options.categorical, *filter(None, [options.cluster])])
    formula, identifiers = _formula(table, options)
    categorical = {*_resolved(table, options.categorical), *formula.categorical}
    name = formula.target.column
    truth = table.column(name, categorical=name in categorical)
    names = dict.fromkeys(column for effect in formula.effects for column in effect.columns)
    columns = _typed(table, list(names), categorical)
    effects = in_their_roles(formula.effects, columns)
    used, notes = _complete_rows({name: truth}, table.height, "with no")
    if options.missing == "drop":
        used, more = _complete_rows(columns, table.height, "with a missing value in", used)
        notes += more
    weights = None
    if weighting := options.weights or options.counts:
        weights = read_weights(table, weighting, used)
        if absent := int((used & (weights == 0)).sum()):
            notes.append(
                Note("dropped_rows", (weighting,), f"Left out {counted(absent, 'row')} whose {weighting} is 0.")
            )
        used &= weights > 0
    if not used.any():
        raise DataError(
            f"There are no rows left to fit. {' '.join(note.message for note in notes)} Check those columns."
        )
    target, values, target_notes = read_target(table, formula.target, truth, used, weights, options)
    for variable in dict.fromkeys(variable for effect in effects for variable, _ in effect.numbers):
        transformed(table, variable, columns[variable.column].values, used)
    unit = float(weights[used].mean()) if weights is not None and options.weights else 1.0
    groups = _clusters(table, options.cluster, used) if options.cluster else None
    dataset = Dataset(columns, Outcome(frozen(values), None if weights is None else frozen(weights / unit), groups))
    if not used.all():
        dataset = dataset.take(np.flatnonzero(used))
    if identifiers:
        message = f"Left out of the fit as identifying rows, and copied into predictions: {listed(identifiers)}."
        notes.append(Note("identifier", identifiers, f"{message} To use such a column, name it in --features."))
    notes = [
        *table.notes,
        *target_notes,
        *(note for column in columns.values() for note in column.notes),
        *notes,
    ]
    roles = {role: getattr(options, role) for role in ("weights", "counts", "cluster")}
    facts: dict[str, Any] = {"rows": {"read": table.rows_read, "used": dataset.rows}}
    facts |= {role: column and table.resolve(column) for role, column in roles.items()}
    features = TableFeatures(dataset, effects, formula.intercept and options.intercept)
    return Task(features, target, options, not options.weights, unit, identifiers, tuple(notes), facts)


def _resolved(table: Table, names: Iterable[str]) -> Iterator[str]:
    """A name with commas is a list, unless the table has a column of just that name."""
    for name in names:
        pieces = [name] if table.find(name) is not None else [piece for piece in name.split(",") if piece.strip()]
        yield from map(table.resolve, pieces)


def _formula(table: Table, options: Options) -> tuple[Formula, tuple[str, ...]]:
    """The model as a formula, however it was given, and the columns that only identify rows."""
    roles = [table.resolve(name) for name in (options.weights, options.counts, options.cluster) if name]
    excluded, categorical = set(_resolved(table, options.exclude)), set(_resolved(table, options.categorical))

    def others(target: str) -> list[str]:
        spare = (name for name in table.names if name not in {target, *roles, *excluded})
        return [name for name in spare if name in categorical or not table.is_identifier(name)]

    if options.formula:
        formula = parse_formula(options.formula, table.resolve, others)
    else:
        target = table.resolve(options.target or "")
        names = others(target) if options.features is None else dict.fromkeys(_resolved(table, options.features))
        if target in names:
            raise OptionError(f"{target} is the target, so it cannot also be in --features.")
        formula = Formula(Variable(target), tuple(Effect.of(Variable(name)) for name in names), True)
    target, used = formula.target.column, {column for effect in formula.effects for column in effect.columns}
    if target in (*roles, *excluded):
        raise OptionError(f"{target} is the target, so it cannot be excluded or serve as weights or clusters.")
    if clash := sorted(used & excluded):
        raise OptionError(f"Both among the features and in --exclude: {listed(clash)}. Choose one or the other.")
    if idle := sorted(categorical - used - excluded - {target, *roles}):
        raise OptionError(f"In --categorical but not among the features: {listed(idle)}. Name them in both or neither.")
    if not formula.effects and not (formula.intercept and options.intercept):
        raise OptionError("The model has neither a feature nor an intercept. Give it one of them.")
    unused = (name for name in table.names if name not in {target, *used, *roles})
    return formula, tuple(name for name in unused if table.is_identifier(name))


def _typed(table: Table, names: list[str], categorical: set[str]) -> dict[str, Column]:
    def typed(name: str) -> list[Column | DataError]:
        try:
            return [table.column(name, categorical=name in categorical)]
        except DataError as error:
            return [error]

    columns = {}
    # The columns are read side by side, and the first one's fault is reported whichever thread met it.
    for name, found in zip(names, MemorySource.of(names).reduce(typed) if names else (), strict=True):
        if isinstance(found, DataError):
            raise found
        columns[name] = found
    return columns


def in_their_roles(effects: Sequence[Effect], columns: Mapping[str, Column]) -> list[Effect]:
    """The effects, with each variable in the role that its column's type gives it."""
    for name, column in columns.items():
        if len(column.type.levels) > MOST_LEVELS:
            raise DataError(
                f"{name} has {len(column.type.levels):,} levels, and the limit is {MOST_LEVELS:,}. "
                "Leave it out with --exclude, or merge its rare levels."
            )

    def in_role(variable: Variable, power: int) -> Effect:
        if columns[variable.column].type.kind != "category":
            return Effect(((variable, power),))
        if variable.functions or power > 1:
            raise OptionError(
                f"The formula takes {Effect(((variable, power),)).name()}, but {variable.column} is a category. "
                "Use it as it is."
            )
        return Effect.of(replace(variable, role="category"))

    settled = []
    for effect in effects:
        product = in_role(*effect.factors[0])
        for factor in effect.factors[1:]:
            product *= in_role(*factor)
        settled.append(product)
    return list(dict.fromkeys(settled))


def _absent(column: Column) -> Mask:
    return column.values == MISSING if column.type.kind == "category" else np.isnan(column.values)


def _complete_rows(
    columns: dict[str, Column], height: int, reason: str, used: Mask | None = None
) -> tuple[Mask, list[Note]]:
    used = np.ones(height, bool) if used is None else used
    complete, names = used.copy(), []
    for name, column in columns.items():
        if (absent := _absent(column) & used).any():
            complete &= ~absent
            names.append(name)
    message = f"Left out {counted(int(used.sum() - complete.sum()), 'row')} {reason} {listed(names)}."
    return complete, [Note("dropped_rows", tuple(names), message)] if names else []


def _clusters(table: Table, name: str, used: Mask) -> Integers:
    column = table.column(name, categorical=True)
    if (absent := _absent(column) & used).any():
        raise DataError(f"In {table.where(int(absent.argmax()))}, {name} is missing. Give every row a cluster.")
    present = np.bincount(column.values[used], minlength=len(column.type.levels))
    if np.count_nonzero(present) < 2:
        raise DataError(f"--cluster needs two clusters or more, and {name} has one. Name another column.")
    return (np.cumsum(present > 0) - 1)[column.values]
