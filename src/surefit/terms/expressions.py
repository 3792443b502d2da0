"""Expressions: what a formula computes from columns, as a tree of data that is walked and never run."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import isfinite, pi
from typing import TYPE_CHECKING, Any

import numpy as np

from surefit.arrays import Floats
from surefit.records import cached_property, record
from surefit.tables import Column

if TYPE_CHECKING:
    from surefit.graph.nodes import Node
    from surefit.terms.operators import Operator

_OF_LEVELS = {"is": "==", "is not": "!="}
_LEAF = 9  # binds more tightly than any sign
_MOST_MULTIPLIED = 64  # A larger whole power goes through logarithms, and so needs a base above 0.


def _operator(name: str) -> "Operator":
    """The operators load the graph of the exports, which a model of plain columns does not need."""
    from surefit.terms.operators import OPERATORS

    return OPERATORS[name]


@record
class Expression:
    """Its operator is a sign, a function or `negative`, or else one of these leaves.

    A `column` has its name as the text, and a `number`, `text` or `date` its own spelling. `is` has a category's column
    as its operand and a level as the text, and is 1 for that level. `is not` is 1 for any other.
    """

    operator: str
    operands: tuple["Expression", ...] = ()
    text: str = ""

    @staticmethod
    def column(name: str) -> "Expression":
        return Expression("column", text=name)

    def walk(self) -> Iterator["Expression"]:
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        if self.operator == "column":
            return (self.text,)
        return tuple(dict.fromkeys(column for operand in self.operands for column in operand.columns))

    @property
    def steps(self) -> bool:
        """Whether its last operation changes by jumps, as a comparison does."""
        return bool(self.operands) and _operator(self.operator).steps

    @property
    def is_logical(self) -> bool:
        return self.steps and self._binding != _LEAF

    def has_slope_in(self, column: str) -> bool:
        if self.operator == "column":
            return self.text == column
        return not self.steps and any(operand.has_slope_in(column) for operand in self.operands)

    @property
    def name(self) -> str:
        """As a formula spells it where it stands alone."""
        return self.spelling if self._binding == _LEAF else f"I({self.spelling})"

    @property
    def _binding(self) -> int:
        return (_operator(self.operator).binding if self.operands else 0) or _LEAF

    @cached_property
    def spelling(self) -> str:
        if self.operands and self._binding == _LEAF:
            return f"{self.operator}({self.operands[0].spelling})"
        if self.operator in _OF_LEVELS:
            return f'{self.operands[0].spelling} {_OF_LEVELS[self.operator]} "{self.text}"'
        if not self.operands:
            return f'"{self.text}"' if self.operator in ("text", "date") else self.text
        *left, right = self.operands
        second = right._within(self._binding + 1)
        if not left:
            return f"-{second}"
        # Powers group from the right, and comparisons not at all.
        first = left[0]._within(self._binding + (self.operator == "^" or self._binding == _operator("<").binding))
        return f"{first}^{second}" if self.operator == "^" else f"{first} {self.operator} {second}"

    def _within(self, binding: int) -> str:
        return self.spelling if self._binding >= binding else f"({self.spelling})"

    @cached_property
    def constant(self) -> float:
        """Its value, if it has no column."""
        if self.operator == "number":
            return pi if self.text == "pi" else float(self.text)
        if self.operator == "date":
            return float(np.datetime64(self.text, "us").astype(np.int64) / 86_400e6)
        with np.errstate(all="ignore"):
            return float(self._applied([np.float64(each.constant) for each in self.operands]))

    def of(self, columns: Mapping[str, Column], unmoved: Mapping[str, Column] | None = None) -> Floats:
        """Return its values, with NaN where it is undefined.

        A slope is taken by moving a column a little. Whatever changes by jumps is then computed from the `unmoved`
        columns, so that no jump is crossed.
        """
        if not self.columns:
            return np.array(self.constant)
        if self.operator == "column":
            return columns[self.text].values
        if self.steps and unmoved is not None:
            return self.of(unmoved)
        if self.operator in _OF_LEVELS:
            column = columns[self.operands[0].text]
            codes = [code for code, level in enumerate(column.type.levels) if level == self.text]
            return np.isin(column.values, codes, invert=self.operator == "is not").astype(np.float64)
        values = self._applied([operand.of(columns, unmoved) for operand in self.operands])
        return np.where(np.isinf(values), np.nan, values) if np.isinf(values).any() else values

    def node(self, leaf: Callable[["Expression"], "Node"]) -> "Node":
        """Return its value as a node of an export. `leaf` gives the node of a `column` or an `is`."""
        from surefit.graph import nodes

        if not self.columns:
            return nodes.constant(self.constant)
        if self.operator in ("column", "is"):
            return leaf(self)
        if self.operator == "is not":
            return nodes.constant(1.0) - leaf(replace(self, operator="is"))
        return self._applied([operand.node(leaf) for operand in self.operands])

    def _applied(self, values: list[Any]) -> Any:
        """Apply its last operation to the values of its operands, which are arrays or nodes."""
        exponent = self.operands[1].constant if self.operator == "^" and not self.operands[1].columns else np.nan
        if not (exponent % 1 == 0 and 0 < abs(exponent) <= _MOST_MULTIPLIED):
            return _operator(self.operator)(*values)
        # A whole power is a product, which a base below 0 has too.
        power = values[0]
        for bit in f"{abs(int(exponent)):b}"[1:]:
            power = _operator("*")(power, power)
            power = _operator("*")(power, values[0]) if bit == "1" else power
        return power if exponent > 0 else _operator("/")(1.0, power)

    # A target goes through operations that a prediction undoes.

    @property
    def _undone(self) -> "Expression | None":
        """What is left when its last operation is undone, if that can be done."""
        varying = [operand for operand in self.operands if operand.columns]
        linear = self.operator in ("+", "-", "*", "negative") or (self.operator == "/" and not self.operands[1].columns)
        sound = all(isfinite(operand.constant) and operand.constant for operand in self.operands if not operand.columns)
        return varying[0] if len(varying) == 1 and sound and (linear or _operator(self.operator).inverse) else None

    def as_target(self) -> tuple["Expression", "Expression | None"]:
        """Return what is predicted, and the transform of a column of that spelling which is fitted, if any is.

        Arithmetic by itself is not undone, so y / 1000 is predicted in thousands. With a function it is: log(y + 1)
        predicts y, and log(y / size) predicts y / size.
        """
        chain = [self]
        while inner := chain[-1]._undone:
            chain.append(inner)
        if not (functions := [at for at, each in enumerate(chain[:-1]) if _operator(each.operator).inverse]):
            return self, None
        outcome = chain[-1] if chain[-1].operator == "column" else chain[functions[-1] + 1]
        return outcome, self._with(outcome, Expression.column(outcome.spelling))

    def _with(self, old: "Expression", new: "Expression") -> "Expression":
        return new if self == old else replace(self, operands=tuple(each._with(old, new) for each in self.operands))

    def undo(self, value: Any) -> Any:
        """Return the value of its column, as an array or a node, from that of a transform which `as_target` gave."""
        if (inner := self._undone) is None:
            return value
        other = next((operand.constant for operand in self.operands if not operand.columns), 0.0)
        if inverse := _operator(self.operator).inverse:
            value = inverse(value)
        elif self.operator in ("*", "/"):
            value = value * (other if self.operator == "/" else 1 / other)
        elif self.operator == "+":
            value = value - other
        else:
            value = value + other if self.operator == "-" and inner is self.operands[0] else -(value - other)
        return inner.undo(value)
