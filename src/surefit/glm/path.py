"""The regularisation path: fits of one problem under many penalties, each of which starts from the nearest so far."""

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
        strength = sum(log(amount) for amount in (penalty.l1, float(np.max(penalty.l2))) if amount)
        nearest = min(self._starts, key=lambda other: abs(other - strength), default=None)
        fit = fit_glm(self.problem, penalty, self._first if nearest is None else self._starts[nearest], self._control)
        self._starts[strength] = fit.start
        return fit


def fit_path(
    problem: Problem, penalties: Iterable[Penalty], start: Floats | None = None, control: Control | None = None
) -> Iterator[GLMFit]:
    """Yield `fit_glm` under each penalty. It is quickest from the strongest penalty to the weakest."""
    return map(Path(problem, start, control).fit, penalties)
