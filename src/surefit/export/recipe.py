"""How a model scores one row, as the one graph that SQL, ONNX and the page all translate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, reduce
from operator import mul

import numpy as np

from surefit.arrays import Floats
from surefit.export.smooths import surface
from surefit.export.spellings import place_of
from surefit.export.terms import RowTerms
from surefit.graph import nodes
from surefit.graph.functions import finite
from surefit.graph.nodes import Node, choose, is_undefined
from surefit.model.predictor import Predictor
from surefit.model.result import Result
from surefit.model.scoring import scoring_terms
from surefit.model.target import Target
from surefit.terms.effects import Effect
from surefit.terms.encoding import Encoding
from surefit.terms.inputs import Category


@dataclass(frozen=True)
class Scoring:
    shares: list[dict[Effect, Node]]  # for each output, what each whole effect adds to η
    eta: list[Node]
    means: list[Node]  # the mean, or each class's probability
    prediction: Node  # the value in the target's own units, or the class number


def _is_spline(effect: Effect) -> bool:
    return any(each.kind != "cycle" for each in effect.smooths)


def _surface(effect: Effect, terms: RowTerms) -> Callable[[Floats], Node]:
    """Return the function from the coefficients of a spline's columns, and of their levels, to its value."""
    splined = [variable for variable, _ in effect.factors if variable.basis]
    axes = [terms.axis(variable) for variable in (*splined, *effect.categories)]
    by = [Effect.of(variable) for variable, _ in effect.numbers if not variable.basis]
    value, shape = surface(axes), [axis.pieces.shape[1] for axis in axes]
    return lambda coefficients: reduce(mul, map(terms.product, by), value(coefficients.reshape(shape)))


def scoring(target: Target, encoding: Encoding, predictor: Predictor, terms: RowTerms) -> Scoring:
    """Return the nodes from a row's terms to its prediction."""
    layout, widened, places = encoding.layout, encoding.widen(predictor.coefficients), scoring_terms(encoding.layout)
    # The columns of a spline are summed beforehand, which leaves a few lookups for each s().
    splines = [each for each in encoding.unexpanded if _is_spline(each)]
    surfaces = {each: _surface(each, terms) for each in splines}
    columns = {each: [term for column in each.expanded() for term in places[column]] for each in splines}
    others = [slots.effect for slots in layout.by_term if not _is_spline(slots.effect)]
    shifts = np.pad(predictor.shift, (1, widened.shape[1] - 1 - len(predictor.shift)))
    numeric = {each: places[each][0] for each in others if not each.categories}
    levels = {each: terms.place(each) for each in others if each.categories}

    @cache  # The outputs of an ordinal model differ only in their intercepts.
    def contributions(given: tuple[float, ...]) -> tuple[dict[Effect, Node], list[Node]]:
        """Return what each whole effect adds to η under these slopes, and the same in fewer nodes with any offsets."""
        slopes = np.array([0, *given])
        # A term with the coefficient 0 stays, as it can still make the row undefined.
        pairs = {
            each: (float(slopes[at]), terms.product(each) - float(shifts[at]) if shifts[at] else terms.product(each))
            for each, at in numeric.items()
        }
        rest = {each: nodes.pick(slopes[places[each]].tolist(), place) for each, place in levels.items()}
        rest = {each: part * terms.product(each) if each.numbers else part for each, part in rest.items()}
        for each, own in columns.items():
            rest[each.whole] = surfaces[each](slopes[own]) - float(slopes[own] @ shifts[own])
        summed = [*nodes.weighted(list(pairs.values())), *rest.values(), *(offset for _, offset in terms.offsets)]
        shares: dict[Effect, list[Node]] = {}
        for each, share in ({each: value * slope for each, (slope, value) in pairs.items()} | rest).items():
            shares.setdefault(each.whole, []).append(share)
        return {each: nodes.total(own) for each, own in shares.items()}, summed

    outputs = [(first, *contributions(tuple(slopes))) for first, *slopes in widened.tolist()]
    eta = [finite(nodes.total([nodes.constant(intercept), *parts])) for intercept, _, parts in outputs]
    means = predictor.family.mean_nodes(eta)
    if target.classes:
        decided = predictor.classifier.decision_node(eta, means, predictor.threshold)
        prediction = choose((is_undefined(means[0]), len(target.classes)), otherwise=decided)
    else:
        prediction = target.transform.undo(means[0]) if target.transform else means[0]
    return Scoring([shares for _, shares, _ in outputs], eta, means, prediction)


def marks(result: Result, terms: RowTerms, prediction: Node) -> dict[tuple[str, str], Node]:
    """Return whether the row has each kind of flag in each column or in its prediction, as `marks_of` does."""
    found = terms.marks()
    if limits := result.baseline.plausible:
        found["implausible", result.target.type.name] = (prediction < limits[0]) | (prediction > limits[1])
    return found


def recipe(result: Result, level: Callable[[Category], Node] = place_of) -> dict[str, Node]:
    """Return the columns of `predict`. `level` reads a category's cell as its place among the levels."""
    target, terms = result.target, RowTerms(result.encoding, result.offsets, level)
    scored = scoring(target, result.encoding, result.predictor, terms)
    raised = marks(result, terms, scored.prediction)
    flags = nodes.listing((holds, f"{kind}: {name}") for (kind, name), holds in raised.items())
    if not target.classes:
        return {"prediction": scored.prediction, "flags": flags}
    by_class = dict(zip(target.numbered, scored.means, strict=True))
    probabilities = {f"p_{label}": by_class[label] for label in target.classes}
    return {"prediction": nodes.label(target.as_held, scored.prediction), **probabilities, "flags": flags}
