"""The leave-one-out loss at many ridge penalties, from one fit and one pass over the rows.

With R the root of (H + λ₀D)⁻¹ and Rᵀ·D·R = V·diag(e)·Vᵀ, the columns of R·V diagonalise every (H + λD)⁻¹.
The result is exact for least squares. For the log loss it is that of the fit's quadratic model, so it holds
near λ₀.
"""

import numpy as np

from surefit.core.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.stats.covariance import PINNED, Influence

_ROWS = 2048  # at a time, so that the rotated rows stay in cache


def left_out_losses(influence: Influence, multiples: Floats) -> Floats:
    """At these multiples of the fit's penalty, for a family with one output."""
    objective, family = influence.objective, influence.objective.family
    penalised = influence.root * np.sqrt(objective.ridge)[:, None]
    shares, rotation = np.linalg.eigh(penalised.T @ penalised)
    basis = influence.root @ rotation
    inverse = 1 / (1 + np.outer(multiples - 1, shares.clip(0, 1)))
    moves = -inverse * np.outer(multiples - 1, (objective.ridge * influence.theta) @ basis)
    rotate = np.ascontiguousarray(influence.by_term(basis)[0].T)

    def summarise(whole: Matrix) -> Floats:
        total = np.zeros(len(multiples))
        for start in range(0, whole.block.rows, _ROWS):
            matrix = type(whole)(whole.block.between(start, min(start + _ROWS, whole.block.rows)), whole.units)
            target, here = matrix.block.target, matrix.scores(influence.coefficients)
            rotated = rotate @ matrix.dense() if not matrix.block.sparse else matrix.scores(rotate)
            change, curvature = moves @ rotated, next(family.curvature(here))
            spread = inverse @ np.square(rotated, out=rotated)
            spread = spread if influence.counted else matrix.weighted(spread)
            residuals = family.losses(here, target)[1] + curvature * change
            scores = here + change + spread * residuals / np.maximum(1 - curvature * spread, PINNED)
            losses = family.losses(scores.reshape(1, -1), np.tile(target, len(scores)))[0]
            total += matrix.weighted(losses.reshape(scores.shape)).sum(axis=1)
        return total

    return objective.design.reduce(summarise)
