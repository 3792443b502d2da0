"""What a model that explains has found: each column's effect for a change that a reader can picture."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import floor, isfinite, log, log10

import numpy as np

from surefit.arrays import Mask
from surefit.core.sources.parts import Parts
from surefit.model.changes import Change, changes_of
from surefit.model.marginal import marginal_effects
from surefit.model.records import Coefficient, Curve, Estimate, WholeEffect
from surefit.model.result import Result
from surefit.model.subgroups import subgroups
from surefit.page.study import Study
from surefit.terms.effects import Effect, Variable
from surefit.terms.inputs import Number

MOST_LEVELS = 7  # A category with more has only its joint test.
_MOST_COLUMNS, _MOST_GROUPS = 12, 4  # that a chart, and a sentence, have room for
_AVERAGED_ROWS = 20_000  # The errors of an average allow for its being over a sample.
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
    """The effects of a step, on the linear predictor and on a probability. Each is by output, or by class."""

    step: Step
    on_link: dict[int, Estimate]
    on_probability: dict[str | None, Estimate]
    status: str | None = None  # collinear or separated
    by_group: Mapping[str, Estimate] = field(default_factory=dict)  # on the linear predictor, if it clearly differs


@dataclass(frozen=True)
class Finding:
    change: Change
    name: str
    contrasts: Sequence[Contrast]  # none for a curve, or for very many levels
    curved: bool = False
    averaged: bool = False  # whether it differs between rows, by an interaction

    @property
    def p_value(self) -> float:
        """The least of its contrasts', to rank it by. A curve, which has none, comes first."""
        figures = (
            e.p_value for each in self.contrasts for e in (*each.on_link.values(), *each.on_probability.values())
        )
        return min(filter(isfinite, figures), default=float(bool(self.contrasts)))


def is_ratio(result: Result) -> bool:
    """Say whether the exponential of a coefficient multiplies the target, its rate or its odds."""
    return bool(result.family.link.ratio) or result.target.is_logged


def named_columns(result: Result) -> list[str]:
    """Return the columns of the effects that the user named, in that order."""
    effects = (effect for effect in result.encoding.effects if effect.name() in result.facts.named)
    return list(dict.fromkeys(name for effect in effects for name in effect.columns))


def findings(study: Study) -> list[Finding]:
    """Return those of the columns that the user named, in that order, and then of those that move the score most."""
    result, named = study.result, named_columns(study.result)
    chosen = list(dict.fromkeys([*named, *study.strengths]))[:_MOST_COLUMNS]
    ordered = dict.fromkeys(name for name in (*named, *result.encoding.inputs) if name in chosen)
    found = (_finding(study, change) for name in ordered for change in changes_of(result, name) if change.terms)
    return list({each.name: each for each in found}.values())


def _finding(study: Study, change: Change) -> Finding:
    result = study.result
    effects = [each.effect for each in change.slots if all(v.role != "missing" for v, _ in each.effect.factors)]
    own = {(v, power) for effect in effects for v, power in effect.factors if change.column in v.columns}
    smooth = [(v, power) for v, power in own if v.has_slope_in(change.column)]
    name = change.variable.name if change.variable else change.column
    if not change.values and (len(smooth) > 1 or any(v.basis or power > 1 for v, power in smooth)):
        return Finding(change, name, (), curved=True)
    if len(change.terms) >= MOST_LEVELS:
        return Finding(change, name, ())
    alone = (
        len(effects) == 1 and len(effects[0].factors) == 1 and (result.encoding.layout.intercept or not change.levels)
    )
    if not change.values and len(smooth) == 1 and (variable := smooth[0][0]).expression:
        # The step is one of what is computed, such as log(x), in which the effect is straight.
        slots = [each for each in change.slots if variable in dict(each.effect.factors)]
        change, name = Change(change.column, slots, [variable.name], (), variable), variable.name
    contrasts = list(_contrasts(study, change, effects[0] if alone else None))
    return Finding(change, name, contrasts, averaged=any(len(effect.factors) > 1 for effect in effects))


