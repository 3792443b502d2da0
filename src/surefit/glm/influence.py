"""A fit's covariance, as a root R with covariance R·Rᵀ; each row's leverage (hat value); and leaving one out."""

from collections.abc import Sequence
from itertools import combinations, combinations_with_replacement

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.factor import Factor
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.records import cached_property, record

_ROOT_COLUMNS = 128  # at a time, which bounds the memory of X·R
_CELLS = 4_000_000  # at a time, of the rows' own matrices of outputs × outputs
_SURPRISE = 10.0  # a loss this far above its quadratic model shows that the model does not hold
_MOST_LEVERAGE = 0.9  # Past it, one Newton step no longer stands for a refit, unless the loss is quadratic.
_DELICATE = 1e7  # Past this condition number, squaring the root leaves under nine digits.
_BY_SERIES = 0.005  # Below this leverage, three terms of a binomial series leave seven digits.
FEW_UNSOUND = 0.01  # of the rows. A few of high leverage, such as a level's only one, barely move the total.
PINNED = 1e-7  # a row whose leverage is within this of 1 has a coefficient to itself


@record
class Spread:
    """The covariance of the scores of any row, from the root of the coefficients' covariance."""

    root: Floats  # (outputs, terms, rank)
    delicate: bool = True  # whether R·Rᵀ would lose too many digits

    @cached_property
    def _products(self) -> dict[tuple[int, int], Floats]:
        pairs = combinations_with_replacement(range(len(self.root)), 2)
        products = {(a, b): self.root[a] @ self.root[b].T for a, b in pairs}
        return {pair: (product + product.T) / 2 for pair, product in products.items()}

    def of(self, matrix: Matrix) -> Floats:
        """Return that of a block's rows, as (rows, outputs, outputs). It is not to be written to."""
        if len(self.root) > 1:
            return self._of(matrix)
        if (found := matrix.latest.get("spread")) is None or found[0] is not self:
            found = matrix.latest["spread"] = self, self._of(matrix)
            found[1].flags.writeable = False
        return found[1]

    def _of(self, matrix: Matrix) -> Floats:
        outputs, _, rank = self.root.shape
        result = np.zeros((matrix.block.rows, outputs, outputs))
        if self.delicate:
            for first in range(0, rank, _ROOT_COLUMNS):
                scores = [matrix.times(own[:, first : first + _ROOT_COLUMNS].T) for own in self.root]
                for a, b in combinations_with_replacement(range(outputs), 2):
                    result[:, a, b] += np.einsum("ij,ij->j", scores[a], scores[b])
        else:
            for (a, b), forms in zip(self._products, matrix.quadratic(self._products.values()), strict=True):
                result[:, a, b] = forms
        for a, b in combinations(range(outputs), 2):
            result[:, b, a] = result[:, a, b]
        return result


@record
class LeftOut:
    """What one Newton step without a row does to that row. For least squares the step is exact."""

    eta: Floats  # (outputs, rows), at the fit
    moved: Floats  # the same after the step: η + Q·(I − W·Q)⁻¹·d, for the derivative d and Q = x·H⁻¹·xᵀ
    derivatives: Floats  # (free outputs, rows): (I − W·Q)⁻¹·d, which HC3 squares
    leverage: Floats  # W·Q, or its largest eigenvalue where that matters
    losses: Floats  # unweighted, after the step
    slopes: Floats  # (outputs, rows): their derivative there
    unsound: Mask  # where the step does not stand for a refit

    @staticmethod
    def together(parts: Sequence["LeftOut"]) -> "LeftOut":
        """Return those of several models of the same rows as one, with the outputs of each in turn."""
        eta, moved, derivatives, leverage, losses, slopes, unsound = (
            np.vstack(each) for each in zip(*(vars(part).values() for part in parts), strict=True)
        )
        return LeftOut(eta, moved, derivatives, leverage.max(axis=0), losses.sum(axis=0), slopes, unsound.max(axis=0))


