"""What a formula can compute, each for arrays and for the nodes of an export.

A result that is not finite is undefined, and so is whatever is made from it. SQL has no other choice.
"""

import operator
from collections.abc import Callable
from functools import partial
from math import log, pi
from typing import Any

import numpy as np

from surefit.arrays import Floats
from surefit.graph import functions
from surefit.graph.nodes import Node, choose, constant, is_undefined
from surefit.records import record
from surefit.terms import date_parts


@record
class Operator:
    of_arrays: Callable[..., Floats]
    of_nodes: Callable[..., Node]
    binding: int = 0  # how tightly a sign holds its operands; 0 for a function
    steps: bool = False  # whether its value changes by jumps, and so has no slope
    inverse: "Operator | None" = None  # which turns a prediction back, if the target went through this function

    def __call__(self, *values: Any) -> Any:
        """Apply it to arrays or numbers or, if any of the values is a node of an export, return a node."""
        if any(isinstance(value, Node) for value in values):
            return self.of_nodes(*map(constant, values))
        return self.of_arrays(*values)


def _comparison(holds: Callable[[Any, Any], Any], binding: int = 3) -> Operator:
    """Return the operator that is 1 where a condition holds, and else 0. `holds` takes arrays and nodes alike."""
    return Operator(
        lambda a, b: np.where(np.isnan(a) | np.isnan(b), np.nan, holds(a, b)),
        lambda a, b: choose((is_undefined(a) | is_undefined(b), np.nan), (holds(a, b), 1.0), otherwise=0.0),
        binding,
        steps=True,
    )


def _differs(a: Any, b: Any) -> Any:
    return (a < b) | (a > b)


def _logarithm(of_arrays: Callable[[Floats], Floats], base: float) -> Operator:
    inverse = Operator(partial(np.power, base), lambda x: functions.exp(x * log(base)))
    return Operator(of_arrays, lambda x: functions.log(x) * (1 / log(base)), inverse=inverse)


def _power(base: Floats, exponent: Floats) -> Floats:
    return np.where((base > 0) | ((base == 0) & (exponent > 0)), np.power(base, exponent), np.nan)


SIGNS = {
    "|": _comparison(lambda a, b: _differs(a, 0.0) | _differs(b, 0.0), 1),
    "&": _comparison(lambda a, b: _differs(a, 0.0) & _differs(b, 0.0), 2),
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": _comparison(lambda a, b: (a <= b) & (a >= b)),
    "!=": _comparison(_differs),
    "+": Operator(np.add, operator.add, 4),
    "-": Operator(np.subtract, operator.sub, 4),
    "*": Operator(np.multiply, lambda a, b: functions.finite(a * b), 5),
    "/": Operator(np.divide, functions.quotient, 5),
    "^": Operator(_power, functions.power, 7),
}
NEGATIVE = Operator(np.negative, operator.neg, 6)
FUNCTIONS = {
    "log": Operator(np.log, functions.log, inverse=Operator(np.exp, functions.exp)),
    "log1p": Operator(np.log1p, functions.log1p, inverse=Operator(np.expm1, functions.expm1)),
    "log10": _logarithm(np.log10, 10.0),
    "log2": _logarithm(np.log2, 2.0),
    "sqrt": Operator(
        np.sqrt, functions.sqrt, inverse=Operator(lambda root: np.maximum(root, 0) ** 2, functions.square_of_root)
    ),
    "exp": Operator(np.exp, lambda x: functions.finite(functions.exp(x)), inverse=Operator(np.log, functions.log)),
    "abs": Operator(np.abs, abs),
    "sin": Operator(np.sin, functions.sin),
    "cos": Operator(np.cos, lambda x: functions.sin(x + pi / 2)),  # ONNX Runtime has only the sine for doubles.
    **{name: Operator(part, part, steps=True) for name, part in date_parts.PARTS.items()},
}
OPERATORS = SIGNS | FUNCTIONS | {"negative": NEGATIVE, "is": SIGNS["=="], "is not": SIGNS["!="]}
