"""Standard errors, tests and intervals of one part of a fit. What cannot be trusted is left NaN."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Mask
from surefit.core.objective import Point
from surefit.fitting.inference.coefficients import Reading
from surefit.model.intervals import critical_value
from surefit.stats.covariance import cluster_root, hc3_root
from surefit.stats.firth import FirthObjective, deviance_of_zeros, profile
from surefit.stats.hypotheses import inflation, inflation_roots, tail_test, two_sided, wald
from surefit.terms.layout import Slots

MOST_PROFILE_WORK = 3e8  # rows × coefficients³; past it Firth's fit has Wald intervals
MOST_INFLATED = 1000  # terms; past it, variance inflation takes longer than the fit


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
        return self.reading.found.task.features.clusters

    @cached_property
    def freedom(self) -> float | None:
        """Of Student's t; None for a logistic model, which uses the normal distribution."""
        if self.reading.found.task.kind != "linear":
            return None
        return self.clusters - 1 if self.clusters else self.residual_freedom

    @cached_property
    def variance(self) -> float:
        """Of a row of weight 1. Only the ratios of relative weights count, so a logistic model's is their mean."""
        part = self.reading.part
        if self.freedom is None:
            return part.problem.survey.moments.weight / part.influence.rows
        return 2 * part.loss / self.residual_freedom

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
            objective, best, contrasts = self._firth
            for term in objective.terms:
                low[0, term], high[0, term], statistics[0, term] = profile(objective, best, contrasts[term])
        p_values = two_sided(statistics, self.freedom) if self.classical else np.full(errors.shape, np.nan)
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

    def joint_test(self, terms: Mask) -> dict[str, object] | None:
        """That the trusted coefficients among these terms are all zero: Wald's test, or Firth's own."""
        chosen = self._trusted & terms
        if not self.classical or not chosen.any():
            return None
        if self.profiled:
            objective, best, contrasts = self._firth
            return tail_test(deviance_of_zeros(objective, best, contrasts[chosen[0]]), int(chosen.sum()), None)
        statistic, count = wald(self.reading.estimates[chosen], self._raw_root[chosen])
        # Too few clusters leave the covariance singular.
        singular = count < chosen.sum() or 0 < self.clusters <= count
        return None if singular else tail_test(statistic, count, self.freedom)

    def category(self, slots: Slots) -> dict[str, Any]:
        terms = self.reading.found.encoding.layout.mask([slots])
        roots, chosen = self._inflation_roots, terms[self._slopes]
        if self.reading.part.terms.entangled[terms].any():
            return {"test": None, "vif": None}
        vif = inflation(roots, chosen) if roots and chosen.any() else None
        return {"test": self.joint_test(terms), "vif": vif}
