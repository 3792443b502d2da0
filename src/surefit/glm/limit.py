"""The model that a separated fit tends to, and finite values for the coefficients that it leaves open.

Along a separating direction some rows become certain of a class, or of a count of 0. Ruling out the rest gives
Geyer's limiting conditional model; of two classes, it is the fit to the rows that are not separated. Whatever it
determines is what R's `glm` tends to. Its Hessian is singular along the separating directions, and along those alone
the coefficients are then shrunk towards the average level, so that nothing which it determines is moved.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lstsq, solve_triangular

from surefit.arrays import Floats, Integers, Mask
from surefit.core.block import COSTLY_SIDE, Block, Rows
from surefit.core.design import Design
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.families import Family
from surefit.families.gaussian import Gaussian
from surefit.glm.separation import Separated
from surefit.records import cached_property, record
from surefit.solvers.newton import Convex, newton

_NO_PART = 1e-7  # a smaller share of a null vector is rounding error
_SEPARATED_WEIGHT = 1e-6  # of a separated level in the average: enough to break a tie, and too little to move it
_PARENT_WEIGHT = 1e-4  # of an effect beside its interactions, so that it takes over all that they have in common
_DAMPING = 1e-9  # an intercept has no penalty, and at a start far out no curvature either
_ROUNDING_OF_CURVATURE = 1e-13  # of its trace. Beside a huge mean, rounding can outweigh the penalty.
_SHRUNK = 1e-12  # a Newton decrement from which the last step ends at rounding error

# Columns over θ to the distances from the average level that are penalised, as columns too.
Deviations = Callable[[Floats], Floats]


def set_aside(design: Design, family: Family, separation: Separated) -> Rows:
    """Return the rows with infinite offsets that also rule out whatever this direction makes impossible."""
    coefficients, zero = separation.coefficients, separation.zero

    def with_offset(matrix: Matrix) -> Block:
        block, offset = matrix.block, family.ruled_out(matrix.times(coefficients), matrix.response.target, zero).T
        earlier = 0.0 if block.ruled_out is None else block.ruled_out
        return replace(block, ruled_out=np.ascontiguousarray(np.where(offset != 0, offset, earlier)))

    blocks = design.map(with_offset)
    return replace(design.rows, blocks=blocks.keep() if design.rows.kept else blocks, has_offset=True)


@record
class Support:
    """What is left of each term in the rows whose class is still in doubt."""

    totals: Floats  # (outputs, terms): the weighted sum of the term, as the user has it, where that class is possible
    lost: Integers  # by term, how many classes it never meets there; 0 for a term that has both signs
    unsigned: Mask  # the terms that are never negative, for which `totals` measures a size

    @staticmethod
    def of(limit: Objective) -> "Support":
        family = limit.family

        def summarise(matrix: Matrix) -> Floats:
            assert matrix.block.ruled_out is not None
            return matrix.transposed(matrix.weighted(family.in_doubt(matrix.block.ruled_out.T == 0).astype(np.float64)))

        sums, offsets, lows = limit.design.reduce(summarise), limit.design.offsets, limit.moments.low
        assert lows is not None
        totals, unsigned = sums + offsets * sums[:, :1], lows + offsets >= 0
        lost = (totals <= 1e-12 * offsets * sums[:, :1]).sum(axis=0)
        return Support(totals, np.where(unsigned, lost - lost[0], 0), unsigned)


def deviations_from_average(
    whole: Objective, terms: Integers, support: Support, scales: Floats, degrees: Integers
) -> Deviations:
    """Return how far coefficients on `terms` lie from the average level, in units of `scales`.

    `whole` has every level, with no reference, so many coefficients on it give the same scores. Of those, the ones
    with the least sum of squares, weighted by each level's rows, are distances from the average level. Nothing in this
    depends on which level is the reference, or on whether a category came as a column or as one-hot columns.
    """
    single = replace(whole, family=Gaussian(), precise=True)
    null = single.curvature(np.zeros(single.size)).null
    equivalents = np.zeros((whole.design.shape.terms, null.shape[1]))
    equivalents[single.terms] = null
    rows = np.where(support.unsigned, support.totals.mean(axis=0) / scales, support.totals[:, 0].mean())
    rows = np.maximum(rows, _SEPARATED_WEIGHT * whole.moments.weight / whole.design.shape.rows)
    roots = (scales * np.sqrt(rows * _PARENT_WEIGHT ** np.minimum(degrees.max() - degrees, 2)))[1:, None]
    average = np.linalg.pinv(roots * equivalents[1:], 1e-14) * roots.T

    def deviations(columns: Floats) -> Floats:
        slopes = columns[: len(terms) * whole.outputs]
        by_term = np.zeros((len(equivalents), slopes.size // len(terms)))
        by_term[terms] = slopes.reshape(len(terms), -1)
        centred = by_term[1:] - equivalents[1:] @ (average @ by_term[1:])
        return (scales[1:, None] * centred).reshape(len(centred) * whole.outputs, columns.shape[1])

    return deviations


@record
class Limit(Convex):
    """A separated fit. `objective` is the limiting model, whose optimum is `theta`.

    As a function of a, it is the loss at θ + Z·a plus half the squared deviations, for the directions Z in `null`.
    """

    objective: Objective
    theta: Floats
    null: Floats  # (θ, directions): along these, the limiting model's loss does not change
    whole: Objective  # with no offset
    deviations: Deviations

    @property
    def complete(self) -> bool:
        """Whether every row is separated."""
        return self.null.shape[1] == self.objective.size

    @cached_property
    def _on_separated_rows(self) -> Objective:
        """Only those rows feel a move along `null`, so a copy of them is all that shrinking needs to read."""

        def separated(block: Block) -> Block:
            assert block.ruled_out is not None
            return replace(block.take(np.flatnonzero(block.ruled_out.any(axis=1))), ruled_out=None)

        design = self.objective.design
        rows = replace(
            design.rows.only(design.rows.blocks.map(separated)), has_offset=self.whole.design.rows.has_offset
        )
        return replace(
            self.whole, summary=replace(self.whole.summary, design=Design(rows, design.units, rows.shape.tuned))
        )

    @cached_property
    def _null_deviations(self) -> Floats:
        return self.deviations(self.null)

    @cached_property
    def _penalty(self) -> Floats:
        return self._null_deviations.T @ self._null_deviations + _DAMPING * np.eye(self.null.shape[1])

    @cached_property
    def _directions(self) -> Any:
        """Zᵀ. A separated level is a direction by itself, so with many of them it is nearly all zeros."""
        from scipy.sparse import csr_array

        thin = len(self.null) > COSTLY_SIDE and 20 * np.count_nonzero(self.null) < self.null.size
        return csr_array(self.null.T) if thin else self.null.T

    def _hessian(self, theta: Floats) -> tuple[Floats, Floats]:
        """Zᵀ·H and Zᵀ·(H + P)·Z, for the directions Z, the Hessian H of the loss, and that of the penalty P."""
        across = self._directions @ self._on_separated_rows.hessian(theta)
        square = self._directions @ across.T
        return across, square + self._penalty + _ROUNDING_OF_CURVATURE * np.trace(square) * np.eye(len(square))

    @cached_property
    def _own_deviations(self) -> Floats:
        return self.deviations(self.theta[:, None])[:, 0]

    def evaluate(self, theta: Floats) -> Point:
        point = self._on_separated_rows.evaluate(self.theta + self.null @ theta)
        deviations = self._own_deviations + self._null_deviations @ theta
        cost = point.cost + float(deviations @ deviations) / 2
        return Point(theta, cost, point.gradient @ self.null + deviations @ self._null_deviations)

    def step(self, point: Point) -> Floats:
        return -cho_solve(cho_factor(self._hessian(self.theta + self.null @ point.theta)[1]), point.gradient)

    @cached_property
    def shrunk(self) -> Floats:
        """The θ + Z·a at the minimum."""
        start = -lstsq(self._null_deviations, self._own_deviations)[0]
        crossed = not np.isfinite(self.evaluate(start).cost)  # as thresholds may have
        return self.theta + self.null @ newton(self, 0 * start if crossed else start, _SHRUNK).theta

    def widened(self, root: Floats) -> Floats:
        """From a root of the covariance of `theta`, return one for `shrunk`.

        The shrunken coefficients follow the determined ones, and have the posterior variance of their own on top.
        """
        across, square = self._hessian(self.shrunk)
        factor = cho_factor(square)
        followed = cho_solve(
            factor, across @ root + self._null_deviations.T @ self.deviations(root) if root.size else across @ root
        )
        return np.hstack([root - self.null @ followed, solve_triangular(factor[0], self.null.T, trans="T").T])

    @cached_property
    def undetermined(self) -> tuple[int, Mask]:
        """The reference class, and the (outputs, terms) coefficients against it that the limit leaves open.

        The reference is the first class, unless it is separated from all the others, so that nothing could be said.
        """
        objective = self.objective
        moves = np.tensordot(objective.family.basis, objective.by_term(self.null), 1)
        extents = objective.moments.magnitude[:, None]
        noise = _NO_PART * np.abs(moves * extents).max(axis=(0, 1))

        def against(reference: int) -> Mask:
            own = moves - moves[reference] if objective.family.relative else moves.copy()
            own[np.abs(own * extents) <= noise] = 0
            # The user's intercept is the score where every term is 0, and not where it has a typical value.
            own[:, 0] -= np.einsum("t,otd->od", objective.design.offsets, own)
            return (np.abs(own * extents) > noise).any(axis=2)

        references = range(len(moves) if objective.family.relative else 1)
        by_reference = (against(reference) for reference in references)
        informative = (each for each in enumerate(by_reference) if (~each[1][:, objective.terms]).any(axis=1).sum() > 1)
        return next(informative, (0, against(0)))
