"""Link functions η = g(μ), between a row's mean μ and its linear predictor η."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from surefit.arrays import Floats

if TYPE_CHECKING:
    from surefit.graph.nodes import Node

_CERTAIN = 80.0  # Past these log-odds the probability is 1 to every digit, and float32 still holds the odds.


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
    def hazard(self, eta: Floats) -> tuple[Floats, Floats]:
        """Return −log(1 − F(η)) and its derivative, the hazard. Both keep their digits in either tail."""

    def tail(self, eta: Floats) -> tuple[Floats, Floats]:
        """Return −log F(η) and minus its derivative."""
        return self.hazard(-eta)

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

    def hazard(self, eta: Floats) -> tuple[Floats, Floats]:
        odds = np.minimum(eta, _CERTAIN)
        cumulative = np.log1p(np.exp(odds, out=odds))
        return np.maximum(cumulative, eta, out=cumulative), np.divide(odds, odds + 1, out=odds)

    def tail_curvature(self, eta: Floats) -> Floats:
        odds = np.exp(np.copysign(eta, -1))
        total = odds + 1
        return np.divide(odds, np.square(total, out=total), out=odds)

    def log_both(self, eta: Floats) -> Floats:
        return np.minimum(np.concatenate([-eta, eta]), 0) - np.log1p(np.exp(-np.abs(eta)))

    information = slope = tail_curvature


IDENTITY, LOG, LOGIT = Identity(), Log(), Logit()
