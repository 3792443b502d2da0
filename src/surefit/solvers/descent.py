"""The one loop of every iterative solver: test for convergence, take a step, and keep the record."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Protocol

import numpy as np

from surefit.arrays import Floats
from surefit.core.objective import Point
from surefit.records import record

# Squared distances from the optimum, in standard errors: one that changes no printed figure, and one from which
# Newton's next step ends at rounding error.
CLOSE, EXACT = 1e-6, 1e-14
NEWTON_FLATNESS = 0.9  # A step that is scaled by curvature is taken as it is, if it helps at all.
_MOST_TRIALS = 40  # of a line search. Each shrinks the bracket at least by half, and so many leave nothing of it.


@record
class Settings:
    """What the user asks of the solver."""

    solver: str = "auto"
    learning_rate: float | None = None
    max_iter: int | None = None
    tol: float | None = None


AUTOMATIC = Settings()


@record
class Limits:
    iterations: int
    least_gain: float | None = None  # stop once an iteration lowers m·J by less; 0 runs every iteration


@dataclass
class Solution:
    name: str
    theta: Floats
    costs: list[float]  # m·J at the start and after each iteration
    converged: bool
    remainder: Floats | None = None  # what float64 cannot hold of θ, if it was solved for more exactly than that
    learning_rate: float | None = None
    trials: tuple[tuple[float, list[float]], ...] = ()  # the learning rates tried, with their costs
    path: tuple[Floats, ...] = ()  # θ at each of `costs`, if it has two entries and so can be drawn
    before: Floats | None = None  # θ before the last step of a descent, where Newton's method took its last Hessian

    @property
    def iterations(self) -> int:
        return len(self.costs) - 1


class Method(Protocol):
    name: str

    def last_step(self, point: Point) -> Floats | None:
        """Return what is still to be added to θ if the optimum has been reached, and otherwise None."""

    def advance(self, point: Point) -> Point | None:
        """Return the next point, or None if there is no way on."""

    def is_close(self, point: Point) -> bool:
        """Say whether a descent that was stopped from outside is within CLOSE of the optimum all the same."""


def descend(method: Method, point: Point, limits: Limits) -> Solution:
    """Iterate from the point until the method has converged, is stuck, or meets a limit."""
    costs, path = [point.cost], [point.theta]
    drawable, step = len(point.theta) == 2, None
    while len(costs) <= limits.iterations:
        step = method.last_step(point)
        if step is not None and limits.least_gain != 0:
            break
        step, following = None, method.advance(point)
        if following is None and limits.least_gain != 0:
            break
        point = following or point
        costs.append(point.cost)
        path += [point.theta] * drawable
        if limits.least_gain and costs[-2] - costs[-1] < limits.least_gain:
            break
    converged = step is not None or method.is_close(point)
    theta = point.theta
    if step is not None and np.count_nonzero(step):
        costs.append(max(point.cost + float(point.gradient.dot(step)) / 2, 0.0))
        path.append(theta := theta + step)
    return Solution(method.name, theta, costs, converged, path=tuple(path) if drawable else (), before=point.theta)


def search_line(
    evaluate: Callable[[Floats], Point],
    start: Point,
    step: Floats,
    flatness: float,
    longest: float = np.inf,
    rounding: float = 1e-12,
) -> Point | None:
    """Return a lower point whose slope is at most `flatness` of the first, or None if rounding hides any descent.

    It goes no further than `longest` times the step. Costs that differ by the share `rounding` are equal.

    J is convex, so a point where the slope is still negative is lower. Deciding by slopes keeps the search
    sound near the optimum, where two costs agree in every digit.
    """
    first_slope = float(start.gradient.dot(step))
    if not first_slope < 0:
        return None
    low, low_slope, high, high_slope = 0.0, first_slope, np.inf, np.inf
    length, best = min(1.0, longest), None
    for trial in range(_MOST_TRIALS):
        theta = start.theta + (step if length == 1 else length * step)
        if trial and not np.count_nonzero(theta != start.theta):
            break
        point = evaluate(theta)
        slope = float(point.gradient.dot(step)) if isfinite(point.cost) else np.inf
        if abs(slope) <= -flatness * first_slope and (slope <= 0 or point.cost <= start.cost * (1 + rounding)):
            return point
        if slope < 0 and length >= longest:
            return point
        if slope < 0:
            low, low_slope, best = length, slope, point
        else:
            high, high_slope = length, slope
        if high == np.inf:
            length *= min(first_slope / (first_slope - slope), 100) if slope > first_slope else 10
            length = min(length, longest)
        else:
            # The secant is exact for a quadratic. The margins make it shrink the bracket for any other.
            margin = 1e-3 if trial == 0 else 0.1
            secant = low_slope / (low_slope - high_slope) if isfinite(high_slope) else 0.0
            length = low + (high - low) * min(max(secant, margin), 1 - margin if trial < 2 else 0.5)
    return best
