"""Successes out of trials, and shares between 0 and 1: the binomial family, with the logit link."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import betaln, entr

from surefit.arrays import Array, Floats, Mask
from surefit.families.base import Dispersion, Family, Wording
from surefit.families.links import LOGIT, ProbabilityLink
from surefit.families.quantity import Quantity
from surefit.response import Response


@dataclass(frozen=True)
class Binomial(Quantity):
    """The target is the share y, whose weight holds the trials. The loss is y·log(y/μ) + (1−y)·log((1−y)/(1−μ))."""

    whole: bool = True  # whether the trials are known. If not, neither is the variance: that is a fractional model.

    link: ClassVar[ProbabilityLink] = LOGIT
    model, kind = "logistic", "binomial"
    options: ClassVar[frozenset[str]] = Family.options | {"trials", "firth"}
    of_probability = from_zero = absorbs = True
    words = Wording(
        "Logistic",
        valid="a share from 0 to 1, or a whole number of successes beside --trials",
        separable="the successes and failures are",
        certain="every trial succeeds or every one fails",
        events="The rarer outcome has {}",
        event="trial",
    )

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        (success, up), (failure, down) = self.link.tail(eta[0]), self.link.tail(-eta[0])
        losses = target * success + (1 - target) * failure - entr(target) - entr(1 - target)
        return np.maximum(losses, 0), ((1 - target) * down - target * up)[None]

    def information(self, eta: Floats) -> Iterator[Floats]:
        yield self.link.information(eta[0])

    def curvature(self, eta: Floats, target: Array) -> Iterator[Floats]:
        bend = self.link.tail_curvature
        yield bend(eta[0]) if self.canonical else target * bend(eta[0]) + (1 - target) * bend(-eta[0])

    @property
    def recessions(self) -> Floats:
        return np.array([[1.0], [-1.0]])

    def events(self, target: Array) -> Floats:
        return np.array([1 - target, target])

    def outside(self, target: Floats) -> Mask:
        return (target < 0) | (target > 1)

    @property
    def dispersion(self) -> Dispersion:
        return "checked" if self.whole else "unknown"

    def kurtosis(self, eta: Floats, response: Response) -> Floats:
        variance = self.link.inverse(eta[0]) * self.link.inverse(-eta[0])
        return (1 / variance - 6) / (1.0 if response.trials is None else response.trials)

    def minus_two_log_likelihood(self, deviance: float, rows: float) -> float:
        return deviance if self.whole else np.nan

    def likelihood_constant(self, response: Response, counted: bool) -> float:
        """Return that of the model whose probabilities are the shares themselves."""
        shares, trials = response.target, 1.0 if response.trials is None else response.trials
        log_choices = -np.log1p(trials) - betaln(trials * shares + 1, trials * (1 - shares) + 1)
        return 2 * response.total(entr(shares) + entr(1 - shares) - log_choices / trials)
