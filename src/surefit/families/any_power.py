"""A variance of any power of the mean, under the log or the identity link, which `TweedieRegressor` can ask for."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from surefit.arrays import Array, Floats
from surefit.families.links import IDENTITY, LOG
from surefit.families.quantity import Quantity


@dataclass(frozen=True)
class AnyPower(Quantity):
    """Its loss need not be convex, so the information stands in for the curvature, as in Fisher's scoring.

    Under a whole power below 0 the deviance is a polynomial, which goes on to means below 0 if they are `signed`.
    """

    power: float
    signed: bool = False

    link, canonical = LOG, False

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        mean, rise, fall = self.link.inverse(eta[0]), 2 - self.power, 1 - self.power
        if not fall:
            losses = mean - target + xlogy(target, target / mean)
        elif not rise:
            losses = target / mean - 1 - np.log(target / mean)
        else:
            best = (np.maximum(target, 0) if self.power else target) ** rise
            losses = best / (rise * fall) - target * mean**fall / fall + mean**rise / rise
        return np.where((mean > 0) | self.signed, losses, np.inf), (mean - target) * self.link.slope(
            eta
        ) / mean**self.power

    def information(self, eta: Floats) -> Iterator[Floats]:
        yield self.link.slope(eta[0]) ** 2 / np.abs(self.link.inverse(eta[0])) ** self.power

    def null_eta(self, baseline: Floats) -> Floats:
        """A target whose mean the link cannot reach starts from 0."""
        return np.nan_to_num(super().null_eta(baseline), neginf=0.0)


class AnyPowerUnlinked(AnyPower):
    link = IDENTITY  # type: ignore[assignment]
