"""An encoding: all that turns raw columns into the design matrix, the same in training and in scoring."""

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from math import prod
from operator import mul

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core import doubled
from surefit.core.block import DOUBLED_CELLS, Block, Rows, Shape
from surefit.core.sources.parts import Parts
from surefit.core.storage import Dense, Sparse
from surefit.tables import ColumnType
from surefit.terms.centring import Centres
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.inputs import Category, Input, Number, as_category
from surefit.terms.layout import Layout, PlainLayout, Slots

KEPT_CELLS = 250_000_000  # past 2 GB of computed columns, they are made anew on each pass


class Encoding:
    plain = False  # whether the terms are the columns of a matrix as they are

    def __init__(
        self, inputs: Mapping[str, Input], effects: Sequence[Effect], centres: Centres, intercept: bool
    ) -> None:
        self.inputs, self.effects, self.centres = inputs, effects, centres
        self.layout = Layout(effects, inputs, intercept)

    @cached_property
    def curved(self) -> frozenset[str]:
        """The columns that have a power."""
        return frozenset(variable.column for effect in self.effects for variable, power in effect.numbers if power > 1)

    def number(self, variable: Variable) -> Number:
        found = self.inputs[variable.column]
        assert isinstance(found, Number)
        return found

    def category(self, variable: Variable) -> Category:
        return as_category(self.inputs[variable.column])

    def rows(self, data: Parts[Dataset], *, scoring: bool) -> Rows:
        """For `scoring`, each category has one more level, for the unseen: see `widen`."""
        layout = self.layout
        width = sum(prod(size + scoring for size in slots.terms.shape) for slots in layout.categorical)
        shape = Shape(data.rows, layout.dense, width, data.rows * len(layout.categorical))
        computed = sum(effect.degree > 1 for effect in self.effects)
        exactly = not scoring and computed > 0 and shape.rows * shape.terms <= DOUBLED_CELLS
        blocks = data.cut(shape.blocks).source.map(lambda chunk: _Chunk(self, chunk, scoring).block(width, exactly))
        kept = not scoring and computed * data.rows <= KEPT_CELLS
        runs = (range(each.terms.min(), each.terms.max() + 1) for each in layout.categorical if not scoring)
        exclusive = max(runs, key=len, default=range(0))
        return Rows(blocks.keep() if kept else blocks, shape, kept=kept and not blocks.streamed, exclusive=exclusive)

    def widen(self, values: Floats) -> Floats:
        """(…, terms) coefficients for scoring: an unseen level gets the average effect of the training rows."""
        layout, lead = self.layout, values.shape[:-1]
        parts = [values[..., : 1 + layout.dense]]
        for slots in layout.categorical:
            part = values[..., slots.terms]
            for axis, variable in enumerate(slots.effect.categories, start=len(lead)):
                average = np.average(part, axis, np.array(self.category(variable).counts), keepdims=True)
                part = np.concatenate([part, average], axis)
            parts.append(part.reshape(*lead, prod(part.shape[len(lead) :])))
        return np.concatenate(parts, axis=-1)

    def share(self, slots: Slots, data: Dataset, values: Floats) -> Floats:
        """(outputs, rows): one effect's part in the scores of training rows, up to a constant."""
        chunk = _Chunk(self, data, scoring=False)
        places = slots.terms.ravel()[chunk.places(slots)]
        return values[:, places] * (chunk.product(slots.effect) if slots.effect.numbers else 1.0)

    def share_of_column(self, name: str, data: Dataset, values: Floats) -> Floats:
        """(outputs, rows): the `share` of all effects that change with a column. Those that take a number as a
        category have no slope, and do not count."""
        share = np.zeros((len(values), data.rows))
        for slots in self._by_column.get(name, ()):
            share += self.share(slots, data, values)
        return share

    @cached_property
    def _by_column(self) -> dict[str, list[Slots]]:
        found: dict[str, list[Slots]] = {}
        for slots in self.layout.slots:
            for name in slots.effect.columns:
                roles = {variable.role for variable, _ in slots.effect.factors if variable.column == name}
                if roles == {"category" if isinstance(self.inputs[name], Category) else "number"}:
                    found.setdefault(name, []).append(slots)
        return found


