"""The sandwich of clusters: CR2, and the CR1 of Stata and fixest, by one kind of cluster or two.

A fit pulls each cluster's residuals towards 0, by the cluster's block of the hat matrix. CR2 undoes that, as HC2 does
for one row, so that the variance is unbiased if the rows are independent after all (Bell and McCaffrey, 2002).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.core.matrix import Matrix
from surefit.glm.influence import PINNED, Influence
from surefit.stats.by_group import MOST_SUMS, GroupScores, group_leverages, group_shares, group_sums
from surefit.stats.freedom import Shares, row_products, rows_at_once
from surefit.stats.sandwich import ROUNDING, SLIGHT, Sandwich, compact_root

# Each cluster's eigenvalues take about as long as rank² + 500 steps of a tenth of a microsecond. Past a million such
# steps in all, one leverage for each cluster stands in for them.
_CLUSTER_STEPS, _MOST_STEPS = 500, 1_000_000
_SAMPLED_ROWS, _SAMPLED_CLUSTERS = 100_000, 1000  # at least, from which a mean share is known to a few percent
_SETTLED = 0.01  # of an estimate's variance. If more of it leaves no residual, its error cannot be measured.
_DOMINANT = 0.9  # Without eigenvalues, an estimate is taken as settled by a cluster that has this share in it.


@dataclass(frozen=True)
class Clusters:
    """One way of grouping the rows."""

    way: int  # as `Response.grouping` takes it
    span: int  # one past the highest cluster's number
    count: int  # of those that have rows
    crossed: Mapping[int, Floats]  # the levels' weights in each absorbed effect that does not lie within the clusters


def cr2(influence: Influence, contrasts: Floats, clusters: Clusters) -> Sandwich:
    """Return CR2, with Satterthwaite's degrees of freedom for these contrasts of length 1."""
    rank, levels = influence.root.shape[1], sum(map(len, clusters.crossed.values()))
    quick = clusters.span * (rank**2 + _CLUSTER_STEPS) <= _MOST_STEPS and clusters.span * levels * rank <= MOST_SUMS
    found = (_by_eigenvalues if quick else _by_one_leverage)(influence, contrasts, clusters)
    return replace(found, dfs=np.clip(found.dfs, 1, clusters.count))


def cr1(influence: Influence, clusters: Clusters, count: int, residual_df: float) -> Sandwich:
    """Return the plain sandwich times the small-sample factors for `count` clusters and these degrees of freedom."""
    scores = GroupScores.of(influence, clusters.span, clusters.way)
    factor = count / (count - 1) * (influence.rows - 1) / residual_df
    silent = clusters.way < 2 and scores.silent_terms(influence)  # The pairs of two kinds only correct those.
    return Sandwich(scores.whitened.T * np.sqrt(factor), count - 1, silent=silent)


def two_way(kinds: Sequence[Sandwich], pairs: Sandwich, floor: Callable[[Sandwich], Floats] | None) -> Sandwich:
    """Add the covariances by two kinds of cluster, and take off that by their pairs (Cameron, Gelbach and Miller).

    That may leave less than nothing. A `floor` gives an orthonormal basis of the estimates that have errors, within
    which the result is then raised to the covariance by each kind alone.
    """
    first, second = kinds
    both = Sandwich(
        first.root,
        np.minimum(first.dfs, second.dfs),
        first.settled | second.settled,
        first.silent | second.silent,
        (*first.shares, *second.shares) if first.shares and second.shares else (),
    )
    basis = floor(both) if floor else np.eye(len(first.root))
    *alone, of_pairs = ((own := basis.T @ each.root) @ own.T for each in (first, second, pairs))
    total = alone[0] + alone[1] - of_pairs
    for values, vectors in [np.linalg.eigh(each - total) for each in alone] if floor else ():
        total = total + vectors * np.maximum(values, 0) @ vectors.T
    values, vectors = np.linalg.eigh(total)
    roots, below = basis @ vectors * np.sqrt(np.abs(values)), values < -ROUNDING * values.max(initial=0)
    return replace(both, root=np.hstack([roots * (values > 0), roots[:, below]]), negative=int(below.sum()))


