"""The lasso and the elastic net, by the proximal Newton method on a working set of the coefficients."""

from dataclasses import dataclass
from math import sqrt
from typing import Any

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.core.subset import narrowed
from surefit.solvers.descent import Limits, Solution
from surefit.solvers.newton import Convex, goal_of, newton

_FEWEST_ADDED = 100  # terms that may join the working set in an iteration, which otherwise doubles it
_NEAR = 0.8  # of its penalty. A term with a smaller gradient is unlikely to enter, and is not added.
_ROUNDING = 1e-14  # what rounding may leave of a gradient or of a step that is 0, as a share of its terms
_ROUGH = 1.0  # A Newton step of so many squared standard errors leaves nothing that a held-out loss would show.
_DIAGONAL_MARGIN = 1e-4  # Coordinate descent measures in the diagonal, which may understate a distance by this factor.
# How far one step's quadratic is solved, as a share of the squared distance. A sweep of a matrix costs next to nothing,
# and one of the rows as much as a gradient.
_OF_A_MATRIX, _OF_THE_ROWS = 1e-16, 1e-4
_INDEXED = 4  # An entry of the rows is found by its index, which takes as long as so many of a matrix.
_NO_MATRIX = np.empty((0, 0))
_NO_COLUMNS = np.empty(0, np.int64), np.empty(0, np.uint32), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64)


def solve_lasso(
    objective: Objective, l1: Floats, positive: bool, start: Floats, limits: Limits, roughly: bool = False
) -> Solution:
    """Minimise the objective plus Σ l1·|θ|. If the slopes must be `positive`, none is below 0."""
    if positive:  # Each slope gets at least a penalty as slight as its gradient's rounding, which marks it as bounded.
        moments, slopes = objective.moments, objective.each(np.arange(objective.design.shape.terms) > 0)
        lengths = np.sqrt(objective.each(moments.weight * (moments.square)))
        least = np.maximum(_ROUNDING * lengths * sqrt(objective.evaluate(start * ~slopes).cost), 1e-300)
        l1, start = np.maximum(l1, slopes * least), np.where(slopes, np.maximum(start, 0), start)
    goal = _ROUGH if roughly and not objective.family.quadratic else goal_of(objective)
    return newton(_Lasso(objective, l1, positive, goal), start, goal, limits)


def quadratic_lassos(
    hessian: Floats, cross: Floats, l1: Floats, l2: Floats, positive: bool, start: Floats, goal: float
) -> Floats:
    """Return the θ that minimise ½·θᵀ·H·θ − cross·θ + ½·Σ l2·θ² + Σ l1·|θ|, for each row of the falling penalties.

    Each is within about the `goal` of its optimum, as a squared distance in the metric of H's diagonal.
    """
    from surefit.core.kernels.lasso import solve

    thetas, quadratic = np.tile(start, (len(l1), 1)), (-cross, np.zeros(len(cross)), hessian.diagonal().copy())
    solve(_as_matrix(hessian), quadratic, l2, l1, positive, (goal, 0.0), thetas)
    return thetas


@dataclass
class _Point(Point):
    """Its gradient is the shortest subgradient, which is 0 at the optimum."""

    smooth: Floats  # the gradient without the L1 penalty


