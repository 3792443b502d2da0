"""The sandwich covariance H⁻¹·M·H⁻¹, and its estimates from independent rows: HC1, HC2 and HC3.

The meat M is a sum of squared scores: of rows, of clusters, or of overlapping stretches of a series. It is formed in
whitened coordinates, in which H is the identity, and so is the covariance itself there. It is kept as a root, since
squaring one huge score would erase the others.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.linalg import lapack

from surefit.arrays import Floats, Mask
from surefit.core.block import Block
from surefit.core.matrix import Matrix
from surefit.glm.influence import PINNED, Influence
from surefit.stats.freedom import Shares, row_products, rows_at_once

# Squared residuals that differ by more are not added into one matrix, which leaves the small ones eight digits.
_TIER = 1e8
_TIERS = 4  # past these, a residual is below the rounding error of the largest
ROUNDING = 1e-13  # a smaller share of the largest eigenvalue is rounding error
# Rows times coefficients that are counted one by one for the degrees of freedom, in a few milliseconds. In a larger
# table only the rows of most leverage are, and the others are given the largest leverage among them.
_COUNTED_CELLS = 200_000
SLIGHT = 0.01  # the most that this may be. It leaves 100 degrees of freedom, which widens an interval by 1%.


@dataclass(frozen=True)
class Sandwich:
    """A covariance in whitened coordinates, with what it can say of the contrasts that it was made for."""

    root: Floats
    dfs: Floats | float = np.inf  # of Student's t, for each contrast or for all
    settled: Mask | bool = False  # the contrasts that rest on one cluster or date, and so have no error
    silent: Mask | bool = False  # the terms whose score is 0 in every cluster, in which no error can be seen
    shares: tuple[Shares, ...] = ()  # from which joint tests get their degrees of freedom, if they are known
    negative: int = 0  # so many of the root's last columns count against the others

    def joint_df(self, contrasts: Floats) -> float:
        """Return Hotelling's degrees of freedom for a test of these together, or NaN if the shares are not known."""
        listed = any(len(each.copies) for each in self.shares)  # If none is, only their number matters.
        basis = (np.linalg.qr(contrasts.T).Q.T if listed else contrasts)[None]
        return min((float(each.dfs(basis)[0]) for each in self.shares), default=np.nan)


def by_rows(influence: Influence, contrasts: Floats, kind: str, dispersion: float) -> Sandwich:
    """Return hc1, hc2 or hc3, in which a squared residual is divided by 1 − leverage to the power 0, 1 or 2.

    The residual of a row of leverage 1 is 0 whatever its error, so there the pooled `dispersion` stands in.
    """
    objective, rank = influence.objective, influence.root.shape[1]
    least = min(rank**2 / _COUNTED_CELLS, SLIGHT) * (influence.rows * rank > _COUNTED_CELLS)

    def summarise(high: float, low: float, matrix: Matrix) -> tuple[Any, ...]:
        """Return the meat of the squared scores in this range, and what the degrees of freedom need."""
        squares, leverage, absorbed = _squared_scores(influence, kind, dispersion, matrix)
        if (high, low) != (np.inf, 0.0):
            squares = (np.where((np.abs(u) <= high) & (np.abs(u) > low), u, 0.0) for u in squares)
        meat = objective.grams_of(matrix, squares, _signed_grams)
        if kind != "hc2":
            return (meat,)
        own, response = leverage - absorbed, matrix.response
        heavy = np.flatnonzero(own > least)
        odds = own / np.maximum(1 - leverage, PINNED)
        odds[heavy] = 0
        total = leverage.sum() if response.weights is None else leverage @ _copies(influence, matrix)
        listed = matrix.block.take(heavy), leverage[heavy], np.broadcast_to(absorbed, own.shape)[heavy], odds.max()
        return meat, total, [listed]

    def whitened(meat: Floats) -> Floats:
        return influence.root.T @ objective.assemble(meat) @ influence.root

    def largest(matrix: Matrix) -> float:
        return float(next(_squared_scores(influence, kind, dispersion, matrix)[0]).max())

    meat, *rest = objective.design.reduce(partial(summarise, np.inf, 0.0))
    upper, failed = lapack.dpotrf(meat := whitened(meat))
    if not rank or (not failed and lapack.dpocon(upper, np.abs(meat).sum(axis=0).max())[0] * _TIER > 1):
        root = upper.T
    elif len(objective.family.basis) > 1:
        root = _root_of(meat)
    else:
        bounds = [np.inf, *(objective.design.reduce(largest, max) / _TIER ** np.arange(1, _TIERS)), 0.0]
        tiers = (objective.design.reduce(partial(summarise, *span))[0] for span in pairwise(bounds))
        root = compact_root(np.hstack([_root_of(whitened(each)) for each in tiers]).T)
    residual_df = influence.rows - influence.df
    if kind != "hc2":
        return Sandwich(root * np.sqrt(influence.rows / residual_df) if kind == "hc1" else root)
    if objective.design.rows.absorbed:
        # The leverages from several absorbed effects are approximate, but their total is known.
        root *= np.sqrt((influence.rows - rest[0]) / residual_df)
    shares = _shares_of(influence, *zip(*rest[1], strict=True))
    return Sandwich(root, np.maximum(shares.dfs(contrasts[:, None]), 1), shares=(shares,))


def _root_of(square: Floats) -> Floats:
    """Return a root of a matrix that may be singular."""
    values, vectors = np.linalg.eigh(square)
    return vectors * np.sqrt(np.where(values > ROUNDING * values.max(initial=0), values, 0.0))


def _squared_scores(
    influence: Influence, kind: str, dispersion: float, matrix: Matrix
) -> tuple[Iterator[Floats], Floats, Floats | float]:
    """Return the rows' weights in the meat for each of the family's contrasts, their leverages, and the part of those
    that comes from absorbed effects.
    """
    family, response = influence.objective.family, matrix.response
    eta, power = matrix.linear_predictor(influence.coefficients), int(kind[2]) - 1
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


def _copies(influence: Influence, matrix: Matrix) -> Floats:
    """Return how many observations each row stands for."""
    return matrix.response.prior_weights / matrix.response.one_copy(influence.counted)


def _shares_of(influence: Influence, *by_block: Any) -> Shares:
    """Return those of the rows that each block listed, with their leverages and the largest odds of the others."""
    blocks, leverages, absorbed, slight = by_block
    matrix = Matrix(blocks[0] if len(blocks) == 1 else Block.join(blocks), influence.objective.design.units)
    copies = _copies(influence, matrix)
    one_each = replace(matrix.response, weights=matrix.response.one_copy(influence.counted))
    matrix = (
        matrix if matrix.response.weights is None else Matrix(replace(matrix.block, response=one_each), matrix.units)
    )

    def along(contrasts: Floats) -> Iterator[Floats]:
        products, pieces = row_products(influence, contrasts), matrix.pieces(rows_at_once(influence, len(contrasts)))
        return (products(piece).transpose(2, 0, 1) for piece in pieces)

    shape = len(copies), len(influence.objective.family.contrasts)
    leverage, of_effects = (np.broadcast_to(np.concatenate(each)[:, None], shape) for each in (leverages, absorbed))
    return Shares(along if len(copies) else lambda _: (), leverage, of_effects, copies, float(max(slight)))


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
