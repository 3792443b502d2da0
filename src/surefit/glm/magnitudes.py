"""The columns that `scale="auto"` divides by their largest magnitude: those of 0 and 1, and those mostly of zeros.

Dividing a rare word or level by its small standard deviation would inflate it, and so all but free it of the penalty.
"""

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.block import Block
from surefit.core.summary import Summary

_CELLS = 100_000  # at a time, which stay in cache while they are counted
# The largest of k values falls short of a new one t times with a chance of about t⁻ᵏ, which is large for so few.
_FEW_FILLED = 5
# Columns are taken to share a unit if there are so many, and nine in ten are under so many times their median.
_MANY_ALIKE, _ALIKE = 20, 10.0
_STRAY = 10.0  # times below that median, which shows that their values can come near 0


def sparse_magnitudes(summary: Summary, wanted: Mask) -> Floats:
    """By term, in working units: the largest magnitude of each `wanted` term of that kind, and 0 for any other."""
    design, moments = summary.design, summary.moments
    split = 1 + design.shape.dense
    # The moments rule most columns out. With a share s that is not zero, mean² ≤ s·(variance + mean²).
    mean, variance = (moments.mean + design.offsets) / design.factors, moments.variance / design.factors**2
    may_be_flags = np.abs(variance - mean * (1 - mean)) <= 1e-6 * variance
    may_be_sparse = mean**2 <= variance * (1 + 1e-6)
    if moments.weight == design.shape.rows:
        may_be_sparse[1:split] &= ~summary.pilot.values.all(axis=1)
    suspects = wanted & ~summary.constant & (may_be_flags | may_be_sparse)
    if design.rows.origin is not None:
        suspects[split:] &= design.rows.origin == 0
    dense, sparse = np.flatnonzero(suspects[1:split]), suspects[split:].any()
    if not len(dense) and not sparse:
        return np.zeros(design.shape.terms)

    def summarise(block: Block) -> tuple[Floats, Floats]:
        """The weight of the cells that are not 0 and of those that are 1, and the largest magnitude."""
        weights = block.response.prior_weights
        totals, largest = np.zeros((2, len(suspects))), np.zeros(len(suspects))
        for start in range(0, block.rows if len(dense) else 0, step := _CELLS // split + 1):
            values = block.dense.between(start, min(start + step, block.rows)).read()[:, dense]
            values = values if weights.all() else values * (weights[start : start + step, None] > 0)
            totals[:, 1 + dense] += [weights[start : start + step] @ each for each in (values != 0, values == 1)]
            largest[1 + dense] = np.maximum(largest[1 + dense], np.abs(values, dtype=np.float64).max(axis=0))
        if block.sparse and sparse:
            stored = block.sparse.csr()
            by_cell = weights.repeat(np.diff(stored.indptr))
            for total, cells in zip(totals, (stored.data != 0, stored.data == 1), strict=True):
                total[split:] = np.bincount(stored.indices, by_cell * cells, block.sparse.width)
            np.maximum.at(largest[split:], stored.indices, np.abs(stored.data) * (by_cell > 0))
        return totals, largest

    (filled, ones), largest = design.rows.blocks.reduce(summarise, lambda a, b: (a[0] + b[0], np.maximum(a[1], b[1])))
    mostly_zeros = 2 * filled < moments.weight * (1 - 1e-9)
    amounts = suspects & mostly_zeros & (filled != ones)
    if amounts.sum() >= _MANY_ALIKE:
        largest[amounts] = _pooled(largest[amounts], filled[amounts] * max(design.shape.rows / moments.weight, 1))
    return np.where(suspects & (mostly_zeros | (may_be_flags & (filled == ones))), largest * design.factors, 0.0)


def _pooled(largest: Floats, filled: Floats) -> Floats:
    """Return the magnitudes of mostly zero columns, where those of the few `filled` cells cannot be trusted.

    A column whose only value happens to be tiny would get a huge slope, and an ordinary value in a new row would then
    get an absurd prediction. Among many columns of one unit, it is given at least their typical magnitude.
    """
    typical, high = np.quantile(largest, [0.5, 0.9])
    thin = filled <= _FEW_FILLED
    if high > _ALIKE * typical or not (_STRAY * largest[thin] < typical).any():
        return largest
    return np.where(thin, np.maximum(largest, typical), largest)
