"""Three classes or more, in no order: one softmax model, or a binary model for each class against the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Self

import numpy as np

from surefit.arrays import Array, Floats, Mask
from surefit.families.base import INFINITE, SOFTMAX, Family, Wording
from surefit.families.binary import Binary
from surefit.families.classifier import Classifier
from surefit.families.links import LOGIT
from surefit.records import cached_property

if TYPE_CHECKING:
    from surefit.graph.nodes import Node

_FEW_CLASSES = 20  # Up to here one product over all pairs is the quickest way to combine them, though it grows faster.


@dataclass(frozen=True)
class Multinomial(Classifier):
    """Each class has an output, and probabilities in proportion to exp(η). The contrasts are the pairs of classes."""

    separate: bool = False  # whether each class has free coefficients of its own, as an L1 penalty needs

    model, kind, words = "logistic", "multinomial", Wording("Logistic", "multinomial")
    by_class = relative = True
    options = frozenset({"multiclass"})

    @classmethod
    def takes(cls, classes: int, one_vs_all: bool) -> bool:
        return classes > 2 and not one_vs_all

    @cached_property
    def basis(self) -> Floats:
        """(classes, classes − 1) orthonormal Helmert contrasts, in which the coefficients are solved for.

        Adding one number to every class's η changes no probability, and an L2 optimum sums to zero
        over the classes. Leaving that direction out keeps the Hessian regular and the penalty diagonal.
        """
        if self.separate:
            return np.eye(self.classes)
        sizes, classes = np.arange(1.0, self.classes), np.arange(self.classes)[:, None]
        return ((classes < sizes) - sizes * (classes == sizes)) / np.sqrt(sizes * (sizes + 1))

    @cached_property
    def contrasts(self) -> Floats:
        return np.array([self.basis[a] - self.basis[b] for a, b in self._pairs()])

    def _pairs(self) -> Iterator[tuple[int, int]]:
        return combinations(range(self.classes), 2)

    def under_lasso(self) -> Self:
        return replace(self, separate=True)

    @property
    def kernel(self) -> tuple[int, float]:
        return SOFTMAX, 0.0

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        powers = np.subtract(eta, np.maximum.reduce(eta), order="C")
        cells, actual = (
            powers.ravel(),
            np.multiply(target, len(target), dtype=np.intp, casting="unsafe") + np.arange(len(target)),
        )
        lowered = cells.take(actual)
        own = np.exp(cells, out=cells).take(actual)
        # p − 1 as minus the other classes' sum, which keeps its digits when p is near 1.
        cells[actual] = 0
        others = np.add.reduce(powers)
        cells[actual], total = -others, own + others
        powers *= np.reciprocal(total)
        return np.log(total) - lowered, powers

    def information(self, eta: Floats) -> Iterator[Floats]:
        # diag(p) − ppᵀ = Σ pₐ·p_b·(eₐ − e_b)(eₐ − e_b)ᵀ over pairs, in which nothing cancels.
        p = self.mean(eta)
        return (p[a] * p[b] for a, b in self._pairs())

    def curvature_by_output(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        return (p := self.mean(eta), p) if self.separate else super().curvature_by_output(eta, target)

    def typical_information(self, eta: Floats) -> Floats:
        p = self.mean(eta)
        rooted = (self.basis - p.T @ self.basis) * np.sqrt(p)
        return rooted.T @ rooted

    def slope_information(self, eta: Floats) -> float:
        p = self.mean(eta)[:, 0]
        return float(2 * p[1:] @ np.cumsum(p[:-1])) / self.slopes

    def squares(self, derivatives: Floats) -> Iterator[Floats]:
        # The derivatives sum to zero over the classes, so d·dᵀ = −Σ dₐ·d_b·(eₐ − e_b)(eₐ − e_b)ᵀ.
        by_class = self.basis @ derivatives
        return (-by_class[a] * by_class[b] for a, b in self._pairs())

    def combined(self, by_contrast: Floats) -> Floats:
        if self.classes <= _FEW_CLASSES:
            return super().combined(by_contrast)
        first, second = np.triu_indices(self.classes, 1)
        each = np.arange(self.classes)
        square = np.zeros((*by_contrast.shape[1:], self.classes, self.classes))
        square[..., first, second] = square[..., second, first] = -np.moveaxis(by_contrast, 0, -1)
        square[..., each, each] = -square.sum(axis=-1)
        return self.basis.T @ square @ self.basis

    def null_eta(self, baseline: Floats) -> Floats:
        logs = np.log(baseline)
        return logs - logs.sum() / len(logs)

    @property
    def recessions(self) -> Floats:
        return -np.eye(self.classes)

    def events(self, target: Array) -> Floats:
        return (target == np.arange(self.classes)[:, None]).astype(np.float64)

    def margins(self, eta: Floats, target: Array) -> Iterator[Floats]:
        for a, b in self._pairs():
            yield np.where(target == a, 1.0, np.where(target == b, -1.0, np.nan)) * (eta[a] - eta[b])

    def ruled_out(self, moves: Floats, target: Array, zero: float) -> Floats:
        return np.where(moves[target, np.arange(len(target))] - moves > zero, -INFINITE, 0.0)

    def in_doubt(self, possible: Mask) -> Mask:
        return possible & (possible.sum(axis=0) > 1)

    def mean(self, eta: Floats) -> Floats:
        powers = np.exp(eta - np.maximum.reduce(eta))
        return np.divide(powers, np.add.reduce(powers), out=powers)

    def mean_and_slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        p = self.mean(eta)
        return p, p[:, None] * (np.eye(self.classes)[:, :, None] - p)

    def mean_nodes(self, eta: list[Node]) -> list[Node]:
        from surefit.graph import functions, nodes

        best = nodes.largest(eta)
        powers = [functions.exp(each - best) for each in eta]
        total = nodes.total(powers)
        return [power / total for power in powers]

    def log_probabilities(self, eta: Floats) -> Floats:
        lowered = eta - eta.max(axis=0)
        return lowered - np.log(np.exp(lowered).sum(axis=0))


@dataclass(frozen=True)
class OneVsAll(Multinomial):
    """The binary models' probabilities are divided by their sum. Only its `parts` are fitted."""

    kind, words = "ovr", Wording("Logistic", "one-vs-all")
    relative = False

    @classmethod
    def takes(cls, classes: int, one_vs_all: bool) -> bool:
        return classes > 2 and one_vs_all

    def parts(self) -> Sequence[tuple[Family, int | None]]:
        return [(Binary(), number) for number in range(self.classes)]

    def null_eta(self, baseline: Floats) -> Floats:
        return LOGIT(baseline)

    def mean(self, eta: Floats) -> Floats:
        return super().mean(-LOGIT.tail(eta)[0])

    def mean_nodes(self, eta: list[Node]) -> list[Node]:
        from surefit.graph import functions

        return super().mean_nodes(list(map(functions.log_sigmoid, eta)))

    def log_probabilities(self, eta: Floats) -> Floats:
        return super().log_probabilities(-LOGIT.tail(eta)[0])

    def mean_and_slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        probabilities, slopes = super().mean_and_slopes(eta)
        return probabilities, slopes * LOGIT.inverse(-eta)

    def prediction_losses(self, eta: Floats, target: Array) -> Floats:
        return -self.log_probabilities(eta)[target, np.arange(len(target))]

    def _error_of(self, weights: Floats, eta: Floats, covariance: Floats) -> Floats:
        """The models were fitted apart, so their errors are taken to add in the worst way."""
        return (np.abs(weights) * LOGIT.inverse(-eta) * np.sqrt(np.einsum("aai->ai", covariance))).sum(axis=0)
