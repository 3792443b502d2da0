"""Sums of the rows' values within each cluster, or each period of a series, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers
from surefit.core.design import Design
from surefit.core.matrix import Matrix
from surefit.glm.influence import Influence

MOST_SUMS = 10_000_000  # held at once, which is 80 MB. More groups than that allows are taken in several passes.
_FEW_COLUMNS = 6  # are summed one by one sooner than a sparse matrix is built
_SCATTERED = 8  # With more groups than this for each of its rows, a block hands over only those that it has.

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
        if len(span) <= _SCATTERED * len(groups):
            return [(slice(None), of_block(matrix, partial(_Gather, groups, len(span))))]
        present, places = np.unique(groups, return_inverse=True)
        return [(present, of_block(matrix, partial(_Gather, places, len(present))))]

    def totals(parts: list[tuple[Any, Floats]]) -> Floats:
        whole = parts.pop(0)[1] if isinstance(parts[0][0], slice) else np.zeros((len(span), *parts[0][1].shape[1:]))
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


@dataclass(frozen=True)
class GroupGradients:
    """What is needed of the gradients of each group's loss."""

    # (rows, rank), in the units in which H is the identity: a row for each group if they are in order, and otherwise
    # any rows with the same sum of squares and products.
    whitened: Floats
    squares: Floats  # by term, the sum of its slopes' squared gradients
    bearing: Integers  # by term, the groups in which those are not 0

    @staticmethod
    def of(influence: Influence, groups: int, in_order: bool, way: int = 0) -> "GroupGradients":
        objective, terms = influence.objective, influence.objective.design.shape.terms

        def of_block(matrix: Matrix, gather: Callable[[Floats], Any]) -> Floats:
            parts = [matrix.dense().T, *[matrix.sparse()] * bool(matrix.block.sparse)]
            if matrix.is_slight:
                parts = [matrix.all_dense().T]
            gathers = map(gather, derivatives_of(influence, matrix))
            return np.array([np.vstack([(each @ part).T for part in parts]) for each in gathers]).T

        whitened, squares, bearing = influence.root[:0], np.zeros(terms), np.zeros(terms, np.int64)
        for span in [range(groups)] if in_order else spans(groups, terms * objective.family.basis.shape[1]):
            gradients = group_sums(objective.design, span, of_block, way)
            slopes, more = gradients[:, :, : objective.outputs], (influence.root.T @ objective.flat(gradients.T)).T
            squares += np.einsum("gto,gto->t", slopes, slopes)
            bearing += np.count_nonzero(slopes.T.any(axis=0), axis=1)
            whitened = more if in_order else np.asarray(np.linalg.qr(np.hstack([whitened.T, more.T]).T, mode="r"))
        return GroupGradients(whitened, squares, bearing)
