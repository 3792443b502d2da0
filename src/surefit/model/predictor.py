"""From rows of the design matrix to the linear predictor η."""

from collections.abc import Callable

import numpy as np

from surefit.arrays import Array, Floats
from surefit.core.block import Rows
from surefit.core.design import Design
from surefit.core.matrix import Matrix, Units
from surefit.families import Classifier, Family
from surefit.records import record


@record
class Predictor:
    """η is Σ coefficient · (term − shift) plus any offset. The shift keeps a term far from 0 from cancelling digits."""

    family: Family
    shift: Floats  # of the numeric terms
    coefficients: Floats  # (outputs, terms)
    threshold: float = 0.5

    def over(self, rows: Rows, compute: Callable[[Matrix], Array]) -> Array:
        """Return a (…, rows) array from its parts for each block."""
        return np.concatenate(self.design(rows).reduce(lambda matrix: [compute(matrix)]), axis=-1)

    def design(self, rows: Rows) -> Design:
        """Return the rows, shifted."""
        return Design(rows, Units(self.shift[: rows.shape.dense], np.ones(rows.shape.dense)), rows.shape.tuned)

    def scorer(self, dense: int, widen: Callable[[Floats], Floats] = np.copy) -> Callable[[Matrix], Floats]:
        """Return the function that gives η for the blocks of a `design` that has so many dense columns."""
        coefficients = widen(self.coefficients)
        # A sparse matrix cannot be shifted, so its share goes into the intercept.
        coefficients[:, 0] -= coefficients[:, 1 + dense : 1 + len(self.shift)] @ self.shift[dense:]
        return lambda matrix: matrix.linear_predictor(coefficients)

    def eta(self, rows: Rows, widen: Callable[[Floats], Floats] = np.copy) -> Floats:
        return self.over(rows, self.scorer(rows.shape.dense, widen))

    def eta_of_few(self, X: Array) -> Floats:
        """Return η for a small (rows, terms less the intercept) array, which is not worth making blocks of."""
        return self.coefficients[:, 1:] @ (X - self.shift).T + self.coefficients[:, :1]

    @property
    def classifier(self) -> Classifier:
        """The family, where the target is known to have classes."""
        assert isinstance(self.family, Classifier)
        return self.family

    def decide(self, eta: Floats) -> Array:
        """Return each row's class number."""
        return self.classifier.decide(eta, self.threshold)
