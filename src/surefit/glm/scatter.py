"""Least squares from sums of products alone, so that a ladder of lassos on any fold reads no row."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats
from surefit.core.sources.source import Source
from surefit.glm.problem import Problem
from surefit.solvers.quadratic_lasso import Pull, quadratic_lasso
from surefit.solvers.splitting import FINEST, splitting

_CANCELLED = 1e-12  # A column that keeps less of its square in a fold is constant there.
_THREADED = 64  # terms, from which each fold is worth a thread of its own


@dataclass(frozen=True)
class Scatter:
    """Of some rows' columns and, as the last one, their target, in the units in which they were given."""

    weight: float
    means: Floats
    centred: Floats  # the weighted sums of products about the means
    noise: Floats | float = 0.0  # what rounding may have left in each square

    @staticmethod
    def of(problem: Problem) -> "Scatter":
        """The problem must have its normal equation."""
        design, normal = problem.design, problem.summary.normal
        assert normal is not None
        sums = np.block([[design.gram, normal.cross[:, None]], [normal.cross, normal.square]])
        factors, means = np.append(design.factors[1:], 1), sums[0, 1:] / sums[0, 0]
        centred = (sums[1:, 1:] - np.outer(sums[0, 1:], means)) / np.outer(factors, factors)
        noise = _CANCELLED * sums.diagonal()[1:] / factors**2
        return Scatter(sums[0, 0], (means + np.append(design.offsets[1:], normal.level)) / factors, centred, noise)

    def __sub__(self, part: "Scatter") -> "Scatter":
        weight = self.weight - part.weight
        gap = (self.means - part.means) * self.weight / weight
        between = np.outer(gap, gap * (weight * part.weight / self.weight))
        return Scatter(weight, part.means + gap, self.centred - part.centred - between, self.noise)

    def products(self, intercept: bool) -> Floats:
        """Return those about the means if there is an intercept, and else about 0."""
        products = self.centred if intercept else self.centred + np.outer(self.means, self.weight * self.means)
        varying = products.diagonal() > self.noise
        return products if varying.all() else products * np.outer(varying, varying)

    def mean_squared_errors(self, coefficients: Floats) -> Floats:
        """Return that of each (…, terms) intercept with its slopes."""
        less_target = np.column_stack([coefficients[:, 1:], -np.ones(len(coefficients))])
        spread = np.einsum("ij,ij->i", less_target @ self.centred, less_target) / self.weight
        return np.maximum(spread, 0) + (coefficients[:, 0] + less_target @ self.means) ** 2


def lasso_paths(
    folds: Sequence[Scatter], l1: Floats, l2: Floats, intercept: bool, positive: bool, tolerance: float
) -> Floats:
    """Return (folds, penalties, terms) coefficients. The penalties fall, and are for a weight of 1 in all.

    The `tolerance` is for slopes of standardised terms on a standardised target.
    """
    products = np.array([fold.products(intercept) for fold in folds])
    lengths = np.sqrt(products.diagonal(axis1=1, axis2=2))
    lengths[lengths == 0] = 1
    products /= lengths[:, None] * lengths[:, :, None]
    hessians, cross, target, terms = products[:, :-1, :-1], products[:, -1, :-1], lengths[:, -1:], lengths[:, :-1]
    np.einsum("fii->fi", hessians)[:] = 1
    weights = np.array([[fold.weight] for fold in folds])
    pulls = np.maximum(l1[:, None] * (weights / terms / target)[:, None], 1e-15)
    ridges = l2[:, None] * (weights / terms**2)[:, None]
    damping = float(np.linalg.inv(hessians[0] + 0.003 * np.eye(len(cross[0]))).diagonal().max() ** -0.5)

    def solve(some: slice) -> Floats:
        thetas, settled = np.zeros(pulls[some].shape), np.zeros(pulls[some].shape[:2], bool)
        if tolerance >= FINEST:
            pull = Pull(pulls[some], positive)
            thetas, settled = splitting(hessians[some], cross[some], pull, ridges[some], damping, tolerance)
        for at, rung in zip(*np.nonzero(~settled), strict=True):
            fold, start = some.start + at, thetas[at, max(rung - 1, 0)]
            hessian = hessians[fold] + np.diag(ridges[fold, rung]) if l2[rung] else hessians[fold]
            pull = Pull(pulls[fold, rung], positive)
            thetas[at, rung] = quadratic_lasso(hessian, hessian @ start - cross[fold], pull, start)
        return thetas

    step = 1 if terms.shape[1] >= _THREADED else len(folds)
    shares = Source.of(slice(first, first + step) for first in range(0, len(folds), step))
    slopes = np.concatenate(shares.each(solve)) * (target / terms)[:, None]
    means = np.array([fold.means for fold in folds])[:, :, None] * intercept
    return np.concatenate([means[:, -1:] - slopes @ means[:, :-1], slopes], axis=2)
