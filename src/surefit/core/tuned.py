"""The products of `Matrix` on the compiled kernels. Only large data imports this module."""

from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers, frozen
from surefit.core.block import BLAS_COLUMNS, Block
from surefit.core.kernels import gradient, gram, moments, quadratic, sampling, splines, tiles
from surefit.core.matrix import ColumnSums, Matrix, Units
from surefit.core.sources.source import add
from surefit.core.storage import Dense, Sparse
from surefit.families import Family

_PIECE_CELLS, _FEWEST_PIECE_ROWS = 250_000, 256  # what is unpacked for BLAS at a time, so as to stay in cache


class TunedMatrix(Matrix):
    """Reads the block in place on every call, and keeps no copy of it."""

    def __init__(self, block: Block, units: Units, precision: type = np.float64) -> None:
        super().__init__(block, units, precision)
        self.columns = tiles.describe(block.dense, units.shift, units.factor)
        self.entries = block.sparse and (block.sparse.starts, block.sparse.columns)
        self.values = block.sparse and block.sparse.values

    def dense(self) -> Floats:
        return self._unpacked(None, None)[:, : self.block.rows]

    @property
    def _as_dense(self) -> Floats | None:
        return self.all_dense() if not self.block.sparse or self.is_slight else None

    def in_single_precision(self, copied: bool) -> Matrix:
        """Unless it is `copied`, only what BLAS or SciPy multiplies is in float32, and the kernels stay as they are."""
        single = TunedMatrix(self.block, self.units, np.float32)
        if not copied:
            return single
        plain = Matrix(self.block, self.units, np.float32)
        plain._dense = single.dense()
        return plain

    def _plain_pieces(self) -> Iterator[Matrix]:
        """Yield the block as NumPy's matrices, each with its working copy made by a kernel."""
        rows = self.block.rows if self.block.sparse else max(_PIECE_CELLS // self.split, _FEWEST_PIECE_ROWS)
        for piece in self.pieces(rows):
            plain = Matrix(piece.block, self.units, self.precision)
            plain._dense = piece.dense()
            yield plain

    def _unpacked(self, weights: Floats | None, last: Floats | None) -> Array:
        """The terms times the root of the weights, with padding after the last row."""
        rows = self.block.rows
        columns: Array = np.empty((self.split + (last is not None), tiles.padded(rows)), self.precision)
        tiles.unpack(self.columns, rows, _optional(weights), _optional(last), columns)
        return columns

    def sparse(self) -> Any:
        return self.block.sparse and self.block.sparse.csr(self.precision)

    @property
    def _sparse_transposed(self) -> Any:
        return self.sparse().T

    def times(self, coefficients: Floats) -> Floats:
        if self.block.shape.has_many_outputs(len(coefficients)) and not self.block.sparse:
            return np.hstack([piece.times(coefficients) for piece in self._plain_pieces()])
        scores = np.empty((len(coefficients), tiles.padded(self.block.rows)))
        theta = np.array(coefficients, order="C")
        gradient.scores(self.columns, self.entries, self.values, self.block.rows, theta, scores)
        return scores[:, : self.block.rows]

    def _dense_by_group(self, groups: Integers, size: int, values: Floats) -> Floats:
        sums = np.zeros((size, self.split))
        moments.by_group(self.columns, frozen(groups.astype(np.intp, copy=False)), _optional(values), sums)
        return sums

    def gradient(self, coefficients: Floats, family: Family) -> tuple[float, Floats]:
        if family.kernel is None:
            return super().gradient(coefficients, family)
        if self.block.shape.has_many_outputs(len(coefficients)):
            return reduce(add, (piece.gradient(coefficients, family) for piece in self._plain_pieces()))
        response, result = self.response, np.zeros(coefficients.shape)
        data = (self.columns, self.entries, self.values, frozen(response.target), _optional(response.weights))
        offset = _optional(self.block.offset).ravel()
        return gradient.loss_and_gradient(*data, offset, *family.kernel, frozen(coefficients), result), result

    def gram(self, weights: Floats | None, last: Floats | None = None) -> Floats:
        if self.block.sparse or self.split >= BLAS_COLUMNS:
            padded = self._unpacked(weights, last)
            rooted = padded[:, : self.block.rows]
            dense = (rooted @ rooted.T).astype(np.float64, copy=False)
        else:
            dense = gram.dense_gram(self.columns, self.block.rows, _optional(weights), _optional(last))
        if not self.block.sparse:
            return dense
        width = self.block.sparse.width
        result, cross = np.zeros((len(dense) + width,) * 2), np.zeros((width, len(dense)))
        gram.sparse_gram(self.entries, self.values, padded.astype(np.float64, copy=False), self.split, result, cross)
        return self._bordered(result, dense, cross)

    def _gains_by_products(self, count: int) -> bool:
        return False  # The kernel weighs the rows while they are in cache, at no cost.

    def quadratic(self, forms: Iterable[Floats]) -> Iterator[Floats]:
        for form in forms:
            result = np.empty(tiles.padded(self.block.rows))
            quadratic.by_row(self.columns, self.entries, self.values, self.block.rows, form, result)
            yield result[: self.block.rows]

    def sums(self, emphasis: Floats | None) -> tuple[ColumnSums, Array]:
        block, weights = self.block, _optional(self.response.weights)
        emphasis = np.zeros(block.dense.width) if emphasis is None else emphasis
        distances = np.empty(tiles.padded(block.rows), np.float32)
        sums = ColumnSums(*moments.dense_sums(self.columns, block.rows, weights, emphasis, distances))
        if block.sparse:
            sparse = moments.sparse_sums(self.entries, self.values, weights, block.sparse.width)
            sums = sums.beside(ColumnSums(*sparse))
        return sums, distances[: block.rows]

    def _drawn(self, distances: Array, strata: Array, rates: Floats, most_distance: float) -> tuple[Any, ...]:
        weights = _optional(self.response.weights)
        rows, chances = sampling.draw(distances, strata, weights, rates, most_distance, self.block.start)
        values = np.empty((len(rows), self.block.dense.width), np.float32)
        sampling.gather(self.columns, frozen(rows), values)
        return rows, chances, values


def gather(dense: Dense, rows: Integers) -> Floats:
    """`Dense.read` without a Python step for each column."""
    result = np.empty((len(rows), dense.width))
    sampling.gather(tiles.describe(dense, np.zeros(dense.width), np.ones(dense.width)), frozen(rows), result)
    return result


def piecewise(values: Floats, starts: Floats, lengths: Floats, pieces: Floats) -> Floats:
    """Return the (columns, rows) values of polynomials of up to the third degree, given as by `Smooth.pieces`."""
    powers, width, count = pieces.shape
    padded, result = np.zeros((count, 4, -(-width // 4) * 4)), np.empty((width, tiles.padded(len(values))))
    padded[:, :powers, :width] = pieces.transpose(2, 0, 1)
    splines.piecewise(_optional(values), starts, lengths, padded, result)
    return result[:, : len(values)]


def has_repeats(sparse: Sparse) -> bool:
    """Whether a row stores a column twice."""
    return moments.has_repeats((sparse.starts, sparse.columns), sparse.width)


_ABSENT = frozen(np.empty(0))


def _optional(values: Floats | None) -> Floats:
    """An empty array stands for None, so that one compiled kernel serves both cases."""
    return _ABSENT if values is None else frozen(values.astype(np.float64, copy=False))
