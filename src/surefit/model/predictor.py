"""From rows of the design matrix to scores, probabilities and classes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from surefit.core.arrays import Array, Floats
from surefit.core.block import Rows
from surefit.core.design import Design
from surefit.core.families import Binary, Multinomial, sigmoid
from surefit.core.matrix import Matrix, Units

Kind = Literal["linear", "binary", "multinomial", "ovr"]


@dataclass(frozen=True)
class Predictor:
    """A score is Σ coefficient · (term − shift), in which a large offset cancels nothing."""

    kind: Kind
    shift: Floats  # of the numeric terms
    coefficients: Floats  # (outputs, terms)
    threshold: float = 0.5

    def over(self, rows: Rows, compute: Callable[[Matrix], Array]) -> Array:
        """A (…, rows) array from its parts for each block."""
        return np.concatenate(self.design(rows).reduce(lambda matrix: [compute(matrix)]), axis=-1)

    def design(self, rows: Rows) -> Design:
        """The rows, shifted."""
        return Design(rows, Units(self.shift[: rows.shape.dense], np.ones(rows.shape.dense)), rows.shape.large)

    def scorer(self, dense: int, widen: Callable[[Floats], Floats] = np.copy) -> Callable[[Matrix], Floats]:
        """For the blocks of a `design` that has so many dense columns."""
        coefficients = widen(self.coefficients)
        # A sparse matrix cannot be shifted, so its share goes into the intercept.
        coefficients[:, 0] -= coefficients[:, 1 + dense : 1 + len(self.shift)] @ self.shift[dense:]
        return lambda matrix: matrix.scores(coefficients)

    def scores(self, rows: Rows, widen: Callable[[Floats], Floats] = np.copy) -> Floats:
        return self.over(rows, self.scorer(rows.shape.dense, widen))

    def probabilities(self, scores: Floats) -> Floats:
        """(classes, rows)."""
        if self.kind == "binary":
            return Binary().probabilities(scores)
        return Multinomial(len(scores)).probabilities(self._unnormalised(scores))

    def log_probabilities(self, scores: Floats) -> Floats:
        if self.kind == "binary":
            return np.minimum(np.concatenate([-scores, scores]), 0) - np.log1p(np.exp(-np.abs(scores)))
        logs = self._unnormalised(scores)
        logs = logs - logs.max(axis=0)
        return logs - np.log(np.exp(logs).sum(axis=0))

    def losses(self, scores: Floats, target: Array) -> Floats:
        """Each row's squared error, or log loss."""
        if self.kind == "linear":
            return (scores[0] - target) ** 2
        return -self.log_probabilities(scores)[target, np.arange(len(target))]

    def _unnormalised(self, scores: Floats) -> Floats:
        """One-vs-all divides the binary models' probabilities by their sum."""
        return -np.logaddexp(0, -scores) if self.kind == "ovr" else scores

    def decide(self, scores: Floats) -> Array:
        """Each row's class number."""
        if self.kind != "binary":
            return scores.argmax(axis=0)
        return (sigmoid(scores[0]) >= self.threshold).view(np.uint8)
