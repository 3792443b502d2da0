"""The lasso and the elastic net, by the proximal Newton method on a working set of the coefficients."""

from dataclasses import dataclass
from math import isqrt, sqrt
from typing import Any

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.core.block import Shape
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.core.subset import narrowed
from surefit.solvers.descent import Limits, Solution
from surefit.solvers.newton import Convex, goal_of, newton

_FEWEST_ADDED = 100  # terms that may join the working set in an iteration, which otherwise doubles it
_NEAR = 0.8  # of its penalty. A term with a smaller gradient is unlikely to enter, and is not added.
_ROUNDING = 1e-14  # what rounding may leave of a gradient that is 0, as a share of its terms
_ROUGH = 1.0  # A Newton step of so many squared standard errors leaves nothing that a held-out loss would show.
_DIAGONAL_MARGIN = 1e-4  # Coordinate descent measures in the diagonal, which may understate a distance by this factor.
# How far one step's quadratic is solved, as a share of the squared distance. A sweep of a matrix costs next to nothing,
# and one of the rows as much as a gradient.
_OF_A_MATRIX, _OF_THE_ROWS = 1e-16, 1e-4
# A dense cell of the rows is found by its index, which takes as long as so many of a matrix. Sparse cells count for
# nothing, since forming a matrix of them takes as long as all sweeps of the rows.
_INDEXED = 4
_NO_MATRIX = np.empty((0, 0))
_NO_COLUMNS = np.empty(0, np.uint64), np.empty(0, np.uint32), np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64)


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

    thetas, quadratic = np.tile(start, (len(l1), 1)), (-cross, np.zeros(len(cross)))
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
        self.terms = objective.terms if self.whole else None  # its terms
        self.narrow: Objective | None = objective if self.whole else None  # the objective of those alone, once made
        self.quadratic: tuple[Any, Floats] | None = None  # their Hessian, and any ridge that it lacks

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
        own, theta = self.working, point.theta[self.working]
        if self.quadratic is None or not self.objective.family.quadratic:
            self.quadratic = self._hessian(point.theta)
        (hessian, ridge), target = self.quadratic, theta[None].copy()
        goal = _DIAGONAL_MARGIN * self.goal * self.objective.dispersion(point)
        goals = goal, _OF_A_MATRIX if len(hessian[0]) else _OF_THE_ROWS
        solve(hessian, (point.smooth[own], theta), ridge[None], self.l1[None, own], self.positive, goals, target)
        step = np.zeros(len(point.theta))
        step[own] = target[0] - theta
        return step

    def _choose_working_set(self, point: _Point) -> None:
        """Take the terms in use and those with the steepest gradients, once any outside it would leave 0."""
        objective = self.objective
        if self.terms is not None and not point.gradient[~self.working].any():  # type: ignore[operator]
            return
        chosen = ((point.theta != 0) | (self.l1 == 0)).reshape(-1, objective.outputs).any(axis=1)
        steepness = (-point.smooth if self.positive else np.abs(point.smooth)) / self.l1
        steepness = steepness.reshape(-1, objective.outputs).max(axis=1)
        near = np.flatnonzero((steepness > _NEAR) & ~chosen)
        # Sparse columns are short, so that many more of them cost no more than a pass.
        added = max(np.count_nonzero(chosen), _FEWEST_ADDED, isqrt(objective.design.shape.entries))
        chosen[near[np.argsort(-steepness[near])[:added]]] = True
        self.working, self.terms = chosen.repeat(objective.outputs), objective.terms[chosen[: len(objective.terms)]]
        self.narrow = self.quadratic = None

    def _hessian(self, theta: Floats) -> tuple[Any, Floats]:
        """Return that of the working set as the kernel takes it, with any ridge that it lacks.

        It is a matrix if there is room for one, unless the rows are in memory and are quicker to go through.
        """
        whole, terms, own = self.objective, self.terms, theta[self.working]
        assert terms is not None
        shape, outputs = whole.design.shape, whole.outputs
        quicker = len(own) ** 2 <= _INDEXED * shape.rows * min(1 + shape.dense, len(terms)) * outputs
        as_matrix = quicker or whole.family.thresholds or not whole.design.rows.kept
        as_matrix = bool(whole.summary.normal) or (as_matrix and Shape(shape.rows, len(terms) - 1).has_hessian(outputs))
        if shape.sparse and whole.design.rows.kept and not as_matrix:
            return _by_rows(whole, theta, terms), whole.ridge[self.working]
        narrow = self.narrow = self.narrow or narrowed(whole, terms)
        if as_matrix:
            return _as_matrix(narrow.hessian(own)), np.zeros(len(own))
        return _by_rows(narrow, own, narrow.terms), narrow.ridge


def _by_rows(objective: Objective, theta: Floats, terms: Integers) -> Any:
    """Return the Hessian of these terms as the design's compressed columns and the rows' curvatures."""
    coefficients, family, columns = objective.coefficients(theta), objective.family, objective.design.columns

    def curvatures(matrix: Matrix) -> list[list[Floats]]:
        eta, target = matrix.linear_predictor(coefficients), matrix.response.target
        weights, shared = family.curvature_by_output(eta, target)
        return [[matrix.weighted(weights), shared * np.sqrt(matrix.response.prior_weights)]]

    weights, shared = (np.hstack(each) for each in zip(*objective.design.reduce(curvatures), strict=True))
    outputs, cuts = objective.outputs, np.arange(family.thresholds)
    owners = np.append(terms.repeat(outputs), 0 * cuts).astype(np.int64)
    of_output = np.append(np.tile(np.arange(outputs), len(terms)), outputs + cuts)
    stored = *_unsigned(columns), columns.data, owners, of_output
    return _NO_MATRIX, *stored, weights, shared


def _as_matrix(hessian: Floats) -> Any:
    return hessian, *_NO_COLUMNS, _NO_MATRIX, _NO_MATRIX


def _unsigned(columns: Any) -> tuple[Integers, Integers]:
    """Return the columns' starts and rows without a sign, since compiled code checks any other index for one."""
    return columns.indptr.astype(np.uint64), columns.indices.astype(np.int32, copy=False).view(np.uint32)
