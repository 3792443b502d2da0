"""Standard errors, tests and intervals of one part of a fit. What cannot be trusted is left NaN."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.core.objective import Point
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.coefficients import Coefficients
from surefit.fitting.inference.errors import Errors
from surefit.fitting.inference.groups import Groups
from surefit.fitting.setup.clusters import are_nested
from surefit.glm import GLMFit
from surefit.glm.dispersion import Pearson
from surefit.glm.firth import FirthObjective, deviance_of_zeros, profile
from surefit.glm.wald import wald
from surefit.response import Response
from surefit.stats.hypotheses import (
    Test,
    critical_value,
    inflation,
    inflation_roots,
    standard_errors,
    too_many_to_test,
    two_sided,
)
from surefit.stats.sandwich import at_least, cluster_roots, newey_west_root, row_root
from surefit.terms.layout import Slots

MOST_PROFILE_WORK = 3e8  # rows × coefficients³; past it Firth's fit has Wald intervals
# A logistic fit with an absorbed effect for every T rows overstates slopes by about 1/T, and z by half of that. Past
# the first, a test at 5% passes in over 6.3% of samples. A bias of the second, in standard errors, costs an interval 3
# points.
FALSE_TESTS, _FALSE_INTERVAL = 0.1, 0.5
MOST_INFLATED = 1000  # terms; past it, variance inflation takes longer than the fit


def residual_df(part: GLMFit) -> float:
    """Return the observations less the effective number of coefficients."""
    return part.influence.rows - part.influence.df


def incidental_bias(fitted: Fit) -> float:
    """Return the share of a slope that is bias from absorbed effects. Least squares and Poisson's model have none."""
    problem = fitted.parts[0].problem
    biased = fitted.absorbed and fitted.task.family.of_probability
    return (fitted.rows.absorbed + 1) / (problem.rows * problem.survey.trials) if biased else 0.0


def has_residuals(part: GLMFit) -> bool:
    """Say whether the fit leaves any degrees of freedom, beyond what rounding does."""
    return residual_df(part) > 1e-6


def can_infer(part: GLMFit) -> bool:
    """Say whether there is an optimum with a Hessian, and rows are left to estimate any dispersion from."""
    if not (part.solution.converged and part.objective.has_hessian):
        return False
    return part.family.dispersion in ("fixed", "checked") or has_residuals(part)


