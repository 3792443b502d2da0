"""Which of a table's columns a fit uses, and in what role."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import filterfalse
from math import inf

from surefit.errors import DataError, OptionError
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.rows import Roles
from surefit.fitting.setup.unused import possible_times
from surefit.model.checks import outcome_reader
from surefit.model.target import Target
from surefit.notes import listed
from surefit.records import record
from surefit.tables import Column, ColumnType, Reader, Table, TableParts, Wanted
from surefit.tables.meaning.cells import Role
from surefit.terms.effects import Effect, Variable
from surefit.terms.expressions import Expression
from surefit.terms.formula import Expansion, Formula, columns_apart
from surefit.terms.grammar import Syntax
from surefit.terms.offsets import Offset
from surefit.terms.roles import in_their_roles, typed

MOST_LEVELS = 200_000  # The model file lists every level, and with more it takes seconds to open.


@record
class Choice:
    formula: Formula  # the model, however it was given
    identifiers: tuple[str, ...]  # the columns that only identify rows
    spare: tuple[str, ...]  # those that are neither used nor excluded
    passed_over: tuple[str, ...]  # the identifiers that would otherwise have been features


def roles_of(
    table: TableParts, choice: Choice, options: Options, unused: Mapping[str, Column]
) -> tuple[Roles, Formula]:
    """Type the chosen columns, and the formula by them.

    One that is both inside and outside C() is read as what it holds. `unused` has the first rows of other columns.
    """
    formula, top, uses = choice.formula, table.top, choice.formula.variables
    as_levels = {v.column for v in uses if v.role == "category" and not v.expression}
    categorical = as_levels - {column for v in uses if v.role != "category" or v.expression for column in v.columns}
    categorical |= {
        *_resolved(top, options.categorical),
        *formula.references.keys() - as_levels - {*formula.target.columns},
    }
    time = options.time and top.resolve(options.time)
    categorical -= as_levels & {time}
    weighing, trials = (name and top.resolve(name) for name in (options.weights or options.counts, options.trials))
    features, clusters = dict.fromkeys(column for v in uses for column in v.columns), _clusters(top, options)
    amounts = dict.fromkeys(filter(None, [trials, *(each.columns[0] for each in formula.offsets)]))
    keys = {*clusters, *(column for effect in formula.absorbed for column in effect.columns)}
    roles_by_name: dict[str, Role] = {
        name: "target" if name in formula.target.columns else "key" for name in (*keys, *formula.target.columns)
    }

    def as_used(name: str, as_category: bool = False) -> Wanted:
        return Wanted(name, as_category or name in categorical, role=roles_by_name.get(name, "feature"))

    wanted = [*map(as_used, (*formula.target.columns, *features)), *(as_used(name, True) for name in clusters)]
    wanted += map(Wanted, filter(None, [weighing, time, *amounts]))
    # A column is read once, however many roles it has.
    readers = dict(zip(distinct := list(dict.fromkeys(wanted)), table.readers(distinct), strict=True))
    sources, of_features = (
        {name: readers[as_used(name)] for name in names} for names in (formula.target.columns, features)
    )
    types, absorbs = [reader.type for reader in of_features.values()], bool(formula.absorbed)
    units = inf if absorbs or as_levels - categorical else max((len(type.levels) + 1 for type in types), default=1)
    times = {time: readers[Wanted(time)]} if time else possible_times(table, unused, absorbs, units)
    absorbed = in_their_roles(formula.absorbed, types)
    effects = [effect for effect in in_their_roles(formula.effects, types) if effect not in absorbed]
    reader, target = _target(formula.target, sources)
    roles = Roles(
        reader,
        target,
        of_features,
        readers[Wanted(weighing)] if weighing else None,
        [readers[as_used(name, True)] for name in clusters],
        times,
        time,
        {name: readers[Wanted(name)] for name in amounts},
        trials,
        tuple(_offset(each, readers[Wanted(each.columns[0])].type) for each in formula.offsets),
    )
    return roles, replace(formula, effects=tuple(effects), absorbed=tuple(absorbed))


def _target(whole: Expression, sources: Mapping[str, Reader]) -> tuple[Reader, Target]:
    if whole.operator != "column":
        whole = typed(whole, {name: reader.type for name, reader in sources.items()})
    outcome, transform = whole.as_target()
    if outcome.operator == "column":
        return sources[outcome.text], Target(sources[outcome.text].type, transform)
    reader, types = outcome_reader(outcome, list(sources.values())), tuple(each.type for each in sources.values())
    return reader, Target(reader.type, transform, outcome=outcome, sources=types)


def _offset(expression: Expression, type: ColumnType) -> Offset:
    """The log of a column is an exposure, of which there may be none."""
    column = Expression.column(type.name)
    if expression in (column, Expression("log", (column,))):
        return Offset(type, logged=expression != column)
    return Offset(type, False, expression=typed(expression, {type.name: type}))


def _clusters(table: Table, options: Options) -> list[str]:
    if len(names := list(dict.fromkeys(_resolved(table, options.clusters)))) > 2:
        raise OptionError(f"--cluster takes one column or two, not {listed(names)}.")
    return names


def _resolved(table: Table, names: Iterable[str]) -> Iterator[str]:
    """A name with commas is a list, unless the table has a column of just that name."""
    for name in names:
        pieces = [name] if table.find(name) is not None else [piece for piece in name.split(",") if piece.strip()]
        yield from map(table.resolve, pieces)


def choose_columns(parts: TableParts, syntax: Syntax | None, options: Options) -> Choice:
    table = parts.top
    excluded, categorical = set(_resolved(table, options.exclude)), set(_resolved(table, options.categorical))
    offsets = [Expression("log", (Expression.column(table.resolve(options.exposure)),))] if options.exposure else []
    offsets += [Expression.column(table.resolve(options.offset))] if options.offset else []
    named_absorbed = () if options.absorb == ("none",) and not table.find("none") else options.absorb or ()
    absorbed = [Effect.of(Variable(name, "category")) for name in _resolved(table, named_absorbed)]
    roles = [table.resolve(name) for name in (options.weights, options.counts, options.trials) if name]
    roles += [*_clusters(table, options), *columns_apart(offsets, absorbed)]
    offered: set[str] = set()

    def others(of_formula: Sequence[str]) -> list[str]:
        taken = {*of_formula, *roles, *excluded}
        offered.update(spare := [name for name in table.names if name not in taken])
        return [name for name in spare if name in categorical or not parts.is_identifier(name)]

    def is_text(name: str) -> bool:
        return parts.readers([Wanted(name, name in categorical)])[0].type.kind == "category"

    if syntax:
        formula = Expansion(syntax, table.resolve, others, cache(is_text)).formula
        roles += columns_apart(formula.offsets, formula.absorbed)
    else:
        target = table.resolve(options.target or "")
        names = others([target]) if options.features is None else dict.fromkeys(_resolved(table, options.features))
        if target in names:
            raise OptionError(f"{target} is the target, so it cannot also be in --features.")
        effects, named = tuple(Effect.of(Variable(name)) for name in names), () if options.features is None else names
        formula = Formula(Expression.column(target), effects, True, named=frozenset(named))
    references = {table.find(name) or name: level for name, level in (options.reference or {}).items()}
    formula = replace(
        formula,
        offsets=(*offsets, *formula.offsets),
        absorbed=(*absorbed, *formula.absorbed),
        references={**formula.references, **references},
        named=formula.named.union(categorical, references, *(each.columns for each in absorbed)),
    )
    targets = formula.target.columns
    used = {column for each in (*formula.effects, *formula.absorbed) for column in each.columns}
    if len(targets) == 1 and (target := targets[0]) in (*roles, *excluded):
        raise OptionError(
            f"{target} is the target, so it cannot be excluded or serve as weights, clusters, trials or an offset."
        )
    if clash := sorted(used & excluded):
        raise OptionError(f"Both among the features and in --exclude: {listed(clash)}. Choose one or the other.")
    if idle := sorted(categorical - used - excluded - {*targets, *roles}):
        raise OptionError(f"In --categorical but not among the features: {listed(idle)}. Name them in both or neither.")
    if not formula.effects and not (formula.intercept and options.intercept):
        raise OptionError("The model has neither a feature nor an intercept. Give it one of them.")
    unused = list(filterfalse({*targets, *used, *roles}.__contains__, table.names))
    identifiers, spare = tuple(filter(parts.is_identifier, unused)), (name for name in unused if name not in excluded)
    return Choice(formula, identifiers, tuple(spare), tuple(filter(offered.__contains__, identifiers)))


def check_levels(types: Iterable[ColumnType]) -> None:
    for type in types:
        if len(type.levels) > MOST_LEVELS:
            raise DataError(
                f"{type.name} has {len(type.levels):,} levels, and the limit is {MOST_LEVELS:,}. "
                "Leave it out with --exclude, or merge its rare levels."
            )
