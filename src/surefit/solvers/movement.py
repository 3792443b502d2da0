"""What a step does to the rows' scores, and so to a Hessian that was taken before it."""

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective

STEADY = 0.5  # a change of score over which a row's curvature is about constant


def farthest(objective: Objective, step: Floats) -> float:
    """How far a step really moves any score against another. `Objective.reach` bounds that without a pass."""
    change = objective.coefficients(step)

    family = objective.family
    return objective.design.reduce(lambda matrix: float(family.movement(matrix.times(change)).max()), max)


def unsteady_curvature(objective: Objective, theta: Floats, step: Floats) -> float:
    """How much of stepᵀ·H·step is owed to the rows that the step moves by more than STEADY."""
    weighing, change, contrasts = objective.weighing(theta), objective.by_term(step), objective.family.contrasts

    def summarise(matrix: Matrix) -> float:
        changes, total = matrix.times(change), 0.0
        for contrast, weights in zip(contrasts, weighing(matrix), strict=True):
            squares = (contrast @ changes) ** 2
            total += float(weights @ np.where(squares > STEADY**2, squares, 0.0))
        return total

    return objective.design.reduce(summarise)
