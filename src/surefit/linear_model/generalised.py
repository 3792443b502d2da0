"""Poisson, gamma and Tweedie regression: half the mean deviance, plus `alpha` times half the squared slopes."""

from typing import Any, Self

import numpy as np
from sklearn import linear_model
from sklearn.metrics import d2_tweedie_score
from sklearn.utils.validation import check_is_fitted, validate_data

from surefit.arrays import Array
from surefit.errors import DataError
from surefit.families import Family
from surefit.families.any_power import AnyPower, AnyPowerUnlinked
from surefit.families.gamma import Gamma
from surefit.families.gaussian import Gaussian
from surefit.families.poisson import Poisson
from surefit.families.tweedie import Tweedie
from surefit.glm import Penalty
from surefit.linear_model.adapter import Adapter, iterations


class _Generalised(Adapter):
    alpha: float
    max_iter: int
    power: float
    link = "log"

    @property
    def _family(self) -> Family:
        if self.link == "identity" or (self.link == "auto" and self.power <= 0):
            return AnyPowerUnlinked(self.power) if self.power else Gaussian()
        ends = {1.0: Poisson(), 2.0: Gamma()}
        return ends.get(self.power) or (Tweedie if 1 < self.power < 2 else AnyPower)(self.power)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X, y, sample_weight) as given:
            training, family, least = given.weighty(), self._family, given.targets.min()
            if (self.power > 0 and least < 0) or (self.power >= 2 and least <= 0):
                raise DataError(f"Some value(s) of y are out of the valid range: the least is {least:g}.")
            problem = training.problem(training.targets[0], family, self.fit_intercept, not self.alpha)
            coefficients, fit = self._solve(problem, Penalty(float(self.alpha * training.total)), self._start(problem))
            self._publish(training, coefficients, flat=True)
        self.n_iter_ = iterations(fit, self.max_iter)
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's mean."""
        if (eta := self._quick_scores(X)) is None:
            check_is_fitted(self)
            eta = validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_ + self.intercept_
        return self._family.link.inverse(eta)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return D², the share of the deviance about the mean of `y` that the model explains."""
        return float(d2_tweedie_score(np.asarray(y), self.predict(X), sample_weight=sample_weight, power=self.power))


class PoissonRegressor(_Generalised, linear_model.PoissonRegressor):
    """Counts and rates, with the log link."""

    power = 1.0


class GammaRegressor(_Generalised, linear_model.GammaRegressor):
    """Amounts above 0, with the log link."""

    power = 2.0


class TweedieRegressor(_Generalised, linear_model.TweedieRegressor):
    """A target whose variance is as its mean to a `power`."""
