"""The sandwich of clusters: CR2, and the CR1 of Stata and fixest, by one kind of cluster or two.

A fit shrinks each cluster's residuals towards 0, by the cluster's block of the hat matrix. CR2 undoes that, as HC2 does
for one row, so that the variance is unbiased if the rows are independent after all (Bell and McCaffrey, 2002).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.matrix import Matrix
from surefit.glm.influence import PINNED
from surefit.stats.freedom import Hat, projections
from surefit.stats.groups import MOST_SUMS, Groups
from surefit.stats.sandwich import ROUNDING, SLIGHT, Sandwich, compact_root

# Each cluster's eigenvalues take about as long as rank² + 500 steps of a tenth of a microsecond. Past a million such
# steps in all, one leverage for each cluster stands in for them.
_CLUSTER_STEPS, _MOST_STEPS = 500, 1_000_000
_SAMPLED_ROWS, _SAMPLED_CLUSTERS = 100_000, 1000  # at least, from which a mean share is known to a few percent
_DEGENERATE = 0.01  # of an estimate's variance. If more of it leaves no residual, its error cannot be measured.
_INEXACT = 0.1  # of the leverage from absorbed effects: how far that may be off in an unbalanced panel
_DOMINANT = 0.9  # Without eigenvalues, an estimate is taken as degenerate if one cluster has this share in it.

Crossed = Mapping[int, Floats]  # the levels' weights in each absorbed effect that does not lie within the clusters


def cr1(clusters: Groups, adjust: Callable[[range, Floats], Floats] | None = None, check: bool = True) -> Sandwich:
    """Return the plain sandwich with no small-sample factor, and if it is to `check`, the terms whose scores vanish.

    `adjust` gets each run of clusters with their whitened scores, and returns those to use.
    """
    root, sizes = np.zeros((clusters.influence.root.shape[1], 0)), np.zeros((2, 1))
    for span in clusters.spans():
        whitened = clusters.whitened(scores := clusters.scores(span))
        root = compact_root(np.hstack([root, (adjust(span, whitened) if adjust else whitened).T]).T)
        sizes = sizes + clusters.score_sizes(scores) if check else sizes
    return Sandwich(root, vanishing=check and clusters.vanishing(*sizes))


def cr2(clusters: Groups, crossed: Crossed, contrasts: Floats) -> Sandwich:
    """Return CR2, with Satterthwaite's degrees of freedom for these contrasts of length 1."""
    rank, levels = contrasts.shape[1], sum(map(len, crossed.values()))
    quick = clusters.size * (rank**2 + _CLUSTER_STEPS) <= _MOST_STEPS and clusters.size * levels * rank <= MOST_SUMS
    found = (_by_eigenvalues if quick else _by_one_leverage)(clusters, crossed, contrasts)
    return replace(found, dfs=np.maximum(found.dfs, 1))


def two_way(kinds: Sequence[Sandwich], pairs: Sandwich, floor: Callable[[Sandwich], Floats] | None) -> Sandwich:
    """Add the covariances by two kinds of cluster, and take off that by their pairs (Cameron, Gelbach and Miller).

    That may leave less than nothing. A `floor` gives an orthonormal basis of the estimates that have errors, within
    which the result is then raised to the covariance by each kind alone.
    """
    first, second = kinds
    both = Sandwich(
        first.root,
        np.minimum(first.dfs, second.dfs),
        first.degenerate | second.degenerate,
        first.vanishing | second.vanishing,
        (*first.hats, *second.hats) if first.hats and second.hats else (),
    )
    basis = floor(both) if floor else np.eye(len(first.root))
    *alone, of_pairs = ((own := basis.T @ each.root) @ own.T for each in (first, second, pairs))
    total = alone[0] + alone[1] - of_pairs
    for values, vectors in [np.linalg.eigh(each - total) for each in alone] if floor else ():
        total = total + vectors * np.maximum(values, 0) @ vectors.T
    values, vectors = np.linalg.eigh(total)
    roots, below = basis @ vectors * np.sqrt(np.abs(values)), values < -ROUNDING * values.max(initial=0)
    return replace(both, root=np.hstack([roots * (values > 0), roots[:, below]]), negative=int(below.sum()))


