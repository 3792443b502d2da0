"""The lassos of a few quadratics under a whole ladder of penalties at once, by Douglas and Rachford's splitting.

An iteration is one matrix product for all of them, which takes a small part of the time of one active-set step for
each. It is no more than a head start: whatever it leaves unsettled is for `quadratic_lasso`.
"""

import numpy as np

from surefit.arrays import Array, Floats, Mask
from surefit.solvers.quadratic_lasso import Pull

_RELAXATION = 1.7  # Anything under 2 converges, and about this much soonest.
_MOST_ITERATIONS, _BETWEEN_CHECKS = 160, 4  # By then the active-set method would have been as quick.
FINEST = 5e-6  # the least tolerance that single precision can meet


def splitting(
    hessians: Floats, cross: Floats, pull: Pull, ridges: Floats, damping: float, tolerance: float
) -> tuple[Floats, Mask]:
    """Return the θ that minimise ½θᵀHθ − cross·θ + ½Σ ridges·θ² + Σ pull·|θ|, and which are within the tolerance.

    The (quadratics, terms, terms) Hessians have a diagonal of 1, and the penalties and θ are (quadratics, penalties,
    terms). The best `damping` is near the root of the least eigenvalue.
    """
    inverses = np.linalg.inv(hessians + damping * np.eye(cross.shape[1]))
    level, inverses = _single(cross[:, None] @ inverses), _single(damping * inverses)
    high, shrink = _single(pull.amounts / damping), _single(damping / (damping + ridges))
    low, ridged = np.full_like(high, -np.inf) if pull.positive else -high, ridges.any()
    state, theta, reflected, move = np.zeros((4, *high.shape), np.float32)
    for iteration in range(1, _MOST_ITERATIONS + 1):
        np.subtract(state, np.minimum(np.maximum(state, low, out=theta), high, out=theta), out=theta)
        if ridged:
            theta *= shrink
        np.subtract(theta, state, out=reflected)
        reflected += theta
        np.matmul(reflected, inverses, out=move)
        move += level
        move -= theta
        if iteration % _BETWEEN_CHECKS == 0 and np.abs(move).max() <= tolerance:
            break
        move *= _RELAXATION
        state += move
    return theta.astype(np.float64), np.abs(move).max(axis=2) <= tolerance * _RELAXATION


def _single(values: Floats) -> Array:
    return values.astype(np.float32)
