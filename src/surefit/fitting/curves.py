"""What a result says of its s() terms, and of the terms that were found."""

import re
from dataclasses import replace

import numpy as np

from surefit.fitting.estimation.fit import Fit
from surefit.model.records import Curve
from surefit.terms.effects import Effect, Variable
from surefit.terms.expressions import Expression

_SPREAD_ROWS = 2000  # give a term's standard deviation to about 2%


def curves_of(fitted: Fit) -> tuple[Curve, ...]:
    """Return each s() term's degrees of freedom and size, in each part of the fit."""
    encoding, curves = fitted.encoding, []
    if not encoding.layout.has_smooths:
        return ()
    data = fitted.task.features.as_table().data.sample(_SPREAD_ROWS)
    labels = fitted.task.target.classes if len(fitted.glm.parts) > 1 else [None]
    for label, part, penalties in zip(labels, fitted.glm.parts, fitted.penalties, strict=True):
        shares = encoding.shares(data, part.coefficients[: part.family.slopes + part.family.relative])
        for slots in (each for each in encoding.layout.wholes if each.effect.penalised):
            share, weights = shares[slots.effect], data.response.prior_weights
            variance = np.average((share - np.average(share, 1, weights, keepdims=True)) ** 2, 1, weights).mean()
            edf = float(penalties.dfs[slots.terms].sum())
            curves.append(Curve(name=slots.effect.name(), edf=edf, spread=float(np.sqrt(variance)), label=label))
    return tuple(curves)


def amounts(fitted: Fit) -> dict[str, float]:
    """Return each effect's penalty. That of a curve is on its bends, and of several classes' models is the first's."""
    l2 = fitted.penalties[0].l2
    return {slots.effect.name(): float(l2[slots.terms.flat[-1]]) for slots in fitted.encoding.layout.wholes}


def formula_of(fitted: Fit) -> str | None:
    """Return the formula of a model whose terms were found."""
    if fitted.found is None:
        return None
    task, options = fitted.task, fitted.task.options
    columns = ["."] if options.features is None else [_quoted(name) for name in fitted.encoding.inputs]
    given = options.formula or f"{_quoted(task.target.type.name)} ~ {' + '.join(columns) or 1}"
    return " + ".join([given, *map(_spelt, sorted(fitted.found, key=lambda effect: effect.degree))])


def _quoted(name: str) -> str:
    return name if re.fullmatch(r"[^\W\d]\w*", name) and name != "pi" else f"`{name.replace('`', '``')}`"


def _spelt(effect: Effect) -> str:
    def of_expression(each: Expression) -> Expression:
        text = _quoted(each.text) if each.operator == "column" else each.text
        return replace(each, operands=tuple(map(of_expression, each.operands)), text=text)

    def of_variable(each: Variable) -> Variable:
        return replace(each, column=_quoted(each.column), expression=each.expression and of_expression(each.expression))

    return replace(effect, factors=tuple((of_variable(variable), power) for variable, power in effect.factors)).name()
