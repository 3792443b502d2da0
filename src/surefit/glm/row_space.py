"""Ridge fits with more terms than rows, solved in the space of the rows.

Let Z be the centred terms, each divided by its scale. The penalised slopes are a combination of Z's rows, so with
Z·Zᵀ = L·Lᵀ the same fit on the columns of L gives the same linear predictors, penalty and leave-one-out losses. L has
no more columns than rows, and serves every penalty. With Z = L·Qᵀ, its slopes times Qᵀ are those of Z.

L comes from Cholesky's factorisation of Z·Zᵀ. Those products lose the short columns beside a very long one, such as a
Unix time, and L then comes from Householder's factorisation of Z itself, which takes about ten times as long.
"""

from collections.abc import Callable
from functools import reduce

import numpy as np
from scipy.linalg import lapack, qr, solve_triangular

from surefit.arrays import EPSILON, Array, Floats
from surefit.core.factor import COLLINEAR
from surefit.core.sources.source import Source, add
from surefit.glm.problem import Problem
from surefit.records import record
from surefit.response import Response

_TERMS_A_ROW = 2  # With fewer, a Hessian of the terms is about as small.
# Past so many rows, Z·Zᵀ takes longer than a descent on Z. Under a log link the rows' curvatures differ so much that a
# descent is slow, and the second limit holds.
_MOST_ROWS, _MOST_UNEVEN_ROWS = 1500, 4000
_CELLS = 100_000  # of Z at a time, which stay in cache between being scaled and multiplied
_SHARES = 8  # of the columns, for threads to take. It is fixed, so that their number cannot change a sum.
_RESOLVED = 1e-8  # A pivot with a smaller share of the largest has lost half of its digits.
_PROBES = 4  # random combinations of the rows, which are unlikely all to miss what a factor lacks

_Factors = tuple[Floats, Callable[[Floats], Floats]]  # L, and the product with Qᵀ


@record
class _Scaled:
    """Z, which is made a few columns at a time from the user's own storage."""

    blocks: list[Array]
    centres: Floats
    factors: Floats

    @staticmethod
    def of(whole: Problem) -> "_Scaled":
        design = whole.design
        centres = design.units.shift + _means(whole)[1:] / design.units.factor
        blocks = [block.dense.read() for block in design.rows.blocks]
        return _Scaled(blocks, centres, design.units.factor * _inverse_scales(whole)[1:])

    def columns(self, span: slice) -> Floats:
        some = np.concatenate([block[:, span] for block in self.blocks], dtype=np.float64)
        some -= self.centres[span]
        some *= self.factors[span]
        return some

    def shares(self) -> Source[list[slice]]:
        step = max(_CELLS // sum(map(len, self.blocks)), 256)
        spans = [slice(start, start + step) for start in range(0, len(self.centres), step)]
        size = -(-len(spans) // _SHARES)
        return Source.of(spans[first : first + size] for first in range(0, len(spans), size))

    def products(self) -> Floats:
        """Return Z·Zᵀ."""
        return self.shares().reduce(lambda spans: reduce(add, (some @ some.T for some in map(self.columns, spans))))

    def combined(self, by_row: Floats) -> Floats:
        """Return `by_row` times Z."""
        blocks = Source.of(self.blocks)
        parts = np.hsplit(by_row, np.cumsum([len(block) for block in self.blocks])[:-1])
        raw = blocks.map_with(lambda block, part: part @ block, parts).reduce(np.array)
        return (raw - by_row.sum(axis=1, keepdims=True) * self.centres) * self.factors


@record
class RowSpace:
    whole: Problem
    problem: Problem  # on the columns of L, which are not to be scaled
    rotate: Callable[[Floats], Floats]  # from slopes of L to those of Z

    @staticmethod
    def of(whole: Problem) -> "RowSpace | None":
        """Return it for a problem that is wide, dense and in memory. It is made once."""
        design = whole.design
        rows, shape = design.rows, design.shape
        most = _MOST_ROWS if whole.family.quadratic or whole.family.of_probability else _MOST_UNEVEN_ROWS
        if shape.sparse or not rows.kept or shape.rows > min(most, shape.dense / _TERMS_A_ROW):
            return None
        if not whole.reductions:
            whole.reductions.append(_reduced(whole))
        problem, rotate = whole.reductions[0]
        return RowSpace(whole, problem.with_family(whole.family), rotate) if problem else None

    def lifted(self, reduced: Floats) -> Floats:
        """Return a `start` for the whole problem from one of the reduced problem, with the same linear predictors."""
        units = self.problem.design.units
        slopes = reduced[:, 1:] * units.factor
        start = np.pad(self.rotate(slopes), ((0, 0), (1, 0))) * _inverse_scales(self.whole)
        start[:, 0] = reduced[:, 0] - slopes @ units.shift - start @ _means(self.whole)
        return start


def _means(problem: Problem) -> Floats:
    return problem.moments.mean * problem.layout.intercept


def _inverse_scales(problem: Problem) -> Floats:
    """Return them with 0 for the intercept, and for a constant term beside it."""
    idle = problem.summary.constant & problem.layout.intercept
    idle[0] = True
    return np.where(idle, 0.0, 1 / problem.scales)


def _reduced(whole: Problem) -> tuple[Problem | None, Callable[[Floats], Floats]]:
    scaled, intercept = _Scaled.of(whole), whole.layout.intercept
    columns, rotate = _by_cholesky(scaled, intercept) or _by_householder(scaled, intercept)
    if not columns.size or not np.isfinite(columns).all():
        return None, rotate
    response = Response.join(list(whole.design.rows.responses))
    return Problem.of(columns, response, whole.family, intercept, scale="none", counted=whole.counted), rotate


def _by_cholesky(scaled: _Scaled, intercept: bool) -> _Factors | None:
    """Return None if the products have lost a part of any column. Rows that repeat lower the rank, and lose none."""
    products = scaled.products()
    triangle, pivots, rank, _ = lapack.dpstrf(products, _RESOLVED * products.diagonal().max(), lower=True)
    columns = np.empty((len(products), rank))
    columns[pivots - 1] = np.tril(triangle[:, :rank])
    leading = pivots[:rank] - 1

    def rotate(slopes: Floats) -> Floats:
        by_row = np.zeros((len(slopes), len(columns)))
        by_row[:, leading] = solve_triangular(columns[leading], slopes.T, "T", lower=True, check_finite=False).T
        return scaled.combined(by_row)

    if 0 < rank < len(columns) - intercept:
        probes = np.random.default_rng(0).normal(size=(_PROBES, len(columns)))
        exact = scaled.combined(probes)
        if (np.abs(rotate(probes @ columns) - exact) > COLLINEAR * np.abs(exact).max(axis=0)).any():
            return None
    return columns, rotate


def _by_householder(scaled: _Scaled, intercept: bool) -> _Factors:
    """With the longest first and with pivoting, each column keeps its own digits (Cox and Higham, 1998)."""
    terms = scaled.columns(slice(None))
    lengths = np.sqrt(np.einsum("ij,ij->j", terms, terms))
    order = np.argsort(-lengths)
    basis, triangle, pivots = qr(terms.take(order, axis=1).T, overwrite_a=True, mode="economic", pivoting=True)
    above_rounding = np.abs(triangle.diagonal()) > EPSILON * len(order) * lengths[order[: len(triangle)]]
    rank, places = min(np.cumprod(above_rounding).sum(), len(terms) - intercept), np.argsort(order)
    return triangle.T[np.argsort(pivots), :rank], lambda slopes: (slopes @ basis[:, :rank].T)[:, places]
