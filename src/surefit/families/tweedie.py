"""Amounts whose variance is a power p of their mean, such as the cost of claims: Tweedie's family, with the log link.

For p between 1 and 2 the target is a Poisson number of gamma amounts, so it is often exactly 0.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from surefit.arrays import Array, Floats, Mask
from surefit.families.base import LARGEST_EXPONENT, POWER, Dispersion, Family, Wording
from surefit.families.quantity import LogLinear, gamma_quantile
from surefit.response import Response


@dataclass(frozen=True)
class PowerVariance(LogLinear):
    """V(μ) = μᵖ for p from 1 to 2. The ends are the Poisson and gamma families."""

    canonical = False

    @property
    @abstractmethod
    def exponent(self) -> float:
        """The power p."""

    @property
    def kernel(self) -> tuple[int, float]:
        return POWER, self.exponent

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        """With d = η − log y, the loss is y²⁻ᵖ·(B(2 − p) − B(1 − p)), where B(λ) = (exp(λd) − 1)/λ and B(0) = d.

        Nothing in that cancels, however large the target. At y = 0 it is μ²⁻ᵖ/(2 − p).
        """
        rise, fall, zeros = 2 - self.exponent, 1 - self.exponent, target == 0
        logs = np.log(np.where(zeros, 1.0, target))
        excess, size = eta[0] - logs, np.exp(rise * logs)
        up, down = (np.expm1(np.minimum(each * excess, LARGEST_EXPONENT)) if each else 0.0 for each in (rise, fall))
        losses = size * ((up / rise if rise else excess) - (down / fall if fall else excess))
        derivatives = size * (up - down)
        if rise and zeros.any():
            derivatives[zeros] = _exp(rise * eta[0, zeros])
            losses[zeros] = derivatives[zeros] / rise
        return losses, derivatives[None]

    def information(self, eta: Floats) -> Iterator[Floats]:
        yield _exp((2 - self.exponent) * eta[0])

    def curvature(self, eta: Floats, target: Array) -> Iterator[Floats]:
        rise, fall = 2 - self.exponent, 1 - self.exponent
        rising = rise * _exp(rise * eta[0])
        yield rising - fall * target * _exp(fall * eta[0]) if fall else rising

    @property
    def recessions(self) -> Floats:
        return -np.ones((int(self.exponent < 2), 1))

    def events(self, target: Array) -> Floats:
        return (target > 0).astype(np.float64)[None]

    def outside(self, target: Floats) -> Mask:
        return target < 0 if self.exponent < 2 else target <= 0

    @property
    def dispersion(self) -> Dispersion:
        return "estimated"

    def kurtosis(self, eta: Floats, response: Response) -> Floats:
        return self.exponent * (2 * self.exponent - 1) / next(self.information(eta))

    def variance(self, mean: Floats) -> Floats:
        return mean**self.exponent

    def quantile(self, share: float, mean: Floats, variance: Floats, dispersion: float) -> Floats:
        """The chance of 0 is exact, and the amounts above it are taken as gamma with the moments that are left."""
        rise = 2 - self.exponent
        some = -np.expm1(-(mean**rise) / (dispersion * rise)) if rise else np.ones(mean.shape)
        spread = np.maximum((variance + mean**2) / some - (mean / some) ** 2, 1e-12 * variance)
        return gamma_quantile(np.maximum(1 - (1 - share) / some, 0), mean / some, spread)


def _exp(exponent: Floats) -> Floats:
    return np.exp(np.minimum(exponent, LARGEST_EXPONENT))


@dataclass(frozen=True)
class Tweedie(PowerVariance):
    power: float = 1.5

    model = kind = "tweedie"
    options: ClassVar[frozenset[str]] = Family.options | {"power"}
    words = Wording(
        "Tweedie",
        valid="0 or more, and above 0 for a power of 2",
        separable="the zeros are",
        certain="the target is always 0",
        events="The target is above 0 in {}",
        ratio="Ratio",
    )

    @property
    def exponent(self) -> float:
        return self.power

    @property
    def settings(self) -> dict[str, float]:
        return {"power": self.power}

    def minus_two_log_likelihood(self, deviance: float, rows: float) -> float:
        """The density is an infinite series, so there is no AIC, as in R."""
        return np.nan
