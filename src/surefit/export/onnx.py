"""A model as an ONNX graph, in doubles, with a vector for each column, or a matrix for those of an array."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from math import nan
from typing import Any

import numpy as np

from surefit.errors import OptionError
from surefit.export.recipe import recipe
from surefit.graph.nodes import SEPARATOR, Constant, Node, in_order
from surefit.model.result import Result
from surefit.tables import ColumnType
from surefit.tables.meaning.spellings import NUMERAL

try:
    from onnx import NodeProto, TensorProto, helper, numpy_helper
except ImportError:
    raise OptionError("An ONNX export needs the package onnx. Install it: pip install 'surefit[onnx]'") from None

# The first versions with the string operators, and with look-ups of doubles.
_IR_VERSION, _ML, _OPSETS = 9, "ai.onnx.ml", {"": 20, "ai.onnx.ml": 4}
_MATRIX = "X"
_BINARY = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div", "OR": "Or", "AND": "And", "=": "Equal"}
_BINARY |= {"<": "Less", "<=": "LessOrEqual", ">": "Greater", ">=": "GreaterOrEqual"}
_CALLS = {"abs": "Abs", "negative": "Neg", "exp": "Exp", "log": "Log", "sqrt": "Sqrt", "sin": "Sin", "floor": "Floor"}


def to_onnx(result: Result) -> bytes:
    columns = result.columns
    if not columns:
        raise OptionError("This model reads no column, so a graph could not count the rows. Use --to sql.")
    outputs = recipe(result)
    inputs = _input_names(columns, outputs)
    width = result.facts.array_width
    in_matrix = {name: int(name[1:]) for name in result.encoding.inputs} if width else {}
    builder = _Builder(inputs, [*inputs.values(), *outputs], in_matrix)
    values: dict[Node, str] = {}
    for node in in_order(outputs.values()):
        values[node] = getattr(builder, node.operation)(*node.settings, *map(values.get, node.operands))
    for name, node in outputs.items():
        builder.output(name, values[node])

    def vector(name: str, text: bool) -> Any:
        return helper.make_tensor_value_info(name, TensorProto.STRING if text else TensorProto.DOUBLE, ["rows"])

    graph = helper.make_graph(
        builder.nodes,
        "surefit",
        [helper.make_tensor_value_info(_MATRIX, TensorProto.DOUBLE, ["rows", width])] * bool(in_matrix)
        + [vector(inputs[name], type.kind == "category") for name, type in columns.items() if name not in in_matrix],
        [vector(name, node.kind == "text") for name, node in outputs.items()],
        builder.constants,
    )
    opsets = [helper.make_opsetid(domain, version) for domain, version in _OPSETS.items()]
    model = helper.make_model(graph, ir_version=_IR_VERSION, opset_imports=opsets, producer_name="surefit")
    return model.SerializeToString()


def _input_names(columns: Iterable[str], outputs: Iterable[str]) -> dict[str, str]:
    """An input cannot have an output's name, so it gets a _ after it."""
    names, taken = {name: name for name in columns}, {*columns, *outputs}
    for name in sorted(names.keys() & set(outputs)):
        while names[name] in taken:
            names[name] += "_"
        taken.add(names[name])
    return names


def _tensor(values: Any, name: str | None = None) -> TensorProto:
    first = values[0] if isinstance(values, list) else values
    types: dict[type, type] = {str: object, int: np.int64}
    return numpy_helper.from_array(np.array(values, types.get(type(first))), name)


