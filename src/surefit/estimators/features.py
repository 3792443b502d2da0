"""From an estimator's samples to the features that are fitted. A row of no weight is left out."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import issparse

from surefit.core.arrays import Integers
from surefit.core.block import Block
from surefit.core.parts import Parts
from surefit.core.source import Source
from surefit.errors import DataError
from surefit.estimators.arguments import is_frame, numeric_columns
from surefit.estimators.columns import typed_columns
from surefit.estimators.samples import Sample
from surefit.fitting.columns import in_their_roles
from surefit.fitting.options import Options
from surefit.notes import Note
from surefit.terms.dataset import Dataset, Outcome
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import MatrixFeatures, TableFeatures, matrix_block


def matrix_features(
    samples: Source[Sample], width: int, names: Sequence[str] | None, options: Options
) -> MatrixFeatures | None:
    """None for a frame that holds more than numbers."""
    if samples.streamed:
        if any(samples.each(lambda each: issparse(each.X))):
            raise DataError("The chunks of a Dask array must be dense. Pass one SciPy matrix, or make them dense.")
        blocks = Parts.of(samples.map(lambda each: matrix_block(each.X, Outcome(each.y, each.weights))))
        return MatrixFeatures(_weighty(blocks), width, 0, names, options.intercept)
    (sample,) = samples
    if (matrix := numeric_columns(sample.X) if is_frame(sample.X) else sample.X) is None:
        return None
    block = matrix_block(matrix, Outcome(sample.y, sample.weights))
    if block.weights is not None and not block.weights.all() and (block.sparse or not block.shape.large):
        block = block.take(np.flatnonzero(block.weights))
    if block.sparse:
        return MatrixFeatures.of_sparse(block, names, options.intercept)
    return MatrixFeatures(_weighty(Parts.whole(block), block.shape.blocks), width, 0, names, options.intercept)


def _weighty(blocks: Parts[Block], count: int = 1) -> Parts[Block]:
    """A large array is not copied: each of `count` blocks is gathered when it is needed."""
    if all(blocks.source.each(lambda block: block.weights is None or block.weights.all())):
        return blocks
    from surefit.core.tuned import gather

    def rows(block: Block) -> Integers:
        assert block.weights is not None
        return np.flatnonzero(block.weights)

    cut = blocks.cut(count).source
    heights = cut.each(lambda block: len(rows(block)))
    return Parts.of(cut.map(lambda block: block.take(rows(block), gather)), heights, kept=False)


def table_features(
    samples: Source[Sample], names: Sequence[str], options: Options
) -> tuple[TableFeatures, tuple[Note, ...]]:
    def dataset(sample: Sample) -> Dataset:
        whole = Dataset(typed_columns(sample.X, names), Outcome(sample.y, sample.weights))
        return whole if sample.weights is None or sample.weights.all() else whole.take(np.flatnonzero(sample.weights))

    data = Parts.of(samples.map(dataset).keep())
    types, notes = data.source.pick([0]).reduce(
        lambda part: (
            [each.type for each in part.columns.values()],
            [n for each in part.columns.values() for n in each.notes],
        )
    )
    effects = in_their_roles([Effect.of(Variable(name)) for name in names], types)
    return TableFeatures(data, types, effects, options.intercept), tuple(notes)
