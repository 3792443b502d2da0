"""Standard errors, tests and intervals of one part of a fit. What cannot be trusted is left NaN."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Mask
from surefit.fitting.coefficients import Reading
from surefit.model.intervals import critical_value
from surefit.stats.covariance import cluster_root, hc3_root
from surefit.stats.firth import FirthObjective, profile
from surefit.stats.hypotheses import inflation, inflation_roots, tail_test, two_sided, wald
from surefit.terms.layout import Slots

MOST_PROFILE_WORK = 3e8  # rows × coefficients³; past it Firth's fit has Wald intervals


def can_infer(reading: Reading) -> bool:
    part = reading.part
    if not (reading.found.task.options.inference and part.solution.converged and part.objective.has_hessian):
        return False
    return reading.found.task.kind != "linear" or part.influence.rows - part.influence.freedom > 1e-6


@dataclass(frozen=True)
class Inference:
    reading: Reading

    @cached_property
    def residual_freedom(self) -> float:
        influence = self.reading.part.influence
        return influence.rows - influence.freedom

    @cached_property
    def clusters(self) -> int:
        groups = self.reading.found.task.features.outcome.groups
        return 0 if groups is None else int(groups.max()) + 1

    @cached_property
    def freedom(self) -> float | None:
        """Of Student's t; None for a logistic model, which uses the normal distribution."""
        if self.reading.found.task.kind != "linear":
            return None
        return self.clusters - 1 if self.clusters else self.residual_freedom

    @cached_property
    def variance(self) -> float:
        return 1.0 if self.freedom is None else 2 * self.reading.part.loss / self.residual_freedom

    @cached_property
    def root(self) -> Floats:
        """(outputs, terms, rank), for the predictor's coefficients."""
        influence = self.reading.part.influence
        if self.clusters:
            return self.reading.shifted(cluster_root(influence, self.clusters))
        if self.reading.found.task.options.errors == "hc3":
            return self.reading.shifted(hc3_root(influence, self.variance))
        return self.reading.shifted(influence.root * np.sqrt(self.variance))

    @cached_property
    def _raw_root(self) -> Floats:
        return self.reading.raw(self.root)

    @property
    def classical(self) -> bool:
        """Whether p-values mean what they usually do: no term is penalised, unless for being separated."""
        part = self.reading.part
        return not part.l1 and not part.terms.l2[part.terms.active & ~part.terms.separated].any()

    @property
    def profiled(self) -> bool:
        objective = self.reading.part.objective
        affordable = objective.design.shape.rows * objective.size**3 <= MOST_PROFILE_WORK
        return isinstance(objective, FirthObjective) and affordable

    @property
    def method(self) -> str | None:
        """How the intervals were made."""
        if self.reading.part.l1:
            return None
        robust = "clustered" if self.clusters else self.reading.found.task.options.errors
        if not self.classical:
            return "penalised" if robust == "classical" else f"penalised, {robust}"
        return "profile" if self.profiled else robust

    @cached_property
    def _trusted(self) -> Mask:
        part = self.reading.part
        return self.reading.shown & part.terms.active & ~part.terms.separated & (not part.l1)

    def figures(self) -> dict[str, Floats]:
        """Each (outputs, terms)."""
        estimates = self.reading.estimates
        errors = np.where(self._trusted, np.linalg.norm(self._raw_root, axis=2), np.nan)
        half = critical_value(0.95, self.freedom) * errors
        low, high, statistics = estimates - half, estimates + half, estimates / errors
        if self.profiled:
            for term, limits in self._profiles():
                low[0, term], high[0, term], statistics[0, term] = limits
        p_values = two_sided(statistics, self.freedom) if self.classical else np.full(errors.shape, np.nan)
        inflations = np.full(errors.shape, np.nan)
        if self._inflation_roots:
            inflations[:, self._slopes] = np.einsum("ij,ij->i", self._inflation_roots[1], self._inflation_roots[1])
        return {"std_error": errors, "p_value": p_values, "low": low, "high": high, "vif": inflations}

    def _profiles(self) -> Iterator[tuple[int, tuple[float, float, float]]]:
        objective = self.reading.part.objective
        assert isinstance(objective, FirthObjective)
        contrasts = self.reading.raw(self.reading.shifted(np.eye(objective.size)))[0]
        best = objective.evaluate(self.reading.part.solution.theta)
        return ((term, profile(objective, best, contrasts[term])) for term in objective.terms)

    @cached_property
    def _slopes(self) -> Mask:
        return self.reading.part.terms.active & (np.arange(self.reading.found.encoding.layout.terms) > 0)

    @cached_property
    def _inflation_roots(self) -> tuple[Floats, Floats] | None:
        """From the classical covariance, as R's `car::vif`; of several classes, from that of the last."""
        part = self.reading.part
        if not self.classical or not self._slopes.any() or not part.objective.has_intercept:
            return None
        return inflation_roots(self.reading.raw(self.reading.shifted(part.influence.root))[-1, self._slopes])

    def joint_test(self, terms: Mask) -> dict[str, object] | None:
        """Wald's test that the trusted coefficients among these terms are all zero."""
        chosen = self._trusted & terms
        if not self.classical or not chosen.any():
            return None
        statistic, count = wald(self.reading.estimates[chosen], self._raw_root[chosen])
        # Fewer clusters than coefficients leave the covariance singular.
        return tail_test(statistic, count, self.freedom) if count == chosen.sum() else None

    def category(self, slots: Slots) -> dict[str, Any]:
        terms = self.reading.found.encoding.layout.mask([slots])
        roots, chosen = self._inflation_roots, terms[self._slopes]
        return {
            "test": self.joint_test(terms),
            "vif": inflation(roots, chosen) if roots and chosen.any() else None,
        }
