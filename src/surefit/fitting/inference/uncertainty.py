"""Standard errors, tests and intervals of one part of a fit. What cannot be trusted is left NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Mask
from surefit.core.objective import Point
from surefit.fitting.inference.coefficients import Reading
from surefit.fitting.inference.errors import Errors
from surefit.fitting.inference.groups import Groups
from surefit.model.intervals import critical_value
from surefit.stats.firth import FirthObjective, deviance_of_zeros, profile
from surefit.stats.hypotheses import inflation, inflation_roots, tail_test, two_sided, wald
from surefit.stats.sandwich import cluster_root, hc3_root, newey_west_root
from surefit.terms.layout import Slots

MOST_PROFILE_WORK = 3e8  # rows × coefficients³; past it Firth's fit has Wald intervals
# With fewer clusters or stretches of a series for each coefficient, a joint test at 5% passes in over 10% of trials.
_FREEDOM_A_CONSTRAINT = 4
MOST_INFLATED = 1000  # terms; past it, variance inflation takes longer than the fit


def can_infer(reading: Reading) -> bool:
    part = reading.part
    if not (reading.found.task.options.inference and part.solution.converged and part.objective.has_hessian):
        return False
    return reading.found.task.kind != "linear" or part.influence.rows - part.influence.freedom > 1e-6


@dataclass(frozen=True)
class Inference:
    reading: Reading
    errors: Errors
    biased: bool = False  # by filled gaps or a penalty that the user did not ask for, so that no interval would hold

    @cached_property
    def residual_freedom(self) -> float:
        influence = self.reading.part.influence
        return influence.rows - influence.freedom

    @cached_property
    def freedom(self) -> float | None:
        """Of Student's t; None for the normal distribution, which a logistic model of independent rows uses."""
        own = self.residual_freedom if self.reading.found.task.kind == "linear" else None
        return own if self.errors.freedom is None else self.errors.freedom

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.reading, self.errors)

    @cached_property
    def freedoms(self) -> Floats | None:
        """(outputs, terms): those of each coefficient."""
        return None if self.freedom is None else self.groups.freedoms(self.freedom)

    @cached_property
    def variance(self) -> float:
        """Of a row of weight 1. Only the ratios of relative weights count, so a logistic model's is their mean."""
        part = self.reading.part
        if self.reading.found.task.kind != "linear":
            return part.problem.survey.moments.weight / part.influence.rows
        return 2 * part.loss / self.residual_freedom

    def _root_by(self, method: str) -> Floats:
        part, influence = self.reading.part, self.reading.part.determined
        if method == "clustered":
            root = cluster_root(influence, self.groups.gradients, self.residual_freedom)
        elif method == "hac":
            # A panel's sums by date hide what its units keep throughout, so they may only add to the classical errors.
            series = self.reading.found.task.series
            least = self.variance if series and series.panel and self.errors.chose_lags else 0.0
            root = newey_west_root(influence, self.groups.gradients, self.errors.lags, self.residual_freedom, least)
        else:
            root = hc3_root(influence, self.variance) if method == "hc3" else influence.root * np.sqrt(self.variance)
        return self.reading.shifted(part.limit.widened(root) if part.limit else root)

    @cached_property
    def root(self) -> Floats:
        """(outputs, terms, rank), for the predictor's coefficients."""
        return self._root_by(self.errors.method)

    @cached_property
    def root_for_new_rows(self) -> Floats:
        """Clustering finds no error in a cluster's own effect, so the classical covariance stands in."""
        return (
            self._root_by("classical")
            if self.errors.method == "clustered" and self.groups.confined.any()
            else self.root
        )

    @cached_property
    def _raw_root(self) -> Floats:
        return self.reading.raw(self.root)

    @property
    def classical(self) -> bool:
        """Whether no term is penalised."""
        part = self.reading.part
        return not part.l1 and not part.terms.l2[part.terms.active].any()

    @property
    def tested(self) -> bool:
        """Whether there are p-values."""
        return self.classical and self.reading.found.task.options.goal == "explain"

    @property
    def profiled(self) -> bool:
        objective = self.reading.part.objective
        affordable = objective.design.shape.rows * objective.size**3 <= MOST_PROFILE_WORK
        return isinstance(objective, FirthObjective) and affordable and self.errors.method == "classical"

    @property
    def method(self) -> str | None:
        """How the intervals were made."""
        if self.reading.part.l1 or self.biased:
            return None
        if not self.classical:
            return "penalised" if self.errors.method == "classical" else f"penalised, {self.errors.method}"
        return "profile" if self.profiled else self.errors.method

    @cached_property
    def _estimable(self) -> Mask:
        """(outputs, terms): the coefficients that have a finite estimate of their own."""
        return self.reading.shown & self.reading.part.terms.active & ~self.reading.part.separated

    def figures(self) -> dict[str, Floats]:
        """Each (outputs, terms)."""
        estimates = self.reading.estimates
        errors = np.full(estimates.shape, np.nan)
        if self.method:
            errors = np.where(self._estimable & ~self.groups.confined, np.linalg.norm(self._raw_root, axis=2), errors)
        usable = np.where(self.groups.thin, np.nan, errors)
        half = critical_value(0.95, self.freedoms) * usable
        low, high, statistics = estimates - half, estimates + half, estimates / usable
        if self.method == "profile":
            objective, best, contrasts = self._firth
            for term in objective.terms:
                low[0, term], high[0, term], statistics[0, term] = profile(objective, best, contrasts[term])
        p_values = two_sided(statistics, self.freedoms) if self.tested else np.full(errors.shape, np.nan)
        inflations = np.full(errors.shape, np.nan)
        if self._inflation_roots:
            inflations[:, self._slopes] = np.einsum("ij,ij->i", self._inflation_roots[1], self._inflation_roots[1])
        return {"std_error": errors, "p_value": p_values, "low": low, "high": high, "vif": inflations}

    @cached_property
    def _firth(self) -> tuple[FirthObjective, Point, Floats]:
        """The objective, its optimum, and each term's reported coefficient as a contrast of θ."""
        objective = self.reading.part.objective
        assert isinstance(objective, FirthObjective)
        contrasts = self.reading.raw(self.reading.shifted(np.eye(objective.size)))[0]
        return objective, objective.evaluate(self.reading.part.solution.theta), contrasts

    @cached_property
    def _slopes(self) -> Mask:
        return self.reading.part.terms.active & (np.arange(self.reading.found.encoding.layout.terms) > 0)

    @cached_property
    def _inflation_roots(self) -> tuple[Floats, Floats] | None:
        """From the classical covariance, as R's `car::vif`. With several classes it is that of a fit with no
        features, which is the same for every class."""
        part, objective = self.reading.part, self.reading.part.objective
        if not (self.classical and 0 < self._slopes.sum() <= MOST_INFLATED and objective.has_intercept):
            return None
        root = part.influence.root if objective.outputs == 1 else objective.curvature(np.zeros(objective.size)).root
        return inflation_roots(self.reading.raw(self.reading.shifted(root))[-1, self._slopes])

    def joint_test(self, terms: Mask, relatives: Mask | None = None) -> dict[str, object] | None:
        """Test that the coefficients of these terms are all zero, by Wald's statistic or Firth's own.

        With `relatives` it is the Type II test: what the terms add to the statistic of those, as in `car::Anova`.
        """
        chosen = self._estimable & terms
        # A separated level is the strongest evidence there is, so a test of the other levels alone would mislead.
        if not self.tested or not chosen.any() or (self.reading.shown & self.reading.part.separated & terms).any():
            return None
        others = self._estimable & (False if relatives is None else relatives)
        if ((chosen | others) & (self.groups.confined | self.groups.thin)).any():
            return None
        count = int(chosen.sum())
        if self.too_many_to_test(count):
            return None
        statistic = self._statistic(chosen | others) - (self._statistic(others) if others.any() else 0.0)
        freedom = None if self.freedoms is None else float(self.freedoms[chosen].min())
        return None if np.isnan(statistic) else tail_test(max(statistic, 0.0), count, freedom)

    def too_many_to_test(self, coefficients: int) -> bool:
        return coefficients > 1 and _FREEDOM_A_CONSTRAINT * coefficients > (self.errors.freedom or np.inf)

    def _statistic(self, chosen: Mask) -> float:
        """NaN where the covariance of these coefficients is singular, as it is with too few clusters."""
        if self.profiled:
            objective, best, contrasts = self._firth
            return deviance_of_zeros(objective, best, contrasts[chosen[0]])
        statistic, count = wald(self.reading.estimates[chosen], self._raw_root[chosen])
        return np.nan if count < chosen.sum() or 0 < self.reading.found.task.clusters <= count else statistic

    def whole(self, group: Sequence[Slots]) -> dict[str, Any]:
        """The Type II test and the variance inflation of a category, or of a number's powers, lowest first."""
        layout = self.reading.found.encoding.layout
        terms = layout.mask(group)
        if self.reading.part.terms.entangled[terms].any():
            return {"test": None, "vif": None}
        roots, chosen = self._inflation_roots, terms[self._slopes]
        relatives = layout.mask(slots for slots in layout.slots if slots.effect.contains(group[0].effect)) & ~terms
        vif = inflation(roots, chosen) if roots and chosen.any() else None
        return {"test": self.joint_test(terms, relatives), "vif": vif}
