"""Standard errors, tests and intervals of one part of a fit. What cannot be trusted is left NaN."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.objective import Point
from surefit.fitting.absorption_notes import FALSE_TESTS, incidental_bias
from surefit.fitting.inference.covariance import FitCovariance
from surefit.fitting.inference.inflation import Inflation
from surefit.glm import GLMFit
from surefit.glm.firth import FirthObjective, deviance_of_zeros, profile
from surefit.glm.wald import wald
from surefit.model.covariance import wald_test
from surefit.model.records import Test
from surefit.records import cached_property, record
from surefit.stats.hypotheses import critical_value, standard_errors, two_sided
from surefit.terms.layout import Slots

INFERRED = ("std_error", "statistic", "df", "p_value", "low", "high")  # the fields of `Estimates` that come from here
MOST_PROFILE_WORK = 3e8  # rows × coefficients³; past it Firth's fit has Wald intervals
_FALSE_INTERVAL = 0.5  # A bias of so many standard errors costs an interval 3 points of its coverage.


def has_residuals(part: GLMFit) -> bool:
    """Say whether the fit leaves any degrees of freedom, beyond what rounding does."""
    return part.residual_df > 1e-6


def can_infer(part: GLMFit) -> bool:
    """Say whether there is an optimum with a Hessian, and rows are left to estimate any dispersion from."""
    if not (part.solution.converged and part.objective.has_hessian):
        return False
    return part.family.dispersion in ("fixed", "checked") or has_residuals(part)


@record
class Inference:
    covariance: FitCovariance
    estimates: Floats  # (outputs, terms), as users read them
    biased: bool = False  # by filled gaps or a penalty that the user did not ask for, so that no interval would hold

    @cached_property
    def penalised(self) -> bool:
        """Whether any term but an s() is."""
        part = self.covariance.part
        return bool(part.l1 or part.terms.l2[part.terms.active & ~self.covariance.fitted.encoding.layout.smooth].any())

    @cached_property
    def of_rounding(self) -> bool:
        """Whether the errors come from residuals that are only rounding error, so that a test would be of that."""
        covariance = self.covariance
        from_residuals = covariance.estimates_dispersion or covariance.errors.method != "classical"
        return bool(covariance.pearson and covariance.pearson.exact and from_residuals)

    @cached_property
    def tested(self) -> bool:
        """Whether there are p-values."""
        fitted = self.covariance.fitted
        valid = not self.penalised and not self.of_rounding and incidental_bias(fitted) <= FALSE_TESTS
        return valid and fitted.task.options.goal == "explain"

    @cached_property
    def method(self) -> str | None:
        """How the intervals are made, if there are any."""
        if self.covariance.part.l1 or self.biased:
            return None
        method = "profile" if self._profile else self.covariance.errors.method
        return method if not self.penalised else "penalised" if method == "classical" else f"penalised, {method}"

    @cached_property
    def _profile(self) -> tuple[FirthObjective, Point, Floats] | None:
        """If Firth's likelihood is to be profiled: its objective, its optimum, and each coefficient as a contrast."""
        covariance, objective = self.covariance, self.covariance.part.objective
        if not isinstance(objective, FirthObjective) or covariance.errors.method != "classical":
            return None
        if objective.design.shape.rows * objective.size**3 > MOST_PROFILE_WORK:
            return None
        contrasts = covariance.coefficients.raw(covariance.coefficients.shifted(np.eye(objective.size)))[0]
        return objective, objective.evaluate(covariance.part.solution.theta), contrasts

    def figures(self) -> Floats:
        """Return the figures named in INFERRED, as (figures, outputs, terms)."""
        estimates, covariance, fitted = self.estimates, self.covariance, self.covariance.fitted
        errors, statistics, dfs, p_values, low, high = figures = np.full((len(INFERRED), *estimates.shape), np.nan)
        if not self.method:
            return figures
        errors[covariance.coefficients.estimable] = standard_errors(covariance.root, covariance.sandwich.negative)
        dfs[:] = covariance.dfs
        figures[:, covariance.degenerate] = np.nan
        if self.of_rounding:
            return figures
        level, bias, ratios = fitted.task.options.level, incidental_bias(fitted), estimates / errors
        half = critical_value(level, covariance.df and dfs) * errors
        if bias:
            half[(bias > FALSE_TESTS) | (bias * np.abs(ratios) > _FALSE_INTERVAL)] = np.nan
        low[:], high[:] = estimates - half, estimates + half
        if self.method == "profile" and self._profile:
            (objective, best, contrasts), critical = self._profile, float(critical_value(level, None))
            for term in objective.terms:
                low[0, term], high[0, term], ratios[0, term] = profile(objective, best, contrasts[term], critical)
        if self.tested:
            statistics[:], p_values[:] = ratios, two_sided(ratios, covariance.df and dfs)
        return figures

    @cached_property
    def inflation(self) -> Inflation:
        return Inflation.of(self.covariance.coefficients, bool(self.penalised or self.covariance.fitted.penalties))

    def joint_test(self, terms: Mask, relatives: Mask | bool = False) -> Test | None:
        """Test that the coefficients of these terms are all zero, by Wald's statistic or Firth's own.

        With `relatives` it is the Type II test: what the terms add to the statistic of those, as in `car::Anova`.
        """
        covariance, coefficients = self.covariance, self.covariance.coefficients
        chosen, others = coefficients.estimable & terms, coefficients.estimable & relatives
        # A separated level is the strongest evidence there is, so a test of the other levels alone would mislead.
        separated = (coefficients.shown & covariance.part.separated & terms).any()
        if not self.tested or not chosen.any() or separated or covariance.degenerate[chosen | others].any():
            return None
        statistic = self._statistic(chosen | others) - (self._statistic(others) if others.any() else 0.0)
        if np.isnan(statistic):
            return None
        return wald_test(max(statistic, 0.0), int(chosen.sum()), covariance.joint_df(chosen), covariance.errors.method)

    def _statistic(self, chosen: Mask) -> float:
        """NaN where the covariance of these coefficients is singular, as it is with too few clusters."""
        if self._profile:
            objective, best, contrasts = self._profile
            return deviance_of_zeros(objective, best, contrasts[chosen[0]])
        covariance = self.covariance
        root = covariance.root[chosen[covariance.coefficients.estimable]]
        statistic, count = wald(self.estimates[chosen], root[:, : root.shape[1] - covariance.sandwich.negative])
        return np.nan if count < len(root) or min(covariance.fitted.clusters, default=np.inf) <= count else statistic

    def smooth_test(self, terms: Mask) -> Test | None:
        """Test that the s() with these terms adds nothing."""
        from surefit.stats.smooths import score_test

        covariance, part = self.covariance, self.covariance.part
        influence, chosen = part.determined, part.objective.each(terms)
        if not self.tested or part.separated[:, terms].any() or covariance.degenerate[:, terms].all():
            return None
        chosen &= ~influence.factor.dropped
        root, sandwich = influence.root[chosen], covariance.bayesian
        whole = root @ sandwich.root[:, : sandwich.root.shape[1] - sandwich.negative]
        ridge, scale = influence.objective.ridge[chosen], covariance.prior_dispersion
        statistic, count = (
            score_test(influence.theta[chosen], root @ root.T, ridge, whole, scale) if chosen.any() else (0, 0)
        )
        # The smoothest columns carry the test, and so lend it their degrees of freedom.
        leading = covariance.coefficients.estimable & terms & (np.cumsum(terms) <= np.ceil(count))
        return (
            Test.of(statistic, count, covariance.df and float(covariance.dfs[leading].min()))
            if count and leading.any()
            else None
        )

    def whole(self, group: Sequence[Slots]) -> tuple[Test | None, float]:
        """Return the Type II test and the variance inflation of a category, or of a number's powers, lowest first."""
        layout = self.covariance.fitted.encoding.layout
        terms = layout.mask(group)
        if self.covariance.part.terms.entangled[terms].any():
            return None, np.nan
        relatives = layout.mask(slots for slots in layout.wholes if slots.effect.contains(group[0].effect)) & ~terms
        return self.joint_test(terms, relatives), self.inflation.of_group(terms)
