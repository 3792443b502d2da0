"""What errors from clusters, or from the periods of a series, can say of each term."""

from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_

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

    @cached_property
    def _spans(self) -> list[int]:
        """One past the highest group's number, for each way of grouping the rows."""
        fitted = self.coefficients.fitted
        return fitted.task.features.spans({"clustered": len(fitted.clusters), "hac": 1}.get(self.errors.method, 0))

    @cached_property
    def gradients(self) -> list[GroupGradients]:
        influence, in_order = self.coefficients.part.determined, self.errors.method == "hac"
        return [GroupGradients.of(influence, span, in_order, way) for way, span in enumerate(self._spans)]

    @cached_property
    def _determined(self) -> Mask:
        return self.coefficients.part.terms.active & ~self.coefficients.part.separated.any(axis=0)

    @cached_property
    def confined(self) -> Mask:
        """The terms in which no error could be found: those that one group settles, and levels against one."""
        part, layout = self.coefficients.part, self.coefficients.fitted.encoding.layout
        if not self._spans:
            return np.zeros(layout.terms, bool)
        confined = reduce(or_, (confined_terms(part.determined, each) for each in self.gradients[:2]))
        for slots in layout.categorical:
            if (confined & part.terms.reference & ~part.problem.survey.constant)[slots.terms].any():
                confined[slots.terms] = confined[0] = True
        return confined & self._determined

    @cached_property
    def _effective(self) -> Floats:
        """(kinds of group, terms); infinite for the intercept, and where it is not worked out."""
        if not self._spans or len(self.confined) > _MOST_TERMS:
            return np.full((1, len(self.confined)), np.inf)
        influence, lags = self.coefficients.part.determined, self.errors.lags
        effective = np.array([effective_groups(influence, span, lags, way) for way, span in enumerate(self._spans[:2])])
        return np.where(self._determined & (np.arange(effective.shape[1]) > 0), effective, np.inf)

    @cached_property
    def thin(self) -> Mask:
        """The other terms that rest on so few of the groups that Student's t on all of them is far too lenient."""
        if self.errors.chose_lags or not self._spans:
            return np.zeros_like(self.confined)
        fewest = _FEWEST_STRETCHES if self.errors.method == "hac" else _FEWEST_EFFECTIVE
        counts = np.array((self.coefficients.fitted.clusters or self._spans)[:2])[:, None]
        return (self._effective < np.minimum(fewest, counts / (self.errors.lags + 1) / 3)).any(axis=0) & ~self.confined

    def dfs(self, most: float) -> Floats:
        """(outputs, terms) degrees of freedom.

        In a series whose lags were not given, an estimate has fewer the more slowly the periods' pull on it changes,
        and the fewer stretches it rests on.
        """
        coefficients, influence = self.coefficients, self.coefficients.part.determined
        dfs = np.full(coefficients.estimates.shape, most)
        if not self.errors.chose_lags:
            return dfs
        pulls = coefficients.raw(coefficients.shifted(influence.root)) @ self.gradients[0].whitened.T
        return np.minimum(np.minimum(dfs, serial_df(pulls)), np.maximum(self._effective[0] - 1, 1))
