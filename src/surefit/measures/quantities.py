"""Measures of a numeric target."""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from surefit.arrays import Floats
from surefit.measures.means import Means
from surefit.measures.records import Figures, Measures, Yardstick

F = TypeVar("F", bound=Figures)
_ROUNDING = 1e-13  # A smaller share of the mean square is what rounding leaves of a constant target's variance.


@dataclass(frozen=True)
class ErrorTally:
    """RMSE, MAE and R², from the errors of the model and of the one with no features, in multiples of `unit`."""

    means: Means
    unit: float

    @staticmethod
    def of(errors: Floats, null_errors: Floats, weights: Floats, yardstick: Yardstick) -> "ErrorTally":
        errors, null = errors / yardstick.spread, null_errors / yardstick.spread
        values = [errors**2, np.abs(errors), null, null**2, np.abs(null)]
        return ErrorTally(Means.of(values, weights, yardstick.counted), yardstick.spread)

    def __add__(self, other: "ErrorTally") -> "ErrorTally":
        return replace(self, means=self.means + other.means)

    def measures(self) -> Measures:
        squared, absolute, null_mean, null_squared, null_absolute = self.means.means
        variance, error, unit = null_squared - null_mean**2, self.means.error, self.unit
        variance = variance if variance > _ROUNDING * null_squared else np.nan
        share = squared / variance**2

        def figures(squared: float, absolute: float) -> Figures:
            rmse = np.sqrt(squared) * unit
            return Figures(loss=rmse**2 / 2, rmse=rmse, mae=absolute * unit, r2=1 - squared / variance)

        errors = Figures(
            loss=error([0.5]) * unit**2,
            rmse=error([0.5 / np.sqrt(squared or 1.0)]) * unit,
            mae=error([0, 1]) * unit,
            r2=error([-1 / variance, 0, -2 * null_mean * share, share]),
        )
        return Measures(
            **vars(figures(squared, absolute)), std_errors=errors, baseline=figures(null_squared, null_absolute)
        )


@dataclass(frozen=True)
class DevianceTally:
    """The mean deviance and the share of it explained, beside the RMSE and MAE of the means."""

    means: Means  # of the rows' deviances, under the model and under the one with no features
    errors: ErrorTally

    def __add__(self, other: "DevianceTally") -> "DevianceTally":
        return DevianceTally(self.means + other.means, self.errors + other.errors)

    def measures(self) -> Measures:
        (deviance, null), errors, error = self.means.means, self.errors.measures(), self.means.error
        whole = null or np.nan

        def with_deviance(figures: F, deviance: float, explained: float) -> F:
            return replace(figures, loss=deviance / 2, deviance=deviance, deviance_explained=explained, r2=np.nan)

        return replace(
            with_deviance(errors, deviance, 1 - deviance / whole),
            std_errors=with_deviance(errors.std_errors, error([1]), error([-1 / whole, deviance / whole**2])),
            baseline=with_deviance(errors.baseline, null, 1 - null / whole),
        )
