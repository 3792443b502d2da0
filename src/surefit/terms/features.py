"""The two forms in which features arrive: named columns with effects, or a ready matrix."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import field, replace
from operator import attrgetter
from typing import Any, Generic, Self, TypeVar

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.block import Block, Rows, Shape
from surefit.core.sources.parts import Parts, with_frequencies
from surefit.core.sources.source import Source
from surefit.records import cached_property, record
from surefit.response import Response
from surefit.tables import Column, ColumnType
from surefit.terms.centring import choose_centres
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable, polynomial
from surefit.terms.encoding import Encoding, PlainEncoding
from surefit.terms.inputs import Input, Number, computed_category, profile
from surefit.terms.layout import PlainLayout

P = TypeVar("P", Dataset, Block)
V = TypeVar("V")
_BASIS_ROWS = 1_000_000  # Past so many, knots are the quantiles of a sample, which are within 0.1% of the rows.


@record
class _Features(Generic[P]):
    data: Parts[P]

    @property
    def rows(self) -> int:
        return self.data.rows

    @property
    def responses(self) -> Source[Response]:
        return self.data.source.map(attrgetter("response"))

    @cached_property
    def response(self) -> Response:
        """Of every row at once, so only for a sample."""
        assert not self.data.source.streamed
        return Response.join(list(self.responses))

    @cached_property
    def groups(self) -> int:
        """How many clusters or periods the rows come in; 0 if in none."""
        return self.responses.reduce(Response.group_count, max)

    def spans(self, ways: int) -> list[int]:
        """Return `groups` for each of so many ways of grouping the rows."""

        def span(way: int) -> int:
            return self.responses.reduce(lambda each: int(each.grouping(way).max()) + 1, max)

        return [self.groups, *map(span, range(1, ways))] if ways else []

    def take(self, rows: Integers) -> Self:
        """These rows, given in rising order, in memory."""
        return replace(self, data=Parts.whole(self.data.take(rows)))

    def first(self, count: int) -> P:
        """At most so many of the first rows, in memory."""
        if self.rows <= count:
            return self.data.sample(count)
        if self.data.heights[0] < count:
            return self.data.take(np.arange(count))
        return self.data.source.pick([0]).each(lambda part: part.between(0, count))[0]

    def sample(self, count: int) -> Self:
        """All rows, or about `count` from all over, in memory."""
        if self.rows <= count and self.data.in_memory:
            return self
        return replace(self, data=Parts.whole(self.data.sample(count)))

    def converted(self, convert: Callable[[P], P]) -> Self:
        """Return the same rows with each part converted, once."""
        return replace(self, data=replace(self.data, source=self.data.source.map(convert).keep()))

    def subset(self, frequencies: Callable[[Response, V], Floats], values: Iterable[V]) -> Self:
        """Return a copy of the rows that are given a frequency, where the parts live. `values` has one entry a part."""
        chosen = self.data.source.map_with(
            lambda part, at: with_frequencies(part, frequencies(part.response, at)), values
        )
        return replace(self, data=Parts.of(chosen.keep()))


@record
class TableFeatures(_Features[Dataset]):
    types: Sequence[ColumnType]
    effects: Sequence[Effect]
    intercept: bool
    indicate: bool = True  # whether to add an indicator for each numeric column that has missing values
    absorbed: Sequence[Effect] = ()  # categories with an effect for each level, which are not among the `effects`
    references: Mapping[str, str] = field(default_factory=dict)  # the levels that the user chose, by category

    @property
    def numbers(self) -> int:
        return sum(not effect.categories for effect in self.effects)

    @property
    def has_smooths(self) -> bool:
        return any(effect.penalised for effect in self.effects)

    @property
    def blocks(self) -> int:
        """How many to make of these columns."""
        return Shape(self.rows, len(self.types)).blocks

    @cached_property
    def inputs(self) -> dict[str, Input]:
        return profile(self.data, self.types)

    def as_table(self) -> "TableFeatures":
        return self

    def to_degree(self, degree: int) -> "TableFeatures":
        return self if degree == 1 else self.with_effects(polynomial(self.effects, degree))

    def with_effects(self, effects: Sequence[Effect]) -> "TableFeatures":
        """Return the same columns with other effects, which need no second pass for the `inputs` or a basis."""
        features = replace(self, effects=effects)
        vars(features).update(inputs=self.inputs, _learnt=self._learnt)
        return features

    def with_added(self, effects: Sequence[Effect]) -> "TableFeatures":
        from surefit.terms.roles import with_own_terms

        return self.with_effects(with_own_terms([*self.effects, *effects]))

    def only(self, effects: Sequence[Effect]) -> "TableFeatures":
        used = {column for effect in effects for column in effect.columns}
        types = [type for type in self.types if type.name in used]
        data = self.data.map(lambda part: part.only([type.name for type in types]))
        return TableFeatures(data, types, effects, self.intercept, indicate=False, references=self.references)

    @cached_property
    def _learnt(self) -> dict[Variable, Any]:
        return {}

    def learnt(self, variable: Variable) -> Variable:
        """Return the variable with the state of any basis, as these rows teach it."""
        if variable.basis is None:
            return variable
        if (whole := variable.whole) not in self._learnt:
            rows = self.data.map(lambda part: part.only(variable.columns)).sample(_BASIS_ROWS)
            values, counts = replace(variable, basis=None).apply(rows.columns), rows.response.frequencies
            known = ~np.isnan(values) | np.isnan(values).all()
            # Whole weights are repeated rows. Any others do not move a knot, as in R.
            counts = np.ones(rows.rows) if (counts != np.rint(counts)).any() else counts
            self._learnt[whole] = variable.basis.learnt(values[known], counts[known])
        return replace(variable, basis=replace(self._learnt[whole], column=variable.basis.column))

    def encode(self, centred: bool) -> tuple[Encoding, Rows]:
        """Return the encoding that these rows teach, and their design matrix. Powers may be `centred`."""
        encoding = self.encoding(centred)
        return encoding, encoding.rows(self.data, scoring=False)

    def encoding(self, centred: bool) -> Encoding:
        """Return that of the effects that are not absorbed."""
        effects: dict[Effect, None] = {}
        for effect in self.effects:
            if effect.whole is not effect:
                effect = Effect(tuple((self.learnt(v), power) for v, power in effect.factors), effect.penalised)
            effects[effect] = None
            for column in effect.columns if self.indicate else ():
                found = self.inputs[column]
                if isinstance(found, Number) and found.missing:
                    effects.setdefault(Effect.of(Variable(column, "missing")))
        centres = choose_centres(list(effects), self.inputs, self.intercept) if centred else {}
        categories = dict.fromkeys(variable for effect in (*effects, *self.absorbed) for variable in effect.categories)
        computed = {v: computed_category(self.data, v.expression) for v in categories if v.expression}
        return Encoding(self.inputs, list(effects), centres, self.intercept, computed, references=self.references)

    def scored(self, encoding: Encoding) -> Rows:
        return encoding.rows(self.data, scoring=True)


@record
class MatrixFeatures(_Features[Block]):
    dense: int  # columns; a matrix has only one kind
    sparse: int
    names: Sequence[str] | None
    intercept: bool
    origin: Floats | None = None  # what was taken off the columns of a sparse matrix

    @staticmethod
    def of_sparse(block: Block, names: Sequence[str] | None, intercept: bool) -> "MatrixFeatures":
        assert block.sparse
        sparse, origin = block.sparse.without_offsets() if intercept else (block.sparse, None)
        return MatrixFeatures(Parts.whole(replace(block, sparse=sparse)), 0, sparse.width, names, intercept, origin)

    def as_table(self) -> TableFeatures:
        """The same rows as named columns. It makes them dense, so it is for a sample."""
        block, names = self.data.sample(self.rows), PlainLayout(self.dense + self.sparse, self.names, True).names[1:]
        values = block.sparse.csr().toarray() if block.sparse else block.dense.read()
        values = np.asfortranarray(values, np.float64) + (0.0 if self.origin is None else self.origin)
        types = [ColumnType(name, "number") for name in names]
        columns = {type.name: Column(type, column) for type, column in zip(types, values.T, strict=True)}
        effects = [Effect.of(Variable(name)) for name in names]
        return TableFeatures(Parts.whole(Dataset(columns, block.response)), types, effects, self.intercept)

    def encode(self, centred: bool) -> tuple[Encoding, Rows]:
        layout = PlainLayout(self.dense + self.sparse, self.names, self.intercept)
        encoding = PlainEncoding(layout, unknown := np.zeros(layout.dense), unknown)
        return encoding, self.scored(encoding)

    def scored(self, encoding: Encoding) -> Rows:
        entries = self.data.source.reduce(lambda block: block.shape.entries) if self.sparse else 0
        shape = Shape(self.rows, self.dense, self.sparse, entries)
        return Rows(self.data.cut(shape.blocks).source, shape, self.origin, self.data.in_memory)


Features = TableFeatures | MatrixFeatures
