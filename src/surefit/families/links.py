"""Link functions η = g(μ), between a row's mean μ and its linear predictor η."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from surefit.arrays import Floats

if TYPE_CHECKING:
    from surefit.graph.nodes import Node


class Link(ABC):
    scale: ClassVar[str]  # what η is called, with {} for the target
    ratio: ClassVar[str | None] = None  # what the exponential of a coefficient is a ratio of, if of anything

    @abstractmethod
    def __call__(self, mean: Floats) -> Floats: ...

    @abstractmethod
    def inverse(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def slope(self, eta: Floats) -> Floats:
        """Return dμ/dη."""

    @abstractmethod
    def inverse_node(self, eta: Node) -> Node:
        """Return the inverse for an export."""


class Identity(Link):
    scale = "{}"

    def __call__(self, mean: Floats) -> Floats:
        return mean

    def inverse(self, eta: Floats) -> Floats:
        return eta

    def slope(self, eta: Floats) -> Floats:
        return np.ones_like(eta)

    def inverse_node(self, eta: Node) -> Node:
        return eta


class Log(Link):
    scale, ratio = "log({})", "rate"

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean)

    def inverse(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.exp(eta)

    slope = inverse

    def inverse_node(self, eta: Node) -> Node:
        from surefit.graph import functions

        return functions.exp(eta)


class ProbabilityLink(Link):
    """A link whose inverse F is the distribution function of a symmetric variable, so that 1 − F(η) = F(−η)."""

    @abstractmethod
    def tail(self, eta: Floats) -> tuple[Floats, Floats]:
        """Return −log F(η) and minus its derivative, F′(η)/F(η). Both keep their digits in either tail."""

    @abstractmethod
    def tail_curvature(self, eta: Floats) -> Floats:
        """Return the second derivative of −log F(η)."""

    def slope(self, eta: Floats) -> Floats:
        return self.inverse(eta) * self.tail(eta)[1]

    def log_both(self, eta: Floats) -> Floats:
        """Return log F(−η) above log F(η), for η of the shape (1, rows)."""
        return -self.tail(np.concatenate([-eta, eta]))[0]

    def information(self, eta: Floats) -> Floats:
        """Return the Fisher information of one trial, F′² / (F·(1 − F))."""
        return self.tail(eta)[1] * self.tail(-eta)[1]


class Logit(ProbabilityLink):
    scale, ratio = "log-odds", "odds"

    def __call__(self, mean: Floats) -> Floats:
        return np.log(mean / (1 - mean))

    def inverse(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            odds_against = np.exp(-eta)
        odds_against += 1
        return np.reciprocal(odds_against, out=odds_against)

    def inverse_node(self, eta: Node) -> Node:
        from surefit.graph import functions

        return functions.sigmoid(eta)

    def tail(self, eta: Floats) -> tuple[Floats, Floats]:
        # Choosing between two arrays by the sign of η would take longer than the second exponential.
        below, above = np.minimum(eta, 0), np.minimum(-eta, 0)
        small = np.exp(below + above)
        return np.log1p(small) - below, np.exp(above, out=above) / (1 + small)

    def tail_curvature(self, eta: Floats) -> Floats:
        small = np.exp(-np.abs(eta))
        return small / (1 + small) ** 2

    def log_both(self, eta: Floats) -> Floats:
        return np.minimum(np.concatenate([-eta, eta]), 0) - np.log1p(np.exp(-np.abs(eta)))

    information = slope = tail_curvature


IDENTITY, LOG, LOGIT = Identity(), Log(), Logit()
