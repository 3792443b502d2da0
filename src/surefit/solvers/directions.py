"""Search directions. Each works in a metric: an approximate inverse Hessian that is handed to it."""

from typing import Protocol

import numpy as np
from scipy.linalg import blas

from surefit.arrays import Floats
from surefit.core.objective import Objective, Point
from surefit.records import record
from surefit.solvers.descent import NEWTON_FLATNESS

# L-BFGS remembers about so many numbers, within these counts of iterations. More would take longer than they save.
_REMEMBERED, _PAIRS = 4_000_000, (5, 20)


class Metric(Protocol):
    def solve(self, gradient: Floats) -> Floats:
        """Return M⁻¹·g, as a new array."""


@record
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
        moments = objective.moments
        # Beside an offset, the intercept alone says nothing of a typical row.
        by_intercept = objective.family.slope_information(objective.coefficients(theta)[:, :1])
        curvature = (objective.typical_curvature if objective.design.rows.has_offset else by_intercept) * moments.weight
        squares = moments.variance + (0 if objective.has_intercept else moments.mean**2)
        squares[0] = 1
        diagonal, slopes = curvature * squares + objective.penalty, objective.terms[objective.has_intercept :]
        rows = objective.design.shape.rows
        if rows < len(slopes) and objective.all_penalised:
            # In the penalty's own metric the steps stay within the span of the few rows, where the optimum is.
            # A term that outweighs all beyond the rows' number, as a Unix time does, keeps its own curvature.
            ratios = diagonal[slopes] / objective.penalty[slopes] - 1
            alike = ratios <= np.partition(ratios, -rows)[:-rows].sum()
            diagonal[slopes[alike]] = objective.penalty[slopes[alike]] * (1 + ratios[alike].sum() / rows)
        return Scaling.of(objective, moments.mean, diagonal)

    def solve(self, gradient: Floats) -> Floats:
        if not len(gradient):
            return gradient.copy()
        by_term = gradient.reshape(len(self.centres), -1)
        step = blas.dger(-1.0, by_term[0], self.centres[:, 0], a=by_term.T).T
        step *= self.inverse_squares
        step[0] -= self.centres[:, 0] @ step
        return step.ravel()


class Steepest:
    """Straight downhill in the metric."""

    flatness = NEWTON_FLATNESS  # the line search goes on until the slope has shrunk to this share

    def __init__(self, metric: Metric) -> None:
        self.metric = metric
        self._latest: tuple[Floats | None, Floats] = None, np.empty(0)

    def downhill(self, gradient: Floats) -> Floats:
        """Return −M⁻¹·g, which is not to be written to. The latest is kept, since the convergence test needs it too."""
        if gradient is not self._latest[0]:
            step = self.metric.solve(gradient)
            self._latest = gradient, np.negative(step, out=step)
        return self._latest[1]

    def step(self, gradient: Floats) -> Floats:
        return self.downhill(gradient)

    def learn(self, earlier: Point, later: Point) -> None:
        """Take note of the last iteration."""


class ConjugateGradient(Steepest):
    """Polak and Ribière's rule, restarted whenever it fails to point downhill."""

    flatness = 0.1

    def __init__(self, metric: Metric) -> None:
        super().__init__(metric)
        self.last: tuple[Floats, Floats, Floats] | None = None
        self.length = 1.0

    def step(self, gradient: Floats) -> Floats:
        downhill = direction = self.downhill(gradient)
        if self.last is not None:
            old_gradient, old_downhill, old_direction = self.last
            carried = (gradient - old_gradient) @ downhill / (old_gradient @ old_downhill)
            if carried > 0 and gradient @ (downhill + carried * old_direction) < 0:
                direction = downhill + carried * old_direction
        self.last = gradient, downhill, direction
        return self.length * direction

    def learn(self, earlier: Point, later: Point) -> None:
        assert self.last is not None
        self.length = float(np.abs(later.theta - earlier.theta).max() / np.abs(self.last[2]).max())


