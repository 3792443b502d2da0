"""Least squares, plain or with a ridge, of one target or several."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.families.gaussian import Gaussian
from surefit.glm import Control, Penalty, Problem, fit_glm
from surefit.glm.least_squares import shortest_by_iteration, solve_targets
from surefit.glm.ridge_path import RidgePath
from surefit.glm.row_space import RowSpace
from surefit.glm.scatter import Scatter
from surefit.glm.spectral_ridge import SpectralRidge
from surefit.linear_model.adapter import RegressorAdapter, Training
from surefit.linear_model.validation import Routed, checked_penalties

_MOST_ERRORS = 20_000_000  # held at once, which is 160 MB
_WIDEST_SPAN = 1e8  # of the penalties that one fit serves, which leaves their errors twelve digits
_RESOLVED = 1e-7  # Sums of products cannot tell a smaller share of the largest singular value from 0.


class _LeastSquares(RegressorAdapter):
    _usual_iterations = 0  # A direct solution has none.

    def _problem(self, training: Training, alphas: Floats) -> Problem:
        """Return that of the first target.

        It has its normal equation, unless a descent or the rows' space is quicker.
        """
        rows, columns = training.X.shape
        wide = columns >= 2 * rows and not issparse(training.X)
        direct = not wide and (training.y.ndim > 1 or not alphas.all())
        return training.problem(training.targets[0], Gaussian(), self.fit_intercept, direct)

    def _coefficients(self, training: Training, problem: Problem, alphas: Floats) -> Floats:
        """Return the (targets, terms) intercepts and slopes, under one penalty or one for each target."""
        targets, positive = training.targets, getattr(self, "positive", False)
        alphas, found = np.broadcast_to(alphas, len(targets)), np.empty((len(targets), problem.layout.terms))
        control = replace(self._control(), accuracy="final") if isinstance(self, LinearRegression) else self._control()
        for alpha in dict.fromkeys(alphas.tolist()):
            chosen = np.flatnonzero(alphas == alpha)
            both = slice(None) if len(chosen) == len(targets) else np.union1d(0, chosen)
            together = len(targets) > 1 or not alpha
            theta = solve_targets(problem, alpha, targets[both], control) if together and not positive else None
            if theta is not None:
                found[chosen] = problem.as_given(theta[-len(chosen) :])
                continue
            for at in chosen:
                own = training.problem(targets[at], Gaussian(), self.fit_intercept) if at else problem
                found[at] = self._alone(own, targets[at], Penalty(alpha, positive=positive))
        return found

    def _alone(self, problem: Problem, target: Floats, penalty: Penalty) -> Floats:
        if penalty.l2 or penalty.positive:
            return self._solve(problem, penalty, None)[0][0]
        theta, converged = shortest_by_iteration(problem, target)
        if not converged:
            self._warn("did not converge, since its columns are all but collinear. Use Ridge")
        return problem.as_given(theta)[0]


class LinearRegression(_LeastSquares, linear_model.LinearRegression):
    """Least squares. Where many estimates fit equally well, it gives the shortest."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X, y, sample_weight, several=True) as given:
            training, none = given.weighty(), np.zeros(1)
            problem = self._problem(training, none)
            self._publish(training, self._coefficients(training, problem, none), flat=training.y.ndim == 1)
            small = space.problem if (space := RowSpace.of(problem)) else problem
            if small.survey.normal and not (issparse(training.X) or self.positive):
                self._describe(given, small)
        return self

    def _describe(self, given: Training, problem: Problem) -> None:
        """The rank is the engine's, which no column's unit can change."""
        squares = np.linalg.eigvalsh(Scatter.of(problem).products(self.fit_intercept)[:-1, :-1])[::-1]
        values = np.sqrt(squares[squares > _RESOLVED**2 * squares[0]])
        self.singular_, self.rank_ = given.typed(np.zeros(min(given.X.shape))), len(values)
        self.singular_[: len(values)] = values
        if len(values) < len(squares):
            self.rank_ = int(fit_glm(problem, control=Control("trial", rescue=False)).terms.active[1:].sum())


