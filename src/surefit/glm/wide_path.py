"""A long ladder of lassos on dense columns that far outnumber the rows.

The Gram matrix of a working set only ever grows, and one product checks the other terms under several penalties at
once.
"""

import numpy as np

from surefit.arrays import Array, Floats
from surefit.solvers.lasso import quadratic_lassos

_RUNGS = 8  # that are checked together
_NEAR = 0.9  # of the last one's penalty. A term with a steeper gradient joins the working set with any that must.
_FEWEST_ADDED = 50  # terms that may join in a round, which otherwise adds half of the working set


def wide_path(
    X: Array, y: Floats, weights: Floats, l1: Floats, l2: Floats, intercept: bool, positive: bool, tolerance: float
) -> Floats:
    """Return (penalties, terms) coefficients, as `lasso_path` does from sums of products."""
    shares = weights / weights.sum()
    means, level, roots = shares @ X * intercept, shares @ y * intercept, np.sqrt(shares)
    columns, target = np.subtract(X.T, means[:, None], order="C"), (y - level) * roots
    columns *= roots
    cross, slopes = columns @ target, np.zeros((len(l1), X.shape[1]))
    working, gram, chosen, gradients = np.zeros(0, np.intp), np.zeros((0, 0)), columns[:0], cross[None]
    goal, done = tolerance**2 * float(target @ target), 0
    while done < len(l1):
        rungs = slice(done, done + _RUNGS)
        steepness = (gradients if positive else np.abs(gradients)).max(axis=0)
        near = np.flatnonzero(steepness > _NEAR * l1[done])
        added = near[np.argsort(-steepness[near])[: max(len(working) // 2, _FEWEST_ADDED)]]
        working, chosen = np.append(working, added), np.vstack([chosen, columns[added]])
        border, gram = columns[added] @ chosen.T, np.pad(gram, (0, len(added)))
        gram[len(working) - len(added) :], gram[:, len(working) - len(added) :] = border, border.T
        start = slopes[done if slopes[done].any() else max(done - 1, 0), working]
        lassos, ridges = (np.outer(each[rungs], np.ones(len(working))) for each in (l1, l2))
        slopes[rungs, working] = quadratic_lassos(gram, cross[working], lassos, ridges, positive, start, goal)
        gradients = (target - slopes[rungs, working] @ chosen) @ columns.T
        gradients[:, working] = 0
        steepest = (gradients if positive else np.abs(gradients)).max(axis=1)
        done += int(np.cumprod(steepest <= l1[rungs] * (1 + 1e-9)).sum())
    return np.column_stack([level - slopes @ means, slopes])
