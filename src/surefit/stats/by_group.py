"""Sums of the rows' values within each cluster, or each period of a series, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers, Mask
from surefit.core.design import Design
from surefit.core.matrix import Matrix
from surefit.glm.influence import Influence
from surefit.stats.freedom import row_products

MOST_SUMS = 10_000_000  # held at once, which is 80 MB. More groups than that allows are taken in several passes.
_FEW_COLUMNS = 6  # are summed one by one sooner than a sparse matrix is built
_SCATTERED = 8  # With more groups than this for each of its rows, a block hands over only those that it has.
_CONTRASTS = 128  # at a time, which bounds the memory of their products with a block
_CANCELLED = 1e-10  # a smaller share of its usual square is what rounding leaves of a score that must be 0

# Gets a block, and a function that turns a weight for each row into an operator, whose product with the rows'
# values is their weighted sums by group.
OfBlock = Callable[[Matrix, Callable[[Floats], Any]], Floats]


@dataclass(frozen=True)
class _Gather:
    places: Integers  # each row's group
    groups: int
    weights: Floats

    def __matmul__(self, values: Any) -> Array:
        """Return the weighted sums by group of (rows, columns) values, which may be sparse."""
        if isinstance(values, np.ndarray) and values.shape[1] <= _FEW_COLUMNS:
            return np.array([np.bincount(self.places, each * self.weights, self.groups) for each in values.T]).T
        from scipy.sparse import csc_array

        rows = len(self.places)
        sums = csc_array((self.weights, self.places, np.arange(rows + 1)), (self.groups, rows)) @ values
        return sums if isinstance(sums, np.ndarray) else sums.toarray()


def spans(groups: int, width: int) -> Iterator[range]:
    """Yield runs of groups whose sums, so many for each, can be held at once."""
    step = max(MOST_SUMS // width, 1)
    return (range(start, min(start + step, groups)) for start in range(0, groups, step))


def group_sums(design: Design, span: range, of_block: OfBlock, way: int = 0) -> Floats:
    """Return the (groups, …) sums of the groups in `span`, by one `way` of grouping the rows."""

    def summarise(matrix: Matrix) -> list[tuple[Any, Floats]]:
        groups = matrix.response.grouping(way)
        if span.start or groups.max(initial=0) >= span.stop:
            if not len(within := np.flatnonzero((groups >= span.start) & (groups < span.stop))):
                return []
            matrix, groups = type(matrix)(matrix.block.take(within), matrix.units), groups[within] - span.start
        low, count = groups.min(), np.ptp(groups) + 1
        if count <= _SCATTERED * len(groups):
            return [(slice(low, low + count), of_block(matrix, partial(_Gather, groups - low, count)))]
        present, places = np.unique(groups, return_inverse=True)
        return [(present, of_block(matrix, partial(_Gather, places, len(present))))]

    def totals(parts: list[tuple[Any, Floats]]) -> Floats:
        whole = parts.pop(0)[1] if len(parts[0][1]) == len(span) else np.zeros((len(span), *parts[0][1].shape[1:]))
        for present, sums in parts:
            whole[present] += sums
        return whole

    def merge(parts: list[Any], more: list[Any]) -> list[Any]:
        """Memory stays in step with the groups, however many blocks each is spread over."""
        parts += more
        crowded = sum(len(sums) for _, sums in parts) > 2 * len(span)
        return [(slice(None), totals(parts))] if crowded else parts

    return totals(design.reduce(summarise, merge))


def derivatives_of(influence: Influence, matrix: Matrix) -> Floats:
    """Return (free outputs, rows): the weighted derivative of each row's loss in its linear predictor."""
    family = influence.objective.family
    derivatives = family.losses(matrix.linear_predictor(influence.coefficients), matrix.response.target)[1]
    return matrix.weighted(family.basis.T @ derivatives)


