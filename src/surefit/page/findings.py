"""What a model has found: each column's effect for a change that a reader can picture.

Every figure is one of the summary's, times the size of that change. No row is read.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import floor, isfinite, log, log10

import numpy as np

from surefit.model.changes import Change
from surefit.model.records import Coefficient, Curve, Estimate, WholeEffect
from surefit.model.result import Result
from surefit.page.probes import changes, variable_of
from surefit.terms.effects import Effect, Variable
from surefit.terms.inputs import Number

_MOST_LEVELS = 7  # A category with more has only its joint test.
_DOUBLING = {"log": log(2), "log2": 1.0, "log10": log10(2)}
_YEAR, _MONTH = 365.25, 30.0  # days


@dataclass(frozen=True)
class Step:
    """A change of one term."""

    size: float
    label: str  # for a chart
    words: str  # to open a sentence


@dataclass(frozen=True)
class Contrast:
    """The effects of a step: on the linear predictor by output, and on the mean by class, averaged over the rows."""

    step: Step
    at: int  # its place among the change's terms
    on_link: dict[int, Estimate]
    on_mean: dict[str | None, Estimate]
    status: str | None = None  # collinear or separated


@dataclass(frozen=True)
class Finding:
    """What the model says of one column, or of a part of one such as a date's month."""

    change: Change
    name: str
    contrasts: Sequence[Contrast]  # none for a curve, or for very many levels
    curved: bool = False
    averaged: bool = False  # whether it differs between rows, by an interaction


def is_ratio(result: Result) -> bool:
    """Say whether the exponential of a coefficient multiplies the target, its rate or its odds."""
    return bool(result.family.link.ratio) or result.target.is_logged


def is_clear(result: Result, p_value: float) -> bool:
    return p_value < 1 - result.facts.level


def named_columns(result: Result) -> list[str]:
    """Return the columns of the effects that the user named, in that order."""
    effects = (effect for effect in result.encoding.effects if effect.name() in result.facts.named or effect.penalised)
    return list(dict.fromkeys(name for effect in effects for name in effect.columns))


def moving_columns(result: Result) -> list[str]:
    """Return the columns that change a prediction, those with the largest standardised estimates first."""
    sizes = np.nan_to_num(np.square(result.estimates.standardised) * result.estimates.shown).max(axis=0)
    wholes = [s for s in result.encoding.explicit.layout.wholes if result.predictor.coefficients[:, s.terms].any()]
    ranked = sorted(wholes, key=lambda slots: -sizes[slots.terms].sum())
    return list(dict.fromkeys(name for slots in ranked for name in slots.effect.columns))


def effect_p_values(result: Result) -> dict[Effect, float]:
    """Return the p-value of each whole effect. With a test for each class, it is Bonferroni's bound."""
    tests, of_terms = defaultdict[str, list[float]](list), defaultdict[Effect, list[float]](list)
    joint: list[WholeEffect | Curve] = [*result.facts.categories, *result.facts.curves]
    for each in joint:
        tests[each.name] += [each.test.p_value] if each.test else []
    for row in result.coefficients:
        of_terms[row.term.effect].append(row.p_value)
    wholes = (slots.effect for slots in result.encoding.explicit.layout.wholes)
    own = ((effect, [*filter(isfinite, tests[effect.name()] or of_terms[effect])]) for effect in wholes)
    return {effect: min(min(p_values) * len(p_values), 1.0) for effect, p_values in own if p_values}


def products(result: Result) -> dict[Effect, float]:
    """Return the interactions of two columns, the clearest first, and each one's p-value or NaN."""
    wholes, tested = {slots.effect: None for slots in result.encoding.explicit.layout.wholes}, effect_p_values(result)
    # Unless s(x) stands beside it, the test of s(x, by=g) is of the whole curve, and not of how the groups differ.
    by_group = (each for each in wholes if any(smooth.kind != "margin" for smooth in each.smooths))
    for effect in (each for each in by_group if Effect(each.factors[:1], penalised=True) not in wholes):
        tested.pop(effect, None)
    pairs = (each for each in wholes if len(each.factors) == len({v.column for v, _ in each.factors}) == 2)
    return {each: tested.get(each, np.nan) for each in sorted(pairs, key=lambda each: tested.get(each, 1))}


def by_evidence(result: Result) -> dict[str, float]:
    """Return each column's least p-value, the clearest first. The first one named leads, as a treatment would."""
    least = dict.fromkeys([*moving_columns(result), *result.encoding.explicit.by_column], 1.0)
    found = [*effect_p_values(result).items()]
    found += [(row.term.effect, 0.0) for row in result.coefficients if row.status == "separated"]
    for effect, p_value in found:
        least |= {name: min(least[name], p_value) for name in effect.columns}
    first = named_columns(result)[:1]
    return {name: least[name] for name in sorted(least, key=lambda name: ([name] != first, least[name]))}


