"""Which categories are absorbed: those that the user names, and any with too many levels to be terms."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from surefit.core.block import COSTLY_SIDE
from surefit.errors import OptionError
from surefit.families import Family
from surefit.fitting.setup.options import Options
from surefit.notes import Note, listed
from surefit.solvers.choice import Settings
from surefit.tables import ColumnType
from surefit.terms.formula import Formula

_UNREADABLE = 50  # levels. Beside a category that must be absorbed, one with more is too, since nobody reads them.


def with_absorbed(
    formula: Formula, types: Mapping[str, ColumnType], family: Family, options: Options
) -> tuple[Formula, list[Note]]:
    """Return the formula with all that is absorbed, and a note on any that the user did not ask for."""
    if obstacle := _obstacle(formula, family, options):
        if formula.absorbed:
            raise OptionError(obstacle)
        return formula, []
    if options.absorb is not None or not (options.goal == "explain" or formula.absorbed):
        return formula, []
    uses = Counter(variable for effect in formula.effects for variable in effect.categories)
    sizes = {
        effect: len(types[variable.column].levels)
        for effect in formula.effects
        for variable in effect.categories
        if effect.degree == uses[variable] == 1 and not variable.expression and variable.name not in formula.references
    }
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


def _obstacle(formula: Formula, family: Family, options: Options) -> str | None:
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
