"""The lasso and the elastic net: the objective plus Σ pull·|θ|, with exact zeros."""

from dataclasses import replace
from math import sqrt

import numpy as np

from surefit.arrays import Floats
from surefit.core.block import COSTLY_SIDE
from surefit.core.objective import Objective, Point
from surefit.core.subset import narrowed
from surefit.solvers.descent import Limits
from surefit.solvers.directions import Scaling
from surefit.solvers.line_search import NEWTON_FLATNESS, search_line
from surefit.solvers.prices import iterations_a_hessian
from surefit.solvers.quadratic_lasso import Pull, quadratic_lasso
from surefit.solvers.solution import CLOSE, EXACT, Solution

_NARROW = 100  # coefficients for which a Hessian is cheap
_MOST_WORKING = 2000  # and for which it is still worth having
_FEWEST_ADDED = 100  # terms that join the working set in a round, which otherwise doubles it
_NEAR = 0.8  # of its penalty. A term that is pulled less is unlikely to enter, and is not added.
_ITERATIONS_A_HESSIAN = 10  # On sparse terms, a costlier one is slower than steps without it: each round takes several.
_ROUNDING = 1e-14  # of a gradient's size: what rounding may leave of one that is 0
_ROUGH = 1.0  # A Newton step of so many squared standard errors leaves nothing that a held-out loss would show.


def solve_lasso(objective: Objective, pull: Pull, start: Floats, limits: Limits, roughly: bool = False) -> Solution:
    """Minimise the objective plus Σ pull·|θ|: by proximal Newton steps, on all terms or on a growing working set."""
    if objective.size <= _NARROW or (objective.summary.normal and objective.size <= objective.design.shape.rows):
        return _proximal_newton(objective, pull, start, limits, roughly)
    return _by_working_sets(objective, pull, start, limits, roughly)


def solve_positive(objective: Objective, pull: Pull, start: Floats, limits: Limits, roughly: bool) -> Solution:
    """As `solve_lasso`, with no slope below 0. Each gets at least a pull as slight as its gradient's rounding."""
    moments, slopes = objective.moments, objective.each(np.arange(objective.design.shape.terms) > 0)
    start = np.where(slopes, np.maximum(start, 0), start)
    lengths = np.sqrt(objective.each(moments.weight * (moments.variance + moments.mean**2)))
    least = slopes * np.maximum(_ROUNDING * lengths * sqrt(objective.evaluate(start * ~slopes).cost), 1e-300)
    return solve_lasso(objective, Pull(np.maximum(pull.amounts, least), True), start, limits, roughly)


def _by_working_sets(objective: Objective, pull: Pull, theta: Floats, limits: Limits, roughly: bool) -> Solution:
    """Solve for the terms in use and those that pull hardest, until no other one would leave zero."""
    costs: list[float] = []
    working, descended = np.zeros(0, bool), False
    outputs, converged, shape = objective.outputs, False, objective.design.shape
    while True:
        point = objective.evaluate(theta)
        costs = costs or [_total(point, pull)]
        used = ((theta != 0) | (pull.amounts == 0)).reshape(-1, outputs).any(axis=1)
        strain = pull.against(point.gradient) / np.where(pull.amounts > 0, pull.amounts, np.inf)
        strain = strain.reshape(-1, outputs).max(axis=1)
        if converged and not (strain[~working] > 1 + 1e-9).any():
            return Solution("newton", theta, 0 * theta, costs, True)
        near = np.flatnonzero((strain > _NEAR) & ~used)
        working = used
        working[near[np.argsort(-strain[near])[: max(used.sum(), _FEWEST_ADDED)]]] = True
        left = replace(limits, iterations=limits.iterations + 1 - len(costs))
        own, few = working.repeat(outputs), narrowed(objective, objective.terms[working[: len(objective.terms)]])
        too_many = few.size > _MOST_WORKING and not (objective.has_hessian and shape.rows > 2 * objective.size)
        if too_many or (
            shape.sparse and not descended and iterations_a_hessian(few, objective) > _ITERATIONS_A_HESSIAN
        ):
            descent = _proximal_gradient(objective, pull, theta, left, roughly)
            if (
                too_many
                or np.count_nonzero(descent.theta) > COSTLY_SIDE
                or not (objective.precise and descent.converged)
            ):
                return replace(descent, costs=costs + descent.costs[1:])
            # Newton's method now takes it to rounding error, in a step or two.
            theta, costs, descended, converged = descent.theta, costs + descent.costs[1:], True, False
            continue
        inner = _proximal_newton(few, Pull(pull.amounts[own], pull.positive), theta[own], left, roughly)
        theta, converged = np.zeros(objective.size), inner.converged
        theta[own] = inner.theta
        costs += inner.costs[1:]
        if not converged:
            return Solution("newton", theta, 0 * theta, costs, False)


def _total(point: Point, pull: Pull) -> float:
    return point.cost + pull.of(point.theta)


