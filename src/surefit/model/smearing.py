"""The mean of a target that was fitted through a function, by Duan's smearing.

Undoing the function of a score gives the median. The mean is the average of undoing it for the score plus each
training residual, which for these functions takes one number from the residuals.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats


@dataclass(frozen=True)
class Smearing:
    of_residuals: Callable[[Floats], Floats]  # whose average the model stores
    mean: Callable[[Floats, float], Floats]  # from the scores and that average


SMEARINGS: dict[tuple[str, ...], Smearing] = {
    ("log",): Smearing(np.exp, lambda eta, factor: np.exp(eta) * factor),
    ("log1p",): Smearing(np.exp, lambda eta, factor: np.exp(eta) * factor - 1),
    ("sqrt",): Smearing(np.square, lambda eta, variance: np.maximum(eta, 0) ** 2 + variance),
}
