"""The one covariance of a fit, from which all of its standard errors, intervals and tests are made."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth

from surefit.arrays import Floats, Integers, Mask
from surefit.fitting.inference.coefficients import Coefficients
from surefit.fitting.inference.errors import Errors
from surefit.fitting.setup.clusters import are_nested
from surefit.glm.dispersion import Pearson
from surefit.glm.influence import Influence
from surefit.model.covariance import wald_test
from surefit.model.records import Test
from surefit.response import Response
from surefit.stats.clusters import Clusters, cr1, cr2, two_way
from surefit.stats.sandwich import Sandwich, by_rows, compact_root
from surefit.stats.series import by_periods, most_df


@dataclass(frozen=True)
class FitCovariance:
    """Its roots are (outputs, terms, rank), for the predictor's coefficients."""

    coefficients: Coefficients
    errors: Errors
    pearson: Pearson | None  # for a numeric target that has residual degrees of freedom

    @property
    def _influence(self) -> Influence:
        return self.coefficients.part.determined

    @property
    def estimates_dispersion(self) -> bool:
        return self.errors.method == "quasi" or self.coefficients.part.family.dispersion == "estimated"

    @cached_property
    def dispersion(self) -> float:
        """That of the classical errors, for a row of weight 1.

        Only the ratios of relative weights count, so where it is fixed it is their mean.
        """
        part, summary = self.coefficients.part, self.coefficients.part.problem.summary
        if self.pearson and self.estimates_dispersion:
            return self.pearson.dispersion
        # With absorbed effects, fixest's factor for the degrees of freedom holds in every family.
        spends = self.coefficients.fitted.absorbed and not part.conditional
        spent = (part.influence.rows - 1) / part.residual_df if spends else 1.0
        return spent * summary.moments.weight / summary.trials / part.influence.rows

    @cached_property
    def row_dispersion(self) -> float:
        """That which the rows show, whichever errors were asked for."""
        kind, pearson = self.coefficients.part.family.dispersion, self.pearson
        if pearson and (kind == "unknown" or (kind != "estimated" and pearson.overdispersed)):
            return pearson.dispersion if kind == "unknown" else max(pearson.dispersion, self.dispersion)
        return self.dispersion

    @cached_property
    def df(self) -> float | None:
        """The most degrees of freedom that any estimate has, or None if no variance is estimated."""
        fitted, method = self.coefficients.fitted, self.errors.method
        if method == "hac":
            return most_df(fitted.task.features.groups, self.errors.lags)
        if self.errors.is_grouped:
            return min(fitted.clusters) - 1
        influence = self.coefficients.part.influence
        residual_df = influence.rows - influence.df / influence.objective.outputs
        return max(residual_df, 1) if method == "hc2" else residual_df if self.estimates_dispersion else None

    @cached_property
    def dfs(self) -> Floats:
        """(outputs, terms): those of each coefficient, or NaN for the normal distribution."""
        dfs = np.full(self.coefficients.shown.shape, self.df or np.nan, np.float64)
        dfs[self.coefficients.estimable] = np.minimum(self._sandwich.dfs, self.df or np.nan)
        return dfs

    @cached_property
    def settled(self) -> Mask:
        """(outputs, terms): the coefficients that one cluster or date settles, in which no error can be measured."""
        return self._settled(self._sandwich)

    @cached_property
    def root(self) -> Floats:
        """That of the estimates. Its last `negative` columns count against the others."""
        return self._for_predictor(self._whitened if not self.negative else self._sandwich.root)

    @property
    def negative(self) -> int:
        return 0 if self.coefficients.part.limit else self._sandwich.negative

    @property
    def root_for_new_rows(self) -> Floats:
        return self._for_predictor(self._whitened) if self.negative else self.root

    def wald(self, statistic: float, chosen: Mask) -> Test | None:
        """Return the test of a Wald statistic for these coefficients, if they have the degrees of freedom for one."""
        count, df = int(chosen.sum()), float(self.dfs[chosen].min())
        if count > 1 and self._sandwich.shares:
            df = min(self._sandwich.joint_df(self._contrasts[chosen[self.coefficients.estimable]]), self.df or np.inf)
        return wald_test(statistic, count, None if np.isnan(df) else df, self.errors.method)

    def _for_predictor(self, whitened: Floats) -> Floats:
        root, limit = self._influence.root @ whitened, self.coefficients.part.limit
        return self.coefficients.shifted(limit.widened(root) if limit else root)

    @cached_property
    def _whitened(self) -> Floats:
        """The sandwich finds no error in what one cluster settles, so for new rows the classical one stands in."""
        sandwich = self._sandwich
        root = sandwich.root[:, : sandwich.root.shape[1] - sandwich.negative]
        if not (self.settled.any() or np.any(sandwich.silent)):
            return root
        basis = self._measured(sandwich)
        rest = np.linalg.qr(basis, mode="complete").Q[:, basis.shape[1] :]
        return np.hstack([basis @ compact_root(root.T @ basis), rest * np.sqrt(self.row_dispersion)])

    @cached_property
    def _contrasts(self) -> Floats:
        """Each estimable coefficient as a contrast of length 1, in whitened coordinates."""
        coefficients = self.coefficients
        contrasts = coefficients.raw(coefficients.shifted(self._influence.root))[coefficients.estimable]
        return contrasts / np.maximum(np.linalg.norm(contrasts, axis=1, keepdims=True), 1e-300)

    def _settled(self, sandwich: Sandwich) -> Mask:
        """A term that the scores are silent on is settled, and so are the levels that are measured against one."""
        part, estimable = self.coefficients.part, self.coefficients.estimable
        settled = np.zeros(estimable.shape, bool)
        settled[estimable] = sandwich.settled
        if np.any(sandwich.silent):
            settled |= sandwich.silent
            # The rows of a conditional likelihood have no scores for a reference.
            for slots in () if part.conditional else self.coefficients.fitted.encoding.layout.categorical:
                if (sandwich.silent & part.terms.reference & ~part.problem.summary.constant)[slots.terms].any():
                    settled[:, slots.terms] = settled[:, 0] = True
        return settled & estimable

    def _measured(self, sandwich: Sandwich) -> Floats:
        """Return an orthonormal basis of the contrasts of all coefficients that have an error."""
        contrasts = self._contrasts[~self._settled(sandwich)[self.coefficients.estimable]]
        return orth(contrasts.T) if len(contrasts) else contrasts.T

    @cached_property
    def _sandwich(self) -> Sandwich:
        influence, method, task = self._influence, self.errors.method, self.coefficients.fitted.task
        if method in ("classical", "quasi") or not influence.root.size:
            return Sandwich(np.eye(influence.root.shape[1]) * np.sqrt(self.dispersion))
        if method == "hac":
            # A panel's sums by date hide what its units keep throughout, so they may only add to the classical errors.
            least = self.row_dispersion if task.series and task.series.panel and task.options.lags is None else 0.0
            return by_periods(influence, self._contrasts, task.features.groups, self.errors.lags, least)
        if not self.errors.is_grouped:
            return by_rows(influence, self._contrasts, method, self.row_dispersion)
        kinds = list(self._clusters())
        alone = [cr2(influence, self._contrasts, each) if method == "cr2" else self._cr1(each) for each in kinds[:2]]
        if len(kinds) == 1:
            return alone[0]
        return two_way(alone, self._cr1(kinds[2]), self._measured if method == "cr2" else None)

    def _cr1(self, clusters: Clusters) -> Sandwich:
        """As in fixest, absorbed effects within the clusters cost no freedom, and two kinds both count as the fewer."""
        fitted, residual_df = self.coefficients.fitted, self._influence.rows - self._influence.df
        if not fitted.absorbed or self.errors.method == "cr2":
            return cr1(self._influence, clusters, clusters.count, residual_df)
        spared = 0 if fitted.glm.conditional else self._nested.max(axis=1) @ fitted.absorbed.absorption.dfs
        return cr1(self._influence, clusters, min(fitted.clusters), residual_df + spared)

    def _clusters(self) -> Iterator[Clusters]:
        """Yield each kind and, if there are two, their pairs."""
        fitted, counts = self.coefficients.fitted, self.coefficients.fitted.clusters
        for way, (span, count) in enumerate(zip(fitted.task.features.spans(len(counts)), counts, strict=True)):
            crossed = {}
            if fitted.absorbed and not fitted.glm.conditional and way < 2:
                absorption = fitted.absorbed.absorption
                adding = np.flatnonzero(~self._nested[:, way] & (np.array(absorption.dfs) > 0)).tolist()
                crossed = {at: absorption.weights[at] for at in adding}
            yield Clusters(way, span, count, crossed)

    @cached_property
    def _nested(self) -> Mask:
        """(absorbed effects, kinds of cluster): whether each level lies within one cluster."""
        fitted = self.coefficients.fitted
        assert fitted.absorbed
        ways = range(len(fitted.clusters[:2]))

        def pairs(response: Response) -> list[tuple[Integers, Integers]]:
            assert response.levels is not None
            return [(levels, response.grouping(way)) for levels in response.levels.T for way in ways]

        sizes = [each.terms.size for each in fitted.absorbed.slots for _ in ways]
        return np.reshape(are_nested(fitted.rows.responses, pairs, sizes), (-1, len(ways)))
