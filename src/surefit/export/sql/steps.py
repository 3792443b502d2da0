"""A graph as a chain of SELECT lists, in which whatever is needed twice is a column of an earlier one."""

from collections import Counter
from collections.abc import Mapping, Sequence

from surefit.export.sql.dialect import SqlDialect
from surefit.graph.nodes import Node, in_order


def select_lists(outputs: Sequence[Node], dialect: SqlDialect) -> tuple[list[list[str]], list[str]]:
    """Return the columns of each step, and the outputs in terms of the last. Only the first step reads the table."""
    nodes = in_order(outputs)
    names = {node: f"v{number}" for number, node in enumerate(_stored(nodes, outputs, dialect.repeating), start=1)}
    step: dict[Node, int] = {}
    for node in nodes:
        step[node] = max((step[operand] + (operand in names) for operand in node.operands), default=0)
    count = max((step[node] + 1 for node in names), default=0)
    last_use: dict[Node, int] = {}

    def expression(node: Node, at: int) -> str:
        return getattr(dialect, node.operation)(*node.settings, *(reference(each, at) for each in node.operands))

    def reference(node: Node, at: int) -> str:
        if node not in names:
            return expression(node, at)
        last_use[node] = max(at, last_use.get(node, 0))
        return names[node]

    made = {node: f"{expression(node, step[node])} AS {name}" for node, name in names.items()}
    final = [reference(output, count) for output in outputs]
    lists: list[list[str]] = [[] for _ in range(count)]
    for node, name in names.items():
        for at in range(step[node], last_use[node]):
            lists[at].append(made[node] if at == step[node] else name)
    return lists, final


def _stored(nodes: Sequence[Node], outputs: Sequence[Node], repeating: Mapping[str, int]) -> list[Node]:
    uses = Counter(outputs)
    for node in nodes:
        uses.update(node.operands + node.operands[: repeating.get(node.operation, 0)])
    return [node for node in nodes if node.operation != "constant" and (node.early or uses[node] > 1)]
