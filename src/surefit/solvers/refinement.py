"""Iterative refinement of a solution of the normal equation, with residuals in double-double if that is quick."""

from functools import partial

import numpy as np

from surefit.arrays import Floats
from surefit.core import doubled
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.solvers.descent import CLOSE, Solution

_MOST_REFINEMENTS, _SETTLED = 10, 1e-11  # After a step of that share of θ, the next would be lost in rounding.


def refined(objective: Objective, theta: Floats, first_cost: float, exactly: bool) -> Solution:
    """Correct θ from its residuals until that no longer helps. They are computed in double-double if `exactly`."""
    factor, step, previous = objective.curvature(theta), 0 * theta, np.inf
    for _ in range(_MOST_REFINEMENTS):
        theta = theta + step
        if exactly:
            of_rows = objective.design.reduce(partial(_exact_gradient, objective.coefficients(theta)))
        point = objective.penalised(theta, *of_rows) if exactly else objective.evaluate(theta)
        step = -factor.solve(point.gradient)
        decrement = -float(point.gradient @ step)
        settled = bool(np.abs(step).max(initial=0) <= _SETTLED * np.abs(theta).max(initial=0))
        if settled or decrement >= previous / 4:
            break
        previous = decrement
    converged = settled or objective.distance(point, decrement) <= CLOSE
    theta, remainder = doubled.exact_sum(theta, step)
    return Solution("normal", theta, [first_cost, max(point.cost - decrement / 2, 0.0)], converged, remainder)


def _exact_gradient(coefficients: Floats, matrix: Matrix) -> tuple[float, Floats]:
    """Return a block's loss and gradient, from the cells as they were before rounding."""
    block, units = matrix.block, matrix.units
    high, low = np.zeros((2, block.rows, matrix.terms))
    high[:, 0] = 1
    shifted, lost = doubled.exact_sum(block.dense.read().astype(np.float64), -units.shift)
    high[:, 1 : matrix.split] = shifted * units.factor
    low[:, 1 : matrix.split] = (lost if block.rounding is None else lost + block.rounding) * units.factor
    if block.sparse:
        high[:, matrix.split :] = matrix.all_dense()[matrix.split :].T
    scores, score_errors = doubled.total(doubled.multiply((high, low), (coefficients, np.zeros(1))), 1)
    residuals, residual_errors = doubled.exact_sum(scores, -block.less_offset)
    plain = heavy = doubled.exact_sum(residuals, residual_errors + score_errors)
    if block.response.weights is not None:
        heavy = doubled.multiply(plain, (block.response.weights, np.zeros(1)))
    gradient, _ = doubled.total(doubled.multiply((high, low), (heavy[0][:, None], heavy[1][:, None])), 0)
    return 0.5 * float(plain[0] @ heavy[0]), gradient[None]
