"""The few operations on a row that every back end has.

A number may be undefined: NULL in SQL and NaN in ONNX. Arithmetic passes that on, and no comparison with it holds.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import nan
from typing import Any, Literal

Kind = Literal["number", "integer", "text", "truth"]
Constant = float | int | str | bool
_KINDS: dict[type, Kind] = {float: "number", int: "integer", str: "text", bool: "truth"}
MOST_OPERANDS = 48  # far below SQLite's limits on a function's arguments and an expression's depth
SEPARATOR = "; "


def _binary(sign: str, kind: Kind | None = None) -> Callable[["Node", "Value"], "Node"]:
    """Return the method for an operator that SQL writes between its operands. Its `kind` is by default theirs."""
    return lambda left, right: _node("binary", kind or left.kind, left, right, settings=(sign,))


@dataclass(frozen=True, eq=False)
class Node:
    """A back end has a method for each `operation`, which takes the `settings` and then the operands."""

    operation: str
    kind: Kind
    operands: tuple["Node", ...] = ()
    settings: tuple[Any, ...] = ()
    early: bool = False  # worth working out as soon as its operands are, so that they need not be held

    __add__, __sub__, __truediv__ = map(_binary, "+-/")
    __lt__, __le__, __gt__, __ge__, equals = (_binary(sign, "truth") for sign in ("<", "<=", ">", ">=", "="))
    __or__, __and__ = _binary("OR"), _binary("AND")

    def __mul__(self, other: "Value") -> "Node":
        """A product is an operation of its own, since PostgreSQL must be kept from overflowing."""
        return _node("multiply", "number", self, other)

    def __neg__(self) -> "Node":
        return call("negative", self)

    def __abs__(self) -> "Node":
        return call("abs", self)


Value = Node | Constant


def constant(value: Value) -> Node:
    return value if isinstance(value, Node) else Node("constant", _KINDS[type(value)], settings=(value,))


def _node(operation: str, kind: Kind, *operands: Value, settings: tuple[Any, ...] = (), early: bool = False) -> Node:
    return Node(operation, kind, tuple(map(constant, operands)), settings, early)


def read_number(column: object) -> Node:
    """The number, or days, in the column of this `ColumnType`: undefined if missing, and infinite if unreadable."""
    return _node("read_number", "number", settings=(column,), early=True)


def read_text(column: object) -> Node:
    """The cell as text without outer spaces, and empty if there is none."""
    return _node("read_text", "text", settings=(column,), early=True)


def lower(text: Node) -> Node:
    """Return the text with A to Z in lower case. The engines agree on no other letter."""
    return _node("lower", "text", text)


def numeral(text: Node) -> Node:
    """The number that a text spells, if any."""
    return _node("numeral", "number", text)


def call(function: Literal["abs", "negative", "exp", "log", "sqrt", "sin", "floor"], value: Node) -> Node:
    """The value must be in the function's domain, or undefined."""
    return _node("call", "number", value, settings=(function,))


def is_undefined(value: Node) -> Node:
    return _node("is_undefined", "truth", value)


def choose(*branches: tuple[Node, Value], otherwise: Value = nan) -> Node:
    """The value beside the first condition that holds."""
    flat = [each for branch in branches for each in branch]
    return _node("choose", constant(branches[0][1]).kind, *flat, otherwise)


def lookup(key: Node, table: Mapping[str, int] | Mapping[float, int], otherwise: Value) -> Node:
    return _node("lookup", "integer", key, otherwise, settings=(table,)) if table else constant(otherwise)


def combine(outer: Node, size: int, inner: Node) -> Node:
    """Return outer · size + inner, which is the place in a flattened table."""
    return _binary("*")(outer, size) + inner


def pick(values: Sequence[float], place: Node) -> Node:
    return _node("pick", "number", place, settings=(values,))


def label(labels: Sequence[Constant], place: Node) -> Node:
    """Return the label at this place. The place after the last stands for no label."""
    return _node("label", _KINDS[type(labels[0])], place, settings=(labels,))


def weighted(pairs: Sequence[tuple[float, Node]]) -> list[Node]:
    """Return nodes that add up to Σ weight · value."""
    parts = (zip(*group, strict=True) for group in _groups(pairs))
    return [_node("weighted", "number", *values, settings=(weights,), early=True) for weights, values in parts]


def total(values: Sequence[Node]) -> Node:
    return _reduced("add", values)


def largest(values: Sequence[Node]) -> Node:
    """Return the largest. Engines differ on whether that passes over undefined values."""
    return _reduced("largest", values)


def listing(items: Iterable[tuple[Node, str]]) -> Node:
    """The texts whose conditions hold, with SEPARATOR between them."""
    pieces = [choose((holds, SEPARATOR + text), otherwise="") for holds, text in items]
    return _node("without_separator", "text", _reduced("join", pieces)) if pieces else constant("")


def _reduced(operation: str, values: Sequence[Node]) -> Node:
    while len(values) > 1:
        values = [
            _node(operation, group[0].kind, *group, early=True) if len(group) > 1 else group[0]
            for group in _groups(values)
        ]
    return values[0]


def _groups(items: Sequence[Any]) -> list[Sequence[Any]]:
    return [items[start : start + MOST_OPERANDS] for start in range(0, len(items), MOST_OPERANDS)]


def merged(node: Node, known: dict[object, Node]) -> Node:
    """Return the node with one part for all that are computed alike, here or in earlier calls with the same `known`.

    A node that `known` maps to itself is taken as it is.
    """
    if node not in known:
        operands = tuple(merged(operand, known) for operand in node.operands)
        alike = node.operation, operands, repr(node.settings)  # As values, 1 and 1.0 are equal, and NaN and NaN not.
        known[node] = known.setdefault(alike, replace(node, operands=operands))
    return known[node]


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """All that the outputs need, each node after its operands."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if node not in found:
            for operand in node.operands:
                visit(operand)
            found[node] = None

    for output in outputs:
        visit(output)
    return list(found)
