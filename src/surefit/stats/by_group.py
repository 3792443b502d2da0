"""Sums of the rows' values within each cluster, or each period of a series, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers
from surefit.core.design import Design
from surefit.core.matrix import Matrix
from surefit.glm.influence import Influence

MOST_SUMS = 10_000_000  # held at once, which is 80 MB. More groups than that allows are taken in several passes.

# Gets a block, and a function that turns a weight for each row into a sparse matrix, whose product with the rows'
# values is their weighted sums by group.
OfBlock = Callable[[Matrix, Callable[[Floats], Any]], Floats]


def spans(groups: int, width: int) -> Iterator[range]:
    """Yield runs of groups whose sums, so many for each, can be held at once."""
    step = max(MOST_SUMS // width, 1)
    return (range(start, min(start + step, groups)) for start in range(0, groups, step))


def group_sums(design: Design, span: range, of_block: OfBlock, way: int = 0) -> Floats:
    """Return the (groups, …) sums of the groups in `span`, by one `way` of grouping the rows."""
    from scipy.sparse import csc_array

    def summarise(matrix: Matrix) -> list[tuple[Integers, Floats]]:
        groups = matrix.response.grouping(way)
        if not (within := (groups >= span.start) & (groups < span.stop)).any():
            return []
        if not within.all():
            matrix = type(matrix)(matrix.block.take(np.flatnonzero(within)), matrix.units)
        present, places = np.arange(len(span)), groups[within] - span.start
        if len(span) > len(places):
            present, places = np.unique(places, return_inverse=True)
        starts, shape = np.arange(len(places) + 1), (len(present), len(places))
        return [(present, of_block(matrix, lambda weights: csc_array((weights, places, starts), shape)))]

    def totals(parts: list[tuple[Integers, Floats]]) -> Floats:
        whole = np.zeros((len(span), *parts[0][1].shape[1:]))
        for present, sums in parts:
            whole[present] += sums
        return whole

    def merge(parts: list[Any], more: list[Any]) -> list[Any]:
        """Memory stays in step with the groups, however many blocks each is spread over."""
        parts += more
        crowded = sum(len(present) for present, _ in parts) > 2 * len(span)
        return [(np.arange(len(span)), totals(parts))] if crowded else parts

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
            sums = []
            for weighted in map(gather, derivatives_of(influence, matrix)):
                sparse: list[Array] = [(weighted @ matrix.sparse()).toarray()] if matrix.block.sparse else []
                sums.append(np.hstack([weighted @ matrix.dense().T, *sparse]))
            return np.stack(sums, axis=2)

        whitened, squares, bearing = influence.root[:0], np.zeros(terms), np.zeros(terms, np.int64)
        for span in [range(groups)] if in_order else spans(groups, terms * objective.family.basis.shape[1]):
            gradients = group_sums(objective.design, span, of_block, way)
            slopes, more = gradients[:, :, : objective.outputs], objective.flat(gradients.T).T @ influence.root
            squares += np.einsum("gto,gto->t", slopes, slopes)
            bearing += slopes.any(axis=2).sum(axis=0)
            whitened = more if in_order else np.asarray(np.linalg.qr(np.vstack([whitened, more]), mode="r"))
        return GroupGradients(whitened, squares, bearing)
