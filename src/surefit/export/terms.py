"""From raw cells to the factors of each term, and the flags that they raise."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain
from math import nan
from operator import and_, or_

import numpy as np

from surefit.export.smooths import Axis
from surefit.export.spellings import ABSENT, place_of
from surefit.graph import nodes
from surefit.graph.functions import LARGEST, clip, finite
from surefit.graph.nodes import Node, choose, is_undefined
from surefit.model.flags import margin
from surefit.tables import ColumnType
from surefit.tables.meaning.missing import numeric_codes
from surefit.terms.effects import Effect, Variable
from surefit.terms.encoding import Encoding
from surefit.terms.expressions import Expression
from surefit.terms.inputs import Category, Number, level_values
from surefit.terms.layout import Slots
from surefit.terms.offsets import Offset
from surefit.terms.smooths import Smooth

_Mark = tuple[str, str, Node]  # a flag's kind and column, and whether the row has it


def _number(type: ColumnType) -> Node:
    cell, codes = nodes.read_number(type), numeric_codes(type.missing) if type.kind == "number" else []
    return choose(*((cell.equals(code), nan) for code in codes), otherwise=cell) if codes else cell


class RowTerms:
    """One row's terms and flags as nodes, where `Encoding.rows` and `marks_of` give arrays. Each is made once."""

    def __init__(
        self, encoding: Encoding, offsets: Sequence[Offset], level: Callable[[Category], Node] = place_of
    ) -> None:
        """`level` reads a category's cell as its place among the levels."""
        self._encoding = encoding
        self._cells = {
            name: level(known) if isinstance(known, Category) else _number(known.type)
            for name, known in encoding.inputs.items()
        }
        self._filled = {  # undefined only where the cell is unreadable
            name: choose((is_undefined(cell), float(known.mean)), (abs(cell) <= LARGEST, cell))
            for (name, known), cell in zip(encoding.inputs.items(), self._cells.values(), strict=True)
            if isinstance(known, Number)
        }
        self._held = self._filled | {
            name: clip(self._filled[name], float(known.low), float(known.high))
            for name, known in encoding.inputs.items()
            if encoding.held and isinstance(known, Number) and known.low is not None and known.high is not None
        }
        self.offsets = [(offset.type.name, offset.node(_number(offset.type))) for offset in offsets]
        # The columns of a spline or a polynomial have most of their arithmetic in common, and so have a date's parts.
        self._parts: dict[object, Node] = {
            node: node for node in (*self._cells.values(), *self._filled.values(), *self._held.values())
        }
        self._applied, self._centred = cache(self._apply), cache(self._centre)
        self._shared, self._place = cache(self._multiply), cache(self._widened_place)
        self.axis = cache(self._axis)
        self._combinations = {
            slots.effect: self._combination(slots) for slots in encoding.absorbed_slots if slots.cells
        }

    def product(self, effect: Effect) -> Node:
        """Return the product of its numbers. The last step is not shared, or a query would need a column a term."""
        return self._multiply(tuple(variable for variable, power in effect.numbers for _ in range(power)))

    def place(self, effect: Effect) -> Node:
        """Return the row's place among the effect's coefficients, as `Encoding.widen` lays them out."""
        if effect in self._combinations:
            return self._combinations[effect]
        first, *others = effect.categories
        place = self._place(first)
        for variable in others:
            place = nodes.combine(place, len(self._encoding.category(variable).levels) + 1, self._place(variable))
        return place

    def _axis(self, variable: Variable) -> Axis:
        """Return where a row lies along one column of an s()."""
        if isinstance(variable.basis, Smooth):
            return Axis.of_number(self._applied(replace(variable, basis=None)), variable.basis)
        return Axis.of_levels(self._place(variable), len(self._encoding.category(variable).levels) + 1)

    def _combination(self, slots: Slots) -> Node:
        """The code is summed in floating point, since a large grid has more cells than an engine's integers count."""
        assert slots.cells
        parts, step = [], 1.0
        for variable, levels in zip(slots.effect.categories[::-1], slots.levels[::-1], strict=True):
            parts.append(nodes.pick([step * at for at in range(len(levels) + 1)], self._place(variable)))
            step *= len(levels) + 1
        places = {float(code): at for at, code in enumerate(slots.cells.codes)}
        return nodes.lookup(nodes.total(parts), places, len(places))

    def _apply(self, variable: Variable) -> Node:
        if variable.role == "missing":
            cell = self._cells[variable.column]
            return choose((is_undefined(cell), 1.0), (abs(cell) <= LARGEST, 0.0))
        numbers = self._filled if variable.is_periodic else self._held
        return nodes.merged(variable.apply_node(partial(self._leaf, numbers)), self._parts)

    def _leaf(self, numbers: Mapping[str, Node], leaf: Expression) -> Node:
        if leaf.operator == "column":
            return numbers[leaf.text]
        levels = self._encoding.category(Variable(name := leaf.operands[0].text)).levels
        return (
            choose((self._cells[name].equals(levels.index(leaf.text)), 1.0), otherwise=0.0)
            if leaf.text in levels
            else nodes.constant(0.0)
        )

    def _centre(self, variable: Variable) -> Node:
        centre = self._encoding.centres.get(variable)
        return self._applied(variable) - float(centre) if centre else self._applied(variable)

    def _multiply(self, factors: tuple[Variable, ...]) -> Node:
        last = self._centred(factors[-1])
        return self._shared(factors[:-1]) * last if len(factors) > 1 else last

    def _widened_place(self, variable: Variable) -> Node:
        cell, category = self._cells[variable.column], self._encoding.category(variable)
        if variable.expression:
            numbers = {name: finite(self._cells[name]) for name in variable.columns}
            cell = nodes.merged(variable.apply_node(partial(self._leaf, numbers)), self._parts)
        if category.type.kind != "category":
            values = level_values(category.type)
            gap, *places = category.places(np.append(np.nan, values)).tolist()
            known = nodes.lookup(cell, dict(zip(values.tolist(), places, strict=True)), len(category.levels))
            return choose((is_undefined(cell), gap), otherwise=known)
        return cell if category.missing else choose((cell.equals(ABSENT), len(category.levels)), otherwise=cell)

    def marks(self) -> dict[tuple[str, str], Node]:
        """Return, by each flag's kind and column, whether the row has it."""
        marks: dict[tuple[str, str], Node] = {}
        for kind, name, holds in chain(self._of_cells(), self._undetermined(), self._undefined()):
            marks[kind, name] = marks[kind, name] | holds if (kind, name) in marks else holds
        return marks

    def _of_cells(self) -> Iterator[_Mark]:
        for name, known in self._encoding.inputs.items():
            cell = self._cells[name]
            if isinstance(known, Category):
                yield "unseen", name, cell.equals(len(known.levels))
                if not known.missing:
                    yield "missing", name, cell.equals(ABSENT)
            else:
                yield from self._number_marks(name, known)

    def _undetermined(self) -> Iterator[_Mark]:
        """Flag absorbed levels that are each known, but not together, as `Chunk.undetermined` does."""
        absorbed = self._encoding.absorbed_slots
        for slots in (each for each in absorbed if each.cells):
            known = (
                self._place(v) < len(levels) for v, levels in zip(slots.effect.categories, slots.levels, strict=True)
            )
            never_together = self.place(slots.effect).equals(slots.terms.size)
            yield "undetermined", slots.effect.columns[-1], reduce(and_, known, never_together)
        for link in self._encoding.links:
            sides = (absorbed[link.first], link.of_first), (absorbed[link.second], link.of_second)
            first, second = (nodes.pick([*map(float, sets), -1.0], self.place(slots.effect)) for slots, sets in sides)
            apart = (abs(first - second) > 0.0) & (first >= 0.0) & (second >= 0.0)
            yield "undetermined", absorbed[link.second].effect.columns[-1], apart

    def _number_marks(self, name: str, number: Number) -> Iterator[_Mark]:
        cell = self._cells[name]
        yield "unreadable", name, abs(cell) > LARGEST
        if variables := self._encoding.categories_of(name, number):
            unseen = (self._place(each).equals(len(self._encoding.category(each).levels)) for each in variables)
            yield "unseen", name, reduce(or_, unseen) & (abs(cell) <= LARGEST)
        if not number.missing:
            yield "missing", name, is_undefined(cell)
        if number.low is not None and number.high is not None:
            slack = margin(self._encoding, name) * (number.high - number.low)
            outside = (cell < float(number.low - slack)) | (cell > float(number.high + slack))
            yield "extrapolated", name, outside & (abs(cell) <= LARGEST)

    def _undefined(self) -> Iterator[_Mark]:
        """A variable may be undefined though its cells are readable, and so may an offset."""
        for variable, power in self._encoding.may_be_undefined:
            value = self._applied(variable)
            readable = (abs(self._filled[each]) <= LARGEST for each in variable.columns if each in self._filled)
            undefined = is_undefined(value) | (abs(value) > LARGEST ** (1 / power))
            yield "undefined", variable.column, reduce(and_, readable, undefined)
        yield from (("undefined", name, is_undefined(offset)) for name, offset in self.offsets)