class _Lasso(Convex):
    def __init__(self, objective: Objective, l1: Floats, positive: bool, goal: float) -> None:
        self.objective, self.l1, self.positive, self.goal = objective, l1, positive, goal
        self.lowest = np.where(l1 > 0, -np.inf, 0) if positive else -l1
        # With few terms, or with their Gram matrix at hand, the working set is all of them.
        self.whole = len(objective.terms) <= _FEWEST_ADDED or bool(objective.summary.normal)
        self.working: Mask | slice = slice(None)  # its entries of θ
        self.narrow: Objective | None = objective if self.whole else None  # the objective of those alone
        self.quadratic: tuple[Any, Floats, Floats] | None = None  # their Hessian, its diagonal, and a ridge beside it

    def evaluate(self, theta: Floats) -> _Point:
        smooth = self.objective.by_normal_equation(theta) or self.objective.evaluate(theta)
        at_zero = np.minimum(np.maximum(-smooth.gradient, self.lowest), self.l1)
        of_penalty = np.where(theta, np.copysign(self.l1, theta), at_zero)
        return _Point(theta, smooth.cost + float(of_penalty @ theta), smooth.gradient + of_penalty, smooth.gradient)

    def distance(self, point: Point, decrement: float) -> float:
        return self.objective.distance(point, decrement)

    def longest(self, step: Floats) -> float:
        return 1.0

    def step(self, point: Point) -> Floats:
        """Return the step to the lasso of the quadratic model, within the working set."""
        from surefit.core.kernels.lasso import solve

        assert isinstance(point, _Point)
        if not self.whole:
            self._choose_working_set(point)
        assert self.narrow
        own, theta = self.working, point.theta[self.working]
        if self.quadratic is None or not self.objective.family.quadratic:
            self.quadratic = _hessian(self.narrow, theta)
        hessian, diagonal, ridge = self.quadratic
        goal = _DIAGONAL_MARGIN * self.goal * self.objective.dispersion(point) + _ROUNDING**2 * diagonal @ theta**2
        goals, target = (goal, _OF_A_MATRIX if len(hessian[0]) else _OF_THE_ROWS), theta[None].copy()
        solve(
            hessian, (point.smooth[own], theta, diagonal), ridge[None], self.l1[None, own], self.positive, goals, target
        )
        step = np.zeros(len(point.theta))
        step[own] = target[0] - theta
        return step

    def _choose_working_set(self, point: _Point) -> None:
        """Take the terms in use and those with the steepest gradients, once any outside it would leave 0."""
        objective = self.objective
        if self.narrow and not point.gradient[~self.working].any():  # type: ignore[operator]
            return
        chosen = ((point.theta != 0) | (self.l1 == 0)).reshape(-1, objective.outputs).any(axis=1)
        steepness = (-point.smooth if self.positive else np.abs(point.smooth)) / self.l1
        steepness = steepness.reshape(-1, objective.outputs).max(axis=1)
        near = np.flatnonzero((steepness > _NEAR) & ~chosen)
        chosen[near[np.argsort(-steepness[near])[: max(np.count_nonzero(chosen), _FEWEST_ADDED)]]] = True
        self.working, self.quadratic = chosen.repeat(objective.outputs), None
        self.narrow = narrowed(objective, objective.terms[chosen[: len(objective.terms)]])


def _hessian(objective: Objective, theta: Floats) -> tuple[Any, Floats, Floats]:
    """Return it as the kernel takes it, with its diagonal and any ridge that it lacks.

    It is a matrix if there is room for one, unless the rows are in memory and are quicker to go through.
    """
    shape, outputs, size = objective.design.shape, objective.outputs, objective.size
    as_matrix = (
        size**2 <= _INDEXED * shape.cells * outputs or objective.family.thresholds or not objective.design.rows.kept
    )
    if objective.summary.normal or (as_matrix and objective.has_hessian):
        hessian = objective.hessian(theta)
        return _as_matrix(hessian), hessian.diagonal().copy(), np.zeros(size)
    coefficients, family, columns = objective.coefficients(theta), objective.family, objective.design.columns

    def curvatures(matrix: Matrix) -> list[list[Floats]]:
        eta, target = matrix.linear_predictor(coefficients), matrix.response.target
        weights, shared = family.curvature_by_output(eta, target)
        return [[matrix.weighted(weights), shared * np.sqrt(matrix.response.prior_weights)]]

    weights, shared = (np.hstack(each) for each in zip(*objective.design.reduce(curvatures), strict=True))
    terms = objective.owners.repeat(outputs).astype(np.int64)
    of_output = np.append(np.tile(np.arange(outputs), len(objective.terms)), outputs + np.arange(family.thresholds))
    diagonal = (columns.power(2).T @ (weights - shared**2 if len(shared) else weights).T)[terms, of_output]
    stored = columns.indptr.astype(np.int64), _unsigned(columns.indices), columns.data, terms, of_output
    return (_NO_MATRIX, *stored, weights, shared), diagonal, objective.ridge


def _as_matrix(hessian: Floats) -> Any:
    return hessian, *_NO_COLUMNS, _NO_MATRIX, _NO_MATRIX


def _unsigned(rows: Integers) -> Integers:
    """Compiled code checks a signed index for being negative."""
    return rows.astype(np.int32, copy=False).view(np.uint32)
