"""Ridge regression in memory, where one eigendecomposition serves every penalty."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from surefit.arrays import Floats, Integers
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective

_ROUNDING = 1e-13  # a smaller share of the largest eigenvalue is rounding error
_RESOLVED = 1e-9  # Where s + 1 is a smaller share of the sum of all squares, rounding has left it under seven digits.


class SpectralRidge:
    """The exact leave-one-out errors of least squares under any multiple λ of an objective's penalty.

    Let Z be the rows times the roots of their weights, with each term divided by the root of its penalty, and let
    V·diag(s)·Vᵀ be Z·Zᵀ beside the intercept. The residuals are then V·diag(λ / (s + λ))·Vᵀ·y, and one minus the
    leverages is the diagonal of that same matrix. With fewer terms than rows, V comes from Zᵀ·Z and lacks the
    directions whose s is 0, which no penalty changes.

    Where those products cannot resolve the least s beside the objective's penalty, as when one column is a Unix time,
    V and s come from the singular values of Z.
    """

    def __init__(self, objective: Objective) -> None:
        slopes = objective.terms[objective.has_intercept :]
        lengths = np.sqrt(objective.penalty[slopes])

        blocks = objective.design.reduce(lambda matrix: [matrix])
        weights = np.concatenate([each.response.prior_weights for each in blocks])
        self._roots, self._level = np.sqrt(weights), np.sqrt(weights / weights.sum()) * objective.has_intercept
        # Householder's reflection turns the intercept into the first axis, which is then left out.
        mirror, first = _mirror(self._level), int(objective.has_intercept)
        if wide := len(slopes) + first >= len(weights):
            products = _products(*_scaled(blocks, slopes, lengths)) * np.outer(self._roots, self._roots)
            squares, vectors = np.linalg.eigh(_reflected(_reflected(products, mirror).T, mirror)[first:, first:])
        else:
            columns = np.hstack([each.all_dense()[slopes] for each in blocks])
            rows = _reflected((columns * self._roots / lengths[:, None]).T, mirror)[first:]
            squares, vectors = np.linalg.eigh(products := rows.T @ rows)
        if squares.min(initial=np.inf) + 1 < _RESOLVED * products.trace():
            columns = _condensed(*_scaled(blocks, slopes, lengths))
            squares, vectors = _by_jacobi(_reflected(columns * self._roots[:, None], mirror)[first:])
        elif not wide:
            kept = squares > _ROUNDING * squares.max(initial=0)
            squares, vectors = squares[kept], rows @ (vectors[:, kept] / np.sqrt(squares[kept]))
        self._squares, self._whole = np.maximum(squares, 0), len(squares) == len(vectors)
        self._vectors = _reflected(np.pad(vectors, ((first, 0), (0, 0))), mirror)
        self._shares = self._vectors**2
        self._slack = 0.0 if self._whole else np.maximum(1 - self._level**2 - self._shares.sum(axis=1), 0)

    def _split(self, targets: Floats) -> tuple[Floats, Floats | float]:
        """Return the weighted targets' parts along V, and what no penalty changes of their residuals."""
        along = targets @ self._vectors
        if self._whole:
            return along, 0.0
        return along, targets - (targets @ self._level)[..., None] * self._level - along @ self._vectors.T

    def errors(self, multiples: Floats, targets: Floats) -> Floats:
        """Return the (multiples, targets, rows) errors when each row is wholly left out, for any targets."""
        along, fixed = self._split(targets * self._roots)
        shrinkage = multiples[:, None] / (self._squares + multiples[:, None])
        errors = fixed + (shrinkage[:, None] * along) @ self._vectors.T
        return errors / ((self._slack + shrinkage @ self._shares.T) * self._roots)[:, None]


def _scaled(blocks: list[Matrix], slopes: Integers, lengths: Floats) -> tuple[Floats, Any]:
    """Return the dense columns of Z before weighting, and its sparse ones if there are any."""
    factors = np.zeros(blocks[0].terms)
    factors[slopes] = 1 / lengths
    dense = np.hstack([each.dense() for each in blocks]).T * factors[: blocks[0].split]
    if not blocks[0].block.sparse:
        return dense, None
    from scipy.sparse import vstack

    return dense, vstack([each.sparse() for each in blocks]).multiply(factors[blocks[0].split :]).tocsr()


def _products(dense: Floats, sparse: Any) -> Floats:
    return dense @ dense.T + (0 if sparse is None else (sparse @ sparse.T).toarray())


def _condensed(dense: Floats, sparse: Any) -> Floats:
    """Return dense columns with the same products. As many of the longest sparse ones as there are rows stay apart."""
    if sparse is None:
        return dense
    longest, rest = np.split(np.argsort(-np.ravel(sparse.power(2).sum(axis=0))), [len(dense)])
    return np.hstack([dense, sparse[:, longest].toarray(), root(_products(dense[:, :0], sparse[:, rest]))])


def root(products: Floats) -> Floats:
    """Return an L with L·Lᵀ equal to them, whose columns are as many as their rank, whatever each one's unit."""
    lengths = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    triangle, pivots, rank, _ = lapack.dpstrf(products / lengths / lengths[:, None], lower=True)
    return np.tril(triangle[:, :rank])[np.argsort(pivots)] * lengths[:, None]


def _by_jacobi(columns: Floats) -> tuple[Floats, Floats]:
    """Return the squared singular values and the left vectors, to digits that no row's or column's scale can spoil."""
    tall = columns.shape[0] >= columns.shape[1]
    values, left, right, (above, below, *_), *_ = lapack.dgejsv(columns if tall else columns.T, joba=2)
    return (values * above / below) ** 2, left if tall else right


def _mirror(unit: Floats) -> Floats:
    """Return the v for which I − v·vᵀ swaps a positive unit vector with minus the first axis."""
    return (unit + (np.arange(len(unit)) == 0)) / np.sqrt(1 + unit[0]) * unit.any()


def _reflected(columns: Floats, mirror: Floats) -> Floats:
    return columns - np.outer(mirror, mirror @ columns)
