"""Ridge fits with more terms than rows, solved in the space of the rows.

Let Z be the centred terms, each divided by its scale. The penalised slopes are a combination of Z's rows, so with
Z·Zᵀ = L·Lᵀ the same fit on the columns of L gives the same linear predictors, penalty and leave-one-out losses. L has
no more columns than rows, and serves every penalty.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.linalg import lapack, solve_triangular

from surefit.arrays import Array, Floats, Integers
from surefit.core.sources.source import Source, add
from surefit.glm.problem import Problem
from surefit.response import Response

_TERMS_A_ROW = 2  # With fewer, a Hessian of the terms is about as small.
# Past so many rows, Z·Zᵀ takes longer than a descent on Z. Under a log link the rows' curvatures differ so much that a
# descent is slow, and the second limit holds.
_MOST_ROWS, _MOST_UNEVEN_ROWS = 1500, 4000
_CELLS = 100_000  # of Z at a time, which stay in cache between being scaled and multiplied
_SHARES = 8  # of the columns, for threads to take. It is fixed, so that their number cannot change a sum.


@dataclass(frozen=True)
class _Scaled:
    """Z, which is made a few columns at a time from the user's own storage."""

    blocks: list[Array]
    centres: Floats
    factors: Floats

    @staticmethod
    def of(whole: Problem) -> "_Scaled":
        design = whole.survey.design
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


@dataclass(frozen=True)
class RowSpace:
    whole: Problem
    problem: Problem  # on the columns of L, which are not to be scaled
    pivots: Integers  # the rows in which L is a triangle
    triangle: Floats

    @staticmethod
    def of(whole: Problem) -> "RowSpace | None":
        """Return it for a problem that is wide, dense and in memory. It is made once."""
        design = whole.survey.design
        rows, shape = design.rows, design.shape
        most = _MOST_ROWS if whole.family.quadratic or whole.family.of_probability else _MOST_UNEVEN_ROWS
        if shape.sparse or not rows.kept or shape.rows > min(most, shape.dense / _TERMS_A_ROW):
            return None
        if not whole.reductions:
            whole.reductions.append(_reduced(whole))
        problem, pivots, triangle = whole.reductions[0]
        return RowSpace(whole, problem.with_family(whole.family), pivots, triangle) if problem else None

    def lifted(self, reduced: Floats) -> Floats:
        """Return a `start` for the whole problem from one of the reduced problem, with the same linear predictors."""
        design, small = self.whole.survey.design, self.problem.survey.design
        slopes = reduced[:, 1:] * small.units.factor
        by_row = np.zeros((len(reduced), design.shape.rows))
        by_row[:, self.pivots] = solve_triangular(self.triangle, slopes.T, trans="T", lower=True).T
        means = _means(self.whole)
        start = np.pad(_Scaled.of(self.whole).combined(by_row), ((0, 0), (1, 0))) * _inverse_scales(self.whole)
        start[:, 0] = reduced[:, 0] - slopes @ small.units.shift - start @ means
        return start


def _means(problem: Problem) -> Floats:
    return problem.survey.moments.mean * problem.layout.intercept


def _inverse_scales(problem: Problem) -> Floats:
    """Return them with 0 for the intercept, and for a constant term beside it."""
    idle = problem.survey.constant & problem.layout.intercept
    idle[0] = True
    return np.where(idle, 0.0, 1 / problem.scales)


def _reduced(whole: Problem) -> tuple[Problem | None, Integers, Floats]:
    design = whole.survey.design
    products = _Scaled.of(whole).products()
    triangle, pivots, rank, _ = lapack.dpstrf(products, lower=True)
    columns = np.empty((len(products), rank))
    columns[pivots - 1] = triangle = np.tril(triangle[:, :rank])
    if not rank or not np.isfinite(columns).all():
        return None, pivots, triangle
    response = Response.join(list(design.rows.responses))
    problem = Problem.of(columns, response, whole.family, whole.layout.intercept, scale="none", counted=whole.counted)
    return problem, pivots[:rank] - 1, triangle[:rank]
