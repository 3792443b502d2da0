"""The products of `Matrix` on the compiled kernels. Only large data imports this module."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers, frozen
from surefit.core.block import BLAS_COLUMNS, Block
from surefit.core.kernels import gradient, gram, moments, quadratic, sampling, tiles
from surefit.core.matrix import ColumnSums, Matrix, Units
from surefit.core.storage import Dense, Sparse
from surefit.families import Family
from surefit.response import Response


class TunedMatrix(Matrix):
    """Reads the block in place on every call, and keeps no copy of it."""

    def __init__(self, block: Block, units: Units) -> None:
        super().__init__(block, units)
        self.columns = tiles.describe(block.dense, units.shift, units.factor)
        self.entries = block.sparse and (block.sparse.starts, block.sparse.columns)
        self.values = block.sparse and block.sparse.values

    def dense(self) -> Floats:
        return self._unpacked(None, None)[:, : self.block.rows]

    def _unpacked(self, weights: Floats | None, last: Floats | None, kind: type = np.float64) -> Array:
        """The terms times the root of the weights, with padding after the last row."""
        rows = self.block.rows
        columns: Array = np.empty((self.split + (last is not None), tiles.padded(rows)), kind)
        tiles.unpack(self.columns, rows, _optional(weights), _optional(last), columns)
        return columns

    def sparse(self) -> Any:
        return self.block.sparse and self.block.sparse.csr()

    @property
    def _sparse_transposed(self) -> Any:
        return self.sparse().T

    def times(self, coefficients: Floats) -> Floats:
        scores = np.empty((len(coefficients), tiles.padded(self.block.rows)))
        theta = np.array(coefficients, order="C")
        gradient.scores(self.columns, self.entries, self.values, self.block.rows, theta, scores)
        return scores[:, : self.block.rows]

    def gradient(self, coefficients: Floats, family: Family) -> tuple[float, Floats]:
        if family.kernel is None:
            return super().gradient(coefficients, family)
        response, result = self.response, np.zeros(coefficients.shape)
        data = (self.columns, self.entries, self.values, frozen(response.target), _optional(response.weights))
        offset = _optional(self.block.offset).ravel()
        return gradient.loss_and_gradient(*data, offset, *family.kernel, frozen(coefficients), result), result

    def rough_gram(self, weights: Floats | None) -> Floats:
        rooted = self._unpacked(weights, None, np.float32)[:, : self.block.rows]
        return (rooted @ rooted.T).astype(np.float64)

    def gram(self, weights: Floats | None, last: Floats | None = None) -> Floats:
        if self.block.sparse or self.split >= BLAS_COLUMNS:
            padded = self._unpacked(weights, last)
            rooted = padded[:, : self.block.rows]
            dense = rooted @ rooted.T
        else:
            dense = gram.dense_gram(self.columns, self.block.rows, _optional(weights), _optional(last))
        if not self.block.sparse:
            return dense
        width = self.block.sparse.width
        result, cross = np.zeros((len(dense) + width,) * 2), np.zeros((width, len(dense)))
        gram.sparse_gram(self.entries, self.values, padded, self.split, result, cross)
        return self._bordered(result, dense, cross)

    def quadratic(self, forms: Iterable[Floats]) -> Iterator[Floats]:
        for form in forms:
            result = np.empty(tiles.padded(self.block.rows))
            quadratic.by_row(self.columns, self.entries, self.values, self.block.rows, form, result)
            yield result[: self.block.rows]

    def sums(self, emphasis: Floats) -> tuple[ColumnSums, Array]:
        block, weights = self.block, _optional(self.response.weights)
        distances = np.empty(tiles.padded(block.rows), np.float32)
        sums = ColumnSums(*moments.dense_sums(self.columns, block.rows, weights, emphasis, distances))
        if block.sparse:
            sparse = moments.sparse_sums(self.entries, self.values, weights, block.sparse.width)
            sums = sums.beside(ColumnSums(*sparse))
        return sums, distances[: block.rows]


def gather(dense: Dense, rows: Integers) -> Floats:
    """`Dense.read` without a Python step for each column."""
    result = np.empty((len(rows), dense.width))
    sampling.gather(tiles.describe(dense, np.zeros(dense.width), np.ones(dense.width)), frozen(rows), result)
    return result


def draw(matrix: Matrix, distances: Array, rates: Floats, most_distance: float) -> Block:
    """A weighted sample of the block, already in working units, for which float32 is enough.

    A row's chance is rates[its class] · weight · (1 + distance). A numeric target is one class.
    """
    assert isinstance(matrix, TunedMatrix)
    block = matrix.block
    strata = block.response.target if len(rates) > 1 else Response.unknown(block.rows).target
    weights = _optional(block.response.weights)
    rows, chances = sampling.draw(distances, strata, weights, rates, most_distance, block.start)
    values = np.empty((len(rows), block.dense.width), np.float32)
    sampling.gather(matrix.columns, frozen(rows), values)
    drawn = block.take(rows, lambda *_: values)
    return replace(drawn, response=drawn.response.with_frequencies(drawn.response.frequencies / chances))


def has_repeats(sparse: Sparse) -> bool:
    """Whether a row stores a column twice."""
    return moments.has_repeats((sparse.starts, sparse.columns), sparse.width)


_ABSENT = frozen(np.empty(0))


def _optional(values: Floats | None) -> Floats:
    """An empty array stands for None, so that one compiled kernel serves both cases."""
    return _ABSENT if values is None else frozen(values)
