"""The one descent loop: a direction, a way to choose the step's length, and a convergence test."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from surefit.arrays import Floats
from surefit.core.doubled import exact_sum
from surefit.core.factor import Factor
from surefit.core.objective import Point
from surefit.solvers.convergence import ConvergenceTest
from surefit.solvers.directions import Steepest
from surefit.solvers.line_search import search_line
from surefit.solvers.solution import Solution


@dataclass(frozen=True)
class Limits:
    iterations: int
    least_gain: float | None = None  # stop once an iteration lowers m·J by less; 0 runs every iteration


class Method(Protocol):
    name: str
    test: ConvergenceTest

    def last_step(self, point: Point) -> Floats | None:
        """If the optimum has been reached, what is still to be added to θ."""

    def advance(self, point: Point) -> Point | None:
        """The next point, or None if there is no way on."""


def descend(method: Method, point: Point, limits: Limits) -> Solution:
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
    converged = step is not None or method.test.is_close(point)
    step = np.zeros_like(point.theta) if step is None else step
    theta, remainder = exact_sum(point.theta, step)
    if step.any():
        costs.append(max(point.cost + float(point.gradient @ step) / 2, 0.0))
        path.append(theta)
    return Solution(
        method.name, theta, remainder, costs, converged, path=tuple(path) if drawable else (), before=point.theta
    )


class LineSearchMethod:
    """Newton, conjugate gradient, BFGS and L-BFGS. Newton takes the exact Hessian at every point."""

    def __init__(self, name: str, direction: type[Steepest], test: ConvergenceTest) -> None:
        self.name, self.test, self.preconditioner = name, test, test.preconditioner
        self._kind = direction
        self.rounding = 1e-7 if test.objective.design.single else 1e-12  # of the cost
        self.step = np.empty(0)
        self.stuck = False

    @cached_property
    def direction(self) -> Steepest:
        return self._kind(self.preconditioner.metric)

    def last_step(self, point: Point) -> Floats | None:
        preconditioner = self.preconditioner
        if self.name == "newton":
            preconditioner.adopt(preconditioner.objective, point.theta)
        preconditioner.renew_elimination(point)
        self._aim(point)
        arrived = self.test.arrived(point, self.step, self.stuck, self.direction.downhill(point.gradient))
        if preconditioner.metric is not self.direction.metric:
            self._aim(point)
        if not arrived:
            return None
        return self.step if isinstance(preconditioner.metric, Factor) else np.zeros_like(self.step)

    def advance(self, point: Point) -> Point | None:
        evaluate = self.preconditioner.objective.evaluate
        following = search_line(evaluate, point, self.step, self.direction.flatness, rounding=self.rounding)
        if following is None:
            # The test gets one more look, with a fresh direction, before the descent gives up.
            was_stuck, self.stuck = self.stuck, True
            self.direction = self._kind(self.preconditioner.metric)
            return None if was_stuck else point
        self.stuck = False
        self.direction.learn(point, following)
        return following

    def _aim(self, point: Point) -> None:
        if self.direction.metric is not self.preconditioner.metric:
            self.direction = self._kind(self.preconditioner.metric)
        self.step = self.direction.step(point.gradient)