@record
class Influence:
    """A fit's inverse Hessian, and what leaving a row out would do to that row."""

    objective: Objective
    theta: Floats
    factor: Factor
    counted: bool  # whether a weight stands for repeated rows, of which one is left out

    @cached_property
    def root(self) -> Floats:
        return self.factor.root[:, ~self.factor.dropped] if self.factor.dropped.any() else self.factor.root

    @cached_property
    def coefficients(self) -> Floats:
        return self.objective.coefficients(self.theta)

    @cached_property
    def rows(self) -> float:
        """The number of observations."""
        summary = self.objective.summary
        return summary.moments.weight / summary.trials if self.counted else summary.design.shape.rows

    @cached_property
    def df(self) -> float:
        """The effective number of coefficients: the trace of the hat matrix."""
        shrunk = float(self.objective.ridge @ np.einsum("ij,ij->i", self.root, self.root))
        return self.root.shape[1] - shrunk + self.objective.design.rows.absorbed

    @cached_property
    def spread(self) -> Spread:
        delicate = self.factor.amplification > _DELICATE or not self.objective.design.shape.large
        return Spread(self.objective.by_term(self.root), delicate)

    def loss_left_out(self) -> tuple[float, int]:
        """Return the sum of the rows' losses when each is left out, and for how many rows that is unsound."""

        def summarise(matrix: Matrix) -> tuple[float, int]:
            left_out = self.without_each(matrix)
            return matrix.response.total(left_out.losses), int(left_out.unsound.sum())

        return self.objective.design.reduce(summarise)

    def without_each(self, matrix: Matrix, halfway: bool = False) -> LeftOut:
        """With several outputs and `halfway`, the `derivatives` are (I − W·Q)^(−½)·d, which HC2 squares."""
        rows = max(_CELLS // len(self.objective.family.basis) ** 2, 1)
        pieces = [self._without_each(piece, halfway) for piece in matrix.pieces(rows)]
        fields = zip(*(vars(piece).values() for piece in pieces), strict=True)
        return pieces[0] if len(pieces) == 1 else LeftOut(*(np.concatenate(each, axis=-1) for each in fields))

    def _without_each(self, matrix: Matrix, halfway: bool) -> LeftOut:
        family, eta, target = self.objective.family, matrix.linear_predictor(self.coefficients), matrix.response.target
        spread = self.spread.of(matrix)
        if matrix.block.absorbed is not None:
            spread = spread + matrix.block.absorbed[:, 1, None, None]
        if matrix.response.weights is not None:
            spread = spread * matrix.response.one_copy(self.counted)[:, None, None]
        before, derivatives = family.losses(eta, target)
        weights = np.array(list(family.information(eta) if self.objective.expected else family.curvature(eta, target)))
        if len(eta) == 1:
            leverage = weights[0] * spread[:, 0, 0]
            derivatives = derivatives / np.maximum(1 - leverage, PINNED)
            moved, bound = eta + spread[:, 0, 0] * derivatives, None
        else:
            curvature, derivatives = family.combined(weights), family.basis.T @ derivatives
            hat = curvature @ spread
            leverage = np.einsum("iaa->i", hat)
            # The trace only bounds the largest eigenvalue, which is the one that can make the step unsound.
            if (high := leverage > _MOST_LEVERAGE).any():
                leverage[high] = np.linalg.eigvals(hat[high]).real.max(axis=1)
                hat[leverage > 1 - PINNED] *= 1 - PINNED
            solved = np.linalg.solve(np.eye(len(derivatives)) - hat, derivatives.T[:, :, None])
            moves = (spread @ solved)[:, :, 0]
            # A class that is all but impossible has no curvature to hold the step back, which may then make it certain.
            pull = derivatives + np.einsum("iab,ib->ai", curvature, moves) / 2
            bound = before + np.einsum("ia,ai->i", moves, pull) + _SURPRISE
            solved = _by_inverse_root(hat, derivatives.T[:, :, None]) if halfway else solved
            moved, derivatives = eta + family.basis @ moves.T, np.asarray(solved[:, :, 0].T, np.float64)
        losses, slopes = family.losses(moved, target)
        if bound is not None:
            leverage[~(losses <= bound)] = 1
        unsound = leverage > (1 - PINNED if family.quadratic else _MOST_LEVERAGE)
        return LeftOut(eta, moved, derivatives, leverage, losses, slopes, unsound)


def _by_inverse_root(hats: Floats, vectors: Floats) -> Floats:
    """Return (I − H)^(−½)·v for each row's matrix H and column v."""
    found = vectors + hats @ (vectors / 2 + hats @ vectors * 3 / 8)
    large = np.einsum("iaa->i", hats) > _BY_SERIES
    values, bases = np.linalg.eig(hats[large])
    roots = np.sqrt(np.maximum(1 - values.real, PINNED))[:, :, None]
    found[large] = (bases @ (np.linalg.pinv(bases) @ vectors[large] / roots)).real
    return found


@record
class Conditional(Influence):
    """That of a conditional likelihood, on rows that have its scores, with its own deviances."""

    deviance: float
    null_deviance: float
