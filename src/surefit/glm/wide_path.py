"""A long ladder of lassos on dense columns that far outnumber the rows.

The Gram matrix of a working set only ever grows, and one product checks the other terms under several penalties at
once.
"""

import numpy as np

from surefit.arrays import Array, Floats
from surefit.solvers.quadratic_lasso import Pull, quadratic_lasso

_RUNGS = 8  # that are checked together
_NEAR = 0.9  # of the last one's penalty. A term that is pulled harder joins the working set with any that must.
_FEWEST_ADDED = 50  # terms that may join in a round, which otherwise adds half of the working set


def wide_path(X: Array, y: Floats, weights: Floats, l1: Floats, l2: Floats, intercept: bool, positive: bool) -> Floats:
    """Return (penalties, terms) coefficients. The penalties fall, and are for a weight of 1 in all."""
    shares = weights / weights.sum()
    means, level, roots = shares @ X * intercept, shares @ y * intercept, np.sqrt(shares)
    columns, target = np.subtract(X.T, means[:, None], order="C"), (y - level) * roots
    columns *= roots
    cross, slopes = columns @ target, np.zeros((len(l1), X.shape[1]))
    working, gram, chosen, pulls = np.zeros(0, np.intp), np.zeros((0, 0)), columns[:0], cross[None]
    against, done = Pull(l1, positive).against, 0
    while done < len(l1):
        rungs = range(done, min(done + _RUNGS, len(l1)))
        strain = against(-pulls).max(axis=0)
        strain[working] = 0
        near = np.flatnonzero(strain > _NEAR * l1[done])
        added = near[np.argsort(-strain[near])[: max(len(working) // 2, _FEWEST_ADDED)]]
        working, chosen = np.append(working, added), np.vstack([chosen, columns[added]])
        border, gram = columns[added] @ chosen.T, np.pad(gram, (0, len(added)))
        gram[len(working) - len(added) :], gram[:, len(working) - len(added) :] = border, border.T
        squares = gram.diagonal().copy()
        for rung in rungs:
            start = slopes[rung if slopes[rung].any() else max(rung - 1, 0), working]
            np.fill_diagonal(gram, squares + l2[rung])
            pull = Pull(np.full(len(working), max(l1[rung], 1e-300)), positive)
            slopes[rung, working] = quadratic_lasso(gram, gram @ start - cross[working], pull, start)
        np.fill_diagonal(gram, squares)
        pulls = (target - slopes[rungs][:, working] @ chosen) @ columns.T
        pulls[:, working] = 0
        done += int(np.cumprod(against(-pulls).max(axis=1) <= l1[rungs] * (1 + 1e-9)).sum())
    return np.column_stack([level - slopes @ means, slopes])
