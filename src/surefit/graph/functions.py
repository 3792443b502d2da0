"""The functions of formulas and links, guarded so that no engine raises an error."""

import sys
from math import inf

from surefit.graph.nodes import Node, call, choose, constant

LARGEST = sys.float_info.max
_LOWEST_EXPONENT, _HIGHEST_EXPONENT = -700.0, 709.782712893384
# Below this, 1 + x loses more digits than the Padé approximants do: about 1e-11 of the result.
_SMALL = 1e-5


def finite(x: Node) -> Node:
    return choose((abs(x) <= LARGEST, x))


def clip(x: Node, low: float, high: float) -> Node:
    return choose((x < low, low), (x > high, high), otherwise=x)


def log(x: Node) -> Node:
    return call("log", choose((x > 0.0, x)))


def log1p(x: Node) -> Node:
    return choose((abs(x) < _SMALL, (x + x) / (x + 2.0)), (x > -1.0, call("log", x + 1.0)))


def sqrt(x: Node) -> Node:
    return call("sqrt", choose((x >= 0.0, x)))


def exp(x: Node) -> Node:
    return choose((x < _LOWEST_EXPONENT, 0.0), (x > _HIGHEST_EXPONENT, inf), otherwise=call("exp", x))


def expm1(x: Node) -> Node:
    return choose((abs(x) < _SMALL, (x + x) / (constant(2.0) - x)), otherwise=exp(x) - 1.0)


def square_of_root(root: Node) -> Node:
    return choose((root < 0.0, 0.0), otherwise=root * root)


def sigmoid(x: Node) -> Node:
    return constant(1.0) / (exp(-x) + 1.0)


def log_sigmoid(x: Node) -> Node:
    return choose((x < 0.0, x), otherwise=0.0) - call("log", exp(-abs(x)) + 1.0)
