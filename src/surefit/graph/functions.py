"""The functions of formulas and links, guarded so that no engine raises an error.

`clip`, `floor` and `sin` take arrays too. With those and plain arithmetic, a basis or a part of a date is written once
for fitting, prediction and every export.
"""

import sys
from math import inf
from typing import Any

import numpy as np

from surefit.graph.nodes import Node, call, choose, constant

LARGEST = sys.float_info.max
# PostgreSQL raises an error where an exponential underflows, a little below the first, or overflows, at the second.
_LOWEST_EXPONENT, _HIGHEST_EXPONENT = -700.0, 709.782712893384
# Below this, 1 + x loses more digits than the Padé approximants do: about 1e-11 of the result.
_SMALL = 1e-5
_TINY = 1e-300  # A quotient between this and its inverse is well within the range of a double.


def finite(x: Node) -> Node:
    return choose((abs(x) <= LARGEST, x))


def quotient(a: Node, b: Node) -> Node:
    """PostgreSQL raises an error where one would be too large or too small for a double."""
    return choose((abs(a) < abs(b) * _TINY, 0.0), otherwise=a) / choose((abs(a) * _TINY < abs(b), b))


def power(base: Node, exponent: Node) -> Node:
    return choose((base.equals(0.0) & (exponent > 0.0), 0.0), otherwise=finite(exp(exponent * log(base))))


def clip(x: Any, low: float, high: float) -> Any:
    return choose((x < low, low), (x > high, high), otherwise=x) if isinstance(x, Node) else np.clip(x, low, high)


def floor(x: Any) -> Any:
    return call("floor", x) if isinstance(x, Node) else np.floor(x)


def sin(x: Any) -> Any:
    return call("sin", x) if isinstance(x, Node) else np.sin(x)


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
