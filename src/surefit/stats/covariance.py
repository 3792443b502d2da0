"""The covariance of an estimate, always as a root R with covariance R·Rᵀ, and each row's leverage."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, combinations_with_replacement

import numpy as np

from surefit.core.arrays import Array, Floats
from surefit.core.factor import Factor
from surefit.core.families import Linear, Multinomial
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective

_ROOT_COLUMNS = 128  # at a time, which bounds the memory of X·R
_CELLS = 4_000_000  # at a time, of the rows' own matrices of outputs × outputs
_SURPRISE = 10.0  # a loss this far above its quadratic model shows that the model does not hold
PINNED = 1e-7  # a row whose leverage is within this of 1 has a coefficient to itself


@dataclass(frozen=True)
class Spread:
    """The covariance of the scores of any row, from the root of the coefficients' covariance."""

    root: Floats  # (outputs, terms, rank)
    delicate: bool = True  # whether R·Rᵀ would lose too many digits

    @cached_property
    def _products(self) -> dict[tuple[int, int], Floats]:
        pairs = combinations_with_replacement(range(len(self.root)), 2)
        products = {(a, b): self.root[a] @ self.root[b].T for a, b in pairs}
        return {pair: (product + product.T) / 2 for pair, product in products.items()}

    def of(self, matrix: Matrix) -> Floats:
        """(rows, outputs, outputs)."""
        outputs, _, rank = self.root.shape
        result = np.zeros((matrix.block.rows, outputs, outputs))
        if self.delicate:
            for first in range(0, rank, _ROOT_COLUMNS):
                scores = [matrix.scores(own[:, first : first + _ROOT_COLUMNS].T) for own in self.root]
                for a, b in combinations_with_replacement(range(outputs), 2):
                    result[:, a, b] += np.einsum("ij,ij->j", scores[a], scores[b])
        else:
            for (a, b), forms in zip(self._products, matrix.quadratic(self._products.values()), strict=True):
                result[:, a, b] = forms
        for a, b in combinations(range(outputs), 2):
            result[:, b, a] = result[:, a, b]
        return result


@dataclass(frozen=True)
class Influence:
    """A fit's inverse Hessian, and what leaving a row out would do to that row."""

    objective: Objective
    theta: Floats
    factor: Factor
    counted: bool  # whether a weight stands for repeated rows, of which one is left out

    @cached_property
    def root(self) -> Floats:
        return self.factor.root[:, ~self.factor.dropped]

    @cached_property
    def coefficients(self) -> Floats:
        return self.objective.coefficients(self.theta)

    @cached_property
    def rows(self) -> float:
        return self.objective.survey.moments.weight if self.counted else self.objective.design.shape.rows

    @cached_property
    def freedom(self) -> float:
        """The effective number of coefficients: the trace of the hat matrix."""
        return self.root.shape[1] - float(self.objective.ridge @ np.einsum("ij,ij->i", self.root, self.root))

    @cached_property
    def spread(self) -> Spread:
        return Spread(self.by_term(self.root), self.factor.amplification > 1e7 or not self.objective.design.tuned)

    @property
    def most_leverage(self) -> float:
        """Past this, `without_each` no longer stands for a refit."""
        return 1 - PINNED if isinstance(self.objective.family, Linear) else 0.9

    def by_term(self, root: Floats) -> Floats:
        """A root for θ as (free outputs, all terms, rank)."""
        objective = self.objective
        full = np.zeros((objective.outputs, objective.design.shape.terms, root.shape[1]))
        full[:, objective.terms] = root.reshape(len(objective.terms), objective.outputs, root.shape[1]).transpose(
            1, 0, 2
        )
        return full

    def left_out_weights(self, matrix: Matrix) -> Floats:
        """How much weight goes when a row is left out: of a repeated row, one copy."""
        weights = matrix.weighted(np.ones(matrix.block.rows))
        return np.minimum(weights, 1) if self.counted else weights

    def without_each(self, matrix: Matrix) -> tuple[Floats, Floats, Array, Floats]:
        """By row: the scores; those after one Newton step without the row; the residuals of that step,
        (I − W·Q)⁻¹·r with Q = x·H⁻¹·xᵀ; and the leverage. For least squares the step is exact."""
        pieces = map(self._without_each, matrix.pieces(max(_CELLS // self.objective.outputs**2, 1)))
        scores, left_out, residuals, leverage = (np.concatenate(each, axis=-1) for each in zip(*pieces, strict=True))
        return scores, left_out, residuals, leverage

    def _without_each(self, matrix: Matrix) -> tuple[Floats, Floats, Array, Floats]:
        family, scores = self.objective.family, matrix.linear_predictor(self.coefficients)
        spread = self.spread.of(matrix)
        if matrix.block.weights is not None:
            spread *= self.left_out_weights(matrix)[:, None, None]
        losses, residuals = family.losses(scores, matrix.block.target)
        residuals = family.basis.T @ residuals
        weights = np.array(list(family.curvature(scores)))
        if not isinstance(family, Multinomial):
            leverage = weights[0] * spread[:, 0, 0]
            residuals = residuals / np.maximum(1 - leverage, PINNED)
            return scores, scores + spread[:, 0, 0] * residuals, residuals, leverage
        curvature = family.over_pairs(weights)
        hat = curvature @ spread
        leverage = np.einsum("iaa->i", hat)
        # The trace only bounds the largest eigenvalue, which is the one that can make the step unsound.
        high = leverage > 0.5
        leverage[high] = np.linalg.eigvals(hat[high]).real.max(axis=1)
        hat[leverage > 1 - PINNED] *= 1 - PINNED
        solved = np.linalg.solve(np.eye(len(residuals)) - hat, residuals.T[:, :, None])
        moves = (spread @ solved)[:, :, 0]
        left_out = scores + family.basis @ moves.T
        # A class that is all but impossible has no curvature to hold the step back, which may then make it certain.
        expected = losses + np.einsum("ia,ai->i", moves, residuals + np.einsum("iab,ib->ai", curvature, moves) / 2)
        leverage[family.losses(left_out, matrix.block.target)[0] > expected + _SURPRISE] = 1
        return scores, left_out, solved[:, :, 0].T, leverage
