"""The lasso and the elastic net.

scikit-learn puts their penalty beside the mean loss, and the engine beside the sum.
"""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import linear_model

from surefit.arrays import Floats, Integers
from surefit.core.objective import Objective
from surefit.core.sources.source import Source
from surefit.errors import OptionError
from surefit.families.gaussian import Gaussian
from surefit.glm import Control, GLMFit, Penalty, Problem
from surefit.glm.path import fit_path
from surefit.glm.scatter import Scatter, lasso_path
from surefit.glm.wide_path import wide_path
from surefit.linear_model.adapter import USUAL_TOL, RegressorAdapter, Training, iterations
from surefit.linear_model.validation import Routed, checked_penalties

# Sums of products serve a path of up to the first number of columns, or of up to the second if the rows are more.
_FEW_COLUMNS, _MOST_COLUMNS = 500, 2500
_SPARING = 0.05  # With a smaller share of lasso, the terms in use may be too many for a Gram matrix.
_LEAST_LEFT = 1e-6  # A difference that is a smaller share of a sum of squares has under ten digits.
_LEAST_ALPHA = 1e-15  # as in scikit-learn, whose ladder stays at float64's resolution if no slope would leave 0


def _penalty(alpha: float, ratio: float, total: float, positive: bool) -> Penalty:
    return Penalty(float(total * alpha * (1 - ratio)), float(total * alpha * ratio), positive=bool(positive))


def _has_products(training: Training) -> bool:
    rows, columns = training.X.shape
    return columns <= max(_FEW_COLUMNS, min(rows, _MOST_COLUMNS))


def _problem(training: Training, intercept: bool, direct: bool) -> Problem:
    return training.problem(training.targets[0], Gaussian(), intercept, direct)


def _at(objective: Objective, theta: Floats) -> tuple[float, Floats]:
    """Return the cost without its L1 penalty, and how fast it falls with each slope, at a θ with the best intercept."""
    point = objective.by_normal_equation(theta) or objective.evaluate(theta)
    return point.cost, (objective.coefficients(point.gradient)[0] / -objective.design.factors)[1:]


def _ladder(problem: Problem, ratio: float, count: int, eps: float, positive: bool) -> Floats:
    """Return penalties that fall from the least at which every slope is 0."""
    if not ratio:
        raise OptionError("Automatic alpha grid generation is not supported for l1_ratio=0. Give the alphas.")
    everything = (np.arange(problem.layout.terms) > 0) | problem.layout.intercept
    objective = problem.objective(np.zeros(len(everything)), everything, precise=False)
    scores = _at(objective, objective.flat(problem.null))[1]
    top = (scores if positive else np.abs(scores)).max() / (problem.moments.weight * ratio)
    return np.geomspace(top, top * eps, count) if top > _LEAST_ALPHA else np.full(count, _LEAST_ALPHA)


def _along(training: Training, alphas: Floats, ratio: float, intercept: bool, positive: bool, tol: float) -> Floats:
    """Return the (penalties, terms) intercepts and slopes, from the rows."""
    if not issparse(training.X) and len(training.y) <= _MOST_COLUMNS and ratio >= _SPARING and alphas.all():
        weights = np.ones(len(training.y)) if training.weights is None else training.weights
        return wide_path(
            training.X,
            training.targets[0],
            weights,
            alphas * ratio,
            alphas * (1 - ratio),
            intercept,
            positive,
            tol / 10,
        )
    problem = _problem(training, intercept, direct=False)
    penalties = (_penalty(alpha, ratio, training.total, positive) for alpha in alphas)
    control = Control("trial" if tol < USUAL_TOL else "rough", rescue=False)
    return problem.as_given(np.vstack([fit.start for fit in fit_path(problem, penalties, control=control)]))


def _dual_gap(fit: GLMFit, slopes: Floats, penalty: Penalty) -> float:
    """Return the bound on how far the mean objective is above its least."""
    cost, left = _at(fit.objective, fit.solution.theta)
    largest = float(np.maximum.reduce(left if penalty.positive else np.abs(left)))
    if not penalty.l1:
        left = np.where(slopes > 0, left, np.maximum(left, 0)) if penalty.positive else left
        return float(left @ left / (2 * penalty.l2 or 1) / fit.problem.moments.weight)
    scale = min(penalty.l1 / largest, 1) if largest > 0 else 1
    gap = (1 - scale) ** 2 * cost + float((np.copysign(penalty.l1, slopes) - scale * left).dot(slopes))
    return float(max(gap, 0) / fit.problem.moments.weight)