def _proximal_newton(objective: Objective, pull: Pull, start: Floats, limits: Limits, roughly: bool) -> Solution:
    """Each iteration solves the lasso of the quadratic model exactly, and searches along the step."""
    normal, quadratic = objective.summary.normal, objective.family.quadratic
    hessian = objective.hessian(start)
    point = _by_normal_equation(objective, hessian, start) if normal and roughly else objective.evaluate(start)
    costs, previous = [_total(point, pull)], np.inf
    goal = (np.inf if quadratic else _ROUGH) if roughly else EXACT if objective.precise else CLOSE
    while True:
        target = quadratic_lasso(hessian, point.gradient, pull, point.theta)
        step = target - point.theta
        distance = objective.distance(point, square := float(step @ hessian @ step))
        arrived = distance <= goal or previous / 2 < distance <= CLOSE
        stopped = len(costs) > 1 and limits.least_gain and costs[-2] - costs[-1] < limits.least_gain
        if len(costs) > limits.iterations or stopped:
            return Solution("newton", point.theta, 0 * step, costs, distance <= CLOSE)
        gain = float(point.gradient @ step + pull.amounts @ (np.abs(target) - np.abs(point.theta)) + square / 2)
        if arrived and limits.least_gain != 0:
            return Solution("newton", target, 0 * step, [*costs, max(costs[-1] + gain, 0.0)], True)
        following = _towards(objective, pull, point, target)
        if following is None and limits.least_gain != 0:
            return Solution("newton", point.theta, 0 * step, costs, distance <= CLOSE)
        point, previous = following or point, distance
        costs.append(_total(point, pull))
        hessian = hessian if quadratic else objective.hessian(point.theta)


def _by_normal_equation(objective: Objective, hessian: Floats, theta: Floats) -> Point:
    """Return the point of least squares with no pass over the rows. A nearly perfect fit loses digits of its cost."""
    equation = objective.summary.normal
    assert equation is not None
    moved, cross = theta.copy(), equation.cross[objective.terms]
    moved[: objective.has_intercept] -= equation.level
    gradient = hessian @ moved - cross
    return Point(theta, max(equation.square + float(moved @ (gradient - cross)), 0.0) / 2, gradient)


def _towards(objective: Objective, pull: Pull, start: Point, target: Floats) -> Point | None:
    """Search the line from `start` to `target`. The cost with its L1 term is convex along it, but has kinks."""
    step, visited = target - start.theta, {}

    def with_lasso(point: Point, at_zero: Floats) -> Point:
        visited[id(point.theta)] = point
        signs = np.where(point.theta == 0, at_zero, np.sign(point.theta))
        return Point(point.theta, _total(point, pull), point.gradient + pull.amounts * signs)

    # At a kink, the slope is the one on leaving the start, and the one on arriving anywhere else.
    first = with_lasso(start, np.sign(step))
    best = search_line(
        lambda theta: with_lasso(objective.evaluate(theta), -np.sign(step)), first, step, NEWTON_FLATNESS, 1.0
    )
    return best and visited[id(best.theta)]


def _proximal_gradient(objective: Objective, pull: Pull, start: Floats, limits: Limits, roughly: bool) -> Solution:
    """Accelerated steps in the diagonal metric (FISTA with restarts), for more terms in use than a Hessian allows."""
    metric = Scaling.diagonal(objective, start)
    outputs, centres = objective.outputs, metric.centres[:, 0]
    ease = np.repeat(metric.inverse_squares, outputs)
    point = ahead = objective.evaluate(start)
    theta, costs, length, momentum = start, [_total(point, pull)], 1.0, 1.0
    converged = False
    while len(costs) <= limits.iterations and not (converged and limits.least_gain != 0):
        by_term = ahead.gradient.reshape(-1, outputs)
        slope = (by_term - metric.centres * by_term[0]).ravel()
        moved = ahead.theta - length * ease * slope
        step = pull.shrunk(moved, length * ease) - ahead.theta
        size = float(step**2 @ np.divide(1, ease, out=np.zeros_like(ease), where=ease > 0))
        onward = float(step @ (np.where(ease > 0, ahead.theta + step - theta, 0) / np.maximum(ease, 1e-300)))
        step[:outputs] -= centres @ step.reshape(-1, outputs)
        point = objective.evaluate(ahead.theta + step)
        if not step @ (point.gradient - ahead.gradient) <= size / length * (1 + 1e-9) and length > 1e-12:
            length /= 2
            continue
        costs.append(_total(point, pull))
        converged = objective.distance(point, size / length**2) <= (_ROUGH / 10 if roughly else CLOSE * 1e-4)
        following = 1.0 if onward < 0 else (1 + sqrt(1 + 4 * momentum**2)) / 2
        carry = 0.0 if onward < 0 else (momentum - 1) / following
        ahead = objective.evaluate(point.theta + carry * (point.theta - theta)) if carry else point
        theta, momentum, length = point.theta, following, length * 1.05
        if limits.least_gain and 0 <= costs[-2] - costs[-1] < limits.least_gain:
            break
    return Solution("fista", theta, 0 * theta, costs, converged)