def products(result: Result) -> dict[Effect, float]:
    """Return the interactions of two columns, with the columns of a basis as one, and each one's p-value."""
    wholes, found = (slots.effect for slots in result.encoding.explicit.layout.wholes), {}
    tests, of_terms = defaultdict[str, list[float]](list), defaultdict[Effect, list[float]](list)
    joint: list[WholeEffect | Curve] = [*result.facts.categories, *result.facts.curves]
    for each in joint:
        tests[each.name] += [each.test.p_value] if each.test else []
    for row in result.coefficients:
        of_terms[row.term.effect].append(row.p_value)
    for effect in wholes:
        if len(effect.factors) == len({variable.column for variable, _ in effect.factors}) == 2:
            # With a test for each class, this is Bonferroni's bound.
            p_values = tests[effect.name()] or of_terms[effect] or [np.nan]
            found[effect] = float(np.minimum(np.min(p_values) * len(p_values), 1))
    return found


def _averages(study: Study, change: Change) -> dict[str | None, Sequence[Estimate]]:
    """Return the effects on the linear predictor: over all rows, and by the column with which they differ most
    clearly.
    """
    result, rows = study.result, study.data.sample(_AVERAGED_ROWS)
    groups: dict[str | None, Mask] = {None: np.ones(rows.rows, bool)}
    clear = {e: p for e, p in products(result).items() if change.column in e.columns and p < 1 - result.facts.level}
    if clear:
        other = next(v.column for v, _ in min(clear, key=clear.__getitem__).factors if v.column != change.column)
        groups.update(subgroups(result.encoding.inputs[other], rows.columns[other].values, _MOST_GROUPS).items())
    share = rows.rows / study.data.rows
    parts = ((name, Parts.whole(rows.take(np.flatnonzero(own)))) for name, own in groups.items() if own.any())
    return {name: marginal_effects(result, own, [change], share=share, on_link=True) for name, own in parts}


def _contrasts(study: Study, change: Change, alone: Effect | None) -> Iterator[Contrast]:
    """An effect that stands `alone` has its coefficients. Any other is averaged over the rows."""
    result, kept = study.result, study.facts.marginal_effects
    averages = {} if alone or result.family.by_class else _averages(study, change)
    for at, term in enumerate(change.terms):
        own = [row for row in result.coefficients if row.term.name == term]
        variable = change.variable or Variable(change.column)
        step = _between(change, at) if change.values else step_of(result, variable, own[0] if own else None)
        links: dict[int, Estimate | Coefficient] = (
            {0: averages[None][at]} if averages else {r.output: r for r in own if alone}
        )
        chances = (
            {each.label: each for each in kept.effects if each.term == term}
            if kept and result.family.of_probability
            else {}
        )
        yield Contrast(
            step,
            {output: scaled(each, step.size) for output, each in links.items()},
            {label: scaled(each, step.size) for label, each in chances.items()},
            next((row.status for row in own if alone and row.status), None),
            {name: scaled(each[at], step.size) for name, each in averages.items() if name},
        )


def scaled(found: Estimate | Coefficient, by: float) -> Estimate:
    return Estimate(estimate=found.estimate * by, low=found.low * by, high=found.high * by, p_value=found.p_value)


def _between(change: Change, at: int) -> Step:
    name = change.variable.name if change.variable else change.column
    level, reference = (change.names[place] for place in (at + 1, 0)) if change.names else ("1", "0")
    return Step(1.0, f"{name}: {level} against {reference}", f"Where {name} is {level} rather than {reference}")


def step_of(result: Result, variable: Variable, row: Coefficient | None) -> Step:
    """Return a round step within a number's standard deviation, or a doubling of what it is the logarithm of."""
    name, known, expression = variable.name, result.encoding.inputs[variable.column], variable.expression
    if expression and expression.operator in _DOUBLING:
        inner = expression.operands[0].name
        return Step(_DOUBLING[expression.operator], f"{inner}, doubled", f"Where {inner} is doubled")
    spread = known.sd if isinstance(known, Number) and not expression else None
    spread = spread or (float(np.float64(row.standardised) / row.estimate) if row else 1.0)
    if known.type.kind == "date" and not expression:
        size, unit = next(each for each in ((_YEAR, "year"), (_MONTH, "30 days"), (0, "day")) if spread >= each[0] / 2)
        return Step(size or 1.0, f"{name}, per {unit}", f"Where {name} is {'a ' * unit.isalpha()}{unit} later")
    size = 10.0 ** floor(log10(spread)) if isfinite(spread) and spread > 0 else 1.0
    # A count such as of children has no tenths, however little it varies.
    if 0.1 < spread < 1 and isinstance(known, Number) and (known.high or 0) - (known.low or 0) >= 2:
        size = 1.0
    return Step(size, f"{name}, per {size:,.10g}", f"Where {name} is {size:,.10g} higher")
