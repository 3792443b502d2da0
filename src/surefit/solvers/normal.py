"""The normal equation (XᵀX + diag(l2))·θ = Xᵀy, with iterative refinement."""

import numpy as np

from surefit.core.block import DOUBLED_CELLS
from surefit.core.doubled import exact_sum
from surefit.core.objective import NEARLY_PERFECT, Objective
from surefit.solvers.descent import CLOSE, Solution

# How much a factor may amplify rounding before its solution is refined: it leaves thirteen digits, or else ten.
_PRECISE, _ENOUGH = 1e3, 1e6
_TINY = DOUBLED_CELLS // 20  # cells, which are refined in a fraction of a millisecond
_MOST_REFINEMENTS, _SETTLED = 10, 1e-11  # After a step of that share of θ, the next would be lost in rounding.


def solve_normal(objective: Objective, to_last_digit: bool) -> Solution:
    """Return the solution, refined if the problem is ill-conditioned, or if it is tiny and wanted `to_last_digit`."""
    equation, shape = objective.summary.normal, objective.design.shape
    assert equation is not None
    theta = np.zeros(objective.size)
    theta[: objective.has_intercept] = equation.level
    start, factor, cross = equation.square / 2, objective.curvature(theta), equation.cross[objective.terms]
    step = factor.solve(cross)
    cost = start - float(cross.dot(step)) / 2
    # The cost is a difference, which loses digits when the fit is nearly perfect.
    nearly_perfect = cost < NEARLY_PERFECT * start
    cells = shape.rows * shape.terms
    polished = nearly_perfect or (to_last_digit and cells <= _TINY)
    if not polished and factor.amplification <= (_PRECISE if objective.precise else _ENOUGH):
        return Solution("normal", theta + step, [start, cost], converged=True)
    # Double-double takes ten times as long as the fit, so a problem that is only mildly ill-conditioned must be tiny.
    most_cells = DOUBLED_CELLS if nearly_perfect or factor.amplification > 10 * _PRECISE else _TINY
    exactly, previous = objective.precise and cells <= most_cells, np.inf
    for _ in range(_MOST_REFINEMENTS):
        point = objective.evaluate(theta := theta + step, exactly)
        step = -factor.solve(point.gradient)
        decrement = -float(point.gradient @ step)
        settled = bool(np.abs(step).max(initial=0) <= _SETTLED * np.abs(theta).max(initial=0))
        if settled or decrement >= previous / 4:
            break
        previous = decrement
    converged, (theta, remainder) = settled or objective.distance(point, decrement) <= CLOSE, exact_sum(theta, step)
    return Solution("normal", theta, [start, max(point.cost - decrement / 2, 0.0)], converged, remainder)
