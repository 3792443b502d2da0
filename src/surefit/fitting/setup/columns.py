"""Which of a table's columns a fit uses, and in what role."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import filterfalse

from surefit.errors import DataError, OptionError
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.rows import Roles
from surefit.fitting.setup.series import unused_times, wants_series
from surefit.notes import listed
from surefit.tables import ColumnType, Table, TableParts, Wanted
from surefit.terms.effects import Effect, Variable
from surefit.terms.formula import Formula, names_in, parse_formula

MOST_LEVELS = 200_000  # The model file lists every level, and with more it takes seconds to open.


@dataclass(frozen=True)
class Choice:
    formula: Formula  # the model, however it was given
    named: frozenset[str]  # the features that the user asked for by name
    identifiers: tuple[str, ...]  # the columns that only identify rows
    spare: tuple[str, ...]  # those that are neither used nor excluded


def roles_of(table: TableParts, choice: Choice, options: Options) -> tuple[Roles, list[Effect]]:
    """Type the chosen columns. A column that stands both inside and outside C() is read as what it holds."""
    formula = choice.formula
    uses = [variable for effect in formula.effects for variable, _ in effect.factors]
    categorical = {v.column for v in uses} - {v.column for v in uses if v.role != "category"}
    categorical |= set(_resolved(table.top, options.categorical))
    names = list(dict.fromkeys(variable.column for variable in uses))
    weighing, time = options.weights or options.counts, options.time and table.top.resolve(options.time)
    others = [(weighing, False), (options.cluster, True), (time, False)]
    others += [(options.trials, False), (options.exposure, False), (options.offset, False)]
    wanted = [Wanted(name, name in categorical) for name in (formula.target.column, *names)]
    readers = iter(table.readers([*wanted, *(Wanted(table.top.resolve(name), text) for name, text in others if name)]))
    target, features = next(readers), {name: next(readers) for name in names}
    weights, cluster, clock, trials, exposure, offset = (next(readers) if name else None for name, _ in others)
    times = {clock.type.name: clock} if clock else unused_times(table, choice.spare) if wants_series(options) else {}
    effects = in_their_roles(formula.effects, [reader.type for reader in features.values()])
    return Roles(target, features, weights, cluster, times, time, trials, exposure, offset), effects


def _resolved(table: Table, names: Iterable[str]) -> Iterator[str]:
    """A name with commas is a list, unless the table has a column of just that name."""
    for name in names:
        pieces = [name] if table.find(name) is not None else [piece for piece in name.split(",") if piece.strip()]
        yield from map(table.resolve, pieces)


def choose_columns(parts: TableParts, options: Options) -> Choice:
    table = parts.top
    serving = (options.weights, options.counts, options.cluster, options.trials, options.exposure, options.offset)
    roles = [table.resolve(name) for name in serving if name]
    excluded, categorical = set(_resolved(table, options.exclude)), set(_resolved(table, options.categorical))

    def others(target: str) -> list[str]:
        taken = {target, *roles, *excluded}
        spare = (name for name in table.names if name not in taken)
        return [name for name in spare if name in categorical or not parts.is_identifier(name)]

    @cache
    def is_text(name: str) -> bool:
        return parts.readers([Wanted(name, name in categorical)])[0].type.kind == "category"

    if options.formula:
        formula = parse_formula(options.formula, table.resolve, others, is_text)
        named = set(map(table.resolve, names_in(options.formula)))
    else:
        target = table.resolve(options.target or "")
        names = others(target) if options.features is None else dict.fromkeys(_resolved(table, options.features))
        if target in names:
            raise OptionError(f"{target} is the target, so it cannot also be in --features.")
        formula = Formula(Variable(target), tuple(Effect.of(Variable(name)) for name in names), True)
        named = set() if options.features is None else set(names)
    target, used = formula.target.column, {column for effect in formula.effects for column in effect.columns}
    if target in (*roles, *excluded):
        raise OptionError(
            f"{target} is the target, so it cannot be excluded or serve as weights, clusters, trials or an offset."
        )
    if clash := sorted(used & excluded):
        raise OptionError(f"Both among the features and in --exclude: {listed(clash)}. Choose one or the other.")
    if idle := sorted(categorical - used - excluded - {target, *roles}):
        raise OptionError(f"In --categorical but not among the features: {listed(idle)}. Name them in both or neither.")
    if not formula.effects and not (formula.intercept and options.intercept):
        raise OptionError("The model has neither a feature nor an intercept. Give it one of them.")
    unused = list(filterfalse({target, *used, *roles}.__contains__, table.names))
    identifiers, spare = filter(parts.is_identifier, unused), (name for name in unused if name not in excluded)
    return Choice(formula, frozenset(named | categorical), tuple(identifiers), tuple(spare))


def check_levels(types: Iterable[ColumnType]) -> None:
    for type in types:
        if len(type.levels) > MOST_LEVELS:
            raise DataError(
                f"{type.name} has {len(type.levels):,} levels, and the limit is {MOST_LEVELS:,}. "
                "Leave it out with --exclude, or merge its rare levels."
            )


def in_their_roles(effects: Sequence[Effect], types: Sequence[ColumnType]) -> list[Effect]:
    """The effects, with each variable in the role that C() or its column's type gives it."""
    kinds = {type.name: type.kind for type in types}

    def in_role(variable: Variable, power: int) -> Effect:
        if kinds[variable.column] != "category":
            return Effect(((variable, power),))
        if variable.functions or variable.basis or power > 1:
            raise OptionError(
                f"The formula takes {Effect(((variable.whole, power),)).name()}, but {variable.column} is a category. "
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
