"""From an estimator's samples to the features that are fitted. A row of no weight is left out."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from surefit.arrays import Integers, frozen
from surefit.core.block import Block, gather
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.estimators.arguments import as_our_errors, is_frame, number_classes, numeric_columns
from surefit.estimators.columns import typed_columns
from surefit.estimators.samples import Sample, Samples
from surefit.fitting.setup.columns import check_levels
from surefit.fitting.setup.levels import with_storable_levels
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.rows import check_classes_kept, gap_shares, left_out_notes
from surefit.notes import Note
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Effect, Variable
from surefit.terms.features import MatrixFeatures, TableFeatures
from surefit.terms.roles import in_their_roles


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


def without_gaps(
    samples: Samples, names: Sequence[str], options: Options, classes: bool
) -> tuple[Samples, list[Note], dict[str, float]]:
    """Give no weight to the rows of a frame that lack a feature. The target may be of `classes`."""
    (sample,) = samples.parts
    weights = sample.response.prior_weights
    gaps = {name: column.absent & (weights > 0) for name, column in typed_columns(sample.X, names).items()}
    incomplete = np.any(list(gaps.values()), axis=0)
    if not incomplete.any():
        return samples, [], {}
    left_out = {("features", name): int(rows.sum()) for name, rows in (gaps | {None: incomplete}).items()}
    weighty, weights = weights > 0, frozen(weights * ~incomplete)
    notes = left_out_notes(left_out, int(np.count_nonzero(weights)), options)
    if classes and options.missing is None:
        with as_our_errors():
            labels, numbers = number_classes(sample.y)
        check_classes_kept(labels.tolist(), np.bincount(numbers, weighty), np.bincount(numbers, weights), notes)
    complete = replace(samples, parts=Source.of([replace(sample, weights=weights)]), weighted=True)
    return complete, notes, gap_shares(left_out, int(np.count_nonzero(weights)))


def table_features(
    samples: Samples, names: Sequence[str], options: Options, counted: bool
) -> tuple[TableFeatures, tuple[Note, ...]]:
    def dataset(sample: Sample) -> Dataset:
        whole = Dataset(typed_columns(sample.X, names), sample.response)
        used = whole if sample.weights is None or sample.weights.all() else whole.take(np.flatnonzero(sample.weights))
        counts = used.response.weights if counted else None
        return replace(used, columns={name: with_storable_levels(each, counts) for name, each in used.columns.items()})

    data = Parts.of(samples.parts.map(dataset).keep())
    described = data.source.pick([0]).reduce(lambda part: [(each.type, each.notes) for each in part.columns.values()])
    types, notes = [type for type, _ in described], [note for _, own in described for note in own]
    check_levels(types)
    effects = in_their_roles([Effect.of(Variable(name)) for name in names], types)
    return TableFeatures(data, types, effects, options.intercept), tuple(notes)
