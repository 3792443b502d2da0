"""Counts that vary more than Poisson's: the negative binomial family, with the log link, as `MASS::glm.nb` fits it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from math import exp, log
from typing import Self

import numpy as np
from scipy.special import betaln, digamma

from surefit.arrays import Array, Floats
from surefit.families.base import LARGEST_EXPONENT, Deviances, Dispersion, Total
from surefit.families.links import LOGIT
from surefit.families.poisson import Poisson
from surefit.families.quantity import LogLinear, count_quantile, gamma_quantile
from surefit.response import Response

# With no overdispersion θ grows without end. Here the model is Poisson's, and the score of θ still has digits.
_MOST_THETA = 1e8
_STEP = 1e-3  # in log θ, over which the slope of its score is taken
_LONGEST_MOVE = 1.5  # in log θ, since the likelihood is far from quadratic in it
_MOST_MOVES = 40  # enough to cross the whole range of θ
_NEAR = 0.1  # After a shorter move, what is left to gain is less than the next change of the means will undo.
_SETTLED = 1e-11  # squared standard errors of log θ
_BY_SERIES = 100.0  # From here, four terms of the series of log x − ψ(x) are exact.


@dataclass(frozen=True)
class NegativeBinomial(LogLinear):
    """V(μ) = μ + μ²/θ. At a given θ the loss is a logistic one in η − log θ, of y successes and θ failures."""

    theta: float = 1.0
    whole: bool = True  # whether the target is whole numbers, without which there is no likelihood

    model = kind = "negbin"
    words = replace(Poisson.words, title="Negative binomial", overdispersed="")
    shown_statistics = ("residual_deviance", "theta")
    canonical, has_own_parameter, nuisance = False, True, 1

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        odds, theta = eta[0] - log(self.theta), self.theta
        (success, failing), (failure, succeeding) = LOGIT.tail(odds), LOGIT.tail(-odds)
        losses = target * (success - np.log1p(theta / np.where(target > 0, target, 1.0)))
        losses += theta * (failure - np.log1p(target / theta))
        return losses, (theta * succeeding - target * failing)[None]

    def information(self, eta: Floats) -> Iterator[Floats]:
        yield self.theta * LOGIT.inverse(eta[0] - log(self.theta))

    def curvature(self, eta: Floats, target: Array) -> Iterator[Floats]:
        yield (target + self.theta) * LOGIT.tail_curvature(eta[0] - log(self.theta))

    def reestimated(self, total: Total) -> Self:
        """Maximise the likelihood in log θ by Newton's method, with the means held."""
        theta = self.theta
        for moves in range(_MOST_MOVES):
            score, beyond = total(partial(_scores, theta))
            information = (score - beyond) / _STEP
            if not moves and (score**2 <= _SETTLED * information or (theta == _MOST_THETA and score > 0)):
                return self
            step = np.clip(score / information, -_LONGEST_MOVE, _LONGEST_MOVE) if information > 0 else np.sign(score)
            theta = min(theta * exp(step), _MOST_THETA)
            if abs(step) < _NEAR or theta == _MOST_THETA:
                break
        return replace(self, theta=theta)

    @property
    def dispersion(self) -> Dispersion:
        return "fixed" if self.whole else "unknown"

    def kurtosis(self, eta: Floats, response: Response) -> Floats:
        return 6 / self.theta + 1 / self.variance(np.exp(eta[0]))

    def minus_two_log_likelihood(self, deviance: float, rows: float) -> float:
        return deviance if self.whole else np.nan

    def likelihood_constant(self, response: Response, counted: bool) -> float:
        """Return that of the model whose means are the counts themselves. A count of 0 adds nothing."""
        counts, theta = np.maximum(response.target, 1), self.theta
        each = (
            np.log(counts)
            + betaln(counts, theta)
            + counts * np.log1p(theta / counts)
            + theta * np.log1p(counts / theta)
        )
        return 2 * response.total(each * (response.target > 0))

    def statistics(self, deviances: Deviances) -> dict[str, float]:
        return {"theta": self.theta}

    @property
    def finding(self) -> str:
        if self.theta != _MOST_THETA:
            return ""
        return "The fit leaves no more variation than Poisson's, so theta has no bound. Use --model poisson."

    def variance(self, mean: Floats) -> Floats:
        return mean + mean**2 / self.theta

    def quantile(self, share: float, mean: Floats, variance: Floats, dispersion: float) -> Floats:
        return count_quantile(share, mean, variance) if self.whole else gamma_quantile(share, mean, variance)


def _scores(theta: float, eta: Floats, response: Response) -> Floats:
    """Return the derivative of the log-likelihood in log θ, at θ and one _STEP beyond.

    A row's is θ·(ψ(y + θ) − ψ(θ) − log(1 + μ/θ) − z), with z = (y − μ)/(μ + θ). It is summed in a form that keeps its
    digits when θ is large.
    """
    counts, means, scores = response.target, np.exp(np.minimum(eta[0], LARGEST_EXPONENT)), []
    for size in (theta, theta * exp(_STEP)):
        z = (counts - means) / (means + size)
        # Beside a mean that dwarfs the count, 1 + z has no digits left.
        logs = np.where(z > -0.5, np.log1p(np.maximum(z, -0.5)), np.log((counts + size) / (means + size)))
        each = logs - z + _log_less_digamma(np.array([size])) - _log_less_digamma(counts + size)
        scores.append(size * response.total(each))
    return np.array(scores)


def _log_less_digamma(x: Floats) -> Floats:
    inverse = 1 / x
    series = inverse * (1 / 2 + inverse * (1 / 12 - inverse**2 * (1 / 120 - inverse**2 / 252)))
    return series if x.min() > _BY_SERIES else np.where(x > _BY_SERIES, series, np.log(x) - digamma(x))
