"""Families: the loss of a row and its derivatives, as functions of the row's scores.

Scores have the shape (outputs, rows). There is one output, or one a class for the softmax. The solver
works with fewer: the outputs are `basis` times its own. In those, a row's Hessian is Σ u·c·cᵀ, with a c for
each pair of classes (`contrasts`) and the weights u that `curvature` yields.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import ClassVar

import numpy as np

from surefit.core.arrays import Array, Floats

SQUARED, LOGISTIC, SOFTMAX = range(3)

_ONE = np.ones((1, 1))


def sigmoid(scores: Floats) -> Floats:
    """Accurate in both tails."""
    with np.errstate(over="ignore"):
        result = np.exp(-scores)
    result += 1
    return np.reciprocal(result, out=result)


@dataclass(frozen=True)
class Linear:
    """Half the squared error."""

    code: ClassVar[int] = SQUARED
    basis: ClassVar[Floats] = _ONE
    contrasts: ClassVar[Floats] = _ONE

    def losses(self, scores: Floats, target: Array) -> tuple[Floats, Floats]:
        """Each row's loss, and its derivative in the scores."""
        residuals = scores - target
        return 0.5 * residuals[0] ** 2, residuals

    def curvature(self, scores: Floats) -> Iterator[Floats]:
        yield np.ones(scores.shape[1])


@dataclass(frozen=True)
class Binary:
    """The log loss of class 1 against class 0."""

    code: ClassVar[int] = LOGISTIC
    basis: ClassVar[Floats] = _ONE
    contrasts: ClassVar[Floats] = _ONE
    classes: ClassVar[int] = 2

    def losses(self, scores: Floats, target: Array) -> tuple[Floats, Floats]:
        sign = 1.0 - 2.0 * target
        wrong = sign * scores[0]
        small = np.exp(-np.abs(wrong))
        residuals = sign * np.where(wrong >= 0, 1.0, small) / (1 + small)
        return np.maximum(wrong, 0) + np.log1p(small), residuals[None]

    def curvature(self, scores: Floats) -> Iterator[Floats]:
        small = np.exp(-np.abs(scores[0]))
        yield small / (1 + small) ** 2

    def probabilities(self, scores: Floats) -> Floats:
        return sigmoid(np.concatenate([-scores, scores]))

    def intercepts(self, totals: Floats) -> Floats:
        """The best scores with no features, from the weight of each class."""
        return np.log(totals[1:] / totals[0])

    def margins(self, scores: Floats, target: Array) -> Iterator[Floats]:
        """For each pair of classes, by how much each row's own class leads the other."""
        yield (2.0 * target - 1.0) * scores[0]


@dataclass(frozen=True)
class Multinomial:
    """The softmax loss."""

    classes: int
    separate: bool = False  # whether each class has free coefficients of its own, as an L1 penalty needs
    code: ClassVar[int] = SOFTMAX

    @cached_property
    def basis(self) -> Floats:
        """(classes, classes − 1) orthonormal Helmert contrasts, in which the coefficients are solved for.

        Adding one number to every class's score changes no probability, and an L2 optimum sums to zero
        over the classes. Leaving that direction out keeps the Hessian regular and the penalty diagonal.
        """
        if self.separate:
            return np.eye(self.classes)
        sizes = np.arange(1, self.classes)
        basis = np.triu(np.ones((self.classes, self.classes - 1)))
        basis[sizes, sizes - 1] = -sizes
        return basis / np.sqrt(sizes * (sizes + 1))

    @cached_property
    def contrasts(self) -> Floats:
        return np.array([self.basis[a] - self.basis[b] for a, b in combinations(range(self.classes), 2)])

    def over_pairs(self, by_pair: Floats) -> Floats:
        """Σ u·c·cᵀ over the contrasts c, as (…, free outputs, free outputs) from the (pairs, …) weights u."""
        first, second = np.triu_indices(self.classes, 1)
        each = np.arange(self.classes)
        square = np.zeros((*by_pair.shape[1:], self.classes, self.classes))
        square[..., first, second] = square[..., second, first] = -np.moveaxis(by_pair, 0, -1)
        square[..., each, each] = -square.sum(axis=-1)
        return self.basis.T @ square @ self.basis

    def losses(self, scores: Floats, target: Array) -> tuple[Floats, Floats]:
        own = (target, np.arange(len(target)))
        lowered = scores - scores.max(axis=0)
        powers = np.exp(lowered)
        total = powers.sum(axis=0)
        residuals = powers / total
        # p − 1 as minus the other classes' sum, which keeps its digits when p is near 1.
        residuals[own] = 0
        residuals[own] = -residuals.sum(axis=0)
        return np.log(total) - lowered[own], residuals

    def curvature(self, scores: Floats) -> Iterator[Floats]:
        # diag(p) − ppᵀ = Σ pₐ·p_b·(eₐ − e_b)(eₐ − e_b)ᵀ over pairs, in which nothing cancels.
        p = self.probabilities(scores)
        for a, b in combinations(range(self.classes), 2):
            yield p[a] * p[b]

    def probabilities(self, scores: Floats) -> Floats:
        powers = np.exp(scores - scores.max(axis=0))
        return powers / powers.sum(axis=0)

    def intercepts(self, totals: Floats) -> Floats:
        return self.basis.T @ (np.log(totals) - np.log(totals).mean())

    def margins(self, scores: Floats, target: Array) -> Iterator[Floats]:
        """As for two classes; NaN for the rows of neither class."""
        for a, b in combinations(range(self.classes), 2):
            sign = np.where(target == a, 1.0, np.where(target == b, -1.0, np.nan))
            yield sign * (scores[a] - scores[b])


Classifier = Binary | Multinomial
Family = Linear | Classifier
