"""Where each effect's terms stand in the design matrix, and what they are called."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from surefit.arrays import Integers, Mask
from surefit.core.columns import Columns
from surefit.errors import OptionError
from surefit.records import cached_property, record
from surefit.terms.effects import Effect, Term, Variable

if TYPE_CHECKING:
    from surefit.terms.occurring import Occurring

MOST_TERMS = 1_000_000  # Their names alone then take seconds to list.


@record
class Slots:
    effect: Effect
    terms: Integers  # with an axis for each category
    levels: tuple[tuple[str, ...], ...]
    # An absorbed effect of several categories has a term only for the combinations that occur, along one axis. Their
    # codes are those in the grid for scoring.
    cells: "Occurring | None" = None

    def width(self, scoring: bool) -> int:
        """Return the number of its terms. For `scoring`, each category has one more level, for the unseen."""
        return prod(size + scoring for size in self.terms.shape)


class Layout(Columns):
    """After the intercept come the numeric terms, and then those of categories."""

    has_smooths = False

    def __init__(
        self,
        effects: Sequence[Effect],
        levels: Mapping[Variable, tuple[str, ...]],
        intercept: bool,
        asked: Mapping[str, str],
        most_terms: int = MOST_TERMS,
        cells: Mapping[Effect, "Occurring"] | None = None,
    ) -> None:
        """`asked` has the reference levels that the user chose, by their categories' names."""
        self._effects, self._levels_of, self.intercept, self._asked = effects, levels, intercept, asked
        self.dense = sum(not effect.categories for effect in effects)
        self.has_smooths = any(effect.penalised for effect in effects)
        self._cells, self.has_categories = cells or {}, self.dense < len(effects)
        sizes = [prod(self._shape(effect)) for effect in effects]
        self.terms = 1 + sum(sizes)
        if self.terms > most_terms:
            largest = effects[sizes.index(max(sizes))]
            raise OptionError(
                f"The model would have {self.terms:,} terms, {max(sizes):,} of them from {largest.name()}, "
                f"and the limit is {most_terms:,}. Leave that out with --exclude, or merge its rare levels."
            )

    def _levels(self, effect: Effect) -> tuple[tuple[str, ...], ...]:
        return tuple(self._levels_of[variable] for variable in effect.categories)

    def _shape(self, effect: Effect) -> tuple[int, ...]:
        cells = self._cells.get(effect) if self._cells else None
        return (len(cells.codes),) if cells else tuple(map(len, self._levels(effect)))

    @cached_property
    def slots(self) -> list[Slots]:
        """In the user's order."""
        slots, free = [], [1, 1 + self.dense]
        for effect in self._effects:
            levels = self._levels(effect)
            shape, part = self._shape(effect), bool(levels)
            slots.append(
                Slots(effect, free[part] + np.arange(prod(shape)).reshape(shape), levels, self._cells.get(effect))
            )
            free[part] += prod(shape)
        return slots

    @cached_property
    def categorical(self) -> list[Slots]:
        return [slots for slots in self.slots if slots.levels]

    @cached_property
    def wholes(self) -> list[Slots]:
        """The slots, with those of a basis as one, whose terms have another axis. Tests and selection take these."""
        groups: dict[Effect, list[Slots]] = {}
        for slots in self.slots:
            groups.setdefault(slots.effect.whole, []).append(slots)
        return [
            group[0]
            if effect is group[0].effect
            else Slots(effect, np.array([each.terms for each in group]), group[0].levels)
            for effect, group in groups.items()
        ]

    @property
    def by_term(self) -> list[Slots]:
        """In the order of their terms."""
        return [*(slots for slots in self.slots if not slots.levels), *self.categorical]

    @cached_property
    def order(self) -> Integers:
        """All terms in the user's order, in which the later of two collinear terms gives way.

        So a reference level that was asked for comes last, in case absorbed effects make one of the levels needless.
        """

        def places(variable: Variable, levels: tuple[str, ...]) -> Integers:
            asked = self._asked.get(variable.name)
            return np.argsort(np.array(levels, object) == asked, kind="stable") if asked else np.arange(len(levels))

        ordered = (
            s.terms[np.ix_(*map(places, s.effect.categories, s.levels))] if self._asked else s.terms for s in self.slots
        )
        return np.concatenate([[0], *(terms.ravel() for terms in ordered)])

    @cached_property
    def listed(self) -> Integers:
        """That order, but with each category's levels as a reader expects them."""
        if not self.categorical:
            return self.order
        from surefit.terms.level_names import natural_order

        ordered = (slots.terms[np.ix_(*map(natural_order, slots.levels))] for slots in self.slots)
        return np.concatenate([[0], *(terms.ravel() for terms in ordered)])

    @cached_property
    def indicators(self) -> Mask:
        """The terms that are never rescaled."""
        marks = np.zeros(self.terms, bool)
        for slots in self.wholes:
            marks[slots.terms] = slots.effect.penalised or all(
                variable.role != "number" for variable, _ in slots.effect.factors
            )
        return marks

    @cached_property
    def smooth(self) -> Mask:
        """The terms of every s()."""
        return (
            self.mask(slots for slots in self.wholes if slots.effect.penalised)
            if self.has_smooths
            else np.zeros(self.terms, bool)
        )

    @cached_property
    def degrees(self) -> Integers:
        """By term, the degree of its effect."""
        degrees = np.zeros(self.terms, np.int64)
        for slots in self.slots:
            degrees[slots.terms] = slots.effect.degree
        return degrees

    @cached_property
    def described(self) -> list[Term]:
        """Each term, by its number."""
        terms = [Term(Effect())] * self.terms
        for slots in self.slots:
            for term, levels in zip(slots.terms.flat, product(*slots.levels), strict=True):
                terms[term] = Term(slots.effect, levels)
        return terms

    @cached_property
    def names(self) -> list[str]:
        return [term.name for term in self.described]

    def named(self, terms: Mask) -> list[str]:
        return [self.names[term] for term in self.order[terms[self.order]]]

    def columns(self, terms: Mask) -> tuple[str, ...]:
        """The user's columns that these terms are made from."""
        found = (slots.effect.columns for slots in self.slots if terms[slots.terms].any())
        return tuple(dict.fromkeys(column for columns in found for column in columns))

    def mask(self, chosen: Iterable[Slots]) -> Mask:
        marks = np.zeros(self.terms, bool)
        for slots in chosen:
            marks[slots.terms] = True
        return marks

    def references(self, unpenalised: Mask, allowed: Mask, lost: Integers | None = None) -> Mask:
        """The unpenalised terms that are left out because a simpler effect already stands for them.

        As in R, a category gives up a level wherever the effect without it is in the model. The level is
        the one that was asked for or else the first, among the unpenalised that have `lost` the fewest classes to
        separation.
        """
        hidden = np.zeros(self.terms, bool)
        if not self.categorical:
            return hidden
        present = {slots.effect: slots for slots in self.slots if allowed[slots.terms].any()}
        has_constant, unfitness = self.intercept, np.where(unpenalised, 0 if lost is None else lost, np.inf)
        for slots in self.categorical:
            for axis, variable in enumerate(slots.effect.categories):
                rest = slots.effect.with_power(variable, 0)
                if rest in present or (has_constant and not rest.factors):
                    own = present.get(Effect.of(variable))
                    unasked = np.array(slots.levels[axis], object) != self._asked.get(variable.name)
                    level = int(np.argmin(unasked / 2 + (0 if own is None else unfitness[own.terms])))
                    hidden[slots.terms.take(level, axis)] = True
            # With no intercept, the first category's levels add up to one.
            has_constant |= slots.effect.degree == 1 and bool(unpenalised[slots.terms].all())
        return hidden & unpenalised

    def entangled(self, aliases: Integers, made_of: Mask) -> Mask:
        """An effect's own interactions do not count: its test is made without them."""
        entangled = np.zeros(self.terms, bool)
        for slots in self.categorical:
            related = self.mask(other for other in self.categorical if other.effect.contains(slots.effect))
            entangled[slots.terms] = made_of[slots.terms.ravel()][:, ~related[aliases]].any()
        return entangled


class PlainLayout(Layout):
    """A term for each column of a matrix. With 100,000 of them, nothing is named until it is asked for."""

    def __init__(self, columns: int, names: Sequence[str] | None, intercept: bool) -> None:
        self.given_names, self.intercept = names, intercept
        self.dense, self.terms = columns, 1 + columns
        self.categorical, self.order, self.indicators = [], np.arange(self.terms), np.zeros(self.terms, bool)

    @cached_property
    def names(self) -> list[str]:
        return ["intercept", *(self.given_names or (f"x{column}" for column in range(self.dense)))]

    @cached_property
    def slots(self) -> list[Slots]:
        names = enumerate(self.names[1:], start=1)
        return [Slots(Effect(((Variable(name), 1),)), np.array(term), ()) for term, name in names]

    def columns(self, terms: Mask) -> tuple[str, ...]:
        return tuple(self.names[1 + column] for column in np.flatnonzero(terms[1:]))
