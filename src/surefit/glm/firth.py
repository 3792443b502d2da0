"""Firth's bias-reduced logistic fit: the log loss minus ½·log det of the Fisher information."""

from dataclasses import dataclass

import numpy as np

from surefit import progress
from surefit.arrays import Floats
from surefit.core.factor import Factor
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.glm.influence import Influence
from surefit.records import cached_property
from surefit.solvers.descent import Limits, Solution
from surefit.solvers.newton import Convex, goal_of, newton

_MOST_STEPS = 200  # of the search for a limit, which needs about five
_ON_A_PLANE = 1e-11  # a Newton decrement that leaves a profile's deviance ten digits
_LINEARLY = 1e-6  # of the squared distance, which takes a few more steps
_FARTHEST = 10.0  # A step moves no log-odds further, since far out the information vanishes and the penalty with it.


@dataclass
class _Point(Point):
    augmented: Floats  # XᵀW·(1 + h)·X, for the leverages h


class FirthObjective(Objective):
    """Its `curvature` is the Fisher information."""

    @cached_property
    def _greatest(self) -> float:
        """The information is greatest where every η is 0. Counting from there keeps the cost positive and unit-free."""
        factor = self.factor_of(None, self.design.gram[None] / 4) if self.design.rows.has_offset else None
        return (factor or self.curvature(self.origin)).log_determinant()

    @property
    def sampled(self) -> None:
        return None

    def evaluate(self, theta: Floats) -> Point:
        greatest, plain, factor = self._greatest, super().evaluate(theta), self.curvature(theta)
        if factor.dropped.any():
            return Point(theta, np.inf, plain.gradient)
        influence = Influence(self, theta, factor, counted=True)

        def of_penalty(matrix: Matrix) -> tuple[Floats, Floats]:
            # Its gradient is Σ h·(p − ½)·x.
            eta = matrix.linear_predictor(influence.coefficients)
            weights = matrix.weighted(next(self.family.information(eta)))
            leverage = weights * influence.spread.of(matrix)[:, 0, 0]
            gradient = matrix.transposed(leverage * (self.family.link.inverse(eta) - 0.5))[0, self.terms]
            return gradient, matrix.grams([weights * (1 + leverage / matrix.response.prior_weights)])

        gradient, augmented = self.design.reduce(of_penalty)
        penalty = (greatest - factor.log_determinant()) / 2
        return _Point(theta, plain.cost + penalty, plain.gradient + gradient, augmented)


@dataclass
class _Scoring(Convex):
    """Fisher scoring as if each row had h/2 more successes and failures, which gives the same score (Firth, 1993).

    With `contrasts` in its rows, the steps leave those as they are.
    """

    objective: Objective
    contrasts: Floats | None = None

    def evaluate(self, theta: Floats) -> Point:
        return self.objective.evaluate(theta)

    def step(self, point: Point) -> Floats:
        assert isinstance(point, _Point)
        factor = self.objective.factor_of(None, point.augmented.copy(), np.inf)
        step = -factor.solve(point.gradient)
        return step if self.contrasts is None else step - _least_change(factor, self.contrasts, self.contrasts @ step)

    def longest(self, step: Floats) -> float:
        return _FARTHEST / self.objective.reach(step)


def solve_firth(objective: Objective, start: Floats, limits: Limits) -> Solution:
    """Scoring converges linearly, so its goal is nearer than that of Newton's method."""
    return newton(_Scoring(objective), start, goal_of(objective) * _LINEARLY, limits)


@progress.step("profiling an interval")
def profile(objective: FirthObjective, best: Point, contrast: Floats, critical: float) -> tuple[float, float, float]:
    """Return the limits of contrast·θ at which the root of the deviance is `critical`, and that root at 0."""
    estimate = float(contrast @ best.theta)
    error = float(np.sqrt(contrast @ objective.curvature(best.theta).solve(contrast)))
    limits = []
    for sign in (-1, 1):
        inside, outside, shift, point = 0.0, np.inf, critical * error, best
        for _ in range(_MOST_STEPS):
            point = _constrained(objective, point, contrast[None], estimate + sign * shift)
            root = np.sqrt(2 * max(point.cost - best.cost, 1e-300))
            if abs(root - critical) < 1e-7:
                break
            inside, outside = (shift, outside) if root < critical else (inside, shift)
            # At a constrained optimum the gradient is a multiple of the contrast: the profile's slope.
            slope = sign * (point.gradient @ contrast) / (contrast @ contrast) / root
            shift += (critical - root) / slope
            if not inside < shift < min(outside, 4 * max(inside, error)):
                shift = min((inside + outside) / 2, 2 * max(inside, error))
        limits.append(estimate + sign * shift)
    return limits[0], limits[1], deviance_of_zeros(objective, best, contrast[None]) ** 0.5


def deviance_of_zeros(objective: FirthObjective, best: Point, contrasts: Floats) -> float:
    """The penalised likelihood-ratio statistic for contrasts·θ = 0, with a contrast in each row."""
    return 2 * max(_constrained(objective, best, contrasts, 0.0).cost - best.cost, 0.0)


def _constrained(objective: FirthObjective, point: Point, contrasts: Floats, value: float) -> Point:
    """Return the lowest point with contrasts·θ = value."""
    start = point.theta - _least_change(objective.curvature(point.theta), contrasts, contrasts @ point.theta - value)
    return objective.evaluate(newton(_Scoring(objective, contrasts), start, _ON_A_PLANE).theta)


def _least_change(factor: Factor, contrasts: Floats, amounts: Floats) -> Floats:
    """Return the least costly change of θ that adds these amounts to the contrasts."""
    return factor.root @ np.linalg.lstsq(contrasts @ factor.root, amounts, rcond=None)[0]