class Ridge(_LeastSquares, linear_model.Ridge):
    """Least squares plus `alpha` times the squared slopes."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X, y, sample_weight, several=True) as given:
            training, alphas = given.weighty(), checked_penalties("alpha", np.ravel(self.alpha), zero=True)
            if len(alphas) not in (1, targets := 1 if given.y.ndim == 1 else given.y.shape[1]):
                raise OptionError(
                    f"Number of targets and number of penalties do not correspond: {len(alphas)} != {targets}."
                )
            self._publish(training, self._coefficients(training, self._problem(training, alphas), alphas), targets == 1)
        self.n_iter_, self.solver_ = np.ones(targets, np.int32), self.solver
        return self


class _AsPredicted(RegressorMixin, BaseEstimator):
    """Lets a scorer judge predictions that are already made."""

    def predict(self, predictions: Floats) -> Floats:
        return predictions


class RidgeCV(_LeastSquares, linear_model.RidgeCV):
    """A ridge with the best of `alphas`: by leaving each row out, or on the folds of `cv`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        with self._fitting(X, y, sample_weight, several=True) as given:
            alphas = checked_penalties("alphas", self.alphas, self.cv is not None)
            routed = Routed.of(self, given, params)
            for name in ("store_cv_results", "alpha_per_target"):
                if self.cv is not None and getattr(self, name):
                    raise OptionError(f"cv!=None and {name}=True are incompatible. Leave one of them out.")
            problem = self._problem(training := given.weighty(), alphas)
            by_rows = self.cv is None
            scores = self._by_rows(given, problem, alphas, routed) if by_rows else self._by_folds(given, alphas, routed)
            best, flat = np.nan_to_num(scores, nan=-np.inf).argmax(axis=0), len(given.targets) == 1
            self.alpha_, self.best_score_ = alphas[best], np.take_along_axis(scores, np.array([best]), 0)[0]
            self._publish(training, self._coefficients(training, problem, np.ravel(self.alpha_)), flat)
        return self

    def _by_rows(self, given: Training, problem: Problem, alphas: Floats, routed: Routed) -> Floats:
        """Return each penalty's score, or with `alpha_per_target` its score for each target."""
        targets, weights = given.targets, np.ones(len(given.y)) if given.weights is None else given.weights
        scorer, apart = self.scoring and check_scoring(self, self.scoring), self.alpha_per_target and len(targets) > 1
        scores, results = np.empty((len(alphas), len(targets)) if apart else len(alphas)), {}
        for at, errors in self._errors(given, problem, alphas):
            if not scorer:
                kept = errors**2 * weights
                scores[at] = -kept.mean(axis=1 if apart else None)
            else:
                kept = targets - errors
                pairs = zip(kept, targets, strict=True) if apart else [(kept.T.reshape(given.y.shape), given.y)]
                scores[at] = np.squeeze([scorer(_AsPredicted(), *pair, **routed.to_scorer) for pair in pairs])
            if self.store_cv_results:
                results[at] = kept.T.reshape(given.y.shape)
        if self.store_cv_results:
            self.cv_results_ = given.typed(np.stack([results[at] for at in range(len(alphas))], axis=-1))
        return scores

    def _errors(self, given: Training, problem: Problem, alphas: Floats) -> Iterator[tuple[int, Floats]]:
        """Yield each penalty's place, with the (targets, rows) errors out of sample. A row of no weight has none."""
        used = slice(None) if given.weights is None else given.weights > 0
        targets, order = given.targets[:, used], np.argsort(alphas)
        targets = targets - targets.mean(axis=1, keepdims=True) * self.fit_intercept
        problem = space.problem if (space := RowSpace.of(problem)) else problem
        shape, spectrum = problem.survey.design.shape, None
        if shape.terms >= shape.rows:
            active = (np.arange(shape.terms) > 0) | self.fit_intercept
            spectrum = SpectralRidge(problem.objective(Penalty(1.0).ridge(shape.terms), active, False), counted=False)
        while len(order):
            within = np.count_nonzero(alphas[order] <= _WIDEST_SPAN * alphas[order[0]])
            some, order = np.split(order, [min(within, max(_MOST_ERRORS // targets.size, 1))])
            if spectrum:
                errors = spectrum.errors(alphas[some], targets)
            else:
                middle = float(np.sqrt(alphas[some[0]]) * np.sqrt(alphas[some[-1]]))
                fit = fit_glm(problem, Penalty(middle), control=Control("trial"))
                errors = RidgePath(fit.influence).errors(alphas[some] / middle, targets)
            for at, own in zip(some, errors, strict=True):
                whole = np.zeros((len(own), len(given.y)))
                whole[:, used] = own
                yield at, whole

    def _by_folds(self, given: Training, alphas: Floats, routed: Routed) -> Floats:
        scorer, scores = check_scoring(self, self.scoring or "r2"), []
        for rows, held_rows in routed.folds(self, given):
            training, held, passed = given.take(rows).weighty(), given.take(held_rows), routed.for_scoring(held_rows)
            problem, ridge = self._problem(training, alphas), Ridge(fit_intercept=self.fit_intercept)
            for alpha in alphas:
                ridge._publish(training, self._coefficients(training, problem, alpha), len(given.targets) == 1)
                plain = self.scoring is None and held.y.ndim == 1 and np.ptp(held.y) > 0
                scores.append(_r2(ridge, held, **passed) if plain else scorer(ridge, held.X, held.y, **passed))
        return np.reshape(scores, (-1, len(alphas))).mean(axis=0)


def _r2(ridge: Ridge, held: Training, sample_weight: Floats | None = None) -> float:
    """A scorer's checks take longer than the fit."""
    errors = held.y - ridge.intercept_ - held.X @ ridge.coef_, held.y - np.average(held.y, weights=sample_weight)
    left, whole = (np.average(each**2, weights=sample_weight) for each in errors)
    return float(1 - left / whole)
