"""How much independent evidence a fit has, when its rows come in clusters or in a series."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.matrix import Matrix
from surefit.glm.influence import Influence
from surefit.stats.by_group import GroupGradients, derivatives_of, group_sums, spans
from surefit.stats.sandwich import moving_sums

_CANCELLED = 1e-10  # a smaller share of its usual square is what rounding leaves of a gradient that must be 0
_TERMS = 128  # at a time, which bounds the memory of X·H⁻¹
_ANDREWS = 1.1447  # his constant for Bartlett's weights
# Newey and West's errors are too small as well as noisy. In simulations of 40 to 500 periods, a degree of freedom for
# every fourteen independent periods makes up for both.
_PERIODS_A_DEGREE = 14.0
_LEAST_FREEDOM = 0.75  # that of a random walk, whose trend must then be 29 standard errors to be a finding
_CLEAR = 2.5  # standard errors, which independent rows exceed about once in a hundred fits
_NEGLIGIBLE = 0.05  # a smaller correlation leaves a test at 5% under 6.5%


def confined_terms(influence: Influence, gradients: GroupGradients) -> Mask:
    """The terms whose gradient is 0 in every cluster, so that clustering finds no error in them.

    The fit makes a term's gradient add up to 0. It then does so within each cluster if the term varies in only one,
    or if it is constant in each and the clusters have effects of their own.
    """
    slopes = influence.objective.outputs

    def by_row(matrix: Matrix) -> Floats:
        """The sum of the rows' own squared gradients, which independent rows would leave in their clusters'."""
        squares = np.square(derivatives_of(influence, matrix)[:slopes]).sum(axis=0)
        dense = np.square(matrix.all_dense() if matrix.is_slight else matrix.dense()) @ squares
        return np.append(dense, squares @ matrix.sparse().power(2)) if len(dense) < matrix.terms else dense

    cancelled = gradients.squares <= _CANCELLED * influence.objective.design.reduce(by_row)
    return cancelled | (gradients.bearing <= 1)


def effective_groups(influence: Influence, groups: int, lags: int, way: int = 0) -> Floats:
    """By term, the number of equal clusters, or stretches of lags + 1 periods, that its estimate in effect rests on.

    With γ each one's share in the estimate's variance, that is (Σγ)² / Σγ², after Carter, Schnepel and Steigerwald.
    """
    objective, family, coefficients = influence.objective, influence.objective.family, influence.coefficients
    root = influence.root if objective.outputs == 1 else objective.curvature(objective.origin).root
    by_term = influence.objective.by_term(root)[objective.outputs - 1]
    inverse = by_term @ by_term.T

    def of_block(matrix: Matrix, gather: Callable[[Floats], Any]) -> Floats:
        by_contrast = np.array(list(family.information(matrix.linear_predictor(coefficients))))
        sums = gather(matrix.weighted(family.contrasts[:, : family.slopes].any(axis=1) @ by_contrast))
        runs = (inverse[at : at + _TERMS] for at in range(0, len(inverse), _TERMS))
        return np.vstack([(sums @ matrix.times(run).T ** 2).T for run in runs]).T

    totals = np.zeros((2, len(inverse)))
    for span in [range(groups)] if lags else spans(groups, len(inverse)):
        shares = group_sums(objective.design, span, of_block, way)
        shares = moving_sums(shares, lags) if lags else shares
        totals += np.ones(len(shares)) @ shares, np.einsum("gt,gt->t", shares, shares)
    return totals[0] ** 2 / totals[1] / (lags + 1)


def serial_df(influences: Floats) -> Floats:
    """Degrees of freedom for Newey and West's errors, from each period's influence on each estimate, (…, periods).

    With a correlation ρ between neighbours, n periods are worth n·(1 − ρ)/(1 + ρ) independent ones.
    """
    periods = influences.shape[-1]
    seen = np.sum(influences[..., 1:] * influences[..., :-1], axis=-1) / np.square(influences).sum(axis=-1)
    # Fitting a level and a trend biases a correlation by about −(2 + 4ρ)/n.
    correlation = np.clip(np.nan_to_num(seen + (2 + 4 * seen) / periods), 0, 1)
    independent = periods * (1 - correlation) / (1 + correlation)
    return np.maximum(independent / _PERIODS_A_DEGREE, _LEAST_FREEDOM)


@dataclass(frozen=True)
class Persistence:
    """How the residuals of a series follow one another."""

    periods: int
    correlation: float  # of one period's sum with the next
    excess: float  # the same, and half of what dependence within a period adds to the variance
    chance: float  # the standard error of that, if the rows are independent

    @staticmethod
    def of(influences: Sequence[Influence], periods: int) -> "Persistence":
        def sums(influence: Influence) -> Floats:
            """(periods, 3, outputs): the count of the residuals, their sum, and that of their squares."""

            def of_block(matrix: Matrix, gather: Callable[[Floats], Any]) -> Floats:
                residuals = derivatives_of(influence, matrix)[: influence.objective.outputs].T
                return gather(np.ones(len(residuals))) @ np.hstack([residuals**power for power in range(3)])

            return group_sums(influence.objective.design, range(periods), of_block).reshape(periods, 3, -1)

        counts, totals, squares = np.concatenate(list(map(sums, influences)), axis=2).transpose(1, 0, 2)
        own, following, rows = np.square(totals).sum(), np.sum(totals[1:] * totals[:-1]), counts[:, 0]
        pairs = rows[1:] @ rows[:-1] + rows @ (rows - 1) / 2
        excess = (following + (own - squares.sum()) / 2) / squares.sum()
        return Persistence(periods, float(following / own), float(excess), float(np.sqrt(pairs) / rows.sum()))

    def is_clear(self, either_way: bool) -> bool:
        """Effects of dates make the residuals of each cancel, so in a panel only a positive excess means anything."""
        # Fitting a level and a trend takes 2/n off the correlation of independent residuals.
        excess = self.excess + 2 / self.periods
        return (abs(excess) if either_way else excess) > max(_CLEAR * self.chance, _NEGLIGIBLE)

    @property
    def lags(self) -> int:
        """Andrews' rule for a first-order autoregression. The residuals stand for all terms, whatever their units."""
        slope = 2 * self.correlation / (1 - self.correlation**2)
        return int(np.nan_to_num(min(_ANDREWS * (slope**2 * self.periods) ** (1 / 3), self.periods - 1)))
