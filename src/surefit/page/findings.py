"""What a model that explains has found: each column's effect for a change that a reader can picture."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import floor, isfinite, log, log10

import numpy as np

from surefit.core.sources.parts import Parts
from surefit.model.changes import Change, changes_of
from surefit.model.marginal import marginal_effects
from surefit.model.records import Coefficient, Estimate
from surefit.model.result import Result
from surefit.page.study import Study
from surefit.terms.effects import Effect, Variable
from surefit.terms.inputs import Number

MOST_LEVELS = 7  # A category with more has only its joint test.
_MOST_COLUMNS = 12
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
    return bool(result.family.link.ratio) or result.target.name == f"log({result.target.type.name})"


def findings(study: Study) -> list[Finding]:
    """Return those of the columns that the user named, in that order, and then of those that move the score most."""
    result = study.result
    named = [
        name for effect in result.encoding.effects if effect.name() in result.facts.named for name in effect.columns
    ]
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
    if alone and not change.levels:
        name = effects[0].name()
    contrasts = list(_contrasts(study, change, effects[0] if alone else None))
    return Finding(change, name, contrasts, averaged=any(len(effect.factors) > 1 for effect in effects))


def _contrasts(study: Study, change: Change, alone: Effect | None) -> Iterator[Contrast]:
    """An effect that stands `alone` has its coefficients. Any other is averaged over the rows."""
    result, kept = study.result, study.facts.marginal_effects
    averages: Sequence[Estimate] = ()
    if not alone and not result.family.by_class:
        rows = study.data.sample(_AVERAGED_ROWS)
        averages = marginal_effects(
            result, Parts.whole(rows), [change], share=rows.rows / study.data.rows, on_link=True
        )
    for at, term in enumerate(change.terms):
        name = alone.name() if alone and not change.levels else term
        own = [row for row in result.coefficients if alone and row.term.name == name]
        variable = alone.factors[0][0] if alone else change.variable or Variable(change.column)
        step = _between(change, at) if change.values else step_of(result, variable, own[0] if own else None)
        links: dict[int, Estimate | Coefficient] = {0: averages[at]} if averages else {row.output: row for row in own}
        # What is kept of a computed number is its slope in the column, which is not for this step.
        comparable = result.family.of_probability and (change.values or not variable.expression)
        chances = {each.label: each for each in kept.effects if each.term == term} if kept and comparable else {}
        yield Contrast(
            step,
            {output: scaled(each, step.size) for output, each in links.items()},
            {label: scaled(each, step.size) for label, each in chances.items()},
            next((row.status for row in own if row.status), None),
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
