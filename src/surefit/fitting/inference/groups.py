"""What errors from clusters, or from the periods of a series, can say of each term."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.fitting.inference.coefficients import Coefficients
from surefit.fitting.inference.errors import Errors
from surefit.stats.by_group import GroupGradients
from surefit.stats.dependence import confined_terms, effective_groups, serial_df

# Of fifty clusters, a treatment of five passes a test at 5% in 12% of trials with no effect, and one of two in 30%.
_FEWEST_EFFECTIVE = 6
_FEWEST_STRETCHES = 2.5  # with lags of the user's own, the tests are R's for all but the shortest events
_MOST_TERMS = 1000  # past these, counting each one's effective groups takes longer than the fit


@dataclass(frozen=True)
class Groups:
    """Where the errors take the rows as independent, no term is confined or thin."""

    coefficients: Coefficients
    errors: Errors

    @property
    def _count(self) -> int:
        return self.coefficients.fitted.task.features.groups if self.errors.method in ("clustered", "hac") else 0

    @cached_property
    def gradients(self) -> GroupGradients:
        return GroupGradients.of(self.coefficients.part.determined, self._count, self.errors.method == "hac")

    @cached_property
    def _determined(self) -> Mask:
        return self.coefficients.part.terms.active & ~self.coefficients.part.separated.any(axis=0)

    @cached_property
    def confined(self) -> Mask:
        """The terms in which no error could be found: those that one group settles, and levels against one."""
        part, layout = self.coefficients.part, self.coefficients.fitted.encoding.layout
        if not self._count:
            return np.zeros(layout.terms, bool)
        confined = confined_terms(part.determined, self.gradients)
        for slots in layout.categorical:
            if (confined & part.terms.reference & ~part.problem.survey.constant)[slots.terms].any():
                confined[slots.terms] = confined[0] = True
        return confined & self._determined

    @cached_property
    def _effective(self) -> Floats:
        """By term; infinite for the intercept, and where it is not worked out."""
        if not self._count or len(self.confined) > _MOST_TERMS:
            return np.full(len(self.confined), np.inf)
        effective = effective_groups(self.coefficients.part.determined, self._count, self.errors.lags)
        return np.where(self._determined & (np.arange(len(effective)) > 0), effective, np.inf)

    @cached_property
    def thin(self) -> Mask:
        """The other terms that rest on so few of the groups that Student's t on all of them is far too lenient."""
        if self.errors.chose_lags:
            return np.zeros_like(self.confined)
        fewest = _FEWEST_STRETCHES if self.errors.method == "hac" else _FEWEST_EFFECTIVE
        return (self._effective < min(fewest, self._count / (self.errors.lags + 1) / 3)) & ~self.confined

    def dfs(self, most: float) -> Floats:
        """(outputs, terms) degrees of freedom.

        In a series whose lags were not given, an estimate has fewer the more slowly the periods' pull on it changes,
        and the fewer stretches it rests on.
        """
        coefficients, influence = self.coefficients, self.coefficients.part.determined
        dfs = np.full(coefficients.estimates.shape, most)
        if not self.errors.chose_lags:
            return dfs
        pulls = coefficients.raw(coefficients.shifted(influence.root)) @ self.gradients.whitened.T
        return np.minimum(np.minimum(dfs, serial_df(pulls)), np.maximum(self._effective - 1, 1))
