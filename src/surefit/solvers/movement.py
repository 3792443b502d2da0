"""Whether a step changes the rows' curvatures, so that the Hessian from before it says little of what follows."""

from collections.abc import Callable

import numpy as np

from surefit.arrays import Floats
from surefit.core.block import MOST_HESSIAN_OUTPUTS
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point

STEADY = 0.5  # a change of a linear predictor over which a row's curvature is about constant
_UNSTEADY_SHARE = 1e-6  # of the decrement, that may rest on rows whose curvature the step would change

# Told of θ and a Newton step when the cost has all but settled and the linear predictors have not. It may raise.
Watch = Callable[[Floats, Floats], None]


def farthest(objective: Objective, step: Floats) -> float:
    """Return how far a step moves any row's linear predictor. `Objective.reach` bounds that without a pass."""
    change, family = objective.coefficients(step), objective.family
    return objective.design.reduce(lambda matrix: float(family.movement(matrix.times(change)).max()), max)


def is_steady(objective: Objective, point: Point, step: Floats, watch: Watch | None) -> bool:
    """Say whether the rows that hold the curvature keep it along Newton's step, as a proof of convergence needs."""
    if objective.reach(step) <= STEADY or farthest(objective, step) <= STEADY:
        return True
    if watch:
        watch(point.theta, step)
    if objective.outputs > MOST_HESSIAN_OUTPUTS:
        return False  # Weighing every pair of classes would take longer than more iterations.
    weighing, change, contrasts = objective.weighing(point.theta), objective.by_term(step), objective.family.contrasts

    def unsteady(matrix: Matrix) -> float:
        """Return how much of stepᵀ·H·step is owed to the rows that move by more than STEADY."""
        changes, total = matrix.times(change), 0.0
        for contrast, weights in zip(contrasts, weighing(matrix), strict=True):
            squares = (contrast @ changes) ** 2
            total += float(weights @ np.where(squares > STEADY**2, squares, 0.0))
        return total

    return objective.design.reduce(unsteady) <= -_UNSTEADY_SHARE * float(point.gradient @ step)