class _Builder:
    """The graph's operations. Each adds nodes, and returns the name of its result."""

    def __init__(self, inputs: Mapping[str, str], taken: Sequence[str], in_matrix: Mapping[str, int]) -> None:
        """`in_matrix` has the places of the columns that come as one matrix."""
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._inputs, self._prefix = dict(inputs), "_"
        self._known: dict[object, str] = {}
        while any(name.startswith(self._prefix) for name in taken):
            self._prefix += "_"
        for name, place in in_matrix.items():
            self._inputs[name] = self._apply("Gather", _MATRIX, self.constant(place), axis=1)
        self._rows = self._apply("Shape", next(iter(self._inputs.values())))

    def _apply(self, operator: str, *operands: str, results: int = 1, **attributes: Any) -> str:
        name = f"{self._prefix}{len(self.nodes)}"
        # The recipe repeats each term for each class.
        if attributes or self._known.setdefault((operator, operands), name) == name:
            names = [name, *(f"{name}_{extra}" for extra in range(1, results))]
            self.nodes.append(helper.make_node(operator, operands, names, **attributes))
            return name
        return self._known[operator, operands]

    def constant(self, value: Constant | list[Any]) -> str:
        if (key := repr(value)) not in self._known:
            self._known[key] = f"{self._prefix}c{len(self.constants)}"
            self.constants.append(_tensor(value, self._known[key]))
        return self._known[key]

    def output(self, name: str, value: str) -> None:
        """Give the value a row for each input row, since one that depends on no column is a scalar."""
        self.nodes.append(helper.make_node("Expand", [value, self._rows], [name]))

    def read_number(self, column: ColumnType) -> str:
        return self._inputs[column.name]

    def read_text(self, column: ColumnType) -> str:
        # ONNX has no trim, but a split at spaces drops the outer ones even if it may not cut.
        return self._piece(self._inputs[column.name], 0, maxsplit=0)

    def without_separator(self, text: str) -> str:
        return self._piece(text, 1, delimiter=SEPARATOR, maxsplit=1)

    def _piece(self, text: str, place: int, **how: Any) -> str:
        # A split is as wide as its longest row, so one more row makes sure that the piece exists.
        extended = self._apply("Concat", text, self.constant([f"a{SEPARATOR}b"]), axis=0)
        pieces = self._apply(
            "Gather", self._apply("StringSplit", extended, results=2, **how), self.constant(place), axis=1
        )
        return self._without_last(pieces)

    def _without_last(self, values: str) -> str:
        return self._apply("Slice", values, self.constant([0]), self.constant([-1]))

    def lower(self, text: str) -> str:
        # It refuses an empty batch. The default locale is not installed everywhere.
        extended = self._apply("Concat", text, self.constant(["a"]), axis=0)
        lowered = self._apply("StringNormalizer", extended, case_change_action="LOWER", is_case_sensitive=1, locale="C")
        return self._without_last(lowered)

    def numeral(self, text: str) -> str:
        spelt = self._apply("Where", self._apply("RegexFullMatch", text, pattern=NUMERAL), text, self.constant("NaN"))
        return self._apply("Cast", spelt, to=TensorProto.DOUBLE)

    def lookup(self, table: Mapping[Any, int], key: str, otherwise: str) -> str:
        absent = min(table.values()) - 1
        tensors = {"keys_tensor": list(table), "values_tensor": list(table.values()), "default_tensor": [absent]}
        found = self._apply("LabelEncoder", key, domain=_ML, **{name: _tensor(each) for name, each in tensors.items()})
        return self._apply("Where", self._apply("Equal", found, self.constant(absent)), otherwise, found)

    def pick(self, values: Sequence[Constant], place: str) -> str:
        return self._apply("Gather", self.constant(list(values)), place)

    def label(self, labels: Sequence[Constant], place: str) -> str:
        """Numbers and booleans are doubles, so that a row can have none."""
        return self.pick([*labels, ""] if isinstance(labels[0], str) else [*map(float, labels), nan], place)

    def binary(self, sign: str, left: str, right: str) -> str:
        return self._apply(_BINARY[sign], left, right)

    def add(self, *values: str) -> str:
        return self._apply("Sum", *values)

    def multiply(self, left: str, right: str) -> str:
        return self._apply("Mul", left, right)

    def weighted(self, weights: Sequence[float], *values: str) -> str:
        return self.add(*map(self.multiply, map(self.constant, weights), values))

    def call(self, function: str, value: str) -> str:
        return self._apply(_CALLS[function], value)

    def largest(self, *values: str) -> str:
        return self._apply("Max", *values)

    def is_undefined(self, value: str) -> str:
        return self._apply("IsNaN", value)

    def choose(self, *operands: str) -> str:
        *pairs, chosen = operands
        for holds, value in reversed(list(zip(pairs[::2], pairs[1::2], strict=True))):
            chosen = self._apply("Where", holds, value, chosen)
        return chosen

    def join(self, *texts: str) -> str:
        return reduce(lambda left, right: self._apply("StringConcat", left, right), texts)