def _by_eigenvalues(influence: Influence, contrasts: Floats, clusters: Clusters) -> Sandwich:
    """Divide each component of a cluster's score by the root of 1 − its leverage.

    The absorbed effects' part of the hat matrix is taken within the span of the cluster's own terms, and is the sum
    of each effect's. That is exact for a balanced panel, and unbiased wherever one effect crosses the clusters.
    """
    scores, rank = GroupScores.of(influence, clusters.span, clusters.way, in_order=True), influence.root.shape[1]
    products, step = row_products(influence, np.eye(rank)), rows_at_once(influence, rank)
    weighing = influence.objective.weighing(influence.theta)

    def summarise(matrix: Matrix) -> tuple[Floats, ...]:
        """Return each cluster's part of the Hessian, and for each effect the weighted sums in each of its levels."""
        grams = np.zeros((clusters.span, rank, rank))
        cells = {at: np.zeros((rank, clusters.span * len(weights))) for at, weights in clusters.crossed.items()}
        for piece in matrix.pieces(step):
            rows, groups = products(piece), piece.response.grouping(clusters.way)
            # Sixteen bits hold so few clusters, and are sorted in linear time.
            ordered = rows.transpose(2, 0, 1).take(np.argsort(groups.astype(np.int16), kind="stable"), axis=0)
            for group, (start, stop) in enumerate(pairwise([0, *np.cumsum(np.bincount(groups)).tolist()])):
                own = ordered[start:stop].reshape(-1, rank)
                grams[group] += own.T @ own
            for at, sums in cells.items():
                cell = groups * np.intp(len(clusters.crossed[at])) + piece.response.grouping(-1 - at)
                sums += [np.bincount(cell, row, sums.shape[1]) for row in rows[0] * np.sqrt(*weighing(piece))]
        return grams, *cells.values()

    grams, *cells = influence.objective.design.reduce(summarise)
    leverage, vectors = np.linalg.eigh(grams)
    lengths = np.sqrt(np.where(leverage > ROUNDING, leverage, 0.0))[:, None]
    components, duals = vectors * lengths, np.divide(vectors, lengths, out=np.zeros(grams.shape), where=lengths > 0)
    if cells:
        of_effects = sum(map(_hat_of_effect, cells, clusters.crossed.values()))
        leverage, turn = np.linalg.eigh(duals.swapaxes(1, 2) @ (grams @ grams + of_effects) @ duals)
        components, duals = components @ turn, duals @ turn
    excess = np.where(leverage < 1 - PINNED, np.maximum(1 - leverage, PINNED) ** -0.5 - 1, 0.0)
    residuals = np.einsum("gr,grp->gp", scores.whitened, duals)
    adjusted = scores.whitened + np.einsum("grp,gp->gr", components, residuals * excess)
    absorbed = np.maximum(leverage - np.square(components).sum(axis=1), 0)
    shares = Shares(lambda c: [components.swapaxes(1, 2) @ c.T], leverage, absorbed, np.ones(clusters.span))
    settled: Mask = shares.of_leverage_one(contrasts) > _SETTLED
    dfs = np.ones(len(contrasts))
    dfs[~settled] = shares.dfs(contrasts[~settled, None])
    return Sandwich(compact_root(adjusted), dfs, settled, scores.silent_terms(influence), (shares,))


def _hat_of_effect(cells: Floats, weights: Floats) -> Floats:
    """Return Zᵀ·P·Z for each cluster's whitened rows Z, where P projects on an effect's levels less the intercept."""
    sums = cells.reshape(len(cells), -1, len(weights)).swapaxes(0, 1)
    totals = sums.sum(axis=2, keepdims=True)
    by_level = sums / np.where(weights > 0, weights, np.inf) @ sums.swapaxes(1, 2)
    return by_level - totals * totals.swapaxes(1, 2) / weights.sum()


