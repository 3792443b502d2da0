"""Least squares from sums of products alone, so that a ladder of lassos on any fold reads no row."""

import numpy as np

from surefit.arrays import Floats
from surefit.glm.problem import Problem
from surefit.records import record
from surefit.solvers.lasso import quadratic_lassos

_CANCELLED = 1e-12  # A column that keeps less of its square in a fold is constant there.


@record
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
        sums = np.empty((design.shape.terms + 1,) * 2)
        sums[:-1, :-1], sums[-1, :-1], sums[:-1, -1], sums[-1, -1] = (
            design.gram,
            normal.cross,
            normal.cross,
            normal.square,
        )
        factors, offsets = np.concatenate([[design.factors[1:], design.offsets[1:]], [[1], [normal.level]]], axis=1)
        means = sums[0, 1:] / sums[0, 0]
        centred = (sums[1:, 1:] - sums[1:, :1] * means) / factors / factors[:, None]
        return Scatter(sums[0, 0], (means + offsets) / factors, centred, _CANCELLED * sums.diagonal()[1:] / factors**2)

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


def lasso_path(fold: Scatter, l1: Floats, l2: Floats, intercept: bool, positive: bool, tolerance: float) -> Floats:
    """Return (penalties, terms) coefficients. The penalties fall, and are for a weight of 1 in all.

    The `tolerance` is for slopes of standardised terms on a standardised target.
    """
    products, each = fold.products(intercept) / fold.weight, np.ones(len(fold.means) - 1)
    l1, l2, goal = np.outer(np.maximum(l1, 1e-300), each), np.outer(l2, each), tolerance**2 * products[-1, -1]
    slopes = quadratic_lassos(products[:-1, :-1], products[-1, :-1], l1, l2, positive, 0 * each, goal)
    return np.column_stack([(fold.means[-1] - slopes @ fold.means[:-1]) * intercept, slopes])
