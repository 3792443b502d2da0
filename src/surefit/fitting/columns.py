"""From a table and the user's options to a task: which columns, and in what role."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.core.arrays import frozen
from surefit.core.design import load_kernels_meanwhile
from surefit.core.source import MemorySource
from surefit.errors import DataError, OptionError
from surefit.fitting.options import Options
from surefit.fitting.rows import clusters, usable_rows
from surefit.fitting.targets import read_target
from surefit.fitting.task import Task
from surefit.model.evaluation import transformed
from surefit.notes import Note, listed
from surefit.tables import Column, ReadOptions, Table, input_paths, read_table
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.formula import Formula, names_in, parse_formula

MOST_LEVELS = 200_000
_LARGE_BYTES = 100_000_000


def task_from_table(data: Any, options: Options, reading: ReadOptions) -> Task:
    table = _read(data, options, reading)
    formula, identifiers = _formula(table, options)
    categorical = {*_resolved(table, options.categorical), *formula.categorical}
    truth = table.column(formula.target.column, categorical=formula.target.column in categorical)
    names = dict.fromkeys(column for effect in formula.effects for column in effect.columns)
    columns = _typed(table, list(names), categorical)
    effects = in_their_roles(formula.effects, columns)
    used, weights, row_notes = usable_rows(table, truth, columns, options)
    target, values, target_notes = read_target(table, formula.target, truth, used, weights, options)
    for variable in dict.fromkeys(variable for effect in effects for variable, _ in effect.numbers):
        transformed(table, variable, columns[variable.column].values, used)
    unit = float(weights[used].mean()) if weights is not None and options.weights else 1.0
    groups = clusters(table, options.cluster, used) if options.cluster else None
    dataset = Dataset(columns, Outcome(frozen(values), None if weights is None else frozen(weights / unit), groups))
    if not used.all():
        dataset = dataset.take(np.flatnonzero(used))
    notes = [*table.notes, *target_notes, *(note for column in columns.values() for note in column.notes), *row_notes]
    if identifiers:
        message = f"Left out of the fit as identifying rows, and copied into predictions: {listed(identifiers)}."
        notes.append(Note("identifier", identifiers, f"{message} To use such a column, name it in --features."))
    roles = {role: getattr(options, role) for role in ("weights", "counts", "cluster")}
    facts: dict[str, Any] = {"rows": {"read": table.rows_read, "used": dataset.rows}}
    facts |= {role: column and table.resolve(column) for role, column in roles.items()}
    features = TableFeatures(dataset, effects, formula.intercept and options.intercept)
    return Task(features, target, options, not options.weights, unit, identifiers, tuple(notes), facts)


def _read(data: Any, options: Options, reading: ReadOptions) -> Table:
    if options.formula is None and options.target is None:
        raise OptionError("Say what to predict, with --target COLUMN or --formula.")
    named = names_in(options.formula) if options.formula else [options.target or ""]
    if sum(path.stat().st_size for path in input_paths(data) if path.is_file()) > _LARGE_BYTES:
        load_kernels_meanwhile()
    return read_table(data, reading, expected=named, as_text=[*options.categorical, *filter(None, [options.cluster])])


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
