"""Newey and West's covariance for a series, its degrees of freedom, and how the residuals follow one another."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.glm.influence import Influence
from surefit.records import record
from surefit.stats.groups import Groups, derivatives
from surefit.stats.sandwich import SLIGHT, Sandwich, compact_root, root_of

_BARTLETT = 1.5  # the degrees of freedom of Newey and West's variance, for each time that its lags fit into the series
_ANDREWS = 1.1447  # his constant for Bartlett's weights
# Newey and West's errors are too small as well as noisy. In simulations of 40 to 500 periods, a degree of freedom for
# every fourteen independent periods makes up for both.
_PERIODS_A_DEGREE = 14.0
_LEAST_FREEDOM = 0.75  # that of a random walk, whose trend must then be 29 standard errors to be a finding
_CLEAR = 2.5  # standard errors, which independent rows exceed about once in a hundred fits
_NEGLIGIBLE = 0.05  # a smaller correlation leaves a test at 5% under 6.5%


def by_periods(periods: Groups, contrasts: Floats, lags: int, least: float) -> Sandwich:
    """Return Newey and West's sandwich of the periods' scores, times rows / (rows − coefficients).

    Bartlett's weights 1 − lag / (lags + 1) are what squaring the sums of lags + 1 neighbours gives. In no direction
    is the variance below that of independent rows of the dispersion `least`. An estimate has fewer degrees of freedom
    the more slowly the periods' influence on it changes, and the fewer windows of lags + 1 periods it rests on.
    """
    influence, whitened = periods.influence, periods.whitened(scores := periods.scores())
    factor = influence.rows / (influence.rows - influence.df) / (lags + 1)
    root = compact_root(moving_sums(whitened, lags)) * np.sqrt(factor)
    root, dfs = root_of(root @ root.T, least) if least else root, serial_df(contrasts @ whitened.T)
    if (largest := moving_sums(periods.leverages()[:, None], lags).max()) < SLIGHT:
        return Sandwich(root, np.fmin(dfs, 1 / largest))
    shares = moving_sums(periods.shares(contrasts), lags)
    windows = shares.sum(axis=0) ** 2 / np.square(shares).sum(axis=0) / (lags + 1)
    vanishing = periods.vanishing(*periods.score_sizes(scores))
    return Sandwich(root, np.fmin(dfs, np.maximum(windows - 1, 1)), vanishing=vanishing)


def most_df(periods: int, lags: int) -> float:
    """Return the degrees of freedom that the noise of Newey and West's variance alone leaves."""
    return _BARTLETT * periods / (lags + 1)


def moving_sums(by_period: Floats, lags: int) -> Floats:
    """Return the sums of every lags + 1 neighbouring rows, with zeros beyond the ends."""
    running = np.cumsum(np.pad(by_period, ((lags + 1, lags), (0, 0))), axis=0)
    return running[lags + 1 :] - running[: -lags - 1]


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


@record
class Persistence:
    """How the residuals of a series follow one another."""

    periods: int
    correlation: float  # of one period's sum with the next
    excess: float  # the same, and half of what dependence within a period adds to the variance
    chance: float  # the standard error of that, if the rows are independent

    @staticmethod
    def of(influences: Sequence[Influence], periods: int) -> "Persistence":
        def of_block(influence: Influence, matrix: Matrix) -> tuple[Any, ...]:
            """Return each period's rows and (outputs, periods) sums of residuals, and the sum of all their squares."""
            residuals = derivatives(influence, matrix)[: influence.objective.outputs]
            groups = matrix.response.grouping(0)
            totals = np.array([np.bincount(groups, each, periods) for each in residuals])
            return np.bincount(groups, minlength=periods), totals, np.vdot(residuals, residuals)

        counts, *found = zip(
            *(each.objective.design.reduce(partial(of_block, each)) for each in influences), strict=True
        )
        rows, totals, squares = 1.0 * counts[0], np.vstack(found[0]), sum(found[1])
        own, following = np.vdot(totals, totals), np.vdot(totals[:, 1:], totals[:, :-1])
        pairs = rows[1:] @ rows[:-1] + rows @ (rows - 1) / 2
        excess = (following + (own - squares) / 2) / squares
        return Persistence(periods, float(following / own), float(excess), float(np.sqrt(pairs) / rows.sum()))

    def is_clear(self, either_way: bool) -> bool:
        """A negative excess shows nothing in a panel, whose effects of dates cause one, nor along a dose."""
        # Fitting a level and a trend takes 2/n off the correlation of independent residuals.
        excess = self.excess + 2 / self.periods
        return (abs(excess) if either_way else excess) > max(_CLEAR * self.chance, _NEGLIGIBLE)

    @property
    def lags(self) -> int:
        """Andrews' rule for a first-order autoregression. The residuals stand for all terms, whatever their units."""
        slope = 2 * self.correlation / (1 - self.correlation**2)
        return int(np.nan_to_num(min(_ANDREWS * (slope**2 * self.periods) ** (1 / 3), self.periods - 1)))