class PlainEncoding(Encoding):
    """The columns of a matrix as they are. With 100,000 of them, no input or effect is made until it is asked for."""

    plain = True
    layout: PlainLayout

    def __init__(self, layout: PlainLayout, means: Floats) -> None:
        self.layout, self.centres, self.means = layout, {}, means

    @cached_property
    def inputs(self) -> Mapping[str, Input]:  # type: ignore[override]
        named = zip(self.layout.names[1:], self.means.tolist(), strict=True)
        return {name: Number(ColumnType(name, "number"), mean) for name, mean in named}

    @cached_property
    def effects(self) -> Sequence[Effect]:  # type: ignore[override]
        return [slots.effect for slots in self.layout.slots]


class _Chunk:
    """Some rows on their way to a block. Each power of a variable is computed once."""

    def __init__(self, encoding: Encoding, data: Dataset, scoring: bool) -> None:
        self.encoding, self.data, self.scoring = encoding, data, scoring
        self._powers: dict[tuple[Variable, int], Floats] = {}

    def block(self, width: int, exactly: bool) -> Block:
        numeric = [effect for effect in self.encoding.effects if not effect.categories]
        columns = [self.product(effect) for effect in numeric]
        rounding = None
        if exactly and numeric:
            rounding = np.array([self._rounding(*pair) for pair in zip(numeric, columns, strict=True)]).T
        dense, response = Dense.of_columns(columns, self.data.rows), self.data.response
        sparse = self._sparse(width) if width else None
        return Block(dense, sparse, response, self.data.start, rounding)

    def _uncentred(self, variable: Variable) -> Floats:
        values, number = self.data.columns[variable.column].values, self.encoding.number(variable)
        if variable.role == "missing":
            return np.isnan(values).astype(np.float64)
        return variable.apply(number.filled(values) if number.missing or self.scoring else values)

    def _power(self, variable: Variable, power: int) -> Floats:
        if (variable, power) not in self._powers:
            if power > 1:
                values = self._power(variable, power - 1) * self._power(variable, 1)
            else:
                values, centre = self._uncentred(variable), self.encoding.centres.get(variable)
                values = values - centre if centre else values
            self._powers[variable, power] = values
        return self._powers[variable, power]

    def product(self, effect: Effect) -> Floats:
        return reduce(mul, (self._power(*factor) for factor in effect.numbers))

    def _rounding(self, effect: Effect, rounded: Floats) -> Floats:
        factors = [
            doubled.exact_sum(self._uncentred(variable), -self.encoding.centres.get(variable, 0.0))
            for variable, power in effect.numbers
            for _ in range(power)
        ]
        high, low = reduce(doubled.multiply, factors)
        return (high - rounded) + low

    def places(self, slots: Slots) -> Integers:
        """Which of the effect's terms each row has."""
        places: Integers = np.zeros(1, np.int32)
        for variable, size in zip(slots.effect.categories, slots.terms.shape, strict=True):
            own = self.encoding.category(variable).places(self.data.columns[variable.column].values)
            places = places * (size + self.scoring) + own if places.any() else own
        return places

    def _sparse(self, width: int) -> Sparse:
        categorical = self.encoding.layout.categorical
        codes = np.empty((self.data.rows, len(categorical)), np.int32)
        values = np.ones(codes.shape) if any(slots.effect.numbers for slots in categorical) else None
        first = 0
        for index, slots in enumerate(categorical):
            np.add(self.places(slots), first, out=codes[:, index])
            first += prod(size + self.scoring for size in slots.terms.shape)
            if values is not None and slots.effect.numbers:
                values[:, index] = self.product(slots.effect)
        return Sparse.of_codes(codes, width, values)
