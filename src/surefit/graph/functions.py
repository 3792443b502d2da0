"""The functions of formulas and links, guarded so that no engine raises an error."""

import sys
from math import inf

from surefit.graph.nodes import Node, call, choose, constant, is_undefined

LARGEST = sys.float_info.max
_LOWEST_EXPONENT, _HIGHEST_EXPONENT = -700.0, 709.782712893384
# Below this, 1 + x loses more digits than the Padé approximants do: about 1e-11 of the result.
_SMALL = 1e-5
_TINY = 1e-300  # A quotient between this and its inverse is well within the range of a double.


def finite(x: Node) -> Node:
    return choose((abs(x) <= LARGEST, x))


def either_undefined(a: Node, b: Node) -> Node:
    return is_undefined(a) | is_undefined(b)


def quotient(a: Node, b: Node) -> Node:
    """PostgreSQL raises an error where one would be too large or too small for a double."""
    return choose((abs(a) < abs(b) * _TINY, 0.0), otherwise=a) / choose((abs(a) * _TINY < abs(b), b))


def power(base: Node, exponent: Node) -> Node:
    return choose((base.equals(0.0) & (exponent > 0.0), 0.0), otherwise=finite(exp(exponent * log(base))))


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
