"""Ridge regression in memory, where one eigendecomposition serves every penalty."""

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.glm.influence import PINNED

_ROUNDING = 1e-13  # a smaller share of the largest eigenvalue is rounding error


class SpectralRidge:
    """The exact leave-one-out loss of least squares under any multiple λ of an objective's penalty.

    Let Z be the rows times the roots of their weights, with each term divided by the root of its penalty, and let
    V·diag(s)·Vᵀ be Z·Zᵀ beside the intercept. The residuals are then V·diag(λ / (s + λ))·Vᵀ·y, and one minus the
    leverages is the diagonal of that same matrix. With fewer terms than rows, V comes from Zᵀ·Z and lacks the
    directions whose s is 0, which no penalty changes.
    """

    def __init__(self, objective: Objective, counted: bool) -> None:
        """If weights are `counted`, they stand for repeated rows, of which one is left out."""
        slopes = objective.terms[objective.has_intercept :]
        lengths = np.sqrt(objective.penalty[slopes])

        def rows_of(matrix: Matrix) -> list[tuple[Floats, Floats, Floats]]:
            return [(matrix.all_dense()[slopes], matrix.block.less_offset, matrix.response.prior_weights)]

        columns, target, weights = (
            np.concatenate(each, axis=-1) for each in zip(*objective.design.reduce(rows_of), strict=True)
        )
        rows, target = (columns * np.sqrt(weights) / lengths[:, None]).T, np.sqrt(weights) * target
        self._slack: Floats | float = 0.0
        self._errors: Floats | float = 0.0
        if len(slopes) + 1 >= len(weights):
            basis = _complement(np.sqrt(weights)) if objective.has_intercept else np.eye(len(weights))
            rows = basis.T @ rows
            squares, vectors = np.linalg.eigh(rows @ rows.T)
            self._squares, self._vectors = np.maximum(squares, 0), basis @ vectors
        else:
            level = np.sqrt(weights / weights.sum()) * objective.has_intercept
            rows -= np.outer(level, level @ rows)
            squares, vectors = np.linalg.eigh(rows.T @ rows)
            kept = squares > _ROUNDING * squares.max(initial=0)
            self._squares, self._vectors = squares[kept], rows @ (vectors[:, kept] / np.sqrt(squares[kept]))
            self._slack = np.maximum(1 - level**2 - np.einsum("ij,ij->i", self._vectors, self._vectors), 0)
            self._errors = target - level * (level @ target) - self._vectors @ (target @ self._vectors)
        self._target, self._shares = target @ self._vectors, self._vectors**2
        self._left_out = np.minimum(1 / weights, 1) if counted else np.ones(len(weights))

    def leave_one_out(self, multiple: float) -> tuple[float, float, int]:
        """The sum of the rows' losses, the share of the freedom that is used, and the rows with a leverage of 1."""
        shrinkage = multiple / (self._squares + multiple)
        slack = 1 - self._left_out + self._left_out * (self._slack + self._shares @ shrinkage)
        errors = (self._errors + self._vectors @ (shrinkage * self._target)) / slack
        return float(errors @ errors) / 2, 1 - float(shrinkage.mean()), int((slack < PINNED).sum())


def _complement(positive: Floats) -> Floats:
    """Return orthonormal columns that span all that is orthogonal to a vector, from Householder's reflection."""
    mirror = positive / np.linalg.norm(positive)
    mirror[0] += 1
    return (np.eye(len(mirror)) - np.outer(mirror, mirror / mirror[0]))[:, 1:]
