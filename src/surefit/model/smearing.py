"""The mean of a target that was fitted through a function, by Duan's smearing.

Undoing the function of a score gives the median. The mean is the average of undoing it for the score plus each
training residual, which for these functions takes one number from the residuals.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import log

import numpy as np

from surefit.arrays import Floats
from surefit.terms.expressions import Expression


@dataclass(frozen=True)
class Smearing:
    of_residuals: Callable[[Floats], Floats]  # whose average the model stores
    mean: Callable[[Floats, float], Floats]  # from the scores and that average


def _of_logarithm(unit: float, less: float = 0.0) -> Smearing:
    return Smearing(lambda residuals: np.exp(unit * residuals), lambda eta, factor: np.exp(unit * eta) * factor - less)


_SMEARINGS = {
    "log": _of_logarithm(1.0),
    "log1p": _of_logarithm(1.0, 1.0),
    "log10": _of_logarithm(log(10)),
    "log2": _of_logarithm(log(2)),
    "sqrt": Smearing(np.square, lambda eta, variance: np.maximum(eta, 0) ** 2 + variance),
}


def smearing_of(transform: Expression | None) -> Smearing | None:
    """Return the rule for one of those functions of the target, or of the target in other units."""
    if not transform or not (rule := _SMEARINGS.get(transform.operator)):
        return None
    inner = transform.operands[0]
    if any(each.operator in (*_SMEARINGS, "exp") and each.columns for each in inner.walk()):
        return None
    return Smearing(rule.of_residuals, lambda eta, average: inner.undo(rule.mean(eta, average)))