def group_leverages(influence: Influence, groups: int, way: int = 0) -> Floats:
    """Return the sum of each group's leverages, which bounds its share in any variance.

    With several outputs that is no quicker to find than the shares, and 1 stands in for it.
    """
    if len(influence.objective.family.basis) > 1:
        return np.ones(groups)
    weighing, quadratic = influence.objective.weighing(influence.theta), influence.objective.family.quadratic

    def of_block(matrix: Matrix, gather: Callable[[Floats], Any]) -> Floats:
        weights = matrix.response.prior_weights if quadratic else next(iter(weighing(matrix)))
        return gather(weights) @ influence.spread.of(matrix)[:, 0]

    return group_sums(influence.objective.design, range(groups), of_block, way)[:, 0]


def group_shares(influence: Influence, contrasts: Floats, span: range, way: int = 0) -> Floats:
    """Return (groups, contrasts): each group's share in the classical variance of contrasts of length 1."""
    runs = [row_products(influence, contrasts[at : at + _CONTRASTS]) for at in range(0, len(contrasts), _CONTRASTS)]

    def of_block(matrix: Matrix, gather: Callable[[Floats], Any]) -> Floats:
        sums, by_run = gather(np.ones(matrix.block.rows)), (products(matrix) for products in runs)
        return np.hstack([np.zeros((sums.groups, 0)), *(sums @ np.einsum("pci,pci->ic", a, a) for a in by_run)])

    return group_sums(influence.objective.design, span, of_block, way)


@dataclass(frozen=True)
class GroupScores:
    """What is needed of the groups' scores, which are the gradients of their losses."""

    # (rows, rank), in whitened coordinates: a row for each group if they are in order, and otherwise any rows with the
    # same sum of squares and products.
    whitened: Floats
    squares: Floats  # by term, the sum of its slopes' squared scores
    bearing: Integers  # by term, the groups in which those are not 0

    @staticmethod
    def of(
        influence: Influence,
        groups: int,
        way: int = 0,
        *,
        in_order: bool = False,
        adjust: Callable[[range, Floats], Floats] = lambda _, scores: scores,
    ) -> "GroupScores":
        """`adjust` gets each run of groups with their whitened scores, and returns those to use."""
        objective, terms = influence.objective, influence.objective.design.shape.terms

        def of_block(matrix: Matrix, gather: Callable[[Floats], Any]) -> Floats:
            parts = [matrix.dense().T, *[matrix.sparse()] * bool(matrix.block.sparse)]
            if matrix.is_slight:
                parts = [matrix.all_dense().T]
            gathers = map(gather, derivatives_of(influence, matrix))
            return np.array([np.vstack([(each @ part).T for part in parts]) for each in gathers]).T

        whitened, squares, bearing = influence.root[:0], np.zeros(terms), np.zeros(terms, np.int64)
        for span in [range(groups)] if in_order else spans(groups, terms * objective.family.basis.shape[1]):
            scores = group_sums(objective.design, span, of_block, way)
            slopes = scores[:, :, : objective.outputs]
            more = adjust(span, (influence.root.T @ objective.flat(scores.T)).T)
            squares += np.einsum("gto,gto->t", slopes, slopes)
            bearing += np.count_nonzero(slopes.T.any(axis=0), axis=1)
            whitened = more if in_order else np.asarray(np.linalg.qr(np.hstack([whitened.T, more.T]).T, mode="r"))
        return GroupScores(whitened, squares, bearing)

    def silent_terms(self, influence: Influence) -> Mask:
        """Return the terms whose score is 0 in every group, so that the groups show no error in them.

        The fit makes a term's scores add up to 0. They then do so within each cluster if the term varies in only one,
        or if it is constant in each and the clusters have effects of their own.
        """
        slopes = influence.objective.outputs

        def by_row(matrix: Matrix) -> Floats:
            """The sum of the rows' own squared scores, which independent rows would leave in their clusters'."""
            squares = np.square(derivatives_of(influence, matrix)[:slopes]).sum(axis=0)
            dense = np.square(matrix.all_dense() if matrix.is_slight else matrix.dense()) @ squares
            return np.append(dense, squares @ matrix.sparse().power(2)) if len(dense) < matrix.terms else dense

        return (self.squares <= _CANCELLED * influence.objective.design.reduce(by_row)) | (self.bearing <= 1)
