"""An encoding: all that turns raw columns into the design matrix, the same in training and in scoring."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial, reduce
from math import prod
from operator import mul
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np

from surefit.arrays import Array, Floats, Integers, Mask
from surefit.core.block import DOUBLED_CELLS, KEPT_CELLS, Block, Rows, Shape
from surefit.core.sources.parts import Parts
from surefit.core.storage import Computed, Dense, Sparse
from surefit.records import cached_property, record
from surefit.tables import Column, ColumnType
from surefit.terms.centring import Centres
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.inputs import Category, Input, Number, as_category
from surefit.terms.layout import MOST_TERMS, Layout, PlainLayout, Slots
from surefit.terms.smooths import Smooth

if TYPE_CHECKING:
    from surefit.terms.occurring import Occurring

_KEPT_SMOOTH_CELLS = 30_000_000  # 240 MB. Curves have ten times the table's cells, and are quick to make again.
_MOST_ABSORBED = 100_000_000  # levels, or pairs of them, whose effects then take 800 MB


@record
class Link:
    """Two absorbed effects whose levels fall into sets that no chain of rows connects.

    The rows give the sum of two levels' effects only within a set, since either side of one could gain what the other
    loses.
    """

    first: int  # their places among the absorbed effects
    second: int
    of_first: Integers  # each level's set
    of_second: Integers


class Encoding:
    plain = False  # whether the terms are the columns of a matrix as they are

    held = False  # whether a new number beyond the training range is held at its edge
    computed: Mapping[Variable, Category] = MappingProxyType({})
    absorbed: Sequence[Effect] = ()
    links: Sequence[Link] = ()

    def __init__(
        self,
        inputs: Mapping[str, Input],
        effects: Sequence[Effect],
        centres: Centres,
        intercept: bool,
        computed: Mapping[Variable, Category] | None = None,
        absorbed: Sequence[Effect] = (),
        references: Mapping[str, str] | None = None,
        cells: Mapping[Effect, "Occurring"] | None = None,
    ) -> None:
        """`computed` has the levels of the categories that are expressions. The `absorbed` follow the other effects."""
        self.unexpanded = effects  # with each s() as one
        self.effects = [*(each for effect in effects for each in effect.expanded()), *absorbed]
        self.inputs, self.centres = inputs, centres
        self.computed, self.absorbed = computed or {}, absorbed
        levels = {variable: self.category(variable).levels for effect in self.effects for variable in effect.categories}
        self.layout = Layout(
            self.effects, levels, intercept, references or {}, _MOST_ABSORBED if absorbed else MOST_TERMS, cells
        )

    @cached_property
    def explicit(self) -> "Encoding":
        """Without the absorbed effects. Its terms are the first of these, and are those that have estimates to show."""
        if not self.absorbed:
            return self
        return Encoding(self.inputs, self.unexpanded, self.centres, self.layout.intercept, self.computed)

    @cached_property
    def private(self) -> frozenset[str]:
        """The columns that are only absorbed. Their levels may be people, so no note or report names one."""
        columns = frozenset(column for effect in self.absorbed for column in effect.columns)
        return columns.difference(self.explicit.by_column) if columns else columns

    @property
    def absorbed_slots(self) -> Sequence[Slots]:
        """Those of the absorbed effects, in their order."""
        return self.layout.slots[-len(self.absorbed) :] if self.absorbed else ()

    @property
    def absorbed_by_size(self) -> list[Slots]:
        """The same, with the one of most levels first."""
        return sorted(self.absorbed_slots, key=lambda each: -each.terms.size)

    def absorbing(self, absorbed: Sequence[Effect], data: Parts[Dataset]) -> "Encoding":
        """Return the encoding with these effects too, for the combinations of levels that the rows have."""
        from surefit.terms.occurring import Occurring

        def codes(effect: Effect, part: Dataset) -> Integers:
            return Chunk(self, part, scoring=True).in_grid(effect, widened=True)

        cells = {e: Occurring.of(data.source.map(partial(codes, e))) for e in absorbed if len(e.categories) > 1}
        intercept = self.layout.intercept
        return Encoding(self.inputs, self.unexpanded, self.centres, intercept, self.computed, absorbed, cells=cells)

    @cached_property
    def curved(self) -> frozenset[str]:
        """The columns that have a power."""
        factors = (factor for effect in self.unexpanded for factor in effect.numbers)
        powers = (v for v, power in factors if power > 1 or (v.basis and v.basis.kind == "poly" and v.basis.column > 1))
        return frozenset(column for variable in powers for column in variable.columns)

    @cached_property
    def may_be_undefined(self) -> list[tuple[Variable, int]]:
        """Each variable that is computed or has a power, with its highest one."""
        numbers = (factor for effect in self.unexpanded for factor in effect.numbers)
        inner = {(replace(v, basis=None) if isinstance(v.basis, Smooth) else v, power) for v, power in numbers}
        factors = sorted(inner, key=lambda factor: (factor[0].name, factor[1]))
        return [(variable, power) for variable, power in dict(factors).items() if variable.expression or power > 1]

    def categories_of(self, name: str, number: Number) -> list[Variable]:
        """Return the categories that are made from a number or a date."""
        return [*[Variable(name, "category")] * bool(number.category), *(v for v in self.computed if v.column == name)]

    def category(self, variable: Variable) -> Category:
        return self.computed[variable] if variable.expression else as_category(self.inputs[variable.column])

    def values(self, variable: Variable, data: Dataset) -> Floats:
        """Return a numeric variable's values, with any gap in its columns filled."""
        return Chunk(self, data, scoring=True).uncentred(variable)

    def places(self, variable: Variable, columns: Mapping[str, Column]) -> Integers:
        """Return each row's place among a category's levels, or one past them for a level that training never saw."""
        return self.category(variable).places(variable.apply(columns))

    def rows(self, data: Parts[Dataset], *, scoring: bool, blocks: int | None = None) -> Rows:
        """Return the design matrix, in as many `blocks` as suit its shape unless that is given.

        For `scoring`, each category has one more level, for the unseen: see `widen`.
        """
        layout = self.layout
        width = self.sparse_width(scoring)
        shape = Shape(data.rows, layout.dense, width, data.rows * len(layout.categorical))
        computed = sum(effect.degree > 1 for effect in self.effects)
        exactly = not (scoring or layout.has_smooths) and computed > 0 and shape.rows * shape.terms <= DOUBLED_CELLS
        computed = layout.dense if layout.has_smooths else computed
        kept = not scoring and computed * data.rows <= (_KEPT_SMOOTH_CELLS if layout.has_smooths else KEPT_CELLS)
        chunks = data.cut(blocks or shape.blocks).source.map(
            lambda part: Chunk(self, part, scoring, compiled=shape.tuned)
        )
        made = chunks.map(lambda chunk: chunk.block(width, exactly, lazily=not (kept or scoring)))
        runs = (range(each.terms.min(), each.terms.max() + 1) for each in layout.categorical if not scoring)
        exclusive = max(runs, key=len, default=range(0))
        return Rows(made.keep() if kept else made, shape, kept=kept and not made.streamed, exclusive=exclusive)

    @cached_property
    def numeric(self) -> list[Effect]:
        """The effects that are dense columns."""
        return [effect for effect in self.effects if not effect.categories]

    def sparse_width(self, scoring: bool) -> int:
        return sum(slots.width(scoring) for slots in self.layout.categorical)

    def widen(self, values: Floats) -> Floats:
        """(…, terms) coefficients for scoring: an unseen level gets the average effect of the training rows."""
        layout, lead = self.layout, values.shape[:-1]
        parts = [values[..., : 1 + layout.dense]]
        for slots in layout.categorical:
            part = values[..., slots.terms]
            if slots.cells:
                part = np.concatenate([part, np.zeros((*lead, 1))], axis=-1)  # Absorbed effects average 0.
            for axis, variable in enumerate(() if slots.cells else slots.effect.categories, start=len(lead)):
                average = np.average(part, axis, np.array(self.category(variable).counts), keepdims=True)
                part = np.concatenate([part, average], axis)
            parts.append(part.reshape(*lead, prod(part.shape[len(lead) :])))
        return np.concatenate(parts, axis=-1)

    def share(self, slots: Slots, data: Dataset, values: Floats) -> Floats:
        """(outputs, rows): one effect's part in the scores of training rows, up to a constant."""
        chunk = Chunk(self, data, scoring=False)
        places = slots.terms.ravel()[chunk.places(slots)]
        return values[:, places] * (chunk.product(slots.effect) if slots.effect.numbers else 1.0)

    def shares(
        self,
        data: Dataset,
        values: Floats,
        forced: Mapping[Variable, Array] | None = None,
        only: Collection[Effect] = (),
    ) -> dict[Effect, Floats]:
        """Return the (outputs, rows) part in η of each whole effect, or of `only` some, up to a constant."""
        chunk, widened = Chunk(self, data, scoring=True, forced=forced or {}), self.widen(values)
        end, shares = 1 + self.layout.dense, dict[Effect, Floats]()
        for slots in self.layout.by_term:
            effect, start, end = slots.effect, end, end + (slots.width(scoring=True) if slots.levels else 0)
            if not only or effect.whole in only:
                share = widened[:, start + chunk.places(slots)] if slots.levels else widened[:, slots.terms, None]
                share = share * chunk.product(effect) if effect.numbers else share
                shares[effect.whole] = shares.get(effect.whole, 0.0) + share
        return shares

    def share_of_column(self, name: str, data: Dataset, values: Floats) -> Floats:
        """(outputs, rows): the `share` of all effects that take a column as a number."""
        share = np.zeros((len(values), data.rows))
        for slots in self.by_column.get(name, ()):
            if any(variable.role == "number" and name in variable.columns for variable, _ in slots.effect.factors):
                share += self.share(slots, data, values)
        return share

    @cached_property
    def by_column(self) -> dict[str, list[Slots]]:
        found: dict[str, list[Slots]] = {}
        for slots in self.layout.slots:
            for name in slots.effect.columns:
                found.setdefault(name, []).append(slots)
        return found


