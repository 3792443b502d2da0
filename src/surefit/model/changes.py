"""The changes to a row whose average effects a model has: a unit more of a number, or one value in place of another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Mask
from surefit.model.records import STATUSES
from surefit.model.result import Result
from surefit.tables import MISSING
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Variable
from surefit.terms.encoding import Chunk
from surefit.terms.inputs import Number, level_values
from surefit.terms.layout import Slots
from surefit.terms.level_names import natural_order


@dataclass(frozen=True)
class Change:
    column: str
    slots: Sequence[Slots]  # the effects that it alters
    terms: Sequence[str]  # the name of its slope, or of each value but the first
    values: Sequence[float] = ()  # of which the first is the reference; none for a slope
    variable: Variable | None = None  # if that is changed, and not the column itself
    levels: Sequence[int] = ()  # the values' places, if they are a category's
    names: Sequence[str] = ()  # and what those are called

    @property
    def linear_term(self) -> int | None:
        """The one term of a column that enters the model just as it is, so that its coefficient is its slope in η."""
        plain = len(self.slots) == 1 and self.slots[0].effect.factors == ((Variable(self.column), 1),)
        return int(self.slots[0].terms) if plain and not self.values else None

    def involved(self, at: int, terms: int) -> Mask:
        """Return the terms whose coefficients enter directly into the effect that is named `self.terms[at]`."""
        marks, category = np.zeros(terms, bool), self.variable or Variable(self.column, "category")
        for slots in self.slots:
            if self.levels and category in slots.effect.categories:
                compared = [self.levels[0], self.levels[at + 1]]
                marks[slots.terms.take(compared, slots.effect.categories.index(category))] = True
            elif all(variable.role != "missing" for variable, _ in slots.effect.factors):
                marks[slots.terms] = True
        return marks


def changes_of(result: Result, column: str) -> Iterator[Change]:
    """Yield the change of a column itself, and of each step function of it, which has no slope in the column."""
    encoding, known = result.encoding.explicit, result.encoding.inputs[column]
    slots = encoding.by_column.get(column, [])
    if _is_absorbed(result, slots):
        return
    variables = dict.fromkeys(variable for each in slots for variable, _ in each.effect.factors)
    if isinstance(known, Number) and any(variable.has_slope_in(column) for variable in variables):
        yield Change(column, slots, [column], (0.0, 1.0) if known.flag else ())
    absorbed = {variable for effect in result.encoding.absorbed for variable in effect.categories}
    for variable in (each for each in variables if each.column == column and each not in absorbed):
        own = [each for each in slots if variable in dict(each.effect.factors)]
        if variable.role == "category":
            yield _of_levels(result, variable, own if variable.expression else slots)
        elif variable.expression and variable.expression.steps and not variable.basis:
            yield Change(column, own, [variable.name], (0.0, 1.0) if variable.is_flag else (), variable)


def _is_absorbed(result: Result, slots: Sequence[Slots]) -> bool:
    """Say whether absorbed effects may hold part of a column's own, so that its other terms do not show the whole."""
    if not result.encoding.absorbed:
        return False
    estimated = (result.estimates.shown & (result.estimates.status == 0))[0]
    alone = [each for each in slots if len(each.effect.factors) == 1]
    return not alone or not all(estimated[each.terms].any() for each in alone)


def _of_levels(result: Result, variable: Variable, slots: Sequence[Slots]) -> Change:
    category, name = result.encoding.category(variable), variable.name
    asked = ((result.facts.options or {}).get("reference") or {}).get(name)
    references = [*(each.reference for each in result.facts.categories if each.name == name), asked, category.levels[0]]
    first = category.levels.index(next(level for level in references if level in category.levels))
    places = [first, *(place for place in natural_order(category.levels) if place != first)]
    names = [category.levels[place] for place in places]
    terms = [f"{name}[{level}]" for level in names[1:]]
    if variable.expression:
        return Change(variable.column, slots, terms, places, variable, places, names)
    numeric = category.type.kind != "category"
    values = level_values(category.type).tolist() if numeric else range(len(category.type.levels))
    codes, absent = dict(zip(category.type.levels, values, strict=True)), np.nan if numeric else MISSING
    return Change(variable.column, slots, terms, [codes.get(level, absent) for level in names], None, places, names)


def certain_rows(result: Result, data: Dataset) -> dict[tuple[str, ...], Mask]:
    """Return the rows that a separated level or flag makes certain, and no other change moves, by its columns.

    Among three classes or more there are none, since a level rules out only some classes.
    """
    encoding, separated = result.encoding, np.zeros(result.encoding.layout.terms, bool)
    status = result.estimates.status[0] * (not result.family.by_class)
    separated[: len(status)] = status == STATUSES.index("separated")
    for slots, absorbed in zip(encoding.absorbed_slots, result.facts.absorbed, strict=True):
        separated[slots.terms.ravel()[list(absorbed.certain)]] = True
    found, chunk = dict[tuple[str, ...], Mask](), Chunk(encoding, data, scoring=True)
    for slots in encoding.layout.slots if separated[1:].any() and not separated[0] else ():
        effect, marks = slots.effect, separated[slots.terms]
        known = encoding.inputs[effect.columns[0]]
        flag = effect.degree == 1 and (effect.factors[0][0].is_flag or (isinstance(known, Number) and known.flag))
        if marks.any() and not effect.numbers:
            found[effect.columns] = found.get(effect.columns, False) | chunk.at_levels(slots, separated)
        elif marks.any() and flag:
            found[effect.columns] = found.get(effect.columns, False) | (chunk.product(effect) != 0)
    return found
