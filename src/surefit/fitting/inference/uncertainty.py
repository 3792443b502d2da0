"""Standard errors, tests and intervals of one part of a fit. What cannot be trusted is left NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.objective import Point
from surefit.fitting.absorption_notes import FALSE_TESTS, incidental_bias
from surefit.fitting.inference.coefficients import Coefficients
from surefit.fitting.inference.covariance import FitCovariance
from surefit.glm import GLMFit
from surefit.glm.firth import FirthObjective, deviance_of_zeros, profile
from surefit.glm.wald import wald
from surefit.model.records import Test
from surefit.stats.hypotheses import critical_value, inflation, inflation_roots, standard_errors, two_sided
from surefit.terms.layout import Slots

MOST_PROFILE_WORK = 3e8  # rows × coefficients³; past it Firth's fit has Wald intervals
_FALSE_INTERVAL = 0.5  # A bias of so many standard errors costs an interval 3 points of its coverage.
MOST_INFLATED = 1000  # terms; past it, variance inflation takes longer than the fit


def has_residuals(part: GLMFit) -> bool:
    """Say whether the fit leaves any degrees of freedom, beyond what rounding does."""
    return part.residual_df > 1e-6


def can_infer(part: GLMFit) -> bool:
    """Say whether there is an optimum with a Hessian, and rows are left to estimate any dispersion from."""
    if not (part.solution.converged and part.objective.has_hessian):
        return False
    return part.family.dispersion in ("fixed", "checked") or has_residuals(part)


@dataclass(frozen=True)
class Inference:
    covariance: FitCovariance
    biased: bool = False  # by filled gaps or a penalty that the user did not ask for, so that no interval would hold

    @property
    def coefficients(self) -> Coefficients:
        return self.covariance.coefficients

    @cached_property
    def _raw_root(self) -> Floats:
        return self.coefficients.raw(self.covariance.root)

    @property
    def classical(self) -> bool:
        """Whether no term is penalised."""
        part = self.coefficients.part
        return not part.l1 and not part.terms.l2[part.terms.active].any()

    @property
    def of_rounding(self) -> bool:
        """Whether the errors come from residuals that are only rounding error, so that a test would be of that."""
        covariance = self.covariance
        from_residuals = covariance.estimates_dispersion or covariance.errors.method != "classical"
        return bool(covariance.pearson and covariance.pearson.exact and from_residuals)

    @property
    def tested(self) -> bool:
        """Whether there are p-values."""
        fitted = self.coefficients.fitted
        valid = self.classical and not self.of_rounding and incidental_bias(fitted) <= FALSE_TESTS
        return valid and fitted.task.options.goal == "explain"

    @property
    def profiled(self) -> bool:
        objective = self.coefficients.part.objective
        affordable = objective.design.shape.rows * objective.size**3 <= MOST_PROFILE_WORK
        return isinstance(objective, FirthObjective) and affordable and self.covariance.errors.method == "classical"

    @property
    def method(self) -> str | None:
        """How the intervals were made."""
        if self.coefficients.part.l1 or self.biased:
            return None
        methods = ["penalised"] * (not self.classical) + ["profile" if self.profiled else self.covariance.errors.method]
        return ", ".join(each for each in methods if each != "classical") or "classical"

    def figures(self) -> dict[str, Floats]:
        """Return the fields of `Estimates` that inference gives."""
        estimates, covariance, fitted = self.coefficients.estimates, self.covariance, self.coefficients.fitted
        errors = dfs = nothing = np.full(estimates.shape, np.nan)
        if self.method:
            measured = self.coefficients.estimable & ~covariance.settled
            errors = np.where(measured, standard_errors(self._raw_root, covariance.negative), np.nan)
            dfs = np.where(measured, covariance.dfs, np.nan)
        usable, level, bias = (
            nothing if self.of_rounding else errors,
            fitted.task.options.level,
            incidental_bias(fitted),
        )
        half = critical_value(level, dfs) * usable
        half[(bias > FALSE_TESTS) | (bias * np.abs(estimates) > _FALSE_INTERVAL * usable)] = np.nan
        low, high, statistics = estimates - half, estimates + half, estimates / usable
        if self.method == "profile":
            objective, best, contrasts = self._firth
            for term in objective.terms:
                low[0, term], high[0, term], statistics[0, term] = profile(
                    objective, best, contrasts[term], float(critical_value(level, None))
                )
        statistics, inflations = statistics if self.tested else nothing, nothing.copy()
        if self._inflation_roots:
            inflations[:, self._slopes] = np.einsum("ij,ij->i", self._inflation_roots[1], self._inflation_roots[1])
        tests = {"statistic": statistics, "df": dfs, "p_value": two_sided(statistics, dfs)}
        return {"std_error": errors, "low": low, "high": high, "vif": inflations} | tests

    @cached_property
    def _firth(self) -> tuple[FirthObjective, Point, Floats]:
        """The objective, its optimum, and each term's reported coefficient as a contrast of θ."""
        objective = self.coefficients.part.objective
        assert isinstance(objective, FirthObjective)
        contrasts = self.coefficients.raw(self.coefficients.shifted(np.eye(objective.size)))[0]
        return objective, objective.evaluate(self.coefficients.part.solution.theta), contrasts

    @cached_property
    def _slopes(self) -> Mask:
        return self.coefficients.part.terms.active & (np.arange(self.coefficients.fitted.encoding.layout.terms) > 0)

    @cached_property
    def _inflation_roots(self) -> tuple[Floats, Floats] | None:
        """From the classical covariance, as R's `car::vif`. With several classes it is that of a fit with no
        features, which is the same for every class."""
        part, objective = self.coefficients.part, self.coefficients.part.objective
        if not (self.classical and 0 < self._slopes.sum() <= MOST_INFLATED and objective.has_intercept):
            return None
        root = (
            (part.influence if part.limit else part.determined).root
            if objective.outputs == 1
            else objective.curvature(objective.origin).root
        )
        return inflation_roots(self.coefficients.raw(self.coefficients.shifted(root))[-1, self._slopes])

    def joint_test(self, terms: Mask, relatives: Mask | None = None) -> Test | None:
        """Test that the coefficients of these terms are all zero, by Wald's statistic or Firth's own.

        With `relatives` it is the Type II test: what the terms add to the statistic of those, as in `car::Anova`.
        """
        chosen = self.coefficients.estimable & terms
        # A separated level is the strongest evidence there is, so a test of the other levels alone would mislead.
        if (
            not self.tested
            or not chosen.any()
            or (self.coefficients.shown & self.coefficients.part.separated & terms).any()
        ):
            return None
        others = self.coefficients.estimable & (False if relatives is None else relatives)
        if ((chosen | others) & self.covariance.settled).any():
            return None
        statistic = self._statistic(chosen | others) - (self._statistic(others) if others.any() else 0.0)
        return None if np.isnan(statistic) else self.covariance.wald(max(statistic, 0.0), chosen)

    def _statistic(self, chosen: Mask) -> float:
        """NaN where the covariance of these coefficients is singular, as it is with too few clusters."""
        if self.profiled:
            objective, best, contrasts = self._firth
            return deviance_of_zeros(objective, best, contrasts[chosen[0]])
        positive = self._raw_root.shape[2] - self.covariance.negative
        statistic, count = wald(self.coefficients.estimates[chosen], self._raw_root[chosen][:, :positive])
        singular = count < chosen.sum() or min(self.coefficients.fitted.clusters, default=np.inf) <= count
        return np.nan if singular else statistic

    def whole(self, group: Sequence[Slots]) -> tuple[Test | None, float]:
        """The Type II test and the variance inflation of a category, or of a number's powers, lowest first."""
        layout = self.coefficients.fitted.encoding.layout
        terms = layout.mask(group)
        if self.coefficients.part.terms.entangled[terms].any():
            return None, np.nan
        roots, chosen = self._inflation_roots, terms[self._slopes]
        relatives = layout.mask(slots for slots in layout.wholes if slots.effect.contains(group[0].effect)) & ~terms
        vif = inflation(roots, chosen) if roots and chosen.any() else np.nan
        return self.joint_test(terms, relatives), vif