class PlainEncoding(Encoding):
    """The columns of a matrix as they are. With 100,000 of them, no input or effect is made until it is asked for."""

    plain = True
    layout: PlainLayout

    def __init__(self, layout: PlainLayout, means: Floats, sds: Floats) -> None:
        self.layout, self.centres, self.means, self.sds, self.unexpanded = layout, {}, means, sds, ()

    @cached_property
    def inputs(self) -> Mapping[str, Input]:  # type: ignore[override]
        named = zip(self.layout.names[1:], self.means.tolist(), self.sds.tolist(), strict=True)
        return {name: Number(ColumnType(name, "number"), mean, sd=sd) for name, mean, sd in named}

    @cached_property
    def effects(self) -> Sequence[Effect]:  # type: ignore[override]
        return [slots.effect for slots in self.layout.slots]


@dataclass
class Chunk:
    """Some rows on their way to a block. Each power of a variable is computed once."""

    encoding: Encoding
    data: Dataset
    scoring: bool
    _: KW_ONLY
    compiled: bool = False  # whether the kernels make the curves
    # These ask what would be. Whatever changes by jumps is computed from the `unmoved` columns, where a slope is
    # wanted, and a `forced` variable is given its values, or its levels' places.
    unmoved: Mapping[str, Column] | None = None
    forced: Mapping[Variable, Array] = field(default_factory=dict)
    _powers: dict[tuple[Variable, int], Floats] = field(default_factory=dict)
    _smooths: dict[tuple[Any, ...], Floats] = field(default_factory=dict)

    def block(self, width: int, exactly: bool, lazily: bool = False) -> Block:
        rounding, numeric = None, self.encoding.numeric
        if exactly and numeric:
            rounding = np.array([self._rounding(effect, self.product(effect)) for effect in numeric]).T
        dense = Computed(self._dense, self.data.rows, len(numeric)) if lazily else self._dense(None)
        return Block(dense, self._sparse(width) if width else None, self.data.response, self.data.start, rounding)

    def _dense(self, rows: Integers | None) -> Dense:
        own = self if rows is None else Chunk(self.encoding, self.data.take(rows), self.scoring, compiled=self.compiled)
        return Dense.of_columns([own.product(effect) for effect in self.encoding.numeric], own.data.rows)

    def uncentred(self, variable: Variable) -> Floats:
        if variable in self.forced:
            return self.forced[variable]
        if variable.role == "missing":
            return np.isnan((self.unmoved or self.data.columns)[variable.column].values).astype(np.float64)
        if isinstance(basis := variable.basis, Smooth):
            if (
                key := (variable.column, variable.expression, basis.kind, basis.size, basis.period)
            ) not in self._smooths:
                inner = Variable(variable.column, expression=variable.expression)
                values = self.forced[inner] if inner in self.forced else self._applied(inner, variable.is_periodic)
                self._smooths[key] = basis.columns(values, self.compiled)
            return self._smooths[key][basis.column - 1]
        return self._applied(variable, self.encoding.held and variable.is_periodic)

    def _applied(self, variable: Variable, periodic: bool) -> Floats:
        # A slope is that of the fitted model, even at the edge of the range.
        held = self.encoding.held and self.scoring and not periodic and self.unmoved is None
        columns = self._filled(variable, self.data.columns, held)
        return variable.apply(columns, self.unmoved and self._filled(variable, self.unmoved, False))

    def _filled(self, variable: Variable, columns: Mapping[str, Column], held: bool) -> dict[str, Column]:
        found = {name: columns[name] for name in variable.columns}
        for name, column in found.items():
            if isinstance(number := self.encoding.inputs[name], Number) and (number.missing or self.scoring):
                found[name] = Column(
                    column.type, number.filled(number.within(column.values) if held else column.values)
                )
        return found

    def _power(self, variable: Variable, power: int) -> Floats:
        if isinstance(variable.basis, Smooth):
            return self.uncentred(variable)
        if (variable, power) not in self._powers:
            if power > 1:
                values = self._power(variable, power - 1) * self._power(variable, 1)
            else:
                values, centre = self.uncentred(variable), self.encoding.centres.get(variable)
                values = values - centre if centre else values
            self._powers[variable, power] = values
        return self._powers[variable, power]

    def product(self, effect: Effect) -> Floats:
        return reduce(mul, (self._power(*factor) for factor in effect.numbers))

    def _rounding(self, effect: Effect, rounded: Floats) -> Floats:
        from surefit.core import doubled

        factors = [
            doubled.exact_sum(self.uncentred(variable), -self.encoding.centres.get(variable, 0.0))
            for variable, power in effect.numbers
            for _ in range(power)
        ]
        high, low = reduce(doubled.multiply, factors)
        return (high - rounded) + low

    def places(self, slots: Slots) -> Integers:
        """Which of the effect's terms each row has."""
        if slots.cells:
            return slots.cells.numbers(self.in_grid(slots.effect, widened=True))
        return self.in_grid(slots.effect, self.scoring)

    def in_grid(self, effect: Effect, widened: bool) -> Integers:
        """Each row's place among all combinations of the effect's levels, which may be `widened` by the unseen."""
        places: Integers = np.zeros(1, np.int32)
        for variable in effect.categories:
            own = self.forced.get(variable)
            own = self.encoding.places(variable, self.unmoved or self.data.columns) if own is None else own
            size = np.int64(len(self.encoding.category(variable).levels) + widened)
            places = places * size + own if places.any() else own
        return places

    def undetermined(self) -> Iterator[tuple[str, Mask]]:
        """Yield by column the rows whose absorbed levels are each known, but whose effect together is not."""
        encoding, absorbed = self.encoding, self.encoding.absorbed_slots
        for slots in (each for each in absorbed if each.cells):
            by_level = zip(slots.effect.categories, slots.levels, strict=True)
            known = np.all([encoding.places(v, self.data.columns) < len(levels) for v, levels in by_level], axis=0)
            yield slots.effect.columns[-1], known & (self.places(slots) == slots.terms.size)
        for link in encoding.links:
            sides = (absorbed[link.first], link.of_first), (absorbed[link.second], link.of_second)
            first, second = (np.append(sets, np.nan)[self.places(slots)] for slots, sets in sides)
            yield absorbed[link.second].effect.columns[-1], np.abs(first - second) > 0

    def at_levels(self, slots: Slots, by_term: Array) -> Array:
        """Return the value of each row's term in an effect of categories, or 0 if a level is unseen."""
        return np.pad(by_term[slots.terms], (0, int(self.scoring))).ravel()[self.places(slots)]

    def _sparse(self, width: int) -> Sparse:
        categorical = self.encoding.layout.categorical
        codes = np.empty((self.data.rows, len(categorical)), np.int32)
        values = np.ones(codes.shape) if any(slots.effect.numbers for slots in categorical) else None
        first = 0
        for index, slots in enumerate(categorical):
            np.add(self.places(slots), first, out=codes[:, index])
            first += slots.width(self.scoring)
            if values is not None and slots.effect.numbers:
                values[:, index] = self.product(slots.effect)
        return Sparse.of_codes(codes, width, values)