def findings(result: Result, most: int) -> list[Finding]:
    """Return the findings on the `most` columns with the best evidence, in the user's order."""
    chosen, rows = list(by_evidence(result))[:most], defaultdict[str, list[Coefficient]](list)
    for row in result.coefficients:
        rows[row.term.name].append(row)
    ordered = dict.fromkeys(name for name in (*named_columns(result), *result.encoding.inputs) if name in chosen)
    found = (_finding(result, change, rows) for name in ordered for change in changes(result, name).values())
    return list({each.name: each for each in found}.values())


def _finding(result: Result, change: Change, rows: Mapping[str, list[Coefficient]]) -> Finding:
    effects = [each.effect for each in change.slots if all(v.role != "missing" for v, _ in each.effect.factors)]
    sloped = {(v, power) for effect in effects for v, power in effect.factors if v.has_slope_in(change.column)}
    name, averaged = variable_of(change).name, any(len(effect.factors) > 1 for effect in effects)
    if not change.values and (len(sloped) > 1 or any(v.basis or power > 1 for v, power in sloped)):
        return Finding(change, name, (), True, averaged)
    if not (change.values or change.variable or averaged) and (variable := next(iter(sloped))[0]).expression:
        # The step is one of what is computed, such as log(x), in which the effect is straight.
        change, name = replace(change, terms=[variable.name], variable=variable), variable.name
    # Under a penalty, or with no intercept, the first level has a coefficient too, and the others are not against it.
    alone = not averaged and not (change.names and rows[f"{name}[{change.names[0]}]"])
    terms = enumerate(change.terms if len(change.terms) < _MOST_LEVELS else ())
    contrasts = (_contrast(result, change, at, rows[term] if alone else []) for at, term in terms)
    return Finding(change, name, [each for each in contrasts if each.on_link or each.on_mean], averaged=averaged)


def _contrast(result: Result, change: Change, at: int, own: list[Coefficient]) -> Contrast:
    """Return the effect of a term. It has its `own` rows in the table of coefficients only if it stands alone."""
    step = _between(change, at) if change.values else _step_of(result, variable_of(change), own[0] if own else None)
    kept = result.facts.marginal_effects.effects if result.facts.marginal_effects else ()
    on_mean = {each.label: scaled(each, step.size) for each in kept if each.term == change.terms[at]}
    on_link = {row.output * result.family.by_class: scaled(row, step.size) for row in own}
    if not own and result.family.quadratic and on_mean:  # The mean is then the linear predictor.
        on_link = {0: on_mean[None]}
    return Contrast(step, at, on_link, on_mean, next((row.status for row in own if row.status), None))


def scaled(found: Estimate | Coefficient, by: float) -> Estimate:
    return Estimate(estimate=found.estimate * by, low=found.low * by, high=found.high * by, p_value=found.p_value)


def _between(change: Change, at: int) -> Step:
    name = variable_of(change).name
    level, reference = (change.names[place] for place in (at + 1, 0)) if change.names else ("1", "0")
    return Step(1.0, f"{name}: {level} against {reference}", f"Where {name} is {level} rather than {reference}")


def _step_of(result: Result, variable: Variable, row: Coefficient | None) -> Step:
    """Return a round step within a number's standard deviation, or a doubling of what it is the logarithm of."""
    name, known, expression = variable.name, result.encoding.inputs[variable.column], variable.expression
    if expression and expression.operator in _DOUBLING:
        inner = expression.operands[0].name
        return Step(_DOUBLING[expression.operator], f"{inner}, doubled", f"Where {inner} is doubled")
    spread = known.sd if isinstance(known, Number) and not expression else None
    spread = spread or (row.standardised / row.estimate if row and row.estimate else 1.0)
    if known.type.kind == "date" and not expression:
        size, unit = next(each for each in ((_YEAR, "year"), (_MONTH, "30 days"), (0, "day")) if spread >= each[0] / 2)
        return Step(size or 1.0, f"{name}, per {unit}", f"Where {name} is {'a ' * unit.isalpha()}{unit} later")
    size = 10.0 ** floor(log10(spread)) if isfinite(spread) and spread > 0 else 1.0
    # A count such as of children has no tenths, however little it varies.
    if 0.1 < spread < 1 and isinstance(known, Number) and (known.high or 0) - (known.low or 0) >= 2:
        size = 1.0
    return Step(size, f"{name}, per {size:,.10g}", f"Where {name} is {size:,.10g} higher")
