"""Two classes: the Bernoulli family, with the logit link."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from surefit.arrays import Array, Floats
from surefit.families.base import LOGISTIC, Family, Wording
from surefit.families.classifier import Classifier

if TYPE_CHECKING:
    from surefit.graph.nodes import Node

_EITHER_WAY = np.array([[1.0], [-1.0]])


@dataclass(frozen=True)
class Binary(Classifier):
    """Class 1 has the probability F(η), for the link's inverse F."""

    model, kind, words = "logistic", "binary", Wording("Logistic")
    absorbs = True
    options = Family.options | {"positive", "threshold", "multiclass", "firth"}

    @classmethod
    def takes(cls, classes: int, one_vs_all: bool) -> bool:
        return classes == 2

    @property
    def kernel(self) -> tuple[int, float] | None:
        return LOGISTIC, 0.0

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        against = np.multiply(target, -2, dtype=eta.dtype)
        against += 1
        losses, hazard = self.link.hazard(against * eta[0])
        return losses, np.multiply(against, hazard, out=against)[None]

    def information(self, eta: Floats) -> Iterator[Floats]:
        yield self.link.information(eta[0])

    def curvature(self, eta: Floats, target: Array) -> Iterator[Floats]:
        yield self.link.tail_curvature(eta[0] if self.canonical else (2.0 * target - 1.0) * eta[0])

    def null_eta(self, baseline: Floats) -> Floats:
        return self.link(baseline[1:])

    @property
    def recessions(self) -> Floats:
        return _EITHER_WAY

    def events(self, target: Array) -> Floats:
        return np.array([1.0 - target, target])

    def margins(self, eta: Floats, target: Array) -> Iterator[Floats]:
        yield (2.0 * target - 1.0) * eta[0]

    def mean(self, eta: Floats) -> Floats:
        return self.link.inverse(np.concatenate([-eta, eta]))

    def mean_nodes(self, eta: list[Node]) -> list[Node]:
        return [self.link.inverse_node(-eta[0]), self.link.inverse_node(eta[0])]

    def log_probabilities(self, eta: Floats) -> Floats:
        return self.link.log_both(eta)

    def decide(self, eta: Floats, threshold: float) -> Array:
        return (self.link.inverse(eta[0]) >= threshold).view(np.uint8)

    def decision_node(self, eta: list[Node], probabilities: list[Node], threshold: float) -> Node:
        from surefit.graph import nodes

        return nodes.choose((probabilities[1] >= float(threshold), 1), otherwise=0)

    def limits(self, eta: Floats, covariance: Floats, critical: Floats, dispersion: float) -> tuple[Floats, Floats]:
        return Family.limits(self, np.concatenate([-eta, eta]), covariance, critical, 0.0)
