"""Ridge regression in memory, where one eigendecomposition serves every penalty."""

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.glm.influence import PINNED

_ROUNDING = 1e-13  # a smaller share of the largest eigenvalue is rounding error


class SpectralRidge:
    """The exact leave-one-out loss of least squares under any multiple λ of an objective's penalty.

    Let Z be the rows times the roots of their weights, with each term divided by the root of its penalty, and let
    V·diag(s)·Vᵀ be Z·Zᵀ beside the intercept. The residuals are then V·diag(λ / (s + λ))·Vᵀ·y, and one minus the
    leverages is the diagonal of that same matrix. With fewer terms than rows, V comes from Zᵀ·Z and lacks the
    directions whose s is 0, which no penalty changes.
    """

    def __init__(self, objective: Objective, counted: bool) -> None:
        """If weights are `counted`, they stand for repeated rows, of which one is left out."""
        slopes = objective.terms[objective.has_intercept :]
        lengths = np.sqrt(objective.penalty[slopes])

        blocks = objective.design.reduce(lambda matrix: [matrix])
        weights = np.concatenate([each.response.prior_weights for each in blocks])
        target = np.sqrt(weights) * np.concatenate([each.block.less_offset for each in blocks])
        self._roots, self._level = np.sqrt(weights), np.sqrt(weights / weights.sum()) * objective.has_intercept
        self._slack: Floats | float = 0.0
        self._whole = len(slopes) + 1 >= len(weights)
        if self._whole:
            products = _products(blocks, slopes, lengths) * np.outer(self._roots, self._roots)
            # Householder's reflection turns the intercept into the first axis, which is then left out.
            mirror, first = _mirror(self._level), int(objective.has_intercept)
            products = _reflected(_reflected(products, mirror).T, mirror)
            squares, vectors = np.linalg.eigh(products[first:, first:])
            self._squares = np.maximum(squares, 0)
            self._vectors = _reflected(np.pad(vectors, ((first, 0), (0, 0))), mirror)
        else:
            columns, level = np.hstack([each.all_dense()[slopes] for each in blocks]), self._level
            rows = (columns * self._roots / lengths[:, None]).T
            rows -= np.outer(level, level @ rows)
            squares, vectors = np.linalg.eigh(rows.T @ rows)
            kept = squares > _ROUNDING * squares.max(initial=0)
            self._squares, self._vectors = squares[kept], rows @ (vectors[:, kept] / np.sqrt(squares[kept]))
            self._slack = np.maximum(1 - level**2 - np.einsum("ij,ij->i", self._vectors, self._vectors), 0)
        (self._target, self._errors), self._shares = self._split(target), self._vectors**2
        self._left_out = np.minimum(1 / weights, 1) if counted else np.ones(len(weights))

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

    def leave_one_out(self, multiple: float) -> tuple[float, float, int]:
        """The sum of the rows' losses, the share of the freedom that is used, and the rows with a leverage of 1."""
        shrinkage = multiple / (self._squares + multiple)
        slack = 1 - self._left_out + self._left_out * (self._slack + self._shares @ shrinkage)
        errors = (self._errors + self._vectors @ (shrinkage * self._target)) / slack
        return float(errors @ errors) / 2, 1 - float(shrinkage.mean()), int((slack < PINNED).sum())


def _products(blocks: list[Matrix], slopes: Integers, lengths: Floats) -> Floats:
    """Return Z·Zᵀ before weighting. Sparse terms stay sparse."""
    factors = np.zeros(blocks[0].terms)
    factors[slopes] = 1 / lengths
    dense = np.hstack([each.dense() for each in blocks]) * factors[: blocks[0].split, None]
    if not blocks[0].block.sparse:
        return dense.T @ dense
    from scipy.sparse import vstack

    sparse = vstack([each.sparse() for each in blocks]).multiply(factors[blocks[0].split :]).tocsr()
    return dense.T @ dense + (sparse @ sparse.T).toarray()


def _mirror(unit: Floats) -> Floats:
    """Return the v for which I − v·vᵀ swaps a positive unit vector with minus the first axis."""
    return (unit + (np.arange(len(unit)) == 0)) / np.sqrt(1 + unit[0]) * unit.any()


def _reflected(columns: Floats, mirror: Floats) -> Floats:
    return columns - np.outer(mirror, mirror @ columns)
