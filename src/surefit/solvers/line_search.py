"""How far to go along a direction."""

from collections.abc import Callable
from math import isfinite

import numpy as np

from surefit.arrays import Floats
from surefit.core.objective import Point

_MOST_TRIALS = 40  # Each shrinks the bracket at least by half, and so many leave nothing of it.
NEWTON_FLATNESS = 0.9  # A step that is scaled by curvature is taken as it is, if it helps at all.


def search_line(
    evaluate: Callable[[Floats], Point],
    start: Point,
    step: Floats,
    flatness: float,
    longest: float = np.inf,
    rounding: float = 1e-12,
) -> Point | None:
    """Return a lower point whose slope is at most `flatness` of the first, or None if rounding hides any descent.

    It goes no further than `longest` times the step. Costs that differ by the share `rounding` are equal.

    J is convex, so a point where the slope is still negative is lower. Deciding by slopes keeps the search
    sound near the optimum, where two costs agree in every digit.
    """
    first_slope = float(start.gradient @ step)
    if not first_slope < 0:
        return None
    low, low_slope, high, high_slope = 0.0, first_slope, np.inf, np.inf
    length, best = min(1.0, longest), None
    for trial in range(_MOST_TRIALS):
        theta = start.theta + (step if length == 1 else length * step)
        if trial and np.array_equal(theta, start.theta):
            break
        point = evaluate(theta)
        slope = float(point.gradient @ step) if isfinite(point.cost) else np.inf
        if abs(slope) <= -flatness * first_slope and (slope <= 0 or point.cost <= start.cost * (1 + rounding)):
            return point
        if slope < 0 and length >= longest:
            return point
        if slope < 0:
            low, low_slope, best = length, slope, point
        else:
            high, high_slope = length, slope
        if high == np.inf:
            length *= min(first_slope / (first_slope - slope), 100) if slope > first_slope else 10
            length = min(length, longest)
        else:
            # The secant is exact for a quadratic. The margins make it shrink the bracket for any other.
            margin = 1e-3 if trial == 0 else 0.1
            secant = low_slope / (low_slope - high_slope) if np.isfinite(high_slope) else 0.0
            length = low + (high - low) * min(max(secant, margin), 1 - margin if trial < 2 else 0.5)
    return best
