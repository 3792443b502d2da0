"""From a table and the user's options to a task: which columns, and in what role."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.core.arrays import frozen
from surefit.core.design import load_kernels_meanwhile
from surefit.core.sources.parts import Parts
from surefit.errors import DataError, OptionError
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.rows import Roles, TypedPart, UsedRows
from surefit.fitting.setup.targets import read_target
from surefit.fitting.setup.task import Task
from surefit.notes import Note, listed
from surefit.tables import ColumnType, ReadOptions, Table, TableParts, Wanted, input_paths, read_parts
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import TableFeatures
from surefit.terms.formula import Formula, names_in, parse_formula

MOST_LEVELS = 200_000
_LARGE_BYTES = 100_000_000


def task_from_table(data: Any, options: Options, reading: ReadOptions) -> Task:
    table = _read(data, options, reading)
    formula, identifiers = _formula(table, options)
    roles, effects = _roles(table, formula, options)
    parts = table.only(roles.names).map(roles.read).keep()
    used = UsedRows.of(parts, roles)
    target = read_target(table, parts, formula.target, roles.target, options)
    unit = used.weight / sum(used.by_part) if options.weights else 1.0

    def dataset(part: TypedPart) -> Dataset:
        weights = None if part.weights is None else frozen(part.weights / unit)
        groups = None if used.cluster_numbers is None else used.cluster_numbers[part.clusters]
        whole = Dataset(part.features, Outcome(frozen(target.read(part)), weights, groups))
        return whole if part.used.all() else whole.take(np.flatnonzero(part.used))

    rows = Parts.of(parts.map(dataset).keep(), used.by_part)
    readers = roles.features.values()
    notes = [*table.notes, *target.notes, *(note for reader in readers for note in reader.notes), *used.notes]
    if identifiers:
        message = f"Left out of the fit as identifying rows, and copied into predictions: {listed(identifiers)}."
        notes.append(Note("identifier", identifiers, f"{message} To use such a column, name it among the features."))
    named = {role: getattr(options, role) for role in ("weights", "counts", "cluster")}
    facts: dict[str, Any] = {"rows": {"read": table.rows_read, "used": rows.rows}}
    facts |= {role: column and table.top.resolve(column) for role, column in named.items()}
    features = TableFeatures(rows, [each.type for each in readers], effects, formula.intercept and options.intercept)
    return Task(features, target.target, options, not options.weights, unit, identifiers, tuple(notes), facts)


def _read(data: Any, options: Options, reading: ReadOptions) -> TableParts:
    if options.formula is None and options.target is None:
        raise OptionError("Say what to predict, with --target COLUMN or --formula.")
    named = names_in(options.formula) if options.formula else [options.target or ""]
    if sum(path.stat().st_size for path in input_paths(data) if path.is_file()) > _LARGE_BYTES:
        load_kernels_meanwhile()
    return read_parts(data, reading, expected=named, as_text=[*options.categorical, *filter(None, [options.cluster])])


def _roles(table: TableParts, formula: Formula, options: Options) -> tuple[Roles, list[Effect]]:
    categorical = {*_resolved(table.top, options.categorical), *formula.categorical}
    names = list(dict.fromkeys(column for effect in formula.effects for column in effect.columns))
    weighing = options.weights or options.counts
    wanted = [Wanted(name, name in categorical) for name in (formula.target.column, *names)]
    wanted += [
        Wanted(table.top.resolve(name), own) for name, own in ((weighing, False), (options.cluster, True)) if name
    ]
    readers = iter(table.readers(wanted))
    target, features = next(readers), {name: next(readers) for name in names}
    weights, cluster = (next(readers) if name else None for name in (weighing, options.cluster))
    effects = in_their_roles(formula.effects, [reader.type for reader in features.values()])
    variables = dict.fromkeys(variable for effect in effects for variable, _ in effect.numbers if variable.functions)
    return Roles(target, features, weights, cluster, list(variables), options.missing == "drop"), effects


def _resolved(table: Table, names: Iterable[str]) -> Iterator[str]:
    """A name with commas is a list, unless the table has a column of just that name."""
    for name in names:
        pieces = [name] if table.find(name) is not None else [piece for piece in name.split(",") if piece.strip()]
        yield from map(table.resolve, pieces)


def _formula(parts: TableParts, options: Options) -> tuple[Formula, tuple[str, ...]]:
    """The model as a formula, however it was given, and the columns that only identify rows."""
    table = parts.top
    roles = [table.resolve(name) for name in (options.weights, options.counts, options.cluster) if name]
    excluded, categorical = set(_resolved(table, options.exclude)), set(_resolved(table, options.categorical))

    def others(target: str) -> list[str]:
        spare = (name for name in table.names if name not in {target, *roles, *excluded})
        return [name for name in spare if name in categorical or not parts.is_identifier(name)]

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
    return formula, tuple(name for name in unused if parts.is_identifier(name))


def in_their_roles(effects: Sequence[Effect], types: Sequence[ColumnType]) -> list[Effect]:
    """The effects, with each variable in the role that its column's type gives it."""
    kinds = {type.name: type.kind for type in types}
    for type in types:
        if len(type.levels) > MOST_LEVELS:
            raise DataError(
                f"{type.name} has {len(type.levels):,} levels, and the limit is {MOST_LEVELS:,}. "
                "Leave it out with --exclude, or merge its rare levels."
            )

    def in_role(variable: Variable, power: int) -> Effect:
        if kinds[variable.column] != "category":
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
