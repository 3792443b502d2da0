"""Counts and rates: the Poisson family, with the log link."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from surefit.arrays import Array, Floats
from surefit.families.base import Dispersion, Wording
from surefit.families.quantity import LogLinear, count_quantile, gamma_quantile
from surefit.families.tweedie import PowerVariance
from surefit.response import Response


@dataclass(frozen=True)
class Poisson(PowerVariance):
    """The loss is μ − y − y·log(μ/y), and V(μ) = μ."""

    # Whether the target is whole numbers. If not, it has units, in which its variance need not be its mean.
    whole: bool = True

    model = kind = "poisson"
    canonical = absorbs = True
    words = Wording(
        "Poisson",
        valid="0 or more",
        separable="the zeros are",
        certain="the count is always 0",
        events="The counts come to {}",
        event="event",
        ratio="Rate ratio",
        distribution="Poisson count",
        overdispersed="--model negbin is made for such counts.",
    )

    @property
    def exponent(self) -> float:
        return 1.0

    def events(self, target: Array) -> Floats:
        return LogLinear.events(self, target)

    @property
    def dispersion(self) -> Dispersion:
        return "checked" if self.whole else "unknown"

    def minus_two_log_likelihood(self, deviance: float, rows: float) -> float:
        return deviance if self.whole else np.nan

    def likelihood_constant(self, response: Response, counted: bool) -> float:
        counts = response.target
        return 2 * response.total(gammaln(counts + 1) + counts - xlogy(counts, counts))

    def quantile(self, share: float, mean: Floats, variance: Floats, dispersion: float) -> Floats:
        return count_quantile(share, mean, variance) if self.whole else gamma_quantile(share, mean, variance)
