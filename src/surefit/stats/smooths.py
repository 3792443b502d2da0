"""The test that a penalised term adds nothing.

A Wald test of its shrunken estimate would be wrong, since the shrinkage was chosen by the same rows. Its scores at 0,
with the other terms allowed for, do not depend on its penalty. So they are tested, with the weights of a smoother whose
degrees of freedom are fixed in advance: Zhang and Lin's score test (2003), with Satterthwaite's approximation.
"""

import numpy as np
from scipy.optimize import brentq

from surefit.arrays import Floats

# Those of the smoother. With few, the test is strongest against the gentle curves that are hardest to see.
_DEGREES_OF_FREEDOM = 4.0
_NO_INFORMATION = 1e-7  # A smaller share of a direction's precision is rounding error in the difference.


def score_test(
    estimates: Floats, inverse: Floats, ridge: Floats, scores_root: Floats, scale: float
) -> tuple[float, float]:
    """Return a statistic that is about χ², and its degrees of freedom, which are 0 if the rows say nothing.

    `inverse` is the term's part of the inverse penalised Hessian, and `ridge` its penalty, which is 0 for a straight
    line. `scores_root` is a root of the estimates' covariance, of which `scale` times the prior's is taken off again.
    """
    lengths = np.sqrt(inverse.diagonal())
    precision = np.linalg.inv(inverse / lengths / lengths[:, None])
    ridge, estimates, rooted = ridge * lengths**2, estimates / lengths, precision @ (scores_root / lengths[:, None])
    # In these directions the information, the penalty and their sum are all diagonal, and that sum is 1.
    whitening = np.linalg.inv(np.linalg.cholesky(precision))
    shrunk, vectors = np.linalg.eigh(whitening * ridge @ whitening.T)
    informed = shrunk < 1 - _NO_INFORMATION
    directions, shrunk = (vectors.T @ whitening)[informed], np.maximum(shrunk[informed], 0)
    if not len(shrunk):
        return 0.0, 0.0
    information = 1 - shrunk
    wanted = max(_DEGREES_OF_FREEDOM, np.count_nonzero(shrunk < _NO_INFORMATION**2) + 1.0)

    def excess(exponent: float) -> float:
        return float((information / (information + 10**exponent * shrunk)).sum()) - wanted

    exponent = -12.0 if excess(-12) < 0 else 12.0 if excess(12) > 0 else brentq(excess, -12, 12, xtol=1e-3)
    directions = directions / np.sqrt(information + 10**exponent * shrunk)[:, None]
    spread = directions @ rooted
    covariance = spread @ spread.T - scale * (directions * ridge) @ directions.T
    mean, square = float(covariance.trace()), float(np.square(covariance).sum())
    return float(np.square(directions @ precision @ estimates).sum()) * mean / square, mean**2 / square
