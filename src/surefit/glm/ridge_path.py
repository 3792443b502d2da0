"""The leave-one-out errors of least squares at many ridge penalties, from one fit and one pass over the rows.

With R the root of (H + λ₀D)⁻¹ and Rᵀ·λ₀D·R = V·diag(e)·Vᵀ, the columns of R·V diagonalise every (H + λD)⁻¹.
"""

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.glm.influence import Influence
from surefit.glm.least_squares import cross_products, of_rows

_ROWS = 2048  # at a time, so that the rotated rows stay in cache
_LEAST_SLACK = 1e-11  # One minus a leverage that is nearer to 1 has under five digits.


class RidgePath:
    """Penalties are given as multiples of the fit's own."""

    def __init__(self, influence: Influence) -> None:
        self.influence = influence
        penalised = influence.root * np.sqrt(influence.objective.ridge)[:, None]
        shares, rotation = np.linalg.eigh(penalised.T @ penalised)
        self.shares, self.basis = shares.clip(0, 1), influence.root @ rotation
        self._rotate = np.ascontiguousarray(influence.objective.by_term(self.basis)[0].T)  # (basis, all terms)

    def _inverse(self, multiples: Floats) -> Floats:
        return 1 / (1 + np.outer(multiples - 1, self.shares))

    def errors(self, multiples: Floats, targets: Floats) -> Floats:
        """Return the (multiples, targets, rows) errors of least squares when each row is left out, for any targets.

        Those that rounding hides are NaN.
        """
        objective, inverse, rotate = self.influence.objective, self._inverse(multiples), self._rotate
        along = (inverse[:, None] * (cross_products(objective.design, targets) @ rotate.T)).reshape(-1, len(rotate))

        def of_piece(matrix: Matrix) -> Floats:
            rotated = matrix.times(rotate) if matrix.block.sparse else rotate @ matrix.dense()
            errors = of_rows(targets, matrix) - (along @ rotated).reshape(len(inverse), len(targets), -1)
            slack = 1 - matrix.weighted(inverse @ np.square(rotated, out=rotated))
            return errors / np.where(slack > _LEAST_SLACK, slack, np.nan)[:, None]

        return np.concatenate(objective.design.reduce(lambda whole: list(map(of_piece, whole.pieces(_ROWS)))), axis=2)
