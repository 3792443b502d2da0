"""The probit link, whose inverse is the normal distribution function Φ, for two classes and for shares."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache
from math import pi, sqrt
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import erfcx, log_ndtr, ndtr, ndtri

from surefit.arrays import Floats
from surefit.families.binary import Binary
from surefit.families.binomial import Binomial
from surefit.families.links import ProbabilityLink

if TYPE_CHECKING:
    from surefit.graph.nodes import Node

_CERTAIN = 40.0  # Φ(−40) is below the least float64.
_BEND, _DEGREE = 4.0, 20  # of the polynomial in an export, which then keeps 13 digits over the whole tail


class Probit(ProbabilityLink):
    scale = "probit"

    def __call__(self, mean: Floats) -> Floats:
        return ndtri(mean)

    def inverse(self, eta: Floats) -> Floats:
        return ndtr(eta)

    def hazard(self, eta: Floats) -> tuple[Floats, Floats]:
        return -log_ndtr(-eta), _inverse_mills(-eta)

    def tail_curvature(self, eta: Floats) -> Floats:
        ratio = _inverse_mills(eta)
        return np.clip(ratio * (ratio + eta), 0, 1)

    def information(self, eta: Floats) -> Floats:
        return _inverse_mills(eta) * _inverse_mills(-eta)

    def inverse_node(self, eta: Node) -> Node:
        """SQLite and ONNX have no Φ for doubles. Φ(−x) is exp(−x²/2)·t·P(2t − 1), with t = _BEND/(_BEND + x)."""
        from surefit.graph import functions, nodes

        size = nodes.choose((abs(eta) > _CERTAIN, _CERTAIN), otherwise=abs(eta))
        share = nodes.constant(_BEND) / (size + _BEND)
        powers = [nodes.constant(1.0), share + share - 1.0]
        for degree in range(2, _DEGREE + 1):
            powers.append(powers[degree // 2] * powers[degree - degree // 2])
        polynomial = nodes.total(nodes.weighted(list(zip(_tail_polynomial(), powers, strict=True))))
        tail = functions.exp(size * size * -0.5) * (share * polynomial)
        return nodes.choose((eta < 0.0, tail), otherwise=nodes.constant(1.0) - tail)


def _inverse_mills(eta: Floats) -> Floats:
    """Return φ(η)/Φ(η)."""
    return sqrt(2 / pi) / erfcx(-eta / sqrt(2))


@cache
def _tail_polynomial() -> list[float]:
    """Return the coefficients of P, by interpolation at Chebyshev's points."""

    def exact(places: Any) -> Any:
        shares = (places + 1) / 2
        return erfcx((_BEND / shares - _BEND) / sqrt(2)) / 2 / shares

    return np.polynomial.chebyshev.cheb2poly(np.polynomial.chebyshev.chebinterpolate(exact, _DEGREE)).tolist()


@dataclass(frozen=True)
class BinaryProbit(Binary):
    link, model, kind, canonical = Probit(), "probit", "probit", False
    absorbs = False
    words, options = replace(Binary.words, title="Probit"), Binary.options - {"firth"}

    @property
    def kernel(self) -> None:
        return None


@dataclass(frozen=True)
class BinomialProbit(Binomial):
    link, model, kind, canonical = Probit(), "probit", "binomial probit", False
    absorbs = False
    words, options = replace(Binomial.words, title="Probit"), Binomial.options - {"firth"}