def _by_eigenvalues(clusters: Groups, crossed: Crossed, contrasts: Floats) -> Sandwich:
    """Divide each component of a cluster's score by the root of 1 − its leverage.

    The absorbed effects' part of the hat matrix is taken within the span of the cluster's own terms, and is the sum
    of each effect's. That is exact for a balanced panel, and unbiased wherever one effect crosses the clusters.
    """
    grams, *cells = _whitened_grams(clusters, crossed)
    own, vectors = np.linalg.eigh(grams)
    leverage, lengths = own, np.sqrt(np.where(own > ROUNDING, own, 0.0))[:, None]
    components, duals = vectors * lengths, vectors / np.where(lengths > 0, lengths, np.inf)
    if crossed:
        of_effects = sum(map(_hat_of_effect, cells, crossed.values()))
        leverage, turn = np.linalg.eigh(duals.swapaxes(1, 2) @ (grams @ grams + of_effects) @ duals)
        components, duals = components @ turn, duals @ turn
        own = np.square(components).sum(axis=1)
    scores, absorbed = clusters.whitened(clusters.scores()), np.maximum(leverage - own, 0).T
    excess = np.where(leverage < 1 - PINNED, np.maximum(1 - leverage, PINNED) ** -0.5 - 1, 0.0)
    scores += np.einsum("grp,gp->gr", components, np.einsum("gr,grp->gp", scores, duals) * excess)
    components = np.ascontiguousarray(components.T)
    hat = Hat(lambda c: [c @ components], contrasts.shape[1], leverage.T, absorbed, np.ones(clusters.size))
    # A component of leverage 1 leaves no residual.
    without_residual = components.swapaxes(1, 2)[PINNED + _INEXACT * absorbed > 1 - leverage.T]
    degenerate = np.square(without_residual @ contrasts.T).sum(axis=0) > _DEGENERATE
    dfs = np.ones(len(contrasts))
    dfs[~degenerate] = hat.dfs(contrasts[~degenerate, None])
    return Sandwich(compact_root(scores), dfs, degenerate, hats=(hat,))


def _whitened_grams(clusters: Groups, crossed: Crossed) -> tuple[Floats, ...]:
    """Return each cluster's part of the Hessian, and for each crossed effect the weighted sums in each of its cells."""
    influence, size, way, rank = clusters.influence, clusters.size, clusters.way, clusters.influence.root.shape[1]
    project, weighing = projections(influence, np.eye(rank)), influence.objective.weighing(influence.theta)

    def summarise(matrix: Matrix) -> tuple[Floats, ...]:
        grams, roots = np.zeros((size, rank, rank)), np.sqrt(*weighing(matrix)) if crossed else np.zeros(0)
        cells = {at: np.zeros((rank, size * len(weights))) for at, weights in crossed.items()}
        for rows, whitened in project(matrix):
            groups = matrix.response.grouping(way)[rows]
            # Sixteen bits hold so few clusters, and are sorted in linear time.
            ordered = whitened.transpose(2, 0, 1).take(np.argsort(groups.astype(np.int16), kind="stable"), axis=0)
            ordered, ends = ordered.reshape(-1, rank), np.cumsum(np.bincount(groups)) * len(whitened)
            for gram, (start, stop) in zip(grams, pairwise([0, *ends.tolist()]), strict=False):
                own = ordered[start:stop]
                gram += own.T @ own
            for at, sums in cells.items():
                cell = groups * np.intp(len(crossed[at])) + matrix.response.grouping(-1 - at)[rows]
                sums += [np.bincount(cell, row, sums.shape[1]) for row in whitened[0] * roots[rows]]
        return grams, *cells.values()

    return influence.objective.design.reduce(summarise)


def _hat_of_effect(cells: Floats, weights: Floats) -> Floats:
    """Return Zᵀ·P·Z for each cluster's whitened rows Z, where P projects on an effect's levels less the intercept."""
    sums = cells.reshape(len(cells), -1, len(weights)).swapaxes(0, 1)
    totals = sums.sum(axis=2, keepdims=True)
    by_level = sums / np.where(weights > 0, weights, np.inf) @ sums.swapaxes(1, 2)
    return by_level - totals * totals.swapaxes(1, 2) / weights.sum()


