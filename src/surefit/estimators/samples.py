"""X, y and the weights in parts: one for an array in memory, and many for a mapped or a Dask array."""

import mmap
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from math import ceil
from operator import attrgetter
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils.validation import validate_data

from surefit.arrays import Array, Floats, Integers
from surefit.core.block import Block, gather
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.estimators.arguments import (
    as_our_errors,
    check_by_row,
    check_features,
    check_matrix,
    check_target,
    check_weights,
    is_frame,
    numeric_columns,
)
from surefit.fitting.setup.options import Options
from surefit.records import record
from surefit.response import Response
from surefit.terms.features import MatrixFeatures


@record
class Sample:
    X: Any
    y: Array
    weights: Floats | None
    offset: Floats | None = None
    classes: Array | None = None  # if `y` numbers them
    trials: Floats | None = None  # if `y` is a share of so many, which are then the weights too

    @property
    def response(self) -> Response:
        return Response(self.y, self.weights, self.offset, trials=self.trials)

    def take(self, rows: Any) -> "Sample":
        taken = self.response.take(rows)
        return Sample(self.X[rows], taken.target, taken.weights, taken.offset, self.classes, taken.trials)


@record
class Samples:
    parts: Source[Sample]  # none is empty
    heights: list[int]
    weighted: bool

    def map(self, convert: Callable[[Sample], Sample]) -> "Samples":
        return Samples(self.parts.kept(convert), self.heights, self.weighted)

    def with_mean_weight_one(self) -> "Samples":
        weights = self.parts.map(attrgetter("weights"))
        total, rows = weights.reduce(lambda each: (float(each.sum()), np.count_nonzero(each)))
        scaled = self.parts.map(lambda each: replace(each, weights=np.multiply(each.weights, rows / total)))  # type: ignore[arg-type]
        return replace(self, parts=scaled)

    def all_weights(self, test: Callable[[Floats], Any]) -> bool:
        """Whether those of every part pass, if there are any."""
        return not self.weighted or all(self.parts.each(lambda each: each.weights is None or bool(test(each.weights))))


def is_dask(X: Any) -> bool:
    return type(X) is not np.ndarray and "dask" in sys.modules and sys.modules["dask"].is_dask_collection(X)


def samples_of(estimator: Any, X: Any, y: Any, weights: Any, offset: Any) -> Samples:
    """Return the checked arguments of `fit`."""
    if not is_dask(X):
        X = check_features(estimator, X, reset=True)
        y = check_target(y, X, type(estimator).__name__)
        whole = Sample(X, y, check_weights(weights, len(y)), check_by_row(offset, len(y), "offset"))
        return Samples(Source.of([whole]), [len(y)], weights is not None)
    from dask import delayed

    from surefit.core.sources.connection import partitions

    X, name = by_rows(estimator, X, reset=True), type(estimator).__name__
    if y is None:
        check_target(y, X, name)

    def checked(arrays: Any) -> Sample:
        X, y, weights, offset = arrays
        if issparse(X):
            raise DataError("The chunks of a Dask array must be dense. Pass one SciPy matrix, or make them dense.")
        with as_our_errors():
            return Sample(
                check_matrix(X),
                check_target(y, X, name),
                check_weights(weights, len(X)),
                check_by_row(offset, len(X), "offset"),
            )

    filled = np.flatnonzero(X.chunks[0])
    if not len(filled):
        raise DataError("There are no rows to fit.")
    blocks = [
        X.to_delayed().ravel(),
        _beside(X, y, "y"),
        _beside(X, weights, "sample_weight"),
        _beside(X, offset, "offset"),
    ]
    parts = partitions([delayed(tuple)([each[index] for each in blocks]) for index in filled])
    return Samples(parts, list(filter(None, X.chunks[0])), weights is not None).map(checked)


def _as_array(values: Any) -> Any:
    """A Dask array whose chunks have known lengths."""
    if not hasattr(values, "to_dask_array"):
        return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values
    return values.to_dask_array(lengths=True)


def by_rows(estimator: Any, X: Any, reset: bool) -> Any:
    """A Dask array, or a frame of numbers, as an array whose chunks hold whole rows."""
    if hasattr(X, "columns") and not all(dtype.kind in "fiub" for dtype in X.dtypes):
        raise DataError("An estimator takes a Dask frame only if it holds numbers. Use surefit.fit for any other.")
    array = _as_array(X)
    if array.ndim != 2:
        raise DataError(f"X must have 2 dimensions, rows and columns, and has {array.ndim}.")
    validate_data(estimator, X._meta if hasattr(X, "columns") else array, reset=reset, skip_check_array=True)
    return array.rechunk({1: -1})


def _beside(X: Any, values: Any, name: str) -> Any:
    """For each chunk of X, the values of its rows."""
    if values is None or np.isscalar(values):
        return [values] * X.numblocks[0]
    values = _as_array(values) if is_dask(values) else np.asarray(values)
    if values.shape[:1] != X.shape[:1]:
        raise DataError(f"{name} has the shape {values.shape}, but there are {X.shape[0]:,} rows.")
    if is_dask(values):
        return values.rechunk((X.chunks[0], *[-1] * (values.ndim - 1))).to_delayed().ravel()
    return [values[start:stop] for start, stop in pairwise(accumulate(X.chunks[0], initial=0))]


def streamed_if_mapped(samples: Samples) -> Samples:
    """Whatever is derived from a large memory-mapped array is then kept on disk too."""
    whole = None if samples.parts.streamed else samples.parts.first
    if whole is None or not _is_mapped(whole.X):
        return samples
    from surefit.core.sources.memory import part_bytes, streamed_from
    from surefit.core.sources.spill import SpilledSource

    if whole.X.nbytes <= streamed_from():
        return samples
    step = ceil(len(whole.X) * part_bytes() / (8 * whole.X.size))
    parts = [whole.take(slice(start, start + step)) for start in range(0, len(whole.X), step)]
    return Samples(SpilledSource.of(parts), [len(part.y) for part in parts], samples.weighted)


def _is_mapped(array: Any) -> bool:
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(array, mmap.mmap)


def by_block(estimator: Any, X: Any, offset: Any, compute: Callable[[Any, Any], Array]) -> Any:
    """Return a lazy Dask array of what `compute` gives for each chunk of X and its offsets."""
    from dask import delayed
    from dask.array import concatenate, from_delayed

    array = by_rows(estimator, X, reset=False)
    like = compute(np.zeros((1, array.shape[1])), None if offset is None else 0.0)[:0]

    def of_block(block: Array, offset: Any) -> Array:
        return compute(check_matrix(block), offset) if len(block) else like

    chunks = zip(array.to_delayed().ravel(), _beside(array, offset, "offset"), array.chunks[0], strict=True)
    task = delayed(of_block)
    return concatenate(
        [from_delayed(task(block, own), (rows, *like.shape[1:]), meta=like) for block, own, rows in chunks]
    )


def matrix_features(
    samples: Samples, width: int, names: Sequence[str] | None, options: Options
) -> MatrixFeatures | None:
    """Return the matrix that is fitted, without the rows of no weight, or None for a frame of more than numbers."""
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