class LimitedBFGS(Steepest):
    """The last few iterations, in the compact form of Byrd, Nocedal and Schnabel (1994).

    With their moves S and changes of gradient Y, it keeps S, Z = M⁻¹·Y, the products Y·Zᵀ, and the inverse of the upper
    triangle of S·Yᵀ. An iteration then applies the metric once, and reads S and Z twice.
    """

    def __init__(self, metric: Metric) -> None:
        super().__init__(metric)
        self.learnt, self.scale = 0, 1.0
        self._products: tuple[Floats | None, Floats] = None, np.empty(0)

    def _memory(self) -> Floats:
        """Each move above its row of Z."""
        return self.vectors[: 2 * self.learnt]

    def _along(self, gradient: Floats) -> Floats:
        """Return (pairs, 2): the products of S and of Z with the gradient. The latest are kept."""
        if gradient is not self._products[0]:
            self._products = gradient, (self._memory() @ gradient).reshape(-1, 2)
        return self._products[1]

    def step(self, gradient: Floats) -> Floats:
        if not self.learnt:
            return self.downhill(gradient)
        known, along = slice(self.learnt), self._along(gradient)
        inverse, shares = self.inverse[known, known], np.empty_like(along)
        first = inverse @ along[:, 0]
        shares[:, 0] = (
            self.scale * (along[:, 1] - self.overlaps[known, known] @ first) - self.curvatures[known] * first
        ) @ inverse
        shares[:, 1] = self.scale * first
        return blas.daxpy(self.downhill(gradient), shares.ravel() @ self._memory(), a=self.scale)

    def learn(self, earlier: Point, later: Point) -> None:
        if not self.learnt:
            pairs = min(max(_REMEMBERED // len(later.theta), _PAIRS[0]), _PAIRS[1])
            self.vectors, self.curvatures = np.empty((2 * pairs, len(later.theta))), np.empty(pairs)
            self.inverse, self.overlaps = np.zeros((2, pairs, pairs))
        moved, change = later.theta - earlier.theta, later.gradient - earlier.gradient
        mapped, before = self.downhill(earlier.gradient) - self.downhill(later.gradient), self._along(earlier.gradient)
        curvature, expected = float(moved @ change), float(mapped @ change)
        if not (curvature > 0 and expected > 0):
            return
        # The newest pair takes the place of the oldest.
        place, others = self.learnt % len(self.curvatures), slice(len(before))
        self.vectors[2 * place], self.vectors[2 * place + 1], self.curvatures[place] = moved, mapped, curvature
        self.learnt, self.scale = self.learnt + 1, curvature / expected
        with_change = self._along(later.gradient)[others] - before
        self.inverse[place] = self.inverse[:, place] = 0
        self.inverse[others, place] = self.inverse[others, others] @ with_change[:, 0] / -curvature
        self.overlaps[others, place] = self.overlaps[place, others] = with_change[:, 1]
        self.inverse[place, place], self.overlaps[place, place] = 1 / curvature, expected


class BFGS(Steepest):
    """The whole inverse Hessian, as the metric plus a correction."""

    def __init__(self, metric: Metric) -> None:
        super().__init__(metric)
        self.correction: Floats | None = None

    def step(self, gradient: Floats) -> Floats:
        step = self.downhill(gradient)
        return step if self.correction is None else step - self.correction @ gradient

    def learn(self, earlier: Point, later: Point) -> None:
        moved, change = later.theta - earlier.theta, later.gradient - earlier.gradient
        if (curvature := float(moved @ change)) > 0:
            mapped = -self.step(change)
            # H ← H + (1 + yᵀHy/sᵀy)·ssᵀ/sᵀy − (Hy·sᵀ + s·yᵀH)/sᵀy
            half = np.outer((1 + change @ mapped / curvature) / 2 * moved - mapped, moved / curvature)
            self.correction = half + half.T + (0.0 if self.correction is None else self.correction)
