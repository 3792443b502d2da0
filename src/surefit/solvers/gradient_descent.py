"""Batch gradient descent as the course teaches it: θ ← θ − α·∇J from θ = 0, in scaled units."""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from math import inf

import numpy as np

from surefit.arrays import Floats
from surefit.core.objective import Objective, Point
from surefit.errors import DivergenceError
from surefit.solvers.convergence import ConvergenceTest
from surefit.solvers.descent import Limits, Solution, descend
from surefit.solvers.directions import Metric
from surefit.solvers.preconditioner import Preconditioner

LADDER = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # the course's rates, each about three times the last
TRIAL_STEPS = 30  # enough for a rate that is too high to show it
_MOST_DECADES = 40  # below a rate that diverges. The steady rate of unscaled columns falls with their size squared.
_LOWER_RATES = 5  # the last of those that are tried, as far as a chart has room
_MOST_RISES = 1000  # the log loss may overshoot at first and still settle


class _Diverged(Exception):
    pass


class _FixedSteps:
    name = "gd"

    def __init__(self, objective: Objective, units: Metric, rate: float, first: Point) -> None:
        self.objective, self.units = objective, units
        self.length = rate / objective.moments.weight
        preconditioner = Preconditioner(objective, first.theta, patience=inf)
        self.test = ConvergenceTest(preconditioner, goal=1e-12 if objective.precise else 1e-8)
        self.steps = 0
        self.noise = 1e-12 * first.cost
        # On a quadratic, one rise proves that the cost will grow without limit.
        self.rises_left = 1 if objective.family.quadratic else _MOST_RISES

    def last_step(self, point: Point) -> Floats | None:
        # Asking costs more than a step, so a long descent asks less often.
        self.steps += 1
        asks = self.steps % (1 + self.steps // 1000) == 0
        return np.zeros_like(point.theta) if asks and self.test.arrived(point, None) else None

    def is_close(self, point: Point) -> bool:
        return self.test.is_close(point)

    def advance(self, point: Point) -> Point:
        following = self.objective.evaluate(point.theta - self.length * self.units.solve(point.gradient))
        self.rises_left -= following.cost > point.cost + self.noise
        if not self.rises_left or not np.isfinite(following.cost):
            raise _Diverged
        return following


def gradient_descent(
    objective: Objective, start: Floats, units: Metric, rate: float | None, limits: Limits
) -> Solution:
    """With no `rate`, take the one of the ladder that lowers the cost most, and steadily, in a short trial.

    The course's models begin at θ = 0. Any other begins at `start`, with the ladder in units of its curvature there.
    """
    from_zero = objective.family.from_zero
    first = objective.evaluate(objective.origin if from_zero else start)
    unit = 1.0 if from_zero else 10.0 ** -np.round(np.log10(objective.typical_curvature))
    ladder = [float(f"{each * unit:.3g}") for each in LADDER]
    trials = () if rate else tuple((each, _trial(objective, units, each, first)) for each in ladder)
    steady = [(costs[-1], each) for each, costs in trials if len(costs) > TRIAL_STEPS and _falls(costs, first)]
    for _, candidate in [(0.0, rate)] if rate else sorted(steady):
        try:
            solution = descend(_FixedSteps(objective, units, candidate, first), first, limits)
        except _Diverged:
            continue
        if solution.converged or (solution.costs[-1] <= first.cost and _falls(solution.costs[-3:], first)):
            return replace(solution, learning_rate=candidate, trials=trials)
    raise _divergence(objective, units, first, rate, ladder)


def _divergence(
    objective: Objective, units: Metric, first: Point, rate: float | None, ladder: list[float]
) -> DivergenceError:
    """Return the error, with the costs of the rate that failed and of lower ones down to the first that is steady."""
    if rate:
        error = DivergenceError(
            f"Gradient descent diverges: with learning rate {rate:g} the cost rises. Use a smaller "
            "--learning-rate, or leave it out to have one chosen, and scale the features (--scale std)."
        )
    else:
        error = DivergenceError(
            f"Gradient descent diverges with every learning rate from {ladder[0]:g} to {ladder[-1]:g}. "
            "Scale the features (--scale std), give a smaller --learning-rate, or use --solver auto."
        )
    error.learning_rate, trials = rate or ladder[0], []
    shares = (step / 10**at for at in range(_MOST_DECADES) for step in (1, 0.3))
    for each in (float(f"{share * error.learning_rate:.12g}") for share in shares):
        costs = _trial(objective, units, each, first, despite_rises=True)
        trials.append((each, np.divide(costs, objective.moments.weight).tolist()))
        if len(trials) > 1 and len(costs) > TRIAL_STEPS and _falls(costs, first):
            break
    error.trials = dict([trials[0], *trials[1:][-_LOWER_RATES:]])
    return error


def _trial(objective: Objective, units: Metric, rate: float, point: Point, despite_rises: bool = False) -> list[float]:
    method, costs = _FixedSteps(objective, units, rate, point), [point.cost]
    method.rises_left += TRIAL_STEPS * despite_rises
    with suppress(_Diverged):
        for _ in range(TRIAL_STEPS):
            point = method.advance(point)
            costs.append(point.cost)
    return costs


def _falls(costs: list[float], first: Point) -> bool:
    return all(later <= earlier + 1e-12 * first.cost for earlier, later in pairwise(costs))
