"""Poisson, gamma and Tweedie regression: half the mean deviance, plus `alpha` times half the squared slopes."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from surefit.arrays import Array, Floats
from surefit.errors import DataError
from surefit.estimators.arguments import check_target, check_weights
from surefit.families import Family
from surefit.families.any_power import AnyPower, AnyPowerUnlinked
from surefit.families.gamma import Gamma
from surefit.families.gaussian import Gaussian
from surefit.families.poisson import Poisson
from surefit.families.tweedie import Tweedie
from surefit.glm import Penalty, fit_glm
from surefit.linear_model.adapter import Adapter, Training, iterations


class _Generalised(Adapter):
    alpha: float
    max_iter: int
    power: float
    link = "log"

    @property
    def _family(self) -> Family:
        if self.link == "identity" or (self.link == "auto" and self.power <= 0):
            return AnyPowerUnlinked(self.power, self.power < 0 and not self.power % 1) if self.power else Gaussian()
        ends = {1.0: Poisson(), 2.0: Gamma()}
        return ends.get(self.power) or (Tweedie if 1 < self.power < 2 else AnyPower)(self.power)

    def _check_range(self, target: Floats) -> None:
        if (self.power > 0 and target.min() < 0) or (self.power >= 2 and target.min() <= 0):
            raise DataError(f"Some value(s) of y are out of the valid range: the least is {target.min():g}.")

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X, y, sample_weight) as given:
            self._check_range(given.targets)
            coefficients, self.n_iter_ = self._optimum(given.weighty())
            self._publish(given, coefficients, flat=True)
        return self

    def _optimum(self, training: Training) -> tuple[Floats, int]:
        """Return the (1, terms) intercept and slopes, and the iterations."""
        target, family, penalty = training.targets[0], self._family, Penalty(float(self.alpha * training.total))
        if not target.any():
            level = family.link(np.zeros((1, 1)))
            if self.fit_intercept or not level:
                return np.pad(level, ((0, 0), (0, training.X.shape[1]))), 1
            family = AnyPower(self.power)  # It alone starts without the logarithm of the mean.
        problem = training.problem(target, family, self.fit_intercept, not self.alpha)
        # A polynomial of odd degree falls without end. If it has no dip on the way, the means are kept above 0.
        odd = isinstance(family, AnyPower) and family.signed and self.power % 2
        if odd and not fit_glm(problem, penalty, control=self._control()).solution.converged:
            problem = problem.with_family(AnyPowerUnlinked(self.power))
        coefficients, fit = self._solve(problem, penalty, self._start(problem))
        return coefficients, iterations(fit, self.max_iter)

    def _eta(self, X: Any) -> Array:
        if (eta := self._quick_scores(X)) is not None:
            return eta
        check_is_fitted(self)
        return validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_ + self.intercept_

    def predict(self, X: Any) -> Array:
        """Return each row's mean."""
        return self._family.link.inverse(self._eta(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D², the share of the deviance about the mean of `y` that the model explains."""
        eta, family = self._eta(X).astype(np.float64), self._family
        target = check_array(check_target(y, eta, type(self).__name__), ensure_2d=False, dtype=np.float64)
        self._check_range(target)
        weights = check_weights(sample_weight, len(eta))
        with np.errstate(all="ignore"):
            null = np.full_like(eta, family.link(np.average(target, weights=weights)))
            left, whole = (np.average(family.losses(each[None], target)[0], weights=weights) for each in (eta, null))
            return float(1 - left / whole) if np.isfinite(whole) else np.nan


class PoissonRegressor(_Generalised, linear_model.PoissonRegressor):
    """Counts and rates, with the log link."""

    power = 1.0


class GammaRegressor(_Generalised, linear_model.GammaRegressor):
    """Amounts above 0, with the log link."""

    power = 2.0


class TweedieRegressor(_Generalised, linear_model.TweedieRegressor):
    """A target whose variance is as its mean to a `power`."""
