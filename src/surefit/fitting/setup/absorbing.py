"""Which categories are absorbed: those that the user names, any with too many levels to be terms, and matched sets."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import TYPE_CHECKING

from surefit.core.block import COSTLY_SIDE
from surefit.core.sources.source import Source
from surefit.errors import OptionError
from surefit.families import Family
from surefit.fitting.setup.options import Options
from surefit.notes import Note, listed
from surefit.response import Response
from surefit.solvers.descent import Settings
from surefit.tables import ColumnType
from surefit.terms.effects import Effect

if TYPE_CHECKING:
    from surefit.terms.formula import Formula

_UNREADABLE = 50  # levels. Beside a category that must be absorbed, one with more is too, since nobody reads them.

# A logistic fit with an effect for every T rows overstates slopes by about 1/T, which past this is under 3%.
MOST_MATCHED = 30
# Levels that are terms are many, and so are matched sets, from this number on and from T²/2. Fewer or larger ones are
# more likely of interest themselves.
_FEWEST_SETS = 10


def can_condition(family: Family, options: Options) -> bool:
    """Say whether the model has a conditional likelihood, and is for effects that need one."""
    logistic = family.absorbs and family.of_probability and family.dispersion != "unknown"
    return logistic and options.goal == "explain" and not options.weights


def are_small_sets(levels: int, rows: float) -> bool:
    """Say whether a term of so many levels in so many rows is of matched sets, whose effects would bias a slope."""
    return rows <= MOST_MATCHED * levels and levels >= max((rows / levels) ** 2 / 2, _FEWEST_SETS)


def with_absorbed(
    formula: "Formula", types: Mapping[str, ColumnType], family: Family, options: Options, responses: Source[Response]
) -> tuple["Formula", list[Note]]:
    """Return the formula with all that is absorbed, and a note on any that the user did not ask for."""
    if obstacle := _obstacle(formula, family, options):
        if formula.absorbed:
            raise OptionError(obstacle)
        return formula, []
    if not formula.absorbed and all(len(type.levels) < _FEWEST_SETS for type in types.values()):
        return formula, []
    uses = Counter(variable for effect in (*formula.effects, *formula.absorbed) for variable in effect.categories)
    chooses = options.absorb is None and (options.goal == "explain" or formula.absorbed)
    sizes = {
        effect: len(types[variable.column].levels)
        for effect in (*formula.absorbed, *(formula.effects if chooses else ()))
        for variable in effect.categories
        if effect.degree == uses[variable] == 1 and not variable.expression and variable.name not in formula.references
    }
    whole = {effect: size for effect, size in sizes.items() if not types[effect.columns[0]].pool}
    if whole and can_condition(family, options) and (matched := _as_matched(formula, whole, responses)):
        return matched, []
    sizes = {effect: size for effect, size in sizes.items() if effect not in formula.absorbed}
    if max(sizes.values(), default=0) <= COSTLY_SIDE:
        return formula, []
    large = [effect for effect, size in sizes.items() if size > _UNREADABLE]
    message = (
        f"The levels of {listed(f'{effect.name()} ({sizes[effect]:,})' for effect in large)} were absorbed: "
        "the model has an effect for each, but lists and tests none. "
        "--absorb none makes them terms, which is far slower."
    )
    kept = tuple(effect for effect in formula.effects if effect not in large)
    note = Note("many_levels", tuple(effect.columns[0] for effect in large), message)
    return replace(formula, effects=kept, absorbed=(*formula.absorbed, *large)), [note]


def _as_matched(formula: "Formula", sizes: Mapping[Effect, int], responses: Source[Response]) -> "Formula | None":
    """Return the formula with a category of small levels as its one absorbed effect, if it has one.

    The likelihood can be conditioned on one category only, so any other that is absorbed becomes terms.
    """
    sets = max(sizes, key=sizes.__getitem__)
    rows, others = responses.reduce(Response.total), [effect for effect in formula.absorbed if effect != sets]
    small = rows <= MOST_MATCHED * sizes[sets] if sets in formula.absorbed else are_small_sets(sizes[sets], rows)
    if not small or any(sizes.get(effect, inf) > _UNREADABLE for effect in others):
        return None
    return replace(formula, effects=(*(each for each in formula.effects if each != sets), *others), absorbed=(sets,))


def _obstacle(formula: "Formula", family: Family, options: Options) -> str | None:
    if not family.absorbs:
        return (
            "Effects are absorbed in linear and Poisson models, and logistic ones of two classes or of trials. Use C()."
        )
    others = {
        "--l1 or --l2": options.penalised,
        "--firth": options.firth,
        "--select": options.select,
        "--degree auto": options.degree == "auto",
        "--solver, --max-iter or --tol": options.settings != Settings(),
        "no intercept": not (formula.intercept and options.intercept),
    }
    given = [name for name, is_given in others.items() if is_given]
    return f"Absorbed effects cannot go with {given[0]}. Leave that out, or use C()." if given else None
