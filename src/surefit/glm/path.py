"""The regularisation path: fits of one problem under many penalties, each of which starts from those so far."""

from collections.abc import Iterable, Iterator
from math import log

import numpy as np

from surefit.arrays import Floats
from surefit.glm.fit import Control, GLMFit, fit_glm
from surefit.glm.problem import Penalty, Problem


class Path:
    """It keeps each fit's coefficients and nothing else, so that a search may visit the penalties in any order."""

    def __init__(self, problem: Problem, start: Floats | None = None, control: Control | None = None) -> None:
        self.problem, self._first, self._control = problem, start, control
        self._starts: dict[float, Floats] = {}

    def fit(self, penalty: Penalty) -> GLMFit:
        strength = sum(log(amount) for amount in (penalty.l1, float(np.asarray(penalty.l2).max())) if amount)
        fit = fit_glm(self.problem, penalty, self._start(strength, smooth=not penalty.l1), self._control)
        self._starts[strength] = fit.start
        return fit

    def _start(self, strength: float, smooth: bool) -> Floats | None:
        """Return the nearest fit, or on a `smooth` path a point on the line through the two nearest."""
        if not self._starts:
            return self._first
        nearest, *others = sorted(self._starts, key=lambda other: abs(other - strength))
        if not (smooth and others):
            return self._starts[nearest]
        share = max((strength - nearest) / (others[0] - nearest), -1.0)
        return self._starts[nearest] + share * (self._starts[others[0]] - self._starts[nearest])


def fit_path(
    problem: Problem, penalties: Iterable[Penalty], start: Floats | None = None, control: Control | None = None
) -> Iterator[GLMFit]:
    """Yield `fit_glm` under each penalty. It is quickest from the strongest penalty to the weakest."""
    return map(Path(problem, start, control).fit, penalties)
