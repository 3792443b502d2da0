"""The one covariance of a fit, from which all of its standard errors, intervals and tests are made."""

from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from surefit.arrays import EPSILON, Floats, Integers, Mask
from surefit.fitting.coefficients import Coefficients
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.errors import Errors
from surefit.fitting.setup.clusters import are_nested
from surefit.glm import GLMFit
from surefit.glm.dispersion import Pearson
from surefit.records import cached_property, record
from surefit.response import Response
from surefit.stats.clusters import cr1, cr2, two_way
from surefit.stats.groups import Groups
from surefit.stats.sandwich import Sandwich, by_rows, compact_root
from surefit.stats.series import by_periods, most_df


@record
class FitCovariance:
    """The covariance of one part of a fit. A root R stands for the covariance R·Rᵀ."""

    fitted: Fit
    part: GLMFit
    errors: Errors
    pearson: Pearson | None  # for a numeric target that has residual degrees of freedom

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.fitted, self.part)

    @property
    def estimates_dispersion(self) -> bool:
        return self.errors.method == "quasi" or self.part.family.dispersion == "estimated"

    @cached_property
    def dispersion(self) -> float:
        """The dispersion behind the classical errors, for a row of weight 1.

        Only the ratios of relative weights count, so where it is fixed it is their mean.
        """
        if self.pearson and self.estimates_dispersion:
            return self.pearson.dispersion
        part, rows = self.part, self.part.influence.rows
        # With absorbed effects, fixest's factor for the degrees of freedom holds in every family.
        spent = (rows - 1) / part.residual_df if self.fitted.absorbed and not part.conditional else 1.0
        return spent * part.weight / part.trials / rows

    @cached_property
    def row_dispersion(self) -> float:
        """The dispersion that the rows show, whichever errors were asked for."""
        kind, pearson = self.part.family.dispersion, self.pearson
        if pearson and (kind == "unknown" or (kind != "estimated" and pearson.overdispersed)):
            return pearson.dispersion if kind == "unknown" else max(pearson.dispersion, self.dispersion)
        return self.dispersion

    @cached_property
    def df(self) -> float | None:
        """The most degrees of freedom that any estimate has, or None if no variance is estimated."""
        method, influence = self.errors.method, self.part.influence
        if method == "hac":
            return most_df(self.fitted.task.features.groups, self.errors.lags)
        if self.errors.is_grouped:
            return min(self.fitted.clusters) - 1
        residual_df = influence.rows - influence.df / influence.objective.outputs
        return max(residual_df, 1) if method == "hc2" else residual_df if self.estimates_dispersion else None

    @cached_property
    def dfs(self) -> Floats:
        """The degrees of freedom of each coefficient, as (outputs, terms), or NaN for the normal distribution."""
        dfs = np.full(self.coefficients.estimable.shape, np.nan)
        dfs[self.coefficients.estimable] = np.minimum(self.sandwich.dfs, self.df or np.nan)
        return dfs

    def joint_df(self, chosen: Mask) -> float | None:
        """Return the degrees of freedom of a test of these coefficients: Hotelling's if known, or else their fewest."""
        if chosen.sum() == 1 or not self.sandwich.hats:
            return self.df and float(self.dfs[chosen].min())
        basis = np.linalg.qr(self._contrasts[chosen[self.coefficients.estimable]].T).Q.T[None]
        return min(self.df or np.inf, *(float(hat.dfs(basis)[0]) for hat in self.sandwich.hats))

    @cached_property
    def degenerate(self) -> Mask:
        """(outputs, terms): the coefficients that rest on one cluster or date, in which no error can be measured."""
        return self._degenerate(self.sandwich)

    @cached_property
    def classical_root(self) -> Floats:
        """(estimable coefficients, rank): the root of the inverse Hessian, for the coefficients that users read."""
        coefficients = self.coefficients
        return coefficients.raw(coefficients.shifted(self.part.determined.root))[coefficients.estimable]

    @cached_property
    def root(self) -> Floats:
        """The root of their covariance. Its last `sandwich.negative` columns count against the others."""
        return self.classical_root @ self.sandwich.root

    def predictor_root(self, signed: bool = False) -> Floats:
        """Return an (outputs, terms, rank) root for the predictor's coefficients, with negative columns if `signed`.

        The sandwich finds no error in degenerate coefficients, so for new rows the classical one stands in there.
        """
        sandwich, limit = self.sandwich, self.part.limit
        root = sandwich.root if signed else sandwich.root[:, : sandwich.root.shape[1] - sandwich.negative]
        if not signed and (self.degenerate.any() or np.any(sandwich.vanishing)):
            basis = self._measurable(sandwich)
            rest = np.linalg.qr(basis, mode="complete").Q[:, basis.shape[1] :]
            root = np.hstack([basis @ compact_root(root.T @ basis), rest * np.sqrt(self.row_dispersion)])
        root = self.part.determined.root @ root
        return self.coefficients.shifted(limit.widened(root) if limit else root)

    @cached_property
    def _contrasts(self) -> Floats:
        """Each estimable coefficient as a contrast of length 1, in whitened coordinates."""
        root = self.classical_root
        return root / np.maximum(np.sqrt(np.square(root).sum(axis=1, keepdims=True)), 1e-300)

    def _degenerate(self, sandwich: Sandwich) -> Mask:
        """A term whose scores vanish is degenerate, and so are the levels that are measured against one."""
        part, estimable = self.part, self.coefficients.estimable
        degenerate = np.zeros(estimable.shape, bool)
        degenerate[estimable] = sandwich.degenerate
        if np.count_nonzero(sandwich.vanishing):
            degenerate |= sandwich.vanishing
            # The rows of a conditional likelihood have no scores for a reference.
            for slots in () if part.conditional else self.fitted.encoding.layout.categorical:
                if (sandwich.vanishing & part.terms.reference & ~part.problem.summary.constant)[slots.terms].any():
                    degenerate[:, slots.terms] = degenerate[:, 0] = True
        return degenerate & estimable

    def _measurable(self, sandwich: Sandwich) -> Floats:
        """Return an orthonormal basis of the contrasts of all coefficients that have an error."""
        contrasts = self._contrasts[~self._degenerate(sandwich)[self.coefficients.estimable]]
        return orth(contrasts.T) if len(contrasts) else contrasts.T

    @cached_property
    def prior_dispersion(self) -> float:
        """The dispersion by which a penalty becomes the variance of its prior."""
        return self.dispersion if self.errors.method in ("classical", "quasi") else self.row_dispersion

    @cached_property
    def bayesian(self) -> Sandwich:
        """The covariance at the estimated penalties, which adds the bias of smoothing to the variance."""
        found, is_whole = self._of_scores(), self.errors.method in ("classical", "quasi")
        return found if is_whole or not self.fitted.penalties else self._with_bias(found, 1.0)

    @cached_property
    def sandwich(self) -> Sandwich:
        """With s() terms it also allows that their penalties are estimates.

        The mean of a variance that rests on d degrees of freedom is about 1 + 2/d times its mode. So a curve that has
        shrunk to a line keeps room in its band for the bend that the rows are too few to show.
        """
        fitted = self.fitted
        if not fitted.encoding.layout.has_smooths:
            return self.bayesian
        (dfs,) = (own.dfs for own, part in zip(fitted.penalties, fitted.glm.parts, strict=True) if part is self.part)
        excess, objective = np.zeros(len(dfs)), self.part.determined.objective
        for slots in (each for each in fitted.encoding.layout.wholes if each.effect.penalised):
            bends = slots.terms[slots.effect.has_line :]
            excess[bends] = 2 / max(dfs[bends].sum(), EPSILON)
        return self._with_bias(self.bayesian, objective.each(excess))

    def _with_bias(self, found: Sandwich, shares: Floats | float) -> Sandwich:
        """Add the bias of shrinking coefficients whose variance is these shares of their prior's."""
        influence, kept = self.part.determined, found.root.shape[1] - found.negative
        bias = influence.root * np.sqrt(self.prior_dispersion * influence.objective.ridge * shares)[:, None]
        joined = compact_root(np.vstack([found.root[:, :kept].T, bias]))
        return replace(found, root=np.hstack([joined, found.root[:, kept:]]))

    def _of_scores(self) -> Sandwich:
        influence, method, task = self.part.determined, self.errors.method, self.fitted.task
        if method in ("classical", "quasi") or not influence.root.size:
            return Sandwich(np.eye(influence.root.shape[1]) * np.sqrt(self.dispersion))
        if method == "hac":
            # A panel's sums by date hide what its units keep throughout, so they may only add to the classical errors.
            least = self.row_dispersion if task.series and task.series.panel and task.options.lags is None else 0.0
            return by_periods(Groups(influence, task.features.groups), self._contrasts, self.errors.lags, least)
        if not self.errors.is_grouped:
            return by_rows(influence, self._contrasts, method, self.row_dispersion)
        spans = task.features.spans(len(self.fitted.clusters))
        *kinds, last = (self._of_clusters(Groups(influence, span, way)) for way, span in enumerate(spans))
        found = two_way(kinds, last, self._measurable if method == "cr2" else None) if kinds else last
        if self.part.limit and found.negative:  # The root of a separated fit is widened, for which it must be one.
            return replace(found, root=found.root[:, : -found.negative], negative=0)
        return found

    def _of_clusters(self, clusters: Groups) -> Sandwich:
        """Return the sandwich by one kind of cluster, or by the pairs of two kinds, which only correct those."""
        fitted, influence, way = self.fitted, clusters.influence, clusters.way
        absorption = fitted.absorbed.absorption if fitted.absorbed and not self.part.conditional else None
        if self.errors.method == "cr2" and way < 2:
            effects = enumerate(zip(absorption.weights, absorption.dfs, strict=True)) if absorption else ()
            crossed = {at: weights for at, (weights, df) in effects if df and not self._nested[at, way]}
            return cr2(clusters, crossed, self._contrasts)
        count, residual_df = fitted.clusters[way], influence.rows - influence.df
        if fitted.absorbed and self.errors.method != "cr2":
            # As in fixest, absorbed effects within the clusters cost no freedom, and two kinds both count as the fewer.
            count = min(fitted.clusters)
            residual_df += self._nested.max(axis=1) @ absorption.dfs if absorption else 0
        found = cr1(clusters, check=way < 2)
        return replace(found, root=found.root * np.sqrt(count / (count - 1) * (influence.rows - 1) / residual_df))

    @cached_property
    def _nested(self) -> Mask:
        """(absorbed effects, kinds of cluster): whether each level lies within one cluster."""
        fitted, ways = self.fitted, range(len(self.fitted.clusters[:2]))
        assert fitted.absorbed
        effects = range(len(fitted.absorbed.slots))

        def pairs(response: Response) -> list[tuple[Integers, Integers]]:
            return [(response.grouping(-1 - at), response.grouping(way)) for at in effects for way in ways]

        sizes = [each.terms.size for each in fitted.absorbed.slots for _ in ways]
        return np.reshape(are_nested(fitted.rows.responses, pairs, sizes), (-1, len(ways)))
