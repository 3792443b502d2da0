"""Descents that need no Hessian at each step: a direction, a line search, a preconditioner and a convergence test."""

from dataclasses import replace

import numpy as np

from surefit.arrays import Floats
from surefit.core.factor import Factor
from surefit.core.objective import Objective, Point
from surefit.records import cached_property
from surefit.solvers.convergence import ConvergenceTest
from surefit.solvers.descent import AUTOMATIC, Limits, Settings, Solution, descend, search_line
from surefit.solvers.directions import BFGS, ConjugateGradient, LimitedBFGS, Steepest
from surefit.solvers.movement import Watch
from surefit.solvers.preconditioner import Preconditioner
from surefit.solvers.prices import gradient_price, hessian_in_iterations, hessian_price, shuns_hessian

_DIRECTIONS = {"cg": ConjugateGradient, "bfgs": BFGS, "lbfgs": LimitedBFGS}
_ROUGH = 2e-4  # of the cost: what a fit may still have to gain when only its held-out loss is wanted
_SINGLE_ROUNDING = 1e-9  # squared standard errors for each row: far enough above what float32 can resolve
_MOST_HEAD_START = 30  # iterations on a stand-in, which is ample unless the classes are separated
_MOST_ROUGH = 300  # iterations; a search goes no lower than a penalty that needs more
_PATIENCE = 300  # iterations before a solver that was asked for by name is helped with a Hessian


def quasi_newton(
    name: str, objective: Objective, start: Floats, settings: Settings, limits: Limits, watch: Watch | None
) -> Solution:
    """Minimise the objective by cg, bfgs or lbfgs. Only L-BFGS that is chosen for its speed takes any short cut."""
    hurried = name == "lbfgs" and (settings.solver == "auto" or objective.design.shape.large)
    preconditioner = Preconditioner(objective, start, _patience(objective) if hurried else _PATIENCE)
    method = QuasiNewton(name, _DIRECTIONS[name], ConvergenceTest(preconditioner, watch))
    if hurried and objective.single and settings == AUTOMATIC:
        return _after_single_precision(method, start, limits)
    if not objective.has_hessian or (hurried and shuns_hessian(objective)):
        preconditioner.approximate(start)
    first = _head_start(objective, start, preconditioner) if hurried else objective.evaluate(start)
    return descend(method, first, limits)


def roughly(objective: Objective, start: Floats) -> Solution:
    """Run L-BFGS until little of the cost is left to gain, with no proof of convergence."""
    objective = objective.single or objective
    first = objective.evaluate(start)
    goal = objective.distance(first, _ROUGH * first.cost)
    return descend(_steering(objective, start, goal), first, Limits(_MOST_ROUGH))


class QuasiNewton:
    """Conjugate gradient, BFGS or L-BFGS, in the metric of the test's preconditioner."""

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

    def is_close(self, point: Point) -> bool:
        return self.test.is_close(point)

    def _aim(self, point: Point) -> None:
        if self.direction.metric is not self.preconditioner.metric:
            self.direction = self._kind(self.preconditioner.metric)
        self.step = self.direction.step(point.gradient)


def _steering(objective: Objective, start: Floats, goal: float) -> QuasiNewton:
    """Return L-BFGS that stops at the distance `goal` in whatever metric it has."""
    preconditioner = Preconditioner(objective, start, _patience(objective))
    if objective.has_hessian and not shuns_hessian(objective):
        preconditioner.adopt(objective, start)
    else:
        preconditioner.approximate(start)
    return QuasiNewton("lbfgs", LimitedBFGS, ConvergenceTest(preconditioner, goal=goal, vouch=False))


def _after_single_precision(method: QuasiNewton, start: Floats, limits: Limits) -> Solution:
    """Go as far as single precision reaches, and from there on with the same metric and memory."""
    objective = method.test.objective
    single, rows = objective.single, max(objective.moments.weight, objective.design.shape.rows)
    assert single is not None
    steering = _steering(single, start, _SINGLE_ROUNDING * rows)
    # Without a penalty the classes may be separated, which only the exact descent looks out for.
    early = descend(
        steering, single.evaluate(start), Limits(_MOST_ROUGH if objective.all_penalised else _MOST_HEAD_START)
    )
    theta = early.theta if early.costs[-1] <= early.costs[0] else start
    method.preconditioner.take_over(steering.preconditioner)
    method.direction = steering.direction
    solution = descend(method, objective.evaluate(theta), limits)
    objective.design.passes, single.design.passes = objective.design.passes + single.design.passes, 0
    return replace(solution, costs=[cost for cost in early.costs[:-1] if cost > solution.costs[0]] + solution.costs)


def _patience(objective: Objective) -> float:
    """A shunned Hessian is bought only once the iterations have cost as much, which at worst doubles the time."""
    return hessian_in_iterations(objective) if shuns_hessian(objective) else 0


def _head_start(objective: Objective, start: Floats, preconditioner: Preconditioner) -> Point:
    """Begin at the optimum of the sample, in the metric of its Hessian."""
    sampled = objective.sampled
    if sampled is None or shuns_hessian(objective):
        if objective.has_hessian and not shuns_hessian(objective):
            preconditioner.adopt(objective, start)
        return objective.evaluate(start)
    # The sample's optimum is itself this far from the true one, so it is not worth reaching exactly.
    error = objective.size * objective.design.shape.rows / sampled.design.shape.rows
    steering, first = _steering(sampled, start, error / 30), sampled.evaluate(start)
    decrement = float(first.gradient @ steering.preconditioner.metric.solve(first.gradient))
    if sampled.distance(first, decrement) < 2 * error:  # A warm start is then nearer than the sample's optimum.
        preconditioner.adopt(sampled, start)
        return objective.evaluate(start)
    theta, rough = descend(steering, first, Limits(_MOST_HEAD_START)).theta, steering.preconditioner
    point = objective.evaluate(theta)
    if not point.cost < 1.05 * first.cost:
        point = objective.evaluate(start)
    # A Hessian from nearer the optimum saves a few passes.
    preconditioner.adopt(
        sampled, point.theta if hessian_price(sampled) < 4 * gradient_price(objective) else rough.taken_at
    )
    return point
