"""The graph as steps on Python's own numbers, which score one record sooner than a table can be made of it."""

import math
import operator
from collections.abc import Callable, Mapping
from operator import itemgetter
from typing import Any

import numpy as np

from surefit.export.recipe import recipe
from surefit.export.spellings import ABSENT
from surefit.graph.nodes import SEPARATOR, Node, in_order, read_number
from surefit.model.result import Result
from surefit.tables import ColumnType
from surefit.tables.meaning.identifiers import is_id_name
from surefit.tables.words import folded
from surefit.terms.inputs import MISSING_LEVEL, Category

_MOST_EFFECTS = 300  # times the outputs. With more, a step for each takes longer than the table does.
_NUMBERS = (int, float, np.integer, np.floating)
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_BINARY = _ARITHMETIC | _COMPARISONS | {"OR": operator.or_, "AND": operator.and_}
_CALLS: dict[str, Callable[[float], float]] = {
    "abs": abs,
    "negative": operator.neg,
    "exp": math.exp,
    "log": math.log,
    "sqrt": math.sqrt,
    "sin": math.sin,
    "floor": lambda x: x // 1,
}


def _choose(*flat: Any) -> Any:
    for at in range(0, len(flat) - 1, 2):
        if flat[at]:
            return flat[at + 1]
    return flat[-1]


# For each operation, from a node's settings to the function of its operands.
_OPERATIONS: dict[str, Callable[..., Callable[..., Any]]] = {
    "add": lambda: lambda *values: sum(values),
    "binary": _BINARY.__getitem__,
    "multiply": lambda: operator.mul,
    "is_undefined": lambda: math.isnan,
    "choose": lambda: _choose,
    "call": _CALLS.__getitem__,
    "lookup": lambda table: table.get,
    "largest": lambda: max,
    "join": lambda: lambda *texts: "".join(texts),
    "without_separator": lambda: lambda text: text.removeprefix(SEPARATOR),
    "label": lambda labels: labels.__getitem__,
    "pick": lambda values: values.__getitem__,
    "weighted": lambda weights: lambda *values: sum(map(operator.mul, weights, values)),
}


class RecordScorer:
    """Predicts a record whose cells are numbers and known levels as they stand, and that raises no flag."""

    def __init__(self, result: Result) -> None:
        outputs = recipe(result, lambda category: read_number(category.type))
        nodes = in_order(outputs.values())
        places = {node: place for place, node in enumerate(nodes)}
        self._start = [node.settings[0] if node.operation == "constant" else None for node in nodes]
        self._cells = [
            (places[node], node.settings[0].name, _levels(result, node.settings[0]))
            for node in nodes
            if node.operation == "read_number"
        ]
        self._steps = [_step(node, places) for node in nodes if node.operands]
        self._outputs = {name: places[node] for name, node in outputs.items()}
        self._columns, self._identifiers = result.columns, set(map(folded, result.identifiers))

    @staticmethod
    def of(result: Result) -> "RecordScorer | None":
        """Return None for a model that has dates or very many effects."""
        encoding, outputs = result.encoding, len(result.predictor.coefficients)
        effects = encoding.layout.dense if encoding.plain else len(encoding.unexpanded) + len(encoding.absorbed)
        if effects * outputs > _MOST_EFFECTS:
            return None
        return None if any(type.kind == "date" for type in result.columns.values()) else RecordScorer(result)

    def predict(self, record: Mapping[Any, Any]) -> dict[str, Any] | None:
        """Return the columns of `predict`, or None if the record must be read as a table, which knows all else."""
        if not self._columns.keys() <= record.keys() or any(map(self._is_copied, record.keys() - self._columns.keys())):
            return None
        values = self._start.copy()
        try:
            for place, name, levels in self._cells:
                cell = math.nan if record[name] is None else record[name]
                if not isinstance(cell, _NUMBERS if levels is None else (str, *_NUMBERS)):
                    return None
                values[place] = float(cell) if levels is None else levels[str(cell) if cell == cell else None]
            for place, function, operands, several in self._steps:
                values[place] = function(*operands(values)) if several else function(operands(values))
        except (LookupError, ArithmeticError, ValueError):  # Every branch is worked out, even one that is not chosen.
            return None
        row = {name: values[place] for name, place in self._outputs.items()}
        return None if row["flags"] or row["prediction"] != row["prediction"] else row

    def _is_copied(self, name: Any) -> bool:
        return not isinstance(name, str) or is_id_name(name) or folded(name) in self._identifiers


def _levels(result: Result, type: ColumnType) -> dict[str | None, int] | None:
    """Return the place of each level, and under None that of a missing value; or None for a column of numbers."""
    if not isinstance(known := result.encoding.inputs.get(type.name), Category):
        return None
    places: dict[str | None, int] = {level: place for place, level in enumerate(known.levels)}
    gap = places[MISSING_LEVEL] if known.missing else ABSENT
    return {level: place for level, place in places.items() if level in type.levels} | {None: gap}


def _step(node: Node, places: dict[Node, int]) -> tuple[int, Callable[..., Any], Callable[[list[Any]], Any], bool]:
    operands = itemgetter(*map(places.__getitem__, node.operands))
    return places[node], _OPERATIONS[node.operation](*node.settings), operands, len(node.operands) > 1
