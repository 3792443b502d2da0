"""What the families of a numeric target share, other than least squares, and those among them with a log link."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy.special import gammaincinv, nbdtrik, ndtr

from surefit.arrays import Array, Floats, Mask
from surefit.families.base import Family, null_predictor
from surefit.families.links import LOG, Link
from surefit.response import Response

if TYPE_CHECKING:
    from surefit.measures.records import Tally, Yardstick

_CONTINUOUS = 1e5  # Past this mean, a count's quantiles are those of a gamma distribution to within about 1.
_POISSON_SIZE = 1e6  # times the mean: a negative binomial of this size is a Poisson distribution to six digits


@dataclass(frozen=True)
class Quantity(Family):
    measures = ("deviance", "deviance_explained", "rmse", "mae")
    criterion, skill = "deviance", ("deviance_explained", 0.5)
    shown_statistics: ClassVar[tuple[str, ...]] = ("residual_deviance", "dispersion")

    def tally(self, eta: Floats, response: Response, yardstick: Yardstick) -> Tally:
        """A row is one observation however many trials it has, so its deviance is that of them all."""
        from surefit.measures.means import Means
        from surefit.measures.quantities import DevianceTally, ErrorTally

        both = eta, np.broadcast_to(null_predictor(response, yardstick), eta.shape)
        trials, frequencies = 1.0 if response.trials is None else response.trials, response.frequencies
        deviances = [2 * trials * self.losses(each, response.target)[0] for each in both]
        errors, null_errors = (self.mean(each)[0] - response.target for each in both)
        return DevianceTally(
            Means.of(deviances, frequencies, yardstick.counted),
            ErrorTally.of(errors, null_errors, frequencies, yardstick),
        )


@dataclass(frozen=True)
class LogLinear(Quantity):
    """The mean is exp(η). A level whose targets are all 0 is separated: its η falls without end."""

    link = LOG

    @property
    def offset_scale(self) -> Link:
        return LOG

    @property
    def recessions(self) -> Floats:
        return -np.ones((1, 1))

    def events(self, target: Array) -> Floats:
        return np.ceil(target)[None]

    def outside(self, target: Floats) -> Mask:
        return target < 0

    def limits(self, eta: Floats, covariance: Floats, critical: Floats, dispersion: float) -> tuple[Floats, Floats]:
        """A new row's variance is φ·V(μ) plus that of μ itself. Its limits are quantiles with those two moments."""
        if not dispersion:
            return super().limits(eta, covariance, critical, dispersion)
        mean = self.mean(eta)
        variance = dispersion * self.variance(mean) + mean**2 * covariance[0]
        low, high = (self.quantile(float(ndtr(z)), mean, variance, dispersion) for z in (-critical, critical))
        return np.where(mean == 0, 0.0, low), np.where(mean == 0, 0.0, high)

    @abstractmethod
    def variance(self, mean: Floats) -> Floats:
        """Return the variance function V(μ)."""

    @abstractmethod
    def quantile(self, share: float, mean: Floats, variance: Floats, dispersion: float) -> Floats:
        """Return the value below which this share of new rows lie."""


def gamma_quantile(share: Floats | float, mean: Floats, variance: Floats) -> Floats:
    return gammaincinv(mean**2 / variance, share) * variance / mean


def count_quantile(share: float, mean: Floats, variance: Floats) -> Floats:
    """Return that of the negative binomial with these moments, or of the Poisson if it has no more spread."""
    size = np.minimum(mean**2 / np.maximum(variance - mean, 0), _POISSON_SIZE * np.maximum(mean, 1))
    counts = np.round(gamma_quantile(share, mean, variance))
    none = size * np.log1p(mean / size) <= -np.log(share)  # whether 0 alone has this share
    counts[none], few = 0, (mean < _CONTINUOUS) & ~none
    counts[few] = np.ceil(nbdtrik(share, size[few], size[few] / (size[few] + mean[few])))
    return counts