def _by_one_leverage(clusters: Groups, crossed: Crossed, contrasts: Floats) -> Sandwich:
    """Divide each cluster's score by the root of 1 − its leverage along that very score.

    That is exact for terms that are constant within clusters, and for clusters that are alike. The degrees of freedom
    come from the bound that `Hat` has too. Where every cluster's total leverage is slight, that serves for both.
    """
    left = prod(1 - _mean_share(clusters, at, weights) for at, weights in crossed.items())
    if (totals := clusters.leverages()).max() < SLIGHT:
        factors = 1 / np.sqrt(left * (1 - totals[:, None]))
        found = cr1(clusters, lambda span, scores: scores * factors[span.start : span.stop], check=False)
        return replace(found, dfs=left / totals.max())
    spread, largest = np.zeros((2, len(contrasts)))

    def adjust(span: range, scores: Floats) -> Floats:
        leverage = _curvature_along(clusters, scores, span) / np.maximum(np.einsum("gr,gr->g", scores, scores), 1e-300)
        leverage[leverage > 1 - PINNED] = 0  # Such a score is only rounding error.
        shares = clusters.shares(contrasts, span)
        spread[:] += np.sum(shares**2 / np.maximum(1 - np.maximum(shares, leverage[:, None]), shares + PINNED), axis=0)
        largest[:] = np.maximum(largest, shares.max(axis=0))
        return scores / np.sqrt(left * (1 - leverage))[:, None]

    return replace(cr1(clusters, adjust), dfs=left / spread, degenerate=largest > _DOMINANT * left)


def _curvature_along(clusters: Groups, directions: Floats, span: range) -> Floats:
    """Return vᵀ·M·v for each cluster's own part M of the Hessian, and its own whitened direction v."""
    influence, objective = clusters.influence, clusters.influence.objective
    by_term, weighing = objective.by_term(influence.root @ directions.T), objective.weighing(influence.theta)

    def moved(matrix: Matrix, groups: Integers, own: Floats) -> Any:
        moves = sum(column * each.take(groups) for column, each in zip(matrix.dense(), own, strict=False))
        if not matrix.block.sparse:
            return moves
        entries = matrix.sparse().tocoo()
        of_entries = entries.data * own[matrix.split + entries.col, groups[entries.row]]
        return moves + np.bincount(entries.row, of_entries, len(groups))

    def of_block(matrix: Matrix, places: Integers, size: int) -> Any:
        groups = matrix.response.grouping(clusters.way) - span.start
        moves = objective.family.contrasts @ np.array(list(map(partial(moved, matrix, groups), by_term)))
        return np.bincount(places, np.sum(moves**2 * list(weighing(matrix)), axis=0), size)

    return clusters.sums(of_block, span)


def _mean_share(clusters: Groups, at: int, weights: Floats) -> float:
    """Return the mean share that a row's cluster has in the row's level, which is the most leverage that gives it.

    A level that lies within one cluster gives none, since the terms add up to 0 in it.
    """
    from scipy.sparse import csr_array

    objective, size, way = clusters.influence.objective, clusters.size, clusters.way
    weighing = objective.weighing(clusters.influence.theta)
    every = max(min(objective.design.shape.rows // _SAMPLED_ROWS, size // _SAMPLED_CLUSTERS), 1)

    def by_cell(matrix: Matrix) -> Any:
        groups, levels = matrix.response.grouping(way), matrix.response.grouping(-1 - at)
        rows, shape = np.flatnonzero(groups // every * every == groups), (size // every + 1, len(weights))
        return csr_array((next(iter(weighing(matrix)))[rows], (groups[rows] // every, levels[rows])), shape)

    cells = objective.design.reduce(by_cell).tocoo()
    shares = cells.data / weights[cells.col]
    return float(np.average(np.where(shares < 1 - PINNED, shares, 0.0), weights=cells.data)) if cells.nnz else 0.0
