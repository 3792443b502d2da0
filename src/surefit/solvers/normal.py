"""The normal equation (XᵀX + diag(l2))·θ = Xᵀy, with iterative refinement."""

import numpy as np

from surefit.core.block import DOUBLED_CELLS
from surefit.core.objective import NEARLY_PERFECT, Objective
from surefit.solvers.descent import Solution

# How much a factor may amplify rounding before its solution is refined: it leaves thirteen digits, or else ten.
_PRECISE, _ENOUGH = 1e3, 1e6
_TINY = DOUBLED_CELLS // 20  # cells, which are refined in a fraction of a millisecond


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
    from surefit.solvers.refinement import refined

    # Double-double takes ten times as long as the fit, so a problem that is only mildly ill-conditioned must be tiny.
    most_cells = DOUBLED_CELLS if nearly_perfect or factor.amplification > 10 * _PRECISE else _TINY
    return refined(objective, theta + step, start, exactly=objective.precise and cells <= most_cells)
