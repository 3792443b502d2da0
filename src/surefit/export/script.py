"""A model as a list of steps, for the page's script to run. A row is a number for each column, or a level's place."""

import json
from typing import Any

from surefit.export.recipe import marks, scoring
from surefit.export.terms import RowTerms
from surefit.graph.nodes import Node, in_order, read_number
from surefit.model.predictor import Predictor
from surefit.model.result import Result
from surefit.notes import printable
from surefit.terms.encoding import Encoding


def to_script(result: Result, encoding: Encoding, predictor: Predictor, explained: bool) -> dict[str, Any]:
    """Each step is its operation, its operands' positions, and its settings. The other keys hold positions too.

    A row that is `explained` also gets the share of each whole effect and each offset, and its flags.
    """
    offsets = result.offsets
    terms = RowTerms(encoding, offsets, lambda category: read_number(category.type))
    scored = scoring(result.target, encoding, predictor, terms)
    columns = list(dict.fromkeys([*encoding.inputs, *(offset.type.name for offset in offsets)]))
    wholes, amounts = encoding.layout.wholes, [node for _, node in terms.offsets]
    shares = [[*(own[slots.effect] for slots in wholes), *amounts] for own in scored.shares if explained]
    flags = marks(result, terms, scored.prediction) if explained else {}
    more = [*(node for each in shares for node in each), *flags.values()]
    steps = in_order([scored.prediction, *scored.means, *scored.eta, *more])
    place = {node: at for at, node in enumerate(steps)}

    def setting(node: Node) -> Any:
        if node.operation == "read_number":
            return columns.index(node.settings[0].name)
        if node.operation == "constant":  # As text, since JSON has no infinity.
            return json.dumps(node.settings[0])
        return list(node.settings[0].items()) if node.operation == "lookup" else next(iter(node.settings), 0)

    return {
        "steps": [[node.operation, [place[each] for each in node.operands], setting(node)] for node in steps],
        "prediction": place[scored.prediction],
        "means": [place[node] for node in scored.means],
        "eta": [place[node] for node in scored.eta],
        "shares": [[place[node] for node in each] for each in shares],
        "flags": [[kind, printable(name), place[holds]] for (kind, name), holds in flags.items()],
    }
