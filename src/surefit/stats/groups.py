"""Sums over the rows of each cluster, or of each period of a series, in bounded memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from surefit.arrays import Floats, Integers, Mask
from surefit.core.matrix import Matrix, indicator
from surefit.glm.influence import Influence
from surefit.records import record
from surefit.stats.freedom import projections

MOST_SUMS = 10_000_000  # held at once, which is 80 MB. More groups than that allows are taken in several passes.
_SCATTERED = 8  # With more groups than this for each of its rows, a block hands over only those that it has.
_CANCELLED = 1e-10  # a smaller share of its usual square is what rounding leaves of a score that must be 0

# From a block, its rows' groups and the number of those, to the sums by group.
ByGroup = Callable[[Matrix, Integers, int], Floats]


@record
class Groups:
    """One way of grouping the rows of a fit. A group's score is the gradient of its rows' loss."""

    influence: Influence
    size: int  # one past the highest group's number
    way: int = 0  # as `Response.grouping` takes it

    def sums(self, of_block: ByGroup, span: range | None = None) -> Floats:
        """Add up the (groups, …) sums that each block gives, for the groups in `span` or for all."""
        span, way = span or range(self.size), self.way

        def summarise(matrix: Matrix) -> list[tuple[Any, Floats]]:
            groups = matrix.response.grouping(way)
            low, high = groups.min(initial=span.stop), groups.max(initial=0) + 1
            if low < span.start or high > span.stop:
                within = np.flatnonzero((groups >= span.start) & (groups < span.stop))
                matrix, groups = type(matrix)(matrix.block.take(within), matrix.units), groups[within]
                low, high = max(low, span.start), min(high, span.stop)
            if not len(groups):
                return []
            if high - low > _SCATTERED * len(groups):
                present, places = np.unique(groups, return_inverse=True)
                return [(present - span.start, of_block(matrix, places, len(present)))]
            sums = of_block(matrix, groups - low if low else groups, int(high - low))
            return [(slice(low - span.start, high - span.start), sums)]

        def total(parts: list[tuple[Any, Floats]]) -> Floats:
            shape = len(span), *parts[0][1].shape[1:]
            whole = parts.pop(0)[1] if parts[0][1].shape == shape else np.zeros(shape)
            for present, sums in parts:
                whole[present] += sums
            return whole

        def merge(parts: list[Any], more: list[Any]) -> list[Any]:
            """Memory stays in step with the groups, however many blocks each is spread over."""
            parts += more
            return [(slice(None), total(parts))] if sum(len(sums) for _, sums in parts) > 2 * len(span) else parts

        return total(self.influence.objective.design.reduce(summarise, merge))

    def spans(self) -> Iterator[range]:
        """Yield runs of groups whose scores can be held at once."""
        objective = self.influence.objective
        step = max(MOST_SUMS // (objective.design.shape.terms * objective.family.basis.shape[1]), 1)
        return (range(start, min(start + step, self.size)) for start in range(0, self.size, step))

    def scores(self, span: range | None = None) -> Floats:
        """Return the groups' scores, as (groups, terms, free outputs)."""
        influence = self.influence

        def of_block(matrix: Matrix, groups: Integers, size: int) -> Floats:
            return np.stack([matrix.by_group(groups, size, each) for each in derivatives(influence, matrix)], axis=2)

        return self.sums(of_block, span)

    def whitened(self, scores: Floats) -> Floats:
        """Return `scores` in whitened coordinates, as (groups, rank)."""
        return (self.influence.root.T @ self.influence.objective.flat(scores.T)).T

    def leverages(self) -> Floats:
        """Return the sum of each group's leverages, which bounds its share in any variance.

        With several outputs that is no quicker to find than the shares, and 1 stands in for it.
        """
        influence, objective = self.influence, self.influence.objective
        if len(objective.family.basis) > 1:
            return np.ones(self.size)
        weighing, quadratic = objective.weighing(influence.theta), objective.family.quadratic

        def of_block(matrix: Matrix, groups: Integers, size: int) -> Any:
            spread = influence.spread.of(matrix)[:, 0, 0]
            leverages = matrix.weighted(spread) if quadratic else spread * next(iter(weighing(matrix)))
            return np.bincount(groups, leverages, size)

        return self.sums(of_block)

    def shares(self, contrasts: Floats, span: range | None = None) -> Floats:
        """Return (groups, contrasts): each group's share in the classical variance of contrasts of length 1."""
        project = projections(self.influence, contrasts)

        def of_block(matrix: Matrix, groups: Integers, size: int) -> Any:
            summing = indicator(groups, size, np.ones(len(groups)))
            return sum(summing[:, rows] @ np.einsum("pci,pci->ic", a, a) for rows, a in project(matrix))

        return self.sums(of_block, span)

    def vanishing(self, squares: Floats, bearing: Integers) -> Mask:
        """Return the terms whose score is 0 in every group, from the totals that `score_sizes` gives.

        The fit makes a term's scores add up to 0. They then do so within each cluster if the term varies in only one,
        or if it is constant in each and the clusters have effects of their own. No error can be seen in such a term.
        """
        influence = self.influence

        def by_row(matrix: Matrix) -> Floats:
            """Return the sum of the rows' own squared scores, which independent rows would leave in their groups'."""
            squares = np.square(derivatives(influence, matrix)[: influence.objective.outputs]).sum(axis=0)
            dense = np.square(matrix.all_dense() if matrix.is_slight else matrix.dense()) @ squares
            return np.append(dense, squares @ matrix.sparse().power(2)) if len(dense) < matrix.terms else dense

        return (squares <= _CANCELLED * influence.objective.design.reduce(by_row)) | (bearing <= 1)

    def score_sizes(self, scores: Floats) -> Any:
        """Return by term the sum of its slopes' squared scores, and the number of groups in which those are not 0."""
        slopes = scores[:, :, : self.influence.objective.outputs]
        return np.array([np.einsum("gto,gto->t", slopes, slopes), np.count_nonzero(slopes.T.any(axis=0), axis=1)])


def derivatives(influence: Influence, matrix: Matrix) -> Floats:
    """Return (free outputs, rows): the weighted derivative of each row's loss in its linear predictor."""
    family = influence.objective.family
    by_output = family.losses(matrix.linear_predictor(influence.coefficients), matrix.response.target)[1]
    return matrix.weighted(family.basis.T @ by_output if len(by_output) > 1 else by_output)
