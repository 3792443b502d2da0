"""From an estimator's samples to the matrix that is fitted. A row of no weight is left out."""

from collections.abc import Sequence

import numpy as np

from surefit.arrays import Integers
from surefit.core.block import Block, gather
from surefit.core.sources.parts import Parts
from surefit.estimators.arguments import is_frame, numeric_columns
from surefit.estimators.samples import Samples
from surefit.fitting.setup.options import Options
from surefit.terms.features import MatrixFeatures


def matrix_features(
    samples: Samples, width: int, names: Sequence[str] | None, options: Options
) -> MatrixFeatures | None:
    """None for a frame that holds more than numbers."""
    weighty = samples.all_weights(np.all)
    if samples.parts.streamed:
        each = samples.parts.map(lambda sample: Block.of_matrix(sample.X, sample.response))
        blocks = Parts.of(each, samples.heights)
        return MatrixFeatures(blocks if weighty else _weighty(blocks, 1), width, 0, names, options.intercept)
    sample = samples.parts.first
    if (matrix := numeric_columns(sample.X) if is_frame(sample.X) else sample.X) is None:
        return None
    block = Block.of_matrix(matrix, sample.response)
    if not weighty and (block.sparse or not block.shape.tuned):
        block, weighty = block.take(_rows_with_weight(block)), True
    if block.sparse:
        return MatrixFeatures.of_sparse(block, names, options.intercept)
    blocks = Parts.whole(block) if weighty else _weighty(Parts.whole(block), block.shape.blocks)
    return MatrixFeatures(blocks, width, 0, names, options.intercept)


def _rows_with_weight(block: Block) -> Integers:
    assert block.response.weights is not None
    return np.flatnonzero(block.response.weights)


def _weighty(blocks: Parts[Block], count: int) -> Parts[Block]:
    """A large array is not copied: each of `count` blocks is gathered when it is needed."""
    cut = blocks.cut(count).source
    heights = cut.each(lambda block: len(_rows_with_weight(block)))
    return Parts.of(cut.map(lambda block: block.take(_rows_with_weight(block), gather)), heights, kept=False)
