"""The covariance of a model's estimates, and the errors of whatever is computed from them."""

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.glm.wald import wald
from surefit.model.records import Estimate, Test
from surefit.model.result import Result
from surefit.records import cached_property, record
from surefit.stats.hypotheses import critical_value, standard_errors, two_sided
from surefit.terms.centring import raw_root

# With fewer for each coefficient, a joint test at 5% by CR1 or for a series passes in over 10% of trials.
_FREEDOM_A_CONSTRAINT = 4


def wald_test(chi2: float, count: int, df: float | None, method: str) -> Test | None:
    """Return the test of a Wald statistic on `count` coefficients, or None if the covariance is too noisy for one.

    With HC2 and CR2 it is Hotelling's, which takes the covariance as Wishart on `df` degrees of freedom.
    """
    if count > 1 and df and method in ("hc2", "cr2"):
        return Test.of(chi2 * (df - count + 1) / df, count, df - count + 1) if df > count - 1 else None
    too_many = count > 1 and df and method in ("clustered", "hac") and _FREEDOM_A_CONSTRAINT * count > df
    return None if too_many else Test.of(chi2, count, df)


@record
class Covariance:
    """The covariance from which a model's intervals are made, which follows any robust or clustered errors."""

    result: Result

    @cached_property
    def root(self) -> Floats:
        """The (outputs, terms, rank) R for which R·Rᵀ is the predictor's covariance. With no errors, its rank is 0."""
        found = self.result.uncertainty
        if found is None or self.result.facts.intervals is None:
            return np.zeros((*self.result.estimates.shown.shape, 0))
        root = found.root if found.of_estimates is None else found.of_estimates
        return root[:, : self.result.estimates.shown.shape[1]]

    @property
    def of_bands(self) -> Floats:
        """The root for a curve's band. Where filled gaps leave the estimates no errors, predictions still have one."""
        found = self.result.uncertainty
        if self.root.size or not (found and self.result.has_intervals):
            return self.root
        return found.root[:, : self.root.shape[1]]

    @property
    def negative(self) -> int:
        """How many of the root's last columns are subtracted, as the covariance for two kinds of cluster needs."""
        return self.result.uncertainty.negative if self.result.uncertainty and self.root.size else 0

    @property
    def is_joint(self) -> bool:
        """Whether it covers all classes together. The models of one against all were fitted apart."""
        return len(self.result.family.parts()) == 1

    @cached_property
    def of_estimates(self) -> Floats:
        """The root for the table of coefficients."""
        result, encoding = self.result, self.result.encoding.explicit
        root = raw_root(encoding.layout, encoding.centres, result.predictor.shift, self.root)
        return result.family.reported(root if result.reference_class is None else root - root[result.reference_class])

    def df(self, involved: Mask) -> float | None:
        """Return the fewest degrees of freedom among these coefficients, or None for the normal distribution."""
        dfs = self.result.estimates.figure("df")[involved & self.result.estimates.shown]
        return None if np.isnan(dfs).all() else float(np.nanmin(dfs))

    def _joint_df(self, involved: Mask) -> float | None:
        """Return the degrees of freedom of a joint test. An effect that is tested whole has those of its own test."""
        result, dfs = self.result, self.result.estimates.figure("df").copy()
        tests = {each.name: each.test for each in result.facts.categories if self.is_joint}
        for slots in result.encoding.explicit.layout.wholes if result.facts.intervals in ("hc2", "cr2") else ():
            test = tests.get(slots.effect.name())
            if test and slots.terms.ndim and involved[:, slots.terms].sum() == test.df[0]:
                dfs[:, slots.terms] = sum(test.df) - 1
        return self.df(involved) and float(np.nanmin(dfs[involved]))

    def has(self, figure: str, involved: Mask) -> bool:
        """Say whether each of these coefficients has this figure.

        What rests on one without it cannot have it either.
        """
        estimates = self.result.estimates
        own = estimates.figure(figure)[involved & estimates.shown]
        return bool(self.root.size and len(own) and not np.isnan(own).any())

    def estimate(self, value: float, gradient: Floats, involved: Mask, variance: float = 0.0) -> Estimate:
        """Return a value with its error, from its `gradient` times the root, and any further `variance`."""
        if not self.has("std_error", involved):
            return Estimate(estimate=value)
        error, df = np.hypot(standard_errors(gradient, self.negative), np.sqrt(variance)), self.df(involved)
        half = critical_value(self.result.facts.level, df) * error if self.has("low", involved) else np.nan
        p_value = two_sided(value / error, df) if self.has("p_value", involved) else np.nan
        low, high = float(value - half), float(value + half)
        return Estimate(estimate=value, std_error=float(error), low=low, high=high, p_value=float(p_value))

    def test(self, values: Floats, roots: Floats, count: int, involved: Mask) -> tuple[Test, str | None]:
        """Return Wald's test that `count` independent contrasts are 0, and the reason if it has no p-value.

        `roots` are the contrasts times the root.
        """
        statistic, rank = wald(values, roots[:, : roots.shape[1] - self.negative])
        if len(values) == 1:
            statistic = float(values[0] / standard_errors(roots[0], self.negative)) ** 2
        df = self.df(involved) if count == 1 else self._joint_df(involved)
        test, none = wald_test(statistic, count, df, self.result.facts.intervals or ""), Test.of(np.nan, count, df)
        if not self.has("p_value", involved):
            return none, "a coefficient in it has no valid p-value, as the model's summary explains"
        if rank < count or not test:
            return none, "the rows, clusters or periods are too few to test so many coefficients together"
        return test, None