def _by_one_leverage(influence: Influence, contrasts: Floats, clusters: Clusters) -> Sandwich:
    """Divide each cluster's score by the root of 1 − its leverage along that very score.

    That is exact for terms that are constant within clusters, and for clusters that are alike. The degrees of freedom
    come from the bound that `Shares` has too. Where every cluster's total leverage is slight, that serves for both.
    """
    left = reduce(np.multiply, (1 - _mean_share(influence, clusters, at) for at in clusters.crossed), 1.0)
    totals = group_leverages(influence, clusters.span, clusters.way)
    if totals.max() < SLIGHT:
        factors = 1 / np.sqrt(left * (1 - totals[:, None]))
        scores = GroupScores.of(
            influence, clusters.span, clusters.way, adjust=lambda span, own: own * factors[span.start : span.stop]
        )
        return Sandwich(scores.whitened.T, left / totals.max())
    spread, largest = np.zeros((2, len(contrasts)))

    def adjust(span: range, scores: Floats) -> Floats:
        lengths = np.maximum(np.einsum("gr,gr->g", scores, scores), 1e-300)
        leverage = _curvature_along(influence, scores, span, clusters.way) / lengths
        leverage[leverage > 1 - PINNED] = 0  # Such a score is only rounding error.
        shares = group_shares(influence, contrasts, span, clusters.way)
        spread[:] += np.sum(shares**2 / np.maximum(1 - np.maximum(shares, leverage[:, None]), shares + PINNED), axis=0)
        largest[:] = np.maximum(largest, shares.max(axis=0))
        return scores / np.sqrt(1 - leverage)[:, None]

    scores = GroupScores.of(influence, clusters.span, clusters.way, adjust=adjust)
    silent = scores.silent_terms(influence)
    return Sandwich(scores.whitened.T / np.sqrt(left), left / spread, largest > _DOMINANT * left, silent)


def _curvature_along(influence: Influence, directions: Floats, span: range, way: int) -> Floats:
    """Return vᵀ·M·v for each cluster's own part M of the Hessian, and its own whitened direction v."""
    objective = influence.objective
    by_term, weighing = objective.by_term(influence.root @ directions.T), objective.weighing(influence.theta)

    def moved(matrix: Matrix, groups: Integers, own: Floats) -> Any:
        moves = sum(column * each.take(groups) for column, each in zip(matrix.dense(), own, strict=False))
        if not matrix.block.sparse:
            return moves
        entries = matrix.sparse().tocoo()
        of_entries = entries.data * own[matrix.split + entries.col, groups[entries.row]]
        return moves + np.bincount(entries.row, of_entries, len(groups))

    def of_block(matrix: Matrix, gather: Callable[[Floats], Any]) -> Floats:
        groups = matrix.response.grouping(way) - span.start
        moves = objective.family.contrasts @ np.array(list(map(partial(moved, matrix, groups), by_term)))
        return gather(np.ones(len(groups))) @ np.sum(moves**2 * list(weighing(matrix)), axis=0)[:, None]

    return group_sums(objective.design, span, of_block, way)[:, 0]


def _mean_share(influence: Influence, clusters: Clusters, at: int) -> float:
    """Return the mean share that a row's cluster has in the row's level, which is the most leverage that gives it.

    A level that lies within one cluster gives none, since the terms add up to 0 in it.
    """
    from scipy.sparse import csr_array

    weights, weighing = clusters.crossed[at], influence.objective.weighing(influence.theta)
    every = max(min(influence.objective.design.shape.rows // _SAMPLED_ROWS, clusters.span // _SAMPLED_CLUSTERS), 1)

    def by_cell(matrix: Matrix) -> Any:
        groups, levels = (matrix.response.grouping(way) for way in (clusters.way, -1 - at))
        rows, shape = np.flatnonzero(groups // every * every == groups), (clusters.span // every + 1, len(weights))
        return csr_array((next(iter(weighing(matrix)))[rows], (groups[rows] // every, levels[rows])), shape)

    cells = influence.objective.design.reduce(by_cell).tocoo()
    shares = cells.data / weights[cells.col]
    return float(np.average(np.where(shares < 1 - PINNED, shares, 0.0), weights=cells.data)) if cells.nnz else 0.0
