"""Estimates with their intervals, one above another: a model's findings, its terms, or those of several models."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
from matplotlib.axes import Axes

from surefit.model.records import Coefficient, Estimate
from surefit.model.result import Result
from surefit.page.charts import labels, style
from surefit.page.charts.effects import NO_EFFECT
from surefit.page.findings import findings, is_ratio, scaled, step_of
from surefit.page.study import NotApplicable, Study
from surefit.report.cells import percent
from surefit.report.coefficients import class_names, reference_levels
from surefit.terms.inputs import Number

_MOST_LINES = 20
_WIDEST = 12.0  # The logarithm of a ratio is drawn up to this, so that one wild interval leaves room for the others.


@dataclass(frozen=True)
class _Line:
    name: str
    marks: dict[int, Estimate]  # by series, such as a class or a model


def _draw(ax: Axes, result: Result, lines: Sequence[_Line], series: Sequence[str], ratios: bool) -> str:
    """Return the words on the intervals."""
    entries, drawn = {}, sorted({at for line in lines for at in line.marks})
    for place, line in enumerate(lines):
        for at, mark in line.marks.items():
            step = drawn.index(at) % len(style.COLOURS)
            height = place + 0.7 * ((list(line.marks).index(at) + 0.5) / len(line.marks) - 0.5)
            figures = np.array([mark.estimate, mark.low, mark.high])
            middle, *limits = np.exp(figures.clip(-_WIDEST, _WIDEST)) if ratios else figures
            colour, marker = style.COLOURS[step], style.MARKERS[step]
            ax.plot(limits, [height, height], color=colour, linewidth=1.6)
            (entries[at],) = ax.plot(middle, height, marker, color=colour, markersize=5)
            if mark.low < 0 < mark.high:
                ax.plot(middle, height, marker, color=colour, markersize=5, markerfacecolor=style.PAPER)
    ax.axvline(int(ratios), **style.GUIDE)
    style.names_down(ax, [line.name for line in lines])
    if ratios:
        ax.set_xscale("log")
        name = result.family.words.ratio if result.family.link.ratio else f"Ratio of {result.target.type.name}"
        style.logarithmic(ax.xaxis, labels.text(name, 26), ax.get_xlim())
    else:
        style.numbers(ax.xaxis, labels.text(f"Change in {result.family.link.scale.format(result.target.name)}", 26))
    if series:
        style.legend(ax, [(entries[at], series[at]) for at in drawn[: len(style.COLOURS)]])
    known = any(np.isfinite(mark.low) for line in lines for mark in line.marks.values())
    return f" Lines are {percent(result.facts.level)} intervals; a hollow mark's includes {int(ratios)}." * known


def forest(ax: Axes, study: Study) -> str:
    result = study.result
    found = findings(study) if study.explains else []
    lines = [
        _Line(contrast.step.label, contrast.on_link)
        for each in found
        for contrast in each.contrasts
        if contrast.on_link and not contrast.status and all(np.isfinite(e.estimate) for e in contrast.on_link.values())
    ]
    if not lines:
        return _per_standard_deviation(ax, study)
    shown = lines[: max(_MOST_LINES // result.family.slopes, 3)]
    intervals = _draw(ax, result, shown, class_names(result), is_ratio(result))
    drawn = [each for each in found if any(contrast.on_link for contrast in each.contrasts)]
    averaged = " The effect of a column that interacts is its average." * any(each.averaged for each in drawn)
    some = " The table has the other terms." * (len(shown) < sum(len(each.contrasts) or 1 for each in found))
    return f"The effect of each change{', on a logarithmic axis' * is_ratio(result)}.{intervals}{averaged}{some}"


def _is_flag(result: Result, row: Coefficient) -> bool:
    """Say whether the term is only ever 0 or 1."""
    known = ((v, result.encoding.inputs[v.column]) for v, _ in row.term.effect.numbers)
    return all(
        v.is_flag or v.role == "missing" or (isinstance(n, Number) and n.flag and not v.expression) for v, n in known
    )


def _spread(study: Study, row: Coefficient) -> float:
    """Return the sd of a reported term. The result lacks that of a power, which is taken from the rows."""
    encoding, effect = study.result.encoding, row.term.effect
    if not encoding.centres or effect.degree < 2 or row.term.levels:
        return float(np.float64(row.standardised) / row.estimate)
    factors = (encoding.values(v, study.sample) ** power for v, power in effect.numbers)
    return float(np.std(prod(factors)))


def _per_standard_deviation(ax: Axes, study: Study) -> str:
    result = study.result
    spreads = ((row, _spread(study, row)) for row in result.coefficients)
    known = [(row, spread) for row, spread in spreads if np.isfinite(row.estimate * spread) and row.estimate * spread]
    if not known:
        raise NotApplicable(NO_EFFECT)

    def size(pair: tuple[Coefficient, float]) -> float:
        return abs(pair[0].estimate * pair[1])

    def rank(pair: tuple[Coefficient, float]) -> tuple[float, float]:
        # Against a rare reference every level looks large, so a term ranks no higher than its columns' strength.
        ceiling = max(study.strengths.get(name, 0.0) for name in pair[0].term.effect.columns)
        # An estimate that may well be 0 gives way to a smaller one that is clear.
        return min(size(pair), ceiling) * (0.25 if pair[0].low * pair[0].high < 0 else 1), size(pair)

    shown = sorted(sorted(known, key=rank, reverse=True)[:_MOST_LINES], key=size, reverse=True)
    lines = [_Line(row.term.name, {row.output * result.family.by_class: scaled(row, sd)}) for row, sd in shown]
    intervals = _draw(ax, result, lines, class_names(result), ratios=False)
    some = f" These are {len(shown)} of {len(known):,} terms: the clearest of the columns that matter most."
    return f"The effect of one standard deviation of each term.{intervals}{some * (len(shown) < len(known))}"


def across_models(ax: Axes, results: Sequence[Result]) -> str:
    """Draw the terms that stand alone in their models, each for one step in all of them."""
    first = results[0]
    if len({(each.target.name, each.target.positive, each.family.link.scale) for each in results}) > 1:
        raise NotApplicable("The models' estimates are on different scales.")
    lines: dict[str, tuple[float, _Line]] = {}
    for at, result in enumerate(results):
        tangled = {*result.interacting, *result.encoding.curved}
        for row in result.coefficients:
            variable = row.term.effect.factors[0][0] if row.term.effect.degree == 1 else None
            if variable and not (variable.basis or variable.column in tangled or row.status):
                step = None if _is_flag(result, row) else step_of(result, variable, row)
                whole = reference_levels(result, row.label).get(variable.name) if row.term.levels else None
                # A level is another estimate against another reference, and so is a class.
                name = row.term.name + f" against {whole.reference}" if whole else row.term.name
                opening = f"{class_names(result)[row.output]}: " if row.label else ""
                line = _Line(opening + (step.label if step else name), {})
                size, line = lines.setdefault(opening + name, (step.size if step else 1.0, line))
                line.marks[at] = scaled(row, size)
    if not lines:
        raise NotApplicable(NO_EFFECT)
    shared_first = sorted((line for _, line in lines.values()), key=lambda line: -len(line.marks))[:_MOST_LINES]
    intervals = _draw(ax, first, shared_first, [f"({at})" for at in range(1, len(results) + 1)], is_ratio(first))
    return f"Each term's estimate in each model where it is in no interaction or curve.{intervals}"
