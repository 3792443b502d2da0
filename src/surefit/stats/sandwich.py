"""Robust covariances H⁻¹·M·H⁻¹, each as a root R with covariance R·Rᵀ.

The meat M is a sum of squared gradients: of rows, of clusters, or of overlapping stretches of a series. It is formed
in the units in which H is the identity, and kept as a root, since squaring one huge gradient would erase the others.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.glm.influence import PINNED, Influence
from surefit.stats.by_group import GroupGradients

# Squared residuals that differ by more are not added into one matrix, which leaves the small ones eight digits.
_TIER = 1e8
_TIERS = 4  # past these, a residual is below the rounding error of the largest
_ROUNDING = 1e-13  # a smaller share of the largest eigenvalue is rounding error


def row_root(influence: Influence, left_out: bool, dispersion: float, least: float = 0.0) -> Floats:
    """Return the root of the sandwich of the rows' gradients: HC3 if each is `left_out` for its own, or else HC0.

    In no direction is the variance below that of the classical errors at the dispersion `least`.
    """
    objective, family = influence.objective, influence.objective.family

    def pieces(matrix: Matrix) -> Iterator[Floats]:
        step, weights = influence.without_each(matrix), matrix.response.one_copy(influence.counted)
        derivatives = (
            step.derivatives if left_out else family.basis.T @ family.losses(step.eta, matrix.response.target)[1]
        )
        for squares in family.squares(derivatives):
            # A pinned row's residual says nothing of its error, so the dispersion stands in.
            if left_out and not family.class_count:
                pooled = dispersion * next(family.information(step.eta)) / weights
                squares = np.where(step.leverage > 1 - PINNED, pooled, squares)
            yield matrix.weighted(weights * squares)

    def tier(high: float, low: float, matrix: Matrix) -> Iterator[Floats]:
        """Yield the squared gradients that are in this range, and 0 for the others."""
        return (np.where((np.abs(u) <= high) & (np.abs(u) > low), u, 0.0) for u in pieces(matrix))

    def meat(high: float, low: float) -> tuple[Floats, Floats]:
        whole = objective.assemble(objective.grams(partial(tier, high, low), _signed_grams))
        values, vectors = np.linalg.eigh(influence.root.T @ whole @ influence.root)
        return values, vectors * np.sqrt(np.where(values > _ROUNDING * values.max(initial=0), values, 0.0))

    values, root = meat(np.inf, 0.0)
    if len(family.basis) == 1 and len(values) and values[0] * _TIER < values[-1]:
        largest = objective.design.reduce(lambda matrix: float(next(pieces(matrix)).max()), max)
        bounds = [np.inf, *(largest / _TIER ** np.arange(1, _TIERS)), 0.0]
        root = compact_root(np.hstack([meat(*span)[1] for span in pairwise(bounds)]).T)
    return influence.root @ at_least(root, least)


def at_least(root: Floats, least: float) -> Floats:
    """Return a root whose variance in every direction is at least `least`."""
    if not least:
        return root
    variances, directions = np.linalg.eigh(root @ root.T)
    return directions * np.sqrt(np.maximum(variances, least))


def _signed_grams(matrix: Matrix, several: Iterable[Floats]) -> Floats:
    def signed(weights: Floats) -> Floats:
        gram = matrix.gram(np.maximum(weights, 0))
        return gram - matrix.gram(np.maximum(-weights, 0)) if weights.min() < 0 else gram

    return np.array(list(map(signed, several)))


def compact_root(rows: Floats) -> Floats:
    """A root of rowsᵀ·rows with no more columns than it has rows, by QR."""
    return np.transpose(np.linalg.qr(rows, mode="r"))


def cluster_roots(
    influence: Influence, gradients: Sequence[GroupGradients], clusters: Sequence[int], residual_df: float
) -> tuple[Floats, Floats]:
    """Return R and N for the sandwich R·Rᵀ − N·Nᵀ of the clusters' gradients, with the small-sample factors of HC1.

    With two kinds of cluster the meats of both are added, and that of their pairs is taken off (Cameron, Gelbach and
    Miller, 2011). N then holds the directions in which that leaves less than nothing.
    """
    factors = [count / (count - 1) * (influence.rows - 1) / residual_df for count in clusters]
    first, *others = (each.whitened.T * np.sqrt(factor) for each, factor in zip(gradients, factors, strict=True))
    if not others:
        return influence.root @ first, influence.root[:, :0]
    values, vectors = np.linalg.eigh(first @ first.T + others[0] @ others[0].T - others[1] @ others[1].T)
    roots = influence.root @ vectors * np.sqrt(np.abs(values))
    return roots * (values > 0), roots[:, values < -_ROUNDING * values.max(initial=0)]


def newey_west_root(
    influence: Influence, gradients: GroupGradients, lags: int, residual_df: float, least: float = 0.0
) -> Floats:
    """Newey and West's sandwich of the periods' gradients, times rows / (rows − coefficients).

    Bartlett's weights 1 − lag / (lags + 1) are what squaring the sums of lags + 1 neighbours gives. In no direction
    is the variance below that of independent rows of the variance `least`.
    """
    stretches = moving_sums(gradients.whitened, lags)
    root = compact_root(stretches) * np.sqrt(influence.rows / residual_df / (lags + 1))
    return influence.root @ at_least(root, least)


def moving_sums(by_period: Floats, lags: int) -> Floats:
    """The sums of every lags + 1 neighbouring rows, with zeros beyond the ends."""
    running = np.cumsum(np.pad(by_period, ((lags + 1, lags), (0, 0))), axis=0)
    return running[lags + 1 :] - running[: -lags - 1]
