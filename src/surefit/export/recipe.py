"""How a model scores one row, as the one graph that SQL, ONNX and the page all translate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from surefit.export.spellings import place_of
from surefit.export.terms import RowTerms
from surefit.graph import nodes
from surefit.graph.functions import finite
from surefit.graph.nodes import Node, choose, is_undefined
from surefit.model.predictor import Predictor
from surefit.model.result import Result
from surefit.model.target import Target
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category


@dataclass(frozen=True)
class Scoring:
    shares: list[list[Node]]  # for each output, what each effect adds to η in the order of the terms, and each offset
    eta: list[Node]
    means: list[Node]  # the mean, or each class's probability
    prediction: Node  # the value in the target's own units, or the class number


def scoring(target: Target, encoding: Encoding, predictor: Predictor, terms: RowTerms) -> Scoring:
    layout, numeric = encoding.layout, [effect for effect in encoding.effects if not effect.categories]
    places = [terms.place(slots.effect) for slots in layout.categorical]

    @cache  # Outputs may have the same slopes.
    def sloped(slopes: tuple[float, ...]) -> tuple[list[Node], list[Node]]:
        # A term with the coefficient 0 stays, as it can still make the row undefined.
        shifts = zip(numeric, predictor.shift.tolist(), strict=True)
        pairs = list(zip(slopes, (terms.product(e) - by if by else terms.product(e) for e, by in shifts), strict=False))
        others, start = [], len(numeric)
        for slots, place in zip(layout.categorical, places, strict=True):
            end = start + slots.width(scoring=True)
            part, start = nodes.pick(slopes[start:end], place), end
            others.append(part * terms.product(slots.effect) if slots.effect.numbers else part)
        others += [offset for _, offset in terms.offsets]
        return [*(value * slope for slope, value in pairs), *others], [*nodes.weighted(pairs), *others]

    outputs = [(first, *sloped(tuple(slopes))) for first, *slopes in encoding.widen(predictor.coefficients).tolist()]
    eta = [finite(nodes.total([nodes.constant(intercept), *parts])) for intercept, _, parts in outputs]
    means = predictor.family.mean_nodes(eta)
    if target.classes:
        decided = predictor.classifier.decision_node(eta, means, predictor.threshold)
        prediction = choose((is_undefined(means[0]), len(target.classes)), otherwise=decided)
    else:
        prediction = target.transform.undo(means[0], exported=True) if target.transform else means[0]
    return Scoring([shares for _, shares, _ in outputs], eta, means, prediction)


def recipe(result: Result, level: Callable[[Category], Node] = place_of) -> dict[str, Node]:
    """Return the columns of `predict`. `level` reads a category's cell as its place among the levels."""
    target, terms = result.target, RowTerms(result.encoding, result.offsets, level)
    scored = scoring(target, result.encoding, result.predictor, terms)
    if not target.classes:
        return {"prediction": scored.prediction, "flags": terms.flags()}
    by_class = dict(zip(target.numbered, scored.means, strict=True))
    probabilities = {f"p_{label}": by_class[label] for label in target.classes}
    return {"prediction": nodes.label(target.as_held, scored.prediction), **probabilities, "flags": terms.flags()}
