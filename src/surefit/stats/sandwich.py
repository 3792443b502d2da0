"""The sandwich covariance H⁻¹·M·H⁻¹, and its estimates from independent rows: HC1, HC2 and HC3.

The meat M is a sum of squared scores: of rows, of clusters, or of overlapping windows of a series. It is formed in
whitened coordinates, in which H is the identity, and so is the covariance itself there. It is kept as a root, since
squaring one huge score would erase the others.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import lapack

from surefit.arrays import Floats, Mask
from surefit.core.matrix import Matrix
from surefit.glm.influence import PINNED, Influence
from surefit.records import record
from surefit.stats.freedom import Hat, projections

# Squared residuals that differ by more are not added into one matrix, which leaves the small ones eight digits.
_TIER = 1e8
_TIERS = 4  # past these, a residual is below the rounding error of the largest
ROUNDING = 1e-13  # a smaller share of the largest eigenvalue is rounding error
# Rows times coefficients that are counted one by one for the degrees of freedom, in a few milliseconds. In a larger
# table only the rows of most leverage are, and the others are given the largest leverage among them.
_COUNTED_CELLS = 200_000
SLIGHT = 0.01  # the most that this may be. It leaves 100 degrees of freedom, which widens an interval by 1%.


@record
class Sandwich:
    """A covariance in whitened coordinates, with what it can say of the contrasts that it was made for."""

    root: Floats
    dfs: Floats | float = np.inf  # of Student's t, for each contrast or for all
    degenerate: Mask | bool = False  # the contrasts that rest on one cluster or date, and so have no error
    vanishing: Mask | bool = False  # the terms whose score is 0 in every cluster, in which no error can be seen
    hats: tuple[Hat, ...] = ()  # from which joint tests get their degrees of freedom, if they are known
    negative: int = 0  # so many of the root's last columns count against the others


def by_rows(influence: Influence, contrasts: Floats, kind: str, dispersion: float) -> Sandwich:
    """Return hc1, hc2 or hc3, in which a squared residual is divided by 1 − leverage to the power 0, 1 or 2.

    The residual of a row of leverage 1 is 0 whatever its error, so there the pooled `dispersion` stands in.
    """
    objective, rank = influence.objective, influence.root.shape[1]
    squared_scores = partial(_squared_scores, influence, int(kind[2]) - 1, dispersion)
    least = min(rank**2 / _COUNTED_CELLS, SLIGHT) * (influence.rows * rank > _COUNTED_CELLS)

    def summarise(matrix: Matrix) -> tuple[Any, ...]:
        squares, leverage, absorbed = squared_scores(matrix)
        meat = objective.grams_of(matrix, squares, _signed_grams)
        return (meat, *_influential(matrix, leverage, absorbed, least, influence.counted)) if kind == "hc2" else (meat,)

    def of_tier(high: float, low: float, matrix: Matrix) -> Floats:
        squares = (np.where((u <= high) & (u > low), u, 0.0) for u in squared_scores(matrix)[0])
        return objective.grams_of(matrix, squares, _signed_grams)

    def whitened(meat: Floats) -> Floats:
        return influence.root.T @ objective.assemble(meat) @ influence.root

    meat, *leverages = objective.design.reduce(summarise)
    # A direction that a penalty holds has small scores in every row, which is no loss of digits.
    meat, has_ridge = whitened(meat), np.count_nonzero(objective.ridge)
    whole = meat + (influence.root.T * (dispersion * objective.ridge)) @ influence.root if has_ridge else meat
    upper, failed = lapack.dpotrf(whole)
    if not failed and lapack.dpocon(upper, np.abs(whole).sum(axis=0).max())[0] * _TIER > 1:
        root = root_of(meat) if has_ridge else upper.T
    elif len(objective.family.basis) > 1:
        root = root_of(meat)
    else:
        largest = objective.design.reduce(lambda matrix: float(next(squared_scores(matrix)[0]).max()), max)
        bounds = pairwise([np.inf, *(largest / _TIER ** np.arange(1, _TIERS)), 0.0])
        tiers = (whitened(objective.design.reduce(partial(of_tier, *each))) for each in bounds)
        root = compact_root(np.hstack(list(map(root_of, tiers))).T)
    residual_df = influence.rows - influence.df
    if kind != "hc2":
        return Sandwich(root * np.sqrt(influence.rows / residual_df) if kind == "hc1" else root)
    total, odds, listed = leverages
    if objective.design.rows.absorbed:
        # The leverages from several absorbed effects are approximate, but their total is known.
        root *= np.sqrt((influence.rows - total) / residual_df)
    hat = _hat_of_rows(influence, listed, max(odds))
    return Sandwich(root, np.maximum(hat.dfs(contrasts[:, None]), 1), hats=(hat,))


def _squared_scores(
    influence: Influence, power: int, dispersion: float, matrix: Matrix
) -> tuple[Iterator[Floats], Floats, Floats | float]:
    """Return the rows' weights in the meat for each of the family's contrasts, their leverages, and the part of those
    that comes from absorbed effects.
    """
    family, response = influence.objective.family, matrix.response
    eta = matrix.linear_predictor(influence.coefficients)
    copy = 1.0 if response.weights is None else response.one_copy(influence.counted)
    derivatives = family.losses(eta, response.target)[1]
    if len(eta) > 1:
        step = influence.without_each(matrix, halfway=power == 1)
        adjusted = step.derivatives if power else family.basis.T @ derivatives
        return (matrix.weighted(copy * u) for u in family.squares(adjusted)), np.minimum(step.leverage, 1), 0.0
    squares = np.square(derivatives[0]) if response.weights is None else copy * np.square(derivatives[0])
    if not power:
        return iter([matrix.weighted(squares)]), np.zeros(0), 0.0
    information = 1.0 if family.quadratic else next(family.information(eta))
    absorbed = 0.0 if matrix.block.absorbed is None else copy * information * matrix.block.absorbed[:, 1]
    leverage = copy * information * influence.spread.of(matrix)[:, 0, 0] + absorbed
    squares /= np.maximum(1 - leverage, PINNED) ** power
    if leverage.max() > 1 - PINNED:
        squares = np.where(leverage > 1 - PINNED, dispersion * information, squares)
    return iter([matrix.weighted(squares)]), leverage, absorbed


def _influential(matrix: Matrix, leverage: Floats, absorbed: Any, least: float, counted: bool) -> tuple[Any, ...]:
    """Return a block's total leverage, the largest odds of a leverage under `least`, and the rows that have more.

    The rows come with their leverages, the absorbed part of those, and the number of observations in each.
    """
    own, response, copies = leverage - absorbed, matrix.response, np.ones(len(leverage))
    if counted and response.weights is not None:
        copies = np.maximum(response.frequencies, 1)
    rows, odds = np.flatnonzero(own > least), own / np.maximum(1 - leverage, PINNED)
    odds[rows] = 0
    listed = Matrix(matrix.block.take(rows), matrix.units) if least or len(rows) < len(own) else matrix
    figures = np.array([leverage[rows], leverage[rows] - own[rows], copies[rows]])
    return leverage @ copies, [float(odds.max())], [(listed, figures)] * bool(len(rows))


def _hat_of_rows(influence: Influence, listed: list[tuple[Matrix, Floats]], others: float) -> Hat:
    """Return the hat values of the rows which `_influential` listed. A row that has a count is as many units."""
    leverage, absorbed, copies = np.hstack([np.zeros((3, 0)), *(figures for _, figures in listed)])
    components = np.ones((len(influence.objective.family.contrasts), 1))

    def project(contrasts: Floats) -> Iterator[Floats]:
        of_block = projections(influence, contrasts)
        return (each / np.sqrt(own[2, rows]) for matrix, own in listed for rows, each in of_block(matrix))

    return Hat(project, influence.root.shape[1], components * leverage, components * absorbed, copies, others)


def _signed_grams(matrix: Matrix, several: Iterable[Floats]) -> Floats:
    """Return XᵀUX for each of several weights, which with several outputs may be negative."""

    def signed(weights: Floats) -> Floats:
        if weights.min() >= 0:
            return matrix.gram(weights)
        return matrix.gram(np.maximum(weights, 0)) - matrix.gram(np.maximum(-weights, 0))

    return np.array(list(map(signed, several)))


def root_of(square: Floats, least: float = 0.0) -> Floats:
    """Return a root of a matrix that may be singular, with each eigenvalue raised to at least `least`."""
    values, vectors = np.linalg.eigh(square)
    return vectors * np.sqrt(np.maximum(values * (values > ROUNDING * values.max(initial=0)), least))


def compact_root(rows: Floats) -> Floats:
    """Return a root of rowsᵀ·rows with no more columns than it has rows, by QR."""
    return np.transpose(np.linalg.qr(rows, mode="r"))
