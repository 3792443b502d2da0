"""The lasso of a quadratic, which is the inner step of the proximal Newton method."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from surefit.arrays import Floats

_DAMPING = 1e-10  # of the diagonal. It makes a singular Hessian solvable; being centred on θ, it biases nothing.
_FIRST_ADMITTED = 16  # terms that may enter together. That doubles while it goes well, and shrinks when not.


class Pull(NamedTuple):
    """The penalty Σ amounts·|θ|. An entry with an amount of 0 is free."""

    amounts: Floats
    positive: bool = False  # whether the others must stay at 0 or above

    def of(self, theta: Floats) -> float:
        return float(self.amounts @ np.abs(theta))

    def against(self, gradient: Floats) -> Floats:
        """Return how hard a gradient draws each entry away from 0, in a direction that is allowed."""
        return -gradient if self.positive else np.abs(gradient)

    def shrunk(self, theta: Floats, lengths: Floats | float) -> Floats:
        """Return the proximal step of these lengths: each entry less its pull, or 0 if that is more."""
        reach = lengths * self.amounts
        return theta - np.clip(theta, np.where(reach > 0, -np.inf, 0) if self.positive else -reach, reach)


def quadratic_lasso(hessian: Floats, gradient: Floats, penalty: Pull, start: Floats) -> Floats:
    """Return the θ that minimises g·d + ½dᵀHd + Σ pull·|θ|, where d = θ − start.

    It is an active-set method: with the signs fixed the minimum is a linear solve, after which the terms that crossed
    zero leave, or else those that are pulled hardest enter.
    """
    pull, squares = penalty.amounts, np.maximum(hessian.diagonal(), 1e-300)
    ease, free, bound = (pull > 0) / np.sqrt(squares), pull == 0, pull * (1 + 1e-10)
    theta, slope, signs = start.copy(), gradient.copy(), np.where(free, 0.0, np.sign(start))
    admitted, settled = _FIRST_ADMITTED, False
    for _ in range(100 + 20 * len(theta)):
        if settled:
            excess = (penalty.against(slope) - bound) * ease * (signs == 0)
            entering = np.flatnonzero(excess > 0)
            if not len(entering):
                break
            entering = entering[np.argsort(-excess[entering])[:admitted]]
            signs[entering] = -np.sign(slope[entering])
        active = np.flatnonzero(free | (signs != 0))
        if not len(active):
            settled = True
            continue
        rows, here, own = hessian[active], theta[active], signs[active]
        inner, force = rows.take(active, 1, mode="clip"), slope[active] + pull[active] * own
        inner.flat[:: len(inner) + 1] = squares[active] * (1 + _DAMPING)
        step = -lapack.dposv(inner.T, force, lower=True)[1]
        crossing = own * (here + step) < 0
        was_settled, settled = settled, not crossing.any()
        if settled:
            admitted *= 2
        else:
            # Clipping every term that crosses zero is quick, and stopping at the first one is sure.
            clipped = np.where(crossing, -here, step)
            if not force @ clipped + clipped @ inner @ clipped / 2 < 0:
                reach = np.where(crossing, -here / np.where(crossing, step, 1.0), np.inf)
                crossing = reach == reach.min()
                clipped = np.where(crossing, -here, reach.min() * step)
                if was_settled and admitted == 1 and not clipped.any():
                    break
                admitted = max(admitted // 4, 1)
            step = clipped
            signs[active[crossing]] = 0
        theta[active] += step
        slope += step @ rows
        slope[active] += _DAMPING * squares[active] * step
    return theta
