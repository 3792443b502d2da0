"""Firth's bias-reduced logistic fit: the log loss minus ½·log det of the Fisher information."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit import progress
from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.glm.influence import Influence
from surefit.solvers.line_search import NEWTON_FLATNESS, search_line

_MOST_STEPS = 200  # of either search, each of which needs about ten
_FARTHEST = 10.0  # A step moves no log-odds further, since far out the information vanishes and the penalty with it.


@dataclass(frozen=True)
class FirthObjective(Objective):
    """Its `curvature` is the Fisher information, which is close enough to the Hessian to steer by."""

    @cached_property
    def _least(self) -> float:
        """The information is greatest where every η is 0. Counting from there keeps the cost positive and unit-free."""
        factor = self.factor_of(None, self.design.gram[None] / 4) if self.design.rows.has_offset else None
        return float(np.log(np.diag((factor or self.curvature(self.origin)).root)).sum())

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
            eta = matrix.linear_predictor(influence.coefficients)
            leverage = matrix.weighted(next(self.family.information(eta))) * influence.spread.of(matrix)[:, 0, 0]
            return matrix.transposed(leverage * (self.family.link.inverse(eta) - 0.5))[0, self.terms]

        penalty = float(np.log(np.diag(factor.root)).sum()) - least
        return Point(theta, plain.cost + penalty, plain.gradient + self.design.reduce(pull))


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
    """The lowest point with contrasts·θ = value, by scoring steps within that plane."""

    def correction(theta: Floats, excess: Floats) -> Floats:
        """The least costly change of θ that takes `excess` off the contrasts."""
        root = objective.curvature(theta).root
        return root @ np.linalg.lstsq(contrasts @ root, excess, rcond=None)[0]

    point = objective.evaluate(point.theta - correction(point.theta, contrasts @ point.theta - value))
    for _ in range(_MOST_STEPS):
        step = -objective.curvature(point.theta).solve(point.gradient)
        step -= correction(point.theta, contrasts @ step)
        if not -point.gradient @ step > 1e-11:
            break
        following = search_line(objective.evaluate, point, step, NEWTON_FLATNESS, _FARTHEST / objective.reach(step))
        if following is None:
            break
        point = following
    return point
