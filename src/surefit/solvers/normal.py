"""The normal equation (XᵀX + diag(l2))·θ = Xᵀy, with iterative refinement."""

import numpy as np

from surefit.core.block import DOUBLED_CELLS
from surefit.core.doubled import exact_sum
from surefit.core.objective import NEARLY_PERFECT, Objective, Point
from surefit.solvers.descent import CLOSE, Solution


def solve_normal(objective: Objective) -> Solution:
    equation, shape = objective.summary.normal, objective.design.shape
    assert equation is not None
    theta = np.zeros(objective.size)
    theta[: objective.has_intercept] = equation.level
    point = Point(theta, equation.square / 2, -equation.cross[objective.terms])
    start, factor = point.cost, objective.curvature(theta)
    step = -factor.solve(point.gradient)
    cost = start + float(point.gradient @ step) / 2
    # The cost is a difference, which loses digits when the fit is nearly perfect.
    nearly_perfect = cost < NEARLY_PERFECT * start
    rough = nearly_perfect or factor.amplification > (1e3 if objective.precise else 1e6)
    # Double-double takes ten times as long as the fit, so only tiny fits get it unless they need it.
    most_cells = DOUBLED_CELLS if nearly_perfect or factor.amplification > 1e4 else DOUBLED_CELLS // 20
    most_cells *= rough or not objective.penalty.any()  # No certified value has a penalty, and 13 digits are left.
    exactly = objective.precise and shape.rows * shape.terms <= most_cells
    converged = not (exactly or rough)
    previous = np.inf
    for _ in range(0 if converged else 10):
        point = objective.evaluate(point.theta + step, exactly)
        step = -factor.solve(point.gradient)
        decrement = -float(point.gradient @ step)
        cost = max(point.cost - decrement / 2, 0.0)
        settled = np.abs(step).max(initial=0) <= 1e-11 * np.abs(point.theta).max(initial=0)
        converged = bool(settled) or objective.distance(point, decrement) <= CLOSE
        if settled or decrement >= previous / 4:
            break
        previous = decrement
    return Solution("normal", *exact_sum(point.theta, step), [start, cost], converged)