class _ElasticNet(RegressorAdapter):
    _usual_iterations = 1000
    positive: bool
    max_iter: int

    def _fit_at(self, training: Training, alpha: float, ratio: float, first: Problem | None = None) -> None:
        """`first` is the problem of the first target, if that is at hand."""
        penalty, found = _penalty(alpha, ratio, training.total, self.positive), []
        for at, target in enumerate(training.targets):
            problem = first or training.problem(
                target, Gaussian(), self.fit_intercept, _has_products(training) and not alpha
            )
            coefficients, fit = self._solve(problem, penalty, self._start(problem, slice(at, at + 1)))
            found.append(
                (coefficients[0], _dual_gap(fit, coefficients[0, 1:], penalty), iterations(fit, self.max_iter))
            )
        coefficients, gaps, counts = zip(*found, strict=True)
        self._publish(training, np.array(coefficients), flat := len(found) == 1)
        self.dual_gap_, self.n_iter_ = training.typed(gaps[0] if flat else gaps), counts[0] if flat else list(counts)

    @classmethod
    def path(
        cls,
        X: Any,
        y: Any,
        *,
        l1_ratio: float | None = None,
        eps: float = 1e-3,
        alphas: Any = None,
        n_alphas: int = 100,
        positive: bool = False,
        return_n_iter: bool = False,
        **of_other_solvers: Any,
    ) -> tuple[Any, ...]:
        """Return falling penalties, the (features, penalties) slopes with no intercept, and their dual gaps."""
        ratio = l1_ratio if l1_ratio is not None else 1.0 if issubclass(cls, LassoCV) else 0.5
        net = ElasticNet(fit_intercept=False, positive=positive, warm_start=True)
        with net._fitting(X, y, None) as training:
            problem, count = _problem(training, False, _has_products(training)), n_alphas if alphas is None else alphas
            ladder = (
                _ladder(problem, ratio, int(count), eps, positive) if np.ndim(count) == 0 else np.sort(alphas)[::-1]
            )
            found = []
            for alpha in ladder:
                net._fit_at(training, alpha, ratio, problem)
                found.append((net.coef_, net.dual_gap_, net.n_iter_))
        slopes, gaps, counts = zip(*found, strict=True)
        return (ladder, np.transpose(slopes), np.array(gaps), list(counts))[: 3 + return_n_iter]


class ElasticNet(_ElasticNet, linear_model.ElasticNet):
    """Half the mean squared error, plus `alpha` times a mix of the absolute slopes and half their squares."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        with self._fitting(X, y, sample_weight, several=True) as training:
            self._fit_at(training.weighty(), self.alpha, self.l1_ratio)
        return self


class Lasso(ElasticNet, linear_model.Lasso):
    """Half the mean squared error, plus `alpha` times the absolute slopes."""


class _ElasticNetCV(_ElasticNet):
    alphas: Any
    eps: float
    tol: float

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        with self._fitting(X, y, sample_weight) as given:
            ratios, training = np.atleast_1d(getattr(self, "l1_ratio", 1.0)), given.weighty()
            whole = _problem(training, self.fit_intercept, _has_products(given))
            if (count := self._count) is None:
                ladders = np.tile(np.sort(checked_penalties("alphas", self.alphas, zero=True))[::-1], (len(ratios), 1))
            else:
                ladders = np.array([_ladder(whole, ratio, count, self.eps, self.positive) for ratio in ratios])
            folds = Routed.of(self, given, params).folds(self, given)
            judge = self._by_products if _has_products(given) else self._by_rows
            errors = judge(given, whole, folds, list(zip(ladders, ratios, strict=True)))
            mix, rung = np.unravel_index(errors.mean(axis=2).argmin(), ladders.shape)
            self.mse_path_, self.alpha_ = np.squeeze(errors), float(ladders[mix, rung])
            self.alphas_ = ladders[0] if count is None or len(ratios) == 1 else ladders
            if hasattr(self, "l1_ratio"):
                self.l1_ratio_ = ratios[mix]
            self._fit_at(training, self.alpha_, ratios[mix], whole)
        return self

    @property
    def _count(self) -> int | None:
        """The number of penalties to make, unless they are given. Before version 1.7 that is `n_alphas`."""
        if np.ndim(self.alphas):
            return None
        counts = (self.alphas, getattr(self, "n_alphas", None), 100)
        return next(int(count) for count in counts if isinstance(count, Integral))

    def _by_products(
        self, given: Training, whole: Problem, folds: list[tuple[Integers, Integers]], paths: list[tuple[Floats, float]]
    ) -> Floats:
        """Return the (paths, penalties, folds) mean squared errors.

        A fold's sums are all less those held out, unless that cancels their digits, as holding out a huge cell does.
        """

        def scatter(rows: Integers) -> Scatter:
            return Scatter.of(_problem(given.take(rows).weighty(), True, direct=True))

        def rest(fold: tuple[Integers, Integers], own: Scatter) -> Scatter:
            if (np.bincount(np.concatenate(fold), minlength=len(given.y)) == 1).all():
                left = total - own
                if (left.centred.diagonal() >= _LEAST_LEFT * total.centred.diagonal()).all():
                    return left
            return scatter(fold[0])

        total, held = Scatter.of(whole), [scatter(rows) for _, rows in folds]
        trained = list(map(rest, folds, held))

        def errors(fold: tuple[Scatter, Scatter]) -> list[Floats]:
            how = self.fit_intercept, self.positive, self.tol / 10
            fits = (lasso_path(fold[0], alphas * ratio, alphas * (1 - ratio), *how) for alphas, ratio in paths)
            return list(map(fold[1].mean_squared_errors, fits))

        return np.array(Source.of(zip(trained, held, strict=True)).each(errors)).transpose(1, 2, 0)

    def _by_rows(
        self, given: Training, whole: Problem, folds: list[tuple[Integers, Integers]], paths: list[tuple[Floats, float]]
    ) -> Floats:

        def errors(fold: tuple[Integers, Integers]) -> list[Floats]:
            training, held = given.take(fold[0]).weighty(), given.take(fold[1])
            fits = (_along(training, *path, self.fit_intercept, self.positive, self.tol) for path in paths)
            misses = (held.X @ each[:, 1:].T + each[:, 0] - held.targets.T for each in fits)
            return [np.average(each**2, 0, held.weights) for each in misses]

        return np.array(Source.of(folds).each(errors)).transpose(1, 2, 0)


class ElasticNetCV(_ElasticNetCV, linear_model.ElasticNetCV):
    """An elastic net with the penalty and the mix of least mean squared error on the folds of `cv`."""


class LassoCV(_ElasticNetCV, linear_model.LassoCV):
    """A lasso with the penalty of least mean squared error on the folds of `cv`."""
