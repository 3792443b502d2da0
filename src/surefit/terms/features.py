"""The two forms in which features arrive: named columns with effects, or a ready matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Integers, frozen
from surefit.core.block import Block, Rows, Shape
from surefit.core.source import MemorySource
from surefit.core.storage import Dense, Sparse
from surefit.terms.centring import choose_centres
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Effect, Variable, polynomial
from surefit.terms.encoding import Encoding, PlainEncoding
from surefit.terms.inputs import Input, Number, profile
from surefit.terms.layout import PlainLayout


@dataclass(frozen=True)
class TableFeatures:
    data: Dataset
    effects: Sequence[Effect]
    intercept: bool
    indicate: bool = True  # whether to add an indicator for each numeric column that has missing values

    @property
    def outcome(self) -> Outcome:
        return self.data.outcome

    @property
    def numbers(self) -> int:
        return sum(not effect.categories for effect in self.effects)

    @cached_property
    def inputs(self) -> dict[str, Input]:
        return profile(self.data)

    def take(self, rows: Integers, weights: Floats | None = None) -> "TableFeatures":
        """These rows, with new weights if any are given."""
        data = self.data.take(rows)
        if weights is not None:
            data = replace(data, outcome=replace(data.outcome, weights=frozen(weights)))
        return replace(self, data=data)

    def to_degree(self, degree: int) -> "TableFeatures":
        return self if degree == 1 else replace(self, effects=polynomial(self.effects, degree))

    def only(self, effects: Sequence[Effect]) -> "TableFeatures":
        used = {column for effect in effects for column in effect.columns}
        columns = {name: column for name, column in self.data.columns.items() if name in used}
        return TableFeatures(replace(self.data, columns=columns), effects, self.intercept, indicate=False)

    def encode(self, centred: bool) -> tuple[Encoding, Rows]:
        effects: dict[Effect, None] = {}
        for effect in self.effects:
            effects[effect] = None
            for column in effect.columns if self.indicate else ():
                found = self.inputs[column]
                if isinstance(found, Number) and found.missing:
                    effects.setdefault(Effect.of(Variable(column, "missing")))
        centres = choose_centres(list(effects), self.inputs, self.intercept) if centred else {}
        encoding = Encoding(self.inputs, list(effects), centres, self.intercept)
        return encoding, encoding.rows(self.data, scoring=False)

    def scored(self, encoding: Encoding) -> Rows:
        return encoding.rows(self.data, scoring=True)


@dataclass(frozen=True)
class MatrixFeatures:
    block: Block
    names: Sequence[str] | None
    intercept: bool
    origin: Floats | None = None  # what was taken off the columns of a sparse matrix
    chosen: Integers | None = None  # the block's rows that count, if not all

    @staticmethod
    def of(matrix: Any, outcome: Outcome, names: Sequence[str] | None, intercept: bool) -> "MatrixFeatures":
        """From a 2-D array, a list of columns, or a CSR matrix that stores no cell twice."""
        rows, sparse, origin = len(outcome.target), None, None
        if isinstance(matrix, np.ndarray):
            dense = Dense.of_array(matrix)
        elif isinstance(matrix, list):
            dense = Dense.of_columns(matrix, rows)
        else:
            dense, sparse = Dense.of_columns([], rows), Sparse.of_csr(matrix)
            if intercept:
                sparse, origin = _without_offsets(sparse)
        return MatrixFeatures(Block(dense, sparse, outcome.target, outcome.weights), names, intercept, origin)

    @cached_property
    def outcome(self) -> Outcome:
        outcome = Outcome(self.block.target, self.block.weights)
        return outcome if self.chosen is None else outcome.take(self.chosen)

    def take(self, rows: Integers, weights: Floats | None = None) -> "MatrixFeatures":
        block = self.block.take(rows if self.chosen is None else self.chosen[rows])
        return replace(self, block=block if weights is None else replace(block, weights=frozen(weights)), chosen=None)

    def choose(self, rows: Integers) -> "MatrixFeatures":
        """As `take`, but a large array is not copied: each block is gathered when it is needed."""
        return replace(self, chosen=rows) if self.block.shape.large and not self.block.sparse else self.take(rows)

    def encode(self, centred: bool) -> tuple[Encoding, Rows]:
        layout = PlainLayout(self.block.shape.terms - 1, self.names, self.intercept)
        return PlainEncoding(layout, np.zeros(layout.dense)), self._rows()

    def scored(self, encoding: Encoding) -> Rows:
        return self._rows()

    def _rows(self) -> Rows:
        if self.chosen is None:
            return replace(self.block.split(), origin=self.origin)
        from surefit.core.tuned import gather

        chosen, shape = self.chosen, Shape(len(self.chosen), self.block.dense.width)
        spans = MemorySource.of(shape.spans())
        blocks = spans.map(lambda span: replace(self.block.take(chosen[slice(*span)], gather), start=span[0]))
        return Rows(blocks, shape, kept=False)


Features = TableFeatures | MatrixFeatures


def _without_offsets(sparse: Sparse) -> tuple[Sparse, Floats | None]:
    """A column far from zero, such as a timestamp, is stored in every row, so shifting it fills nothing in."""
    rows = len(sparse.starts) - 1
    first = sparse.between(0, min(rows, 32))
    columns, values = (each[: first.starts[-1]] for each in (first.columns, np.asarray(first.values)))
    origin, spread = np.zeros((2, sparse.width))
    origin[columns] = values
    np.maximum.at(spread, columns, np.abs(values - origin[columns]))
    far = (np.abs(origin) > 100 * spread) & (np.bincount(columns, minlength=sparse.width) == min(rows, 32))
    if far.any():
        far &= np.bincount(sparse.columns, minlength=sparse.width) == rows
    if not far.any():
        return sparse, None
    origin[~far] = 0
    return replace(sparse, values=frozen(np.asarray(sparse.values) - origin[sparse.columns])), origin