@dataclass(frozen=True)
class Inference:
    coefficients: Coefficients
    errors: Errors
    pearson: Pearson | None  # for a numeric target that has residual degrees of freedom
    biased: bool = False  # by filled gaps or a penalty that the user did not ask for, so that no interval would hold

    @cached_property
    def residual_df(self) -> float:
        return residual_df(self.coefficients.part)

    @property
    def _estimates_dispersion(self) -> bool:
        return self.errors.method == "quasi" or self.coefficients.part.family.dispersion == "estimated"

    @cached_property
    def df(self) -> float | None:
        """That of Student's t. None is for the normal distribution, which serves if no variance was estimated."""
        return self.errors.df or (self.residual_df if self._estimates_dispersion or self.errors.robust_tests else None)

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.coefficients, self.errors)

    @cached_property
    def dfs(self) -> Floats | None:
        """(outputs, terms): those of each coefficient."""
        return None if self.df is None else self.groups.dfs(self.df)

    @cached_property
    def dispersion(self) -> float:
        """That of the classical errors, for a row of weight 1.

        Only the ratios of relative weights count, so where it is fixed it is their mean.
        """
        part, survey = self.coefficients.part, self.coefficients.part.problem.survey
        if self.pearson and self._estimates_dispersion:
            return self.pearson.dispersion
        # With absorbed effects, fixest's factor for the degrees of freedom holds in every family.
        spent = (part.influence.rows - 1) / self.residual_df if self.coefficients.fitted.absorbed else 1.0
        return spent * survey.moments.weight / survey.trials / part.influence.rows

    @cached_property
    def row_dispersion(self) -> float:
        """That which the rows show, whichever errors were asked for."""
        kind, pearson = self.coefficients.part.family.dispersion, self.pearson
        if pearson and (kind == "unknown" or (kind != "estimated" and pearson.overdispersed)):
            return pearson.dispersion if kind == "unknown" else max(pearson.dispersion, self.dispersion)
        return self.dispersion

    @cached_property
    def _cluster_roots(self) -> tuple[Floats, Floats]:
        """As in fixest, absorbed effects within the clusters cost no freedom, and two kinds both count as the fewer."""
        fitted, influence = self.coefficients.fitted, self.coefficients.part.determined
        if not fitted.absorbed:
            return cluster_roots(influence, self.groups.gradients, fitted.clusters, self.residual_df)
        absorbed, ways = fitted.absorbed, range(len(fitted.clusters[:2]))

        def pairs(response: Response) -> list[tuple[Integers, Integers]]:
            assert response.levels is not None
            return [(levels, response.grouping(way)) for levels in response.levels.T for way in ways]

        nested = are_nested(fitted.rows.responses, pairs, [each.terms.size for each in absorbed.slots for _ in ways])
        spared = sum(compress(absorbed.absorption.dfs, np.reshape(nested, (-1, len(ways))).max(axis=1)))
        clusters = [min(fitted.clusters)] * len(fitted.clusters)
        return cluster_roots(influence, self.groups.gradients, clusters, self.residual_df + spared)

    @cached_property
    def negative_root(self) -> Floats:
        """As `root`, for what two kinds of cluster take off the covariance. It seldom has any column."""
        clustered = self.errors.method == "clustered" and not self.coefficients.part.limit
        return self.coefficients.shifted(self._cluster_roots[1]) if clustered else self.root[:, :, :0]

    def _root_by(self, method: str) -> Floats:
        influence = self.coefficients.part.determined
        if method == "clustered":
            root = self._cluster_roots[0]
        elif method == "hac":
            # A panel's sums by date hide what its units keep throughout, so they may only add to the classical errors.
            series = self.coefficients.fitted.task.series
            least = self.row_dispersion if series and series.panel and self.errors.chose_lags else 0.0
            root = newey_west_root(influence, self.groups.gradients[0], self.errors.lags, self.residual_df, least)
        elif method == "hc1":
            root = row_root(influence, False, self.row_dispersion) * np.sqrt(influence.rows / self.residual_df)
        elif method == "hc3" and self.errors.by_levels is not None:
            root = influence.root @ at_least(self.errors.by_levels, self.row_dispersion)
        elif method == "hc3":
            # Of a level with few rows, HC3 is often far too small. As a safeguard it may only add to the errors.
            root = row_root(influence, True, self.row_dispersion, self.row_dispersion * self.errors.robust_tests)
        else:
            root = influence.root * np.sqrt(self.dispersion)
        limit = self.coefficients.part.limit
        return self.coefficients.shifted(limit.widened(root) if limit else root)

    @cached_property
    def root(self) -> Floats:
        """(outputs, terms, rank), for the predictor's coefficients."""
        return self._root_by("hc3" if self.errors.robust_tests else self.errors.method)

    @cached_property
    def root_for_new_rows(self) -> Floats:
        """Clustering finds no error in a cluster's own effect, so the classical covariance stands in."""
        if self.errors.method != "clustered" or not self.groups.confined.any():
            return self.root
        return self._root_by("classical") * np.sqrt(self.row_dispersion / self.dispersion if self.dispersion else 1.0)

    @cached_property
    def _raw_root(self) -> Floats:
        return self.coefficients.raw(self.root)

    @property
    def classical(self) -> bool:
        """Whether no term is penalised."""
        part = self.coefficients.part
        return not part.l1 and not part.terms.l2[part.terms.active].any()

    @property
    def of_rounding(self) -> bool:
        """Whether the errors come from residuals that are only rounding error, so that a test would be of that."""
        from_residuals = self._estimates_dispersion or self.errors.method != "classical"
        return bool(self.pearson and self.pearson.exact and from_residuals)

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
        return (
            isinstance(objective, FirthObjective)
            and affordable
            and self.errors.method == "classical"
            and not self.errors.robust_tests
        )

    @property
    def method(self) -> str | None:
        """How the intervals were made."""
        if self.coefficients.part.l1 or self.biased:
            return None
        methods = ["penalised"] * (not self.classical) + ["profile" if self.profiled else self.errors.method]
        methods += ["robust tests"] * self.errors.robust_tests
        return ", ".join(each for each in methods if each != "classical") or "classical"

    @cached_property
    def _estimable(self) -> Mask:
        """(outputs, terms): the coefficients that have a finite estimate of their own."""
        return self.coefficients.shown & self.coefficients.part.terms.active & ~self.coefficients.part.separated

    def figures(self) -> dict[str, Floats]:
        """Return the fields of `Estimates` that inference gives."""
        estimates = self.coefficients.estimates
        errors = np.full(estimates.shape, np.nan)
        if self.method:
            signed = np.concatenate([self._raw_root, self.coefficients.raw(self.negative_root)], axis=2)
            lengths = standard_errors(signed, self.negative_root.shape[2])
            errors = np.where(self._estimable & ~self.groups.confined, lengths, errors)
        usable = np.where(self.groups.thin | self.of_rounding, np.nan, errors)
        level, bias = self.coefficients.fitted.task.options.level, incidental_bias(self.coefficients.fitted)
        half = critical_value(level, self.dfs) * usable
        half[(bias > FALSE_TESTS) | (bias * np.abs(estimates) > _FALSE_INTERVAL * usable)] = np.nan
        low, high, statistics = estimates - half, estimates + half, estimates / usable
        if self.method == "profile":
            objective, best, contrasts = self._firth
            for term in objective.terms:
                low[0, term], high[0, term], statistics[0, term] = profile(
                    objective, best, contrasts[term], float(critical_value(level, None))
                )
        p_values = two_sided(statistics, self.dfs) if self.tested else np.full(errors.shape, np.nan)
        inflations = np.full(errors.shape, np.nan)
        if self._inflation_roots:
            inflations[:, self._slopes] = np.einsum("ij,ij->i", self._inflation_roots[1], self._inflation_roots[1])
        if self.method and self.errors.robust_tests:
            errors = np.linalg.norm(self.coefficients.raw(self._root_by("classical")), axis=2) + 0 * errors
        return {"std_error": errors, "p_value": p_values, "low": low, "high": high, "vif": inflations}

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
        chosen = self._estimable & terms
        # A separated level is the strongest evidence there is, so a test of the other levels alone would mislead.
        if (
            not self.tested
            or not chosen.any()
            or (self.coefficients.shown & self.coefficients.part.separated & terms).any()
        ):
            return None
        others = self._estimable & (False if relatives is None else relatives)
        if ((chosen | others) & (self.groups.confined | self.groups.thin)).any():
            return None
        count = int(chosen.sum())
        if too_many_to_test(count, self.errors.df):
            return None
        statistic = self._statistic(chosen | others) - (self._statistic(others) if others.any() else 0.0)
        df = None if self.dfs is None else float(self.dfs[chosen].min())
        return None if np.isnan(statistic) else Test.of(max(statistic, 0.0), count, df)

    def _statistic(self, chosen: Mask) -> float:
        """NaN where the covariance of these coefficients is singular, as it is with too few clusters."""
        if self.profiled:
            objective, best, contrasts = self._firth
            return deviance_of_zeros(objective, best, contrasts[chosen[0]])
        statistic, count = wald(self.coefficients.estimates[chosen], self._raw_root[chosen])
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
