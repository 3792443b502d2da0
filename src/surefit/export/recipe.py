"""How a model scores one row: the columns of `predict`, as a graph."""

from collections.abc import Sequence
from math import prod

from surefit.export import graph
from surefit.export.functions import INVERSES, exp, finite, log_sigmoid, sigmoid
from surefit.export.graph import Constant, Node, choose, is_undefined
from surefit.export.terms import Terms
from surefit.model.result import Result
from surefit.model.target import Target


def recipe(result: Result) -> dict[str, Node]:
    terms = Terms(result.encoding)
    scores = _scores(result, terms)
    outputs = _value(result.target, scores[0]) if result.linear else _classes(result, scores)
    return outputs | {"flags": terms.flags()}


def _scores(result: Result, terms: Terms) -> list[Node]:
    layout, shift = result.encoding.layout, result.predictor.shift.tolist()
    numeric = [effect for effect in result.encoding.effects if not effect.categories]
    places = [terms.place(slots.effect) for slots in layout.categorical]
    widened = result.encoding.widen(result.predictor.coefficients)
    scores = []
    for coefficients in widened.tolist():
        # A term with the coefficient 0 stays, as it can still make the row undefined.
        shifted = (terms.product(e) - by if by else terms.product(e) for e, by in zip(numeric, shift, strict=True))
        start = 1 + len(numeric)
        parts = [graph.constant(coefficients[0])]
        parts += graph.weighted(list(zip(coefficients[1:start], shifted, strict=True)))
        for slots, place in zip(layout.categorical, places, strict=True):
            end = start + prod(size + 1 for size in slots.terms.shape)
            part = graph.pick(coefficients[start:end], place)
            parts.append(part * terms.product(slots.effect) if slots.effect.numbers else part)
            start = end
        scores.append(finite(graph.total(parts)))
    return scores


def _value(target: Target, score: Node) -> dict[str, Node]:
    for function in reversed(target.functions):
        score = INVERSES[function](score)
    return {"prediction": score}


def _classes(result: Result, scores: list[Node]) -> dict[str, Node]:
    target, predictor = result.target, result.predictor
    if predictor.kind == "binary":
        probabilities = [sigmoid(-scores[0]), sigmoid(scores[0])]
        positive = probabilities[1] >= float(predictor.threshold)
        decided = choose((is_undefined(scores[0]), 2), (positive, 1), otherwise=0)
    else:
        probabilities = _softmax(list(map(log_sigmoid, scores)) if predictor.kind == "ovr" else scores)
        best = graph.largest(scores)
        winners = [(score >= best, place) for place, score in enumerate(scores)]
        decided = choose((is_undefined(probabilities[0]), len(scores)), *winners[:-1], otherwise=len(scores) - 1)
    by_class = dict(zip(target.numbered, probabilities, strict=True))
    return {"prediction": graph.label(_labels(target), decided)} | {f"p_{c}": by_class[c] for c in target.classes}


def _softmax(scores: list[Node]) -> list[Node]:
    best = graph.largest(scores)
    shares = [exp(score - best) for score in scores]
    whole = graph.total(shares)
    return [share / whole for share in shares]


def _labels(target: Target) -> Sequence[Constant]:
    if target.labels == "text":
        return target.numbered
    if target.labels == "boolean":
        return [label == "True" for label in target.numbered]
    whole = all(label.lstrip("-").isdigit() and abs(int(label)) < 2**63 for label in target.numbered)
    return [int(label) if whole else float(label) for label in target.numbered]
