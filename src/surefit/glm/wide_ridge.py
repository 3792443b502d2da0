"""Ridge regression with more terms than rows, where one matrix of rows by rows serves every penalty."""

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.glm.influence import PINNED


class WideRidge:
    """The exact leave-one-out loss of least squares under any multiple λ of an objective's penalty.

    Let Z be the rows times the roots of their weights, with each term divided by the root of its penalty, and let
    V·diag(s)·Vᵀ be Z·Zᵀ beside the intercept. The residuals are then V·diag(λ / (s + λ))·Vᵀ·y, and one minus the
    leverages is the diagonal of that same matrix.
    """

    def __init__(self, objective: Objective, counted: bool) -> None:
        """If weights are `counted`, they stand for repeated rows, of which one is left out."""
        slopes = objective.terms[objective.has_intercept :]
        lengths = np.sqrt(objective.penalty[slopes])

        def rows_of(matrix: Matrix) -> list[tuple[Floats, Floats, Floats]]:
            weights = matrix.response.prior_weights
            return [
                (
                    matrix.transposed(np.diag(np.sqrt(weights)))[:, slopes] / lengths,
                    matrix.response.less_offset,
                    weights,
                )
            ]

        rows, target, weights = map(np.concatenate, zip(*objective.design.reduce(rows_of), strict=True))
        basis = _complement(np.sqrt(weights)) if objective.has_intercept else np.eye(len(weights))
        rows = basis.T @ rows
        squares, vectors = np.linalg.eigh(rows @ rows.T)
        self._squares, self._vectors = np.maximum(squares, 0), basis @ vectors
        self._target = (np.sqrt(weights) * target) @ self._vectors
        self._left_out = np.minimum(1 / weights, 1) if counted else np.ones(len(weights))

    def leave_one_out(self, multiple: float) -> tuple[float, float, int]:
        """The sum of the rows' losses, the share of the freedom that is used, and the rows with a leverage of 1."""
        shrinkage = multiple / (self._squares + multiple)
        slack = 1 - self._left_out + self._left_out * (self._vectors**2 @ shrinkage)
        errors = self._vectors @ (shrinkage * self._target) / slack
        return float(errors @ errors) / 2, 1 - float(shrinkage.mean()), int((slack < PINNED).sum())


def _complement(positive: Floats) -> Floats:
    """Return orthonormal columns that span all that is orthogonal to a vector, from Householder's reflection."""
    mirror = positive / np.linalg.norm(positive)
    mirror[0] += 1
    return (np.eye(len(mirror)) - np.outer(mirror, mirror / mirror[0]))[:, 1:]
