"""Positive amounts whose spread is in proportion to their size, such as costs: the gamma family, with the log link."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

from surefit.families.base import Wording
from surefit.families.tweedie import PowerVariance
from surefit.response import Response


@dataclass(frozen=True)
class Gamma(PowerVariance):
    """The loss is y/μ − 1 − log(y/μ), and V(μ) = μ²."""

    model = kind = "gamma"
    words = Wording("Gamma", valid="above 0", ratio="Ratio")
    nuisance = 1

    @property
    def exponent(self) -> float:
        return 2.0

    def minus_two_log_likelihood(self, deviance: float, rows: float) -> float:
        """As in R, the shape is taken to be the rows over the deviance."""
        shape = rows / np.float64(deviance)
        return float(2 * rows * (gammaln(shape) + shape - shape * np.log(shape)) + rows)

    def likelihood_constant(self, response: Response, counted: bool) -> float:
        return 2 * response.total(np.log(response.target))
