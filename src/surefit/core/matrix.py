"""A block in working units, with the few products that every fit is made of, in plain NumPy."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from surefit.arrays import GOLDEN, Array, Floats, Integers
from surefit.core.block import Block
from surefit.families import Family
from surefit.records import cached_property, record
from surefit.response import Response

_SLIGHT_WORK = 4e6  # rows × terms² that dense arithmetic gets through while SciPy sets up one sparse product
_LONG_ROW = 100  # terms, from which the working copy is held row after row
# Up to so many multiplications, OpenBLAS copies nothing, which for thin matrices is far quicker.
_UNPACKED_WORK = 900_000
_NARROW = 32  # terms, up to which that gains more than the symmetry of a Gram matrix does
_MANY_WEIGHTS = 10  # With fewer, a Gram matrix for each is as quick.
_HELD_WEIGHTS, _CACHED_CELLS = 8_000_000, 50_000  # numbers at a time: 64 MB, and what stays in the processor's cache


@record
class Units:
    """A dense column x is worked with as (x − shift) · factor, so that offsets and units cost no digits.

    The shift is a typical value of the column, and the factor a power of two, which rounds nothing.
    """

    shift: Floats
    factor: Floats


@dataclass
class ColumnSums:
    """By term, in working units: Σ w·x, Σ w·x², and the extremes."""

    first: Floats
    second: Floats
    low: Floats
    high: Floats

    def merge(self, other: "ColumnSums") -> "ColumnSums":
        self.first += other.first
        self.second += other.second
        self.low, self.high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return self

    def beside(self, other: "ColumnSums") -> "ColumnSums":
        return ColumnSums(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


class Matrix:
    """X is (rows, terms) with ones for the intercept. Coefficients are (outputs, terms).

    Its products are formed in the `precision` of float64, or in that of float32 where they only steer a descent.
    """

    def __init__(self, block: Block, units: Units, precision: type = np.float64) -> None:
        self.block, self.response, self.units, self.precision = block, block.response, units, precision
        self.offset = block.offset
        self.split = 1 + block.dense.width  # the first sparse term
        self.terms = self.split + (block.sparse.width if block.sparse else 0)
        # Figures of each row that are asked for again, by name, each with what it was computed for. A Hessian wants the
        # same η as the gradient before it, and standard errors want the same leverages as validation.
        self.latest: dict[str, tuple[Any, Floats]] = {}

    def pieces(self, rows: int) -> Iterator["Matrix"]:
        """For work that needs much memory for each row."""
        if rows >= self.block.rows:
            return iter([self])
        spans = ((start, min(start + rows, self.block.rows)) for start in range(0, self.block.rows, rows))
        return (type(self)(self.block.between(*span), self.units, self.precision) for span in spans)

    def against(self, number: int) -> "Matrix":
        return type(self)(self.block.against(number), self.units)

    def in_single_precision(self, copied: bool) -> "Matrix":
        """Return the same block with its products in float32. NumPy's are always of a copy."""
        single = Matrix(self.block, self.units, np.float32)
        single._dense = self.dense().astype(np.float32)
        return single

    def weighted(self, values: Floats) -> Floats:
        return values if self.response.weights is None else values * self.response.weights

    def dense(self) -> Floats:
        """The intercept and the dense terms, as (terms, rows). Not to be written to."""
        return self._dense

    def sparse(self) -> Any:
        return self._sparse

    @cached_property
    def _dense(self) -> Floats:
        # Element by element, NumPy is quick only along a long run of memory.
        columns = np.empty((self.split, self.block.rows), order="F" if self.split > _LONG_ROW else "C")
        columns[0] = 1
        stored, step = self.block.dense.read().T, max(_CACHED_CELLS // self.split, _LONG_ROW)
        for start in range(0, self.block.rows, step):
            span = slice(start, start + step)
            some = np.subtract(stored[:, span], self.units.shift[:, None], out=columns[1:, span])
            some *= self.units.factor[:, None]
        return columns

    @cached_property
    def _sparse(self) -> Any:
        return self.block.sparse and self.block.sparse.csr(self.precision)

    @cached_property
    def _sparse_transposed(self) -> Any:
        return self.sparse().T

    def all_dense(self) -> Floats:
        """(terms, rows), with the sparse terms written out."""
        if not self.block.sparse:
            return self.dense()
        return self._written_out if self.is_slight else self._written_out_anew()

    @cached_property
    def is_slight(self) -> bool:
        """Whether the block is so small that its sparse terms are quicker to work with when they are written out."""
        return self.block.rows * self.terms**2 <= _SLIGHT_WORK

    @cached_property
    def _as_dense(self) -> Floats | None:
        """All terms, unless some are left to SciPy."""
        return self._dense if not self.block.sparse else self._written_out if self.is_slight else None

    @cached_property
    def _written_out(self) -> Floats:
        return self._written_out_anew()

    def _written_out_anew(self) -> Floats:
        assert self.block.sparse
        columns: Array = np.zeros((self.terms, self.block.rows), self.precision)
        columns[: self.split] = self.dense()
        self.block.sparse.write_out(columns[self.split :])
        return columns

    def times(self, coefficients: Floats) -> Floats:
        """Return X·θ for each output, as (outputs, rows)."""
        coefficients = coefficients.astype(self.precision, copy=False)
        if (columns := self._as_dense) is not None:
            return coefficients @ columns
        product = self.sparse() @ coefficients[:, self.split :].T
        product += self.dense().T @ coefficients[:, : self.split].T if self.split > 1 else coefficients[:, 0]
        return product.T

    def linear_predictor(self, coefficients: Floats) -> Floats:
        """Return η = X·θ + offset, as (outputs, rows). It is not to be written to."""
        key = len(coefficients) == 1 and coefficients.tobytes()
        if (found := self.latest.get("eta")) and found[0] == key:
            return found[1]
        eta = self.times(coefficients) if self.offset is None else self.times(coefficients) + self.offset.T
        eta.flags.writeable = False
        if key:
            self.latest["eta"] = key, eta
        return eta

    def by_group(self, groups: Integers, size: int, values: Floats) -> Floats:
        """Return (groups, terms): Xᵀ·v over the rows of each of so many groups."""
        if self.is_slight:
            return indicator(groups, size, values) @ self.all_dense().T
        sums = self._dense_by_group(groups, size, values)
        if not self.block.sparse:
            return sums
        return np.hstack([sums, (indicator(groups, size, values) @ self.sparse()).toarray()])

    def _dense_by_group(self, groups: Integers, size: int, values: Floats) -> Floats:
        """Summing term by term takes half the time of transposing the terms first."""
        summing, dense = indicator(groups, size, values), self.dense()
        return summing @ dense.T if dense.flags.f_contiguous else np.array([summing @ term for term in dense]).T

    def transposed(self, values: Floats) -> Floats:
        """(outputs, terms): Xᵀ·v for each row v of `values`."""
        values = values.astype(self.precision, copy=False)
        if (columns := self._as_dense) is not None:
            return (columns @ values.T).astype(np.float64, copy=False).T
        return np.concatenate([self.dense() @ values.T, self._sparse_transposed @ values.T], dtype=np.float64).T

    def gradient(self, coefficients: Floats, family: Family) -> tuple[float, Floats]:
        """The weighted sum of the rows' losses, and its gradient."""
        losses, derivatives = family.losses(self.linear_predictor(coefficients), self.response.target)
        if (weights := self.response.weights) is not None:
            losses, derivatives = losses * weights, derivatives * weights
        return float(np.add.reduce(losses, dtype=np.float64)), self.transposed(derivatives)

    def curvatures(self, coefficients: Floats, family: Family, expected: bool = False) -> Iterator[Floats]:
        """Yield the rows' weighted curvatures along each contrast, or their `expected` values: the working weights."""
        eta = self.linear_predictor(coefficients)
        each = family.information(eta) if expected else family.curvature(eta, self.response.target)
        return each if self.response.weights is None else map(self.weighted, each)

    def gram(self, weights: Floats | None, last: Floats | None = None) -> Floats:
        """XᵀWX, with `last` as one more column of X."""
        columns = self._as_dense
        as_dense, columns = columns is not None, self.dense() if columns is None else columns
        dense = weighted_square(columns, weights)
        if last is not None:
            weighted = last if weights is None else last * weights
            square, dense = dense, np.empty((len(dense) + 1,) * 2)
            dense[:-1, :-1], dense[-1, -1] = square, last @ weighted
            dense[-1, :-1] = dense[:-1, -1] = columns @ weighted
        if as_dense:
            return dense
        columns = columns if last is None else np.vstack([columns, last])
        sparse = self.sparse()
        heavy = sparse if weights is None else sparse.multiply(weights[:, None]).tocsr()
        gram = np.empty((len(dense) + sparse.shape[1],) * 2)
        gram[self.split : self.terms, self.split : self.terms] = (sparse.T @ heavy).toarray()
        return self._bordered(gram, dense, (columns @ heavy).T)

    def grams(self, weights: Iterable[Floats | None]) -> Floats:
        """Return XᵀWX for each of several weights, as (weights, terms, terms).

        For many, the products of each pair of terms are formed once, and one matrix product weighs them all.
        """
        weights, grams = iter(weights), []
        while several := list(islice(weights, max(_HELD_WEIGHTS // self.block.rows, 1))):
            if len(several) > 1 and len(several) * self.terms * self.block.rows <= _CACHED_CELLS:
                columns = self.all_dense()
                grams.append((np.array(several)[:, None] * columns) @ columns.T)
            elif self._gains_by_products(len(several)):
                grams.append(self._grams_of_products(np.array(several)))
            else:
                grams += [self.gram(each)[None] for each in several]
        return grams[0] if len(grams) == 1 else np.concatenate(grams)

    def _gains_by_products(self, count: int) -> bool:
        return not self.block.sparse and count >= max(self.terms / 2, _MANY_WEIGHTS)

    def _grams_of_products(self, weights: Floats) -> Floats:
        columns, grams = self.dense(), np.zeros((self.terms, self.terms, len(weights)))
        step = min(_CACHED_CELLS, max(_UNPACKED_WORK // len(weights), _CACHED_CELLS // 4)) // self.terms
        for start in range(0, self.block.rows, step):
            some, own = columns[:, start : start + step], weights[:, start : start + step].T.astype(columns.dtype, "C")
            for term in range(self.terms):
                grams[term, term:] += (some[term:] * some[term]) @ own
        below = np.tril_indices(self.terms, -1)
        grams[below] = grams[below[::-1]]
        return grams.transpose(2, 0, 1)

    def _bordered(self, gram: Floats, dense: Floats, cross: Floats) -> Floats:
        """Fill in what lies around the sparse terms' own square."""
        outer = np.r_[: self.split, self.terms : len(gram)]
        gram[np.ix_(outer, outer)] = dense
        gram[self.split : self.terms, outer] = cross
        gram[outer, self.split : self.terms] = cross.T
        return gram

    def quadratic(self, forms: Iterable[Floats]) -> Iterator[Floats]:
        """xᵀ·C·x of each row x, for each symmetric C."""
        columns = self.all_dense()
        return (np.einsum("ij,ij->j", form @ columns, columns) for form in forms)

    def sums(self, emphasis: Floats | None) -> tuple[ColumnSums, Array]:
        """The terms' sums, and with an `emphasis` how far out each row lies: Σ emphasis · x² over the dense columns."""
        columns = self.all_dense() if self.is_slight else self.dense()
        heavy = self.weighted(columns)
        first, second = columns @ heavy[0], (heavy[:, None] @ columns[:, :, None]).ravel()
        sums = ColumnSums(first, second, np.minimum.reduce(columns, 1), np.maximum.reduce(columns, 1))
        if len(columns) < self.terms:
            sparse, weights = self.sparse(), self.response.prior_weights
            low, high = (extreme(axis=0).toarray().ravel() for extreme in (sparse.min, sparse.max))
            sums = sums.beside(ColumnSums(weights @ sparse, weights @ sparse.power(2), low, high))
        return sums, np.empty(0) if emphasis is None else np.einsum("i,ij,ij->j", emphasis, *[self.dense()[1:]] * 2)

    def draw(self, distances: Array, rates: Floats, most_distance: float) -> Block:
        """Return a weighted sample of the block, already in working units, for which float32 is enough.

        A row's chance is rates[its class] · weight · (1 + distance). A numeric target is one class.
        """
        strata = self.response.target if len(rates) > 1 else Response.unknown(self.block.rows).target
        rows, chances, values = self._drawn(distances, strata, rates, most_distance)
        drawn = self.block.take(rows, lambda *_: values)
        return replace(drawn, response=drawn.response.with_frequencies(drawn.response.frequencies / chances))

    def _drawn(self, distances: Array, strata: Array, rates: Floats, most_distance: float) -> tuple[Any, ...]:
        """Return the rows drawn, their chances and their dense values.

        Row i is drawn if the fraction of i·φ is below its chance. That sequence is even over any stretch or
        stride of rows, so neither sorted nor periodic data fools it, and it does not depend on the blocks.
        """
        chances = self.weighted(rates[strata] * (1 + np.where(distances < np.inf, distances, most_distance)))
        places = np.arange(self.block.start, self.block.start + self.block.rows, dtype=np.uint64)
        rows = np.flatnonzero(places * GOLDEN < chances * 2.0**64)
        return rows, np.minimum(chances[rows], 1), self.dense().T[rows, 1:].astype(np.float32)


def indicator(groups: Integers, size: int, weights: Floats) -> Any:
    """Return the sparse (groups, rows) matrix that makes weighted sums by group."""
    from scipy.sparse import csc_array

    return csc_array((weights, groups, np.arange(len(groups) + 1, dtype=groups.dtype)), (size, len(groups)))


def weighted_square(columns: Floats, weights: Floats | None) -> Floats:
    """Return XᵀWX from the (terms, rows) Xᵀ. A weighted copy of all rows would take longer to allocate than to use."""
    terms, rows = columns.shape
    narrow = terms <= _NARROW
    if weights is None and not narrow:
        return (columns @ columns.T).astype(np.float64, copy=False)
    step = _UNPACKED_WORK // terms**2 if narrow else max(_CACHED_CELLS // terms, 16 * terms)
    factors = None if weights is None else (weights if narrow else np.sqrt(weights)).astype(columns.dtype, copy=False)
    square = None
    for start in range(0, max(rows, 1), step):
        some = columns[:, start : start + step]
        heavy = some.copy() if factors is None else some * factors[start : start + step]
        product = heavy @ (some if narrow else heavy).T
        square = product.astype(np.float64, copy=False) if square is None else np.add(square, product, out=square)
    assert square is not None
    return square
