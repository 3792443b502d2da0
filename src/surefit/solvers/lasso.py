"""The lasso and the elastic net: the objective plus Σ pull·|θ|, with exact zeros."""

from dataclasses import replace
from math import sqrt

import numpy as np
from scipy.linalg import lapack

from surefit.arrays import Floats
from surefit.core.objective import Objective, Point
from surefit.core.subset import narrowed
from surefit.solvers.descent import Limits
from surefit.solvers.directions import Scaling
from surefit.solvers.line_search import NEWTON_FLATNESS, search_line
from surefit.solvers.solution import CLOSE, EXACT, Solution

_NARROW, _MOST_WORKING = 400, 2000  # coefficients for which a Hessian is cheap, and still worth having
_DAMPING = 1e-10  # makes a singular Hessian solvable; being centred on θ, it biases nothing


def solve_lasso(objective: Objective, pull: Floats, start: Floats, limits: Limits) -> Solution:
    """Minimise the objective plus Σ pull·|θ|: by proximal Newton steps, on all terms or on a growing working set."""
    if objective.size <= _NARROW or (objective.has_hessian and objective.design.shape.rows > 2 * objective.size):
        return _proximal_newton(objective, pull, start, limits)
    return _by_working_sets(objective, pull, start, limits)


def _by_working_sets(objective: Objective, pull: Floats, theta: Floats, limits: Limits) -> Solution:
    """Solve for the terms in use and those that pull hardest, until no other one would leave zero."""
    costs: list[float] = []
    outputs, converged = objective.outputs, False
    working = ((theta != 0) | (pull == 0)).reshape(-1, outputs).any(axis=1)
    while True:
        point = objective.evaluate(theta)
        costs = costs or [_total(point, pull)]
        strain = (np.abs(point.gradient) / np.where(pull > 0, pull, np.inf)).reshape(-1, outputs).max(axis=1)
        strain[working] = 0
        if converged and strain.max() <= 1 + 1e-9:
            return Solution("newton", theta, 0 * theta, costs, True)
        working[np.argsort(-strain)[: max(working.sum(), 50)]] = True
        left = replace(limits, iterations=limits.iterations + 1 - len(costs))
        if working.sum() * outputs > _MOST_WORKING:
            return _proximal_gradient(objective, pull, theta, limits)
        own = working.repeat(outputs)
        inner = _proximal_newton(
            narrowed(objective, objective.terms[working[: len(objective.terms)]]), pull[own], theta[own], left
        )
        theta, converged = np.zeros(objective.size), inner.converged
        theta[own] = inner.theta
        costs += inner.costs[1:]
        if not converged:
            return Solution("newton", theta, 0 * theta, costs, False)


def _total(point: Point, pull: Floats) -> float:
    return point.cost + float(pull @ np.abs(point.theta))


def _proximal_newton(objective: Objective, pull: Floats, start: Floats, limits: Limits) -> Solution:
    """Each iteration solves the lasso of the quadratic model exactly, and searches along the step."""
    point = objective.evaluate(start)
    costs, previous = [_total(point, pull)], np.inf
    goal = EXACT if objective.precise else CLOSE
    while True:
        hessian = objective.hessian(point.theta)
        target = _quadratic_lasso(hessian, point.gradient, pull, point.theta)
        step = target - point.theta
        distance = objective.distance(point, float(step @ hessian @ step))
        arrived = distance <= goal or previous / 2 < distance <= CLOSE
        stopped = len(costs) > 1 and limits.least_gain and costs[-2] - costs[-1] < limits.least_gain
        if len(costs) > limits.iterations or stopped:
            return Solution("newton", point.theta, 0 * step, costs, distance <= CLOSE)
        gain = float(point.gradient @ step + pull @ (np.abs(target) - np.abs(point.theta)))
        if arrived and limits.least_gain != 0:
            return Solution("newton", target, 0 * step, [*costs, max(costs[-1] + gain / 2, 0.0)], True)
        following = _towards(objective, pull, point, target)
        if following is None and limits.least_gain != 0:
            return Solution("newton", point.theta, 0 * step, costs, distance <= CLOSE)
        point, previous = following or point, distance
        costs.append(_total(point, pull))


