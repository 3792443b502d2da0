"""Search directions. Each works in a metric: an approximate inverse Hessian that is handed to it."""

from collections import deque
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import blas

from surefit.arrays import Floats
from surefit.core.objective import Objective
from surefit.solvers.line_search import NEWTON_FLATNESS

# L-BFGS remembers about so many numbers, within these counts of iterations. More would take longer than they save.
_REMEMBERED, _PAIRS = 4_000_000, (5, 20)


class Metric(Protocol):
    def solve(self, gradient: Floats) -> Floats:
        """Return M⁻¹·g, as a new array."""

    def square(self, gradient: Floats) -> float:
        """Return gᵀ·M⁻¹·g."""


@dataclass(frozen=True)
class Scaling:
    """The metric of terms that are centred and divided by a scale, with no term ever rewritten."""

    centres: Floats  # (terms, 1), with 0 for the intercept and everywhere if there is none
    inverse_squares: Floats  # (terms, 1)

    @staticmethod
    def of(objective: Objective, centres: Floats, squares: Floats) -> "Scaling":
        terms = objective.owners
        centres = np.where(objective.has_intercept & (terms > 0), centres[terms], 0.0)
        return Scaling(centres[:, None], 1 / np.where(squares[terms] > 0, squares[terms], np.inf)[:, None])

    @staticmethod
    def diagonal(objective: Objective, theta: Floats) -> "Scaling":
        """The Hessian's diagonal after centring, where every row has the intercept's curvature."""
        moments = objective.survey.moments
        # Beside an offset, the intercept alone says nothing of a typical row.
        by_intercept = objective.family.slope_information(objective.coefficients(theta)[:, :1])
        curvature = (objective.typical_curvature if objective.design.rows.has_offset else by_intercept) * moments.weight
        squares = moments.variance + (0 if objective.has_intercept else moments.mean**2)
        squares[0] = 1
        diagonal, slopes = curvature * squares + objective.penalty, objective.terms[objective.has_intercept :]
        rows = objective.design.shape.rows
        if rows < len(slopes) and objective.all_penalised:
            # In the penalty's own metric the steps stay within the span of the few rows, where the optimum is.
            diagonal[1:] = objective.penalty[1:] * np.sum(diagonal[slopes] / objective.penalty[slopes] - 1) / rows
            diagonal[1:] += objective.penalty[1:]
        return Scaling.of(objective, moments.mean, diagonal)

    def solve(self, gradient: Floats) -> Floats:
        if not len(gradient):
            return gradient.copy()
        step = self._centred(gradient)
        step *= self.inverse_squares
        step[0] -= self.centres[:, 0] @ step
        return step.ravel()

    def square(self, gradient: Floats) -> float:
        centred = self._centred(gradient) if len(gradient) else self.centres
        return float(np.einsum("ij,ij->i", centred, centred) @ self.inverse_squares[:, 0])

    def _centred(self, gradient: Floats) -> Floats:
        by_term = gradient.reshape(len(self.centres), -1)
        return blas.dger(-1.0, by_term[0], self.centres[:, 0], a=by_term.T).T


class Steepest:
    """Straight downhill in the metric. In the metric of the Hessian, this is Newton's step."""

    flatness = NEWTON_FLATNESS  # the line search goes on until the slope has shrunk to this share

    def __init__(self, metric: Metric) -> None:
        self.metric = metric

    def step(self, gradient: Floats) -> Floats:
        return -self.metric.solve(gradient)

    def learn(self, moved: Floats, gradient_change: Floats) -> None:
        """Take note of the last iteration."""


class ConjugateGradient(Steepest):
    """Polak and Ribière's rule, restarted whenever it fails to point downhill."""

    flatness = 0.1

    def __init__(self, metric: Metric) -> None:
        super().__init__(metric)
        self.last: tuple[Floats, Floats, Floats] | None = None
        self.length = 1.0

    def step(self, gradient: Floats) -> Floats:
        downhill = direction = -self.metric.solve(gradient)
        if self.last is not None:
            old_gradient, old_downhill, old_direction = self.last
            carried = (gradient - old_gradient) @ downhill / (old_gradient @ old_downhill)
            if carried > 0 and gradient @ (downhill + carried * old_direction) < 0:
                direction = downhill + carried * old_direction
        self.last = gradient, downhill, direction
        return self.length * direction

    def learn(self, moved: Floats, gradient_change: Floats) -> None:
        assert self.last is not None
        self.length = float(np.abs(moved).max() / np.abs(self.last[2]).max())


class LimitedBFGS(Steepest):
    """The two-loop recursion over the last few iterations."""

    def __init__(self, metric: Metric) -> None:
        super().__init__(metric)
        self.pairs: deque[tuple[Floats, Floats, float]] = deque()
        self.scale = 1.0

    def step(self, gradient: Floats) -> Floats:
        step, shares = -gradient, []
        for moved, change, curvature in reversed(self.pairs):
            shares.append(moved @ step / curvature)
            step = blas.daxpy(change, step, a=-shares[-1])
        step = self.metric.solve(step)
        step *= self.scale
        for moved, change, curvature in self.pairs:
            step = blas.daxpy(moved, step, a=shares.pop() - change @ step / curvature)
        return step

    def learn(self, moved: Floats, gradient_change: Floats) -> None:
        curvature = float(moved @ gradient_change)
        expected = self.metric.square(gradient_change)
        if curvature > 0 and expected > 0:
            self.pairs.append((moved, gradient_change, curvature))
            self.scale = curvature / expected
        if len(self.pairs) > np.clip(_REMEMBERED // len(moved), *_PAIRS):
            self.pairs.popleft()


class BFGS(Steepest):
    """The whole inverse Hessian, as the metric plus a correction."""

    def __init__(self, metric: Metric) -> None:
        super().__init__(metric)
        self.correction: Floats | None = None

    def step(self, gradient: Floats) -> Floats:
        step = -self.metric.solve(gradient)
        return step if self.correction is None else step - self.correction @ gradient

    def learn(self, moved: Floats, gradient_change: Floats) -> None:
        curvature = float(moved @ gradient_change)
        if curvature > 0:
            mapped = -self.step(gradient_change)
            # H ← H + (1 + yᵀHy/sᵀy)·ssᵀ/sᵀy − (Hy·sᵀ + s·yᵀH)/sᵀy
            half = np.outer((1 + gradient_change @ mapped / curvature) / 2 * moved - mapped, moved / curvature)
            self.correction = half + half.T + (0.0 if self.correction is None else self.correction)
