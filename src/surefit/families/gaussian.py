"""Least squares: the Gaussian family with the identity link."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING, Any

import numpy as np

from surefit.arrays import Array, Floats
from surefit.families.base import SQUARED, Deviances, Dispersion, Family, Wording, null_predictor
from surefit.families.links import IDENTITY
from surefit.response import Response

if TYPE_CHECKING:
    from surefit.measures.records import Tally, Yardstick


@dataclass(frozen=True)
class Gaussian(Family):
    """The loss is half the squared error, and the dispersion is the variance of the errors."""

    model = kind = "linear"
    link, words = IDENTITY, Wording("Linear")
    measures, criterion, skill = ("rmse", "mae", "r2"), "rmse", ("r2", 0.5)
    shown_statistics = ("residual_sd", "adjusted_r2", "within_r2")
    quadratic = from_zero = absorbs = True
    nuisance = 1

    @property
    def kernel(self) -> tuple[int, float]:
        return SQUARED, 0.0

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        errors = eta - target
        return 0.5 * errors[0] ** 2, errors

    def information(self, eta: Floats) -> Iterator[Floats]:
        yield np.ones(eta.shape[1])

    @property
    def dispersion(self) -> Dispersion:
        return "estimated"

    def minus_two_log_likelihood(self, deviance: float, rows: float) -> float:
        return float(rows * (np.log(2 * pi * deviance / rows) + 1))

    def likelihood_constant(self, response: Response, counted: bool) -> float:
        """A relative weight divides a row's variance, which changes its density."""
        return 0.0 if counted or response.weights is None else -float(np.log(response.weights).sum())

    def statistics(self, deviances: Deviances) -> dict[str, float]:
        unexplained = np.float64(deviances.residual) / (deviances.null or np.nan)
        figures = {
            "residual_sd": float(np.sqrt(deviances.dispersion)),
            "adjusted_r2": float(1 - unexplained * (deviances.rows - deviances.intercept) / deviances.residual_df),
        }
        # As in R, a line through the origin is compared with predicting 0.
        return figures if deviances.intercept else figures | {"r2": float(1 - unexplained)}

    def limits(self, eta: Floats, covariance: Floats, critical: Floats, dispersion: float) -> tuple[Floats, Floats]:
        return super().limits(eta, covariance + dispersion, critical, 0.0)

    def as_criterion(self, loss: Any) -> Any:
        return np.sqrt(2 * loss)

    def tally(self, eta: Floats, response: Response, yardstick: Yardstick) -> Tally:
        from surefit.measures.quantities import ErrorTally

        null_errors = response.target - null_predictor(response, yardstick)[0]
        return ErrorTally.of(eta[0] - response.target, null_errors, response.prior_weights, yardstick)