def _towards(objective: Objective, pull: Floats, start: Point, target: Floats) -> Point | None:
    """Search the line from `start` to `target`. The cost with its L1 term is convex along it, but has kinks."""
    step, visited = target - start.theta, {}

    def with_lasso(point: Point, at_zero: Floats) -> Point:
        visited[id(point.theta)] = point
        signs = np.where(point.theta == 0, at_zero, np.sign(point.theta))
        return Point(point.theta, _total(point, pull), point.gradient + pull * signs)

    # At a kink, the slope is the one on leaving the start, and the one on arriving anywhere else.
    first = with_lasso(start, np.sign(step))
    best = search_line(
        lambda theta: with_lasso(objective.evaluate(theta), -np.sign(step)), first, step, NEWTON_FLATNESS, 1.0
    )
    return best and visited[id(best.theta)]


def _quadratic_lasso(hessian: Floats, gradient: Floats, pull: Floats, start: Floats) -> Floats:
    """Minimise g·d + ½dᵀHd + Σ pull·|start + d| by an active set: with the signs fixed, it is a linear solve."""
    lengths = np.sqrt(np.maximum(np.diag(hessian), 1e-300))
    hessian = hessian / lengths / lengths[:, None]
    hessian.flat[:: len(hessian) + 1] += _DAMPING
    theta, slope, pull = start * lengths, gradient / lengths, pull / lengths
    signs, admitted = np.sign(theta), 8
    settled = False
    for _ in range(100 + 20 * len(theta)):
        excess = np.where(signs == 0, np.abs(slope) - pull * (1 + 1e-10), 0.0) * (pull > 0)
        if settled:
            entering = np.argsort(-excess)[: min(admitted, np.count_nonzero(excess > 0))]
            if not len(entering):
                break
            signs[entering] = -np.sign(slope[entering])
        active = np.flatnonzero((signs != 0) | (pull == 0))
        if not len(active):
            settled = True
            continue
        inner, here, own = hessian[np.ix_(active, active)], theta[active], signs[active] * (pull[active] > 0)
        force = slope[active] + pull[active] * own
        step = -lapack.dposv(inner, force)[1]
        crossing = own * (here + step) < 0
        was_settled, settled = settled, not crossing.any()
        if settled:
            admitted *= 2
        else:
            # Clipping every term that crosses zero is quick, and stopping at the first one is sure.
            clipped = np.where(crossing, -here, step)
            if not force @ clipped + clipped @ inner @ clipped / 2 < 0:
                reach = np.where(crossing, -here / np.where(crossing, step, 1.0), np.inf)
                crossing = reach == reach.min()
                clipped = np.where(crossing, -here, reach.min() * step)
                if was_settled and admitted == 1 and not clipped.any():
                    break
                admitted = max(admitted // 4, 1)
            step = clipped
            signs[active[crossing]] = 0
        theta[active] += step
        slope += step @ hessian[active]
    return theta / lengths


def _proximal_gradient(objective: Objective, pull: Floats, start: Floats, limits: Limits) -> Solution:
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
        step = np.sign(moved) * np.maximum(np.abs(moved) - length * ease * pull, 0) - ahead.theta
        size = float(step**2 @ np.divide(1, ease, out=np.zeros_like(ease), where=ease > 0))
        onward = float(step @ (np.where(ease > 0, ahead.theta + step - theta, 0) / np.maximum(ease, 1e-300)))
        step[:outputs] -= centres @ step.reshape(-1, outputs)
        point = objective.evaluate(ahead.theta + step)
        if not step @ (point.gradient - ahead.gradient) <= size / length * (1 + 1e-9) and length > 1e-12:
            length /= 2
            continue
        costs.append(_total(point, pull))
        converged = objective.distance(point, size / length**2) <= CLOSE * 1e-4
        following = 1.0 if onward < 0 else (1 + sqrt(1 + 4 * momentum**2)) / 2
        carry = 0.0 if onward < 0 else (momentum - 1) / following
        ahead = objective.evaluate(point.theta + carry * (point.theta - theta)) if carry else point
        theta, momentum, length = point.theta, following, length * 1.05
        if limits.least_gain and 0 <= costs[-2] - costs[-1] < limits.least_gain:
            break
    return Solution("fista", theta, 0 * theta, costs, converged)
