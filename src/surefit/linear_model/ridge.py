"""Least squares, plain or with a ridge, of one target or several."""

import warnings
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import issparse
from sklearn import linear_model
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import check_scoring
from sklearn.utils import _safe_indexing

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.estimators.arguments import is_frame
from surefit.families.gaussian import Gaussian
from surefit.glm import Control, Penalty, Problem, fit_glm
from surefit.glm.least_squares import shortest_by_iteration, solve_targets
from surefit.glm.ridge_path import RidgePath
from surefit.glm.row_space import RowSpace
from surefit.glm.scatter import Scatter
from surefit.glm.spectral_ridge import SpectralRidge, root
from surefit.linear_model.adapter import RegressorAdapter, Training
from surefit.linear_model.validation import Routed, checked_penalties

_MOST_ERRORS = 20_000_000  # held at once, which is 160 MB
_WIDEST_SPAN = 1e8  # of the penalties that one fit serves, which leaves their errors twelve digits
_RESOLVED = 1e-10  # An eigenvalue with a smaller share of the largest has under six digits.
_FINAL = Control(separable="never", rescue=False)


class _LeastSquares(RegressorAdapter):
    _usual_iterations = 0  # A direct solution has none.

    def _problem(self, training: Training, alphas: Floats) -> Problem:
        """Return that of the first target.

        It has its normal equation, unless a descent or the rows' space is quicker.
        """
        rows, columns = training.X.shape
        wide = columns >= 2 * rows and not issparse(training.X)
        direct = not wide and (training.y.ndim > 1 or 0 in alphas.tolist())
        return training.problem(training.targets[0], Gaussian(), self.fit_intercept, direct)

    def _coefficients(self, training: Training, problem: Problem, alphas: Floats) -> Floats:
        """Return the (targets, terms) intercepts and slopes, under one penalty or one for each target."""
        targets, positive = training.targets, getattr(self, "positive", False)
        alphas, found = alphas * np.ones(len(targets)), np.empty((len(targets), problem.layout.terms))
        control = _FINAL if isinstance(self, LinearRegression) else self._control()
        for alpha in dict.fromkeys(alphas.tolist()):
            (chosen,) = (alphas == alpha).nonzero()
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
            if small.summary.normal and not (issparse(training.X) or self.positive):
                self._describe(given, small)
        return self

    def _describe(self, given: Training, problem: Problem) -> None:
        """The rank is the engine's, which no column's unit can change."""
        products = Scatter.of(problem).products(self.fit_intercept)[:-1, :-1]
        squares, self.rank_ = lapack.dsyevd(products, compute_v=False)[0][::-1], len(products)
        if squares[-1] > _RESOLVED * squares[0]:
            values = np.sqrt(squares)
        else:
            self.rank_ = int(fit_glm(problem, control=Control("trial", rescue=False)).terms.active[1:].sum())
            values = np.linalg.svd(root(products), compute_uv=False)[: self.rank_]
        self.singular_ = given.typed(np.zeros(min(given.X.shape)))
        self.singular_[: len(values)] = values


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
            if self.cv is None:
                scores = self._by_rows(given, problem, alphas, routed)
            else:
                scores = self._by_folds(given, alphas, routed, X, y)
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
        used, training = slice(None) if given.weights is None else given.weights > 0, given.weighty()
        targets, order = training.targets, np.argsort(alphas)
        targets = targets - targets.mean(axis=1, keepdims=True) * self.fit_intercept
        shape, spectrum = problem.design.shape, None
        if (space := RowSpace.of(problem)) and space.problem.layout.terms >= shape.rows:
            problem, shape = space.problem, space.problem.design.shape
        if shape.terms >= shape.rows:
            active = (np.arange(shape.terms) > 0) | self.fit_intercept
            weakest = problem.objective(Penalty(alphas.min()).ridge(shape.terms), active, precise=False)
            spectrum = SpectralRidge(weakest)
        while len(order):
            within = np.count_nonzero(alphas[order] <= _WIDEST_SPAN * alphas[order[0]])
            some, order = np.split(order, [min(within, max(_MOST_ERRORS // targets.size, 1))])
            if spectrum:
                errors = spectrum.errors(alphas[some] / alphas.min(), targets)
            else:
                middle = float(np.sqrt(alphas[some[0]]) * np.sqrt(alphas[some[-1]]))
                fit = fit_glm(problem, Penalty(middle), control=Control("trial"))
                errors = RidgePath(fit.influence).errors(alphas[some] / middle, targets)
                for row in np.flatnonzero(np.isnan(errors[:, 0]).any(axis=0)).tolist():
                    errors[..., row] = self._without(training, row, alphas[some])
            for at, own in zip(some, errors, strict=True):
                whole = np.zeros((len(own), len(given.y)))
                whole[:, used] = own
                yield at, whole

    def _without(self, training: Training, row: int, alphas: Floats) -> Floats:
        """Return the (penalties, targets) errors of a row whose leverage is all but 1, by fitting the other rows."""
        others = training.take(np.delete(np.arange(len(training.y)), row))
        problem, own = self._problem(others, alphas), training.take(np.array([row]))
        fits = (self._coefficients(others, problem, alpha) for alpha in alphas)
        return np.array([own.targets[:, 0] - fit[:, 0] - (own.X @ fit[:, 1:].T)[0] for fit in fits])

    def _by_folds(self, given: Training, alphas: Floats, routed: Routed, X: Any, y: Any) -> Floats:
        """Return each penalty's mean score. A scorer gets a fitted `Ridge`, and rows of the user's own frame."""
        scorer, scores, framed = check_scoring(self, self.scoring or "r2"), [], callable(self.scoring) and is_frame(X)
        routed, ridge = routed.taken_by(scorer), Ridge(fit_intercept=self.fit_intercept)
        ridge.n_features_in_ = self.n_features_in_
        if framed and hasattr(self, "feature_names_in_"):
            ridge.feature_names_in_ = self.feature_names_in_
        for rows, held_rows in routed.folds(self, given):
            training, held, passed = given.take(rows).weighty(), given.take(held_rows), routed.for_scoring(held_rows)
            problem = self._problem(training, alphas)
            judged = [_safe_indexing(each, held_rows) for each in (X, y)] if framed else [held.X, held.y]
            plain = self.scoring is None and held.y.ndim == 1 and np.ptp(held.weighty().targets) > 0
            for ridge.alpha in alphas:
                ridge._publish(training, self._coefficients(training, problem, ridge.alpha), len(given.targets) == 1)
                try:
                    scores.append(_r2(ridge, held, **passed) if plain else scorer(ridge, *judged, **passed))
                except ValueError as error:
                    warnings.warn(f"Scoring failed, so alpha={ridge.alpha:g} is passed over. {error}", stacklevel=3)
                    scores.append(np.nan)
        return np.reshape(scores, (-1, len(alphas))).mean(axis=0)


def _r2(ridge: Ridge, held: Training, sample_weight: Floats | None = None) -> float:
    """A scorer's checks take longer than the fit."""
    target = held.targets[0]
    errors = target - ridge.intercept_ - held.X @ ridge.coef_, target - np.average(target, weights=sample_weight)
    left, whole = (np.average(each**2, weights=sample_weight) for each in errors)
    return float(1 - left / whole)
