"""Firth's bias-reduced logistic fit: the log loss minus ½·log det of the Fisher information."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.core.arrays import Floats
from surefit.core.families import sigmoid
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.stats.covariance import Influence

_CRITICAL = 1.959963984540054


@dataclass(frozen=True)
class FirthObjective(Objective):
    """Its `curvature` is the Fisher information, which is close enough to the Hessian to steer by."""

    @cached_property
    def _least(self) -> float:
        """The information is greatest at θ = 0. Counting from there keeps the cost positive and unit-free."""
        return float(np.log(np.diag(self.curvature(np.zeros(self.size)).root)).sum())

    @property
    def sampled(self) -> None:
        return None

    def evaluate(self, theta: Floats, exactly: bool = False) -> Point:
        least, plain, factor = self._least, super().evaluate(theta), self.curvature(theta)
        if factor.dropped.any():
            return Point(theta, np.inf, plain.gradient)
        influence = Influence(self, theta, factor, counted=True)

        def pull(matrix: Matrix) -> Floats:
            # The penalty's gradient is Σ h·(p − ½)·x, with h the leverage.
            scores = matrix.scores(influence.coefficients)
            leverage = matrix.weighted(next(self.family.curvature(scores))) * influence.spread.of(matrix)[:, 0, 0]
            return matrix.transposed(leverage * (sigmoid(scores) - 0.5))[0, self.terms]

        penalty = float(np.log(np.diag(factor.root)).sum()) - least
        return Point(theta, plain.cost + penalty, plain.gradient + self.design.reduce(pull))


def profile(objective: FirthObjective, best: Point, contrast: Floats) -> tuple[float, float, float]:
    """For the coefficient contrast·θ: the 95% profile limits, and the signed root of the deviance at 0."""
    estimate = float(contrast @ best.theta)
    error = float(np.sqrt(contrast @ objective.curvature(best.theta).solve(contrast)))
    limits = []
    for sign in (-1, 1):
        inside, outside, shift, point = 0.0, np.inf, _CRITICAL * error, best
        for _ in range(40):
            point = _constrained(objective, point, contrast, estimate + sign * shift)
            root = np.sqrt(2 * max(point.cost - best.cost, 1e-300))
            if abs(root - _CRITICAL) < 1e-7:
                break
            inside, outside = (shift, outside) if root < _CRITICAL else (inside, shift)
            # At a constrained optimum the gradient is a multiple of the contrast: the profile's slope.
            slope = sign * (point.gradient @ contrast) / (contrast @ contrast) / root
            shift += (_CRITICAL - root) / slope
            if not inside < shift < min(outside, 4 * max(inside, error)):
                shift = min((inside + outside) / 2, 2 * max(inside, error))
        limits.append(estimate + sign * shift)
    null = _constrained(objective, best, contrast, 0.0)
    return limits[0], limits[1], float(np.sqrt(2 * max(null.cost - best.cost, 0.0)))


def _constrained(objective: FirthObjective, point: Point, contrast: Floats, value: float) -> Point:
    """The lowest point with contrast·θ = value, by scoring steps within that plane."""
    along = objective.curvature(point.theta).solve(contrast)
    point = objective.evaluate(point.theta + along * (value - contrast @ point.theta) / (contrast @ along))
    for _ in range(200):
        factor = objective.curvature(point.theta)
        along, step = factor.solve(contrast), -factor.solve(point.gradient)
        step -= along * (contrast @ step) / (contrast @ along)
        slope = float(point.gradient @ step)
        if not -slope > 1e-11:
            break
        length = min(1.0, 10 / objective.reach(step))
        following = objective.evaluate(point.theta + length * step)
        while not following.cost <= point.cost + 0.25 * length * slope + 1e-13 * point.cost and length > 1e-9:
            length /= 2
            following = objective.evaluate(point.theta + length * step)
        point = following
    return point
