"""What the model learned: which columns matter, how large each term is, and what each column does."""

from functools import partial
from math import prod

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.model.records import Coefficient
from surefit.notes import listed
from surefit.page import probes
from surefit.page.charts import style
from surefit.page.study import NotApplicable, Study, of_sample
from surefit.report.cells import percent
from surefit.terms.dataset import Dataset
from surefit.terms.inputs import Category, Number

_MOST_COLUMNS, _MOST_TERMS, _MOST_LEVELS = 8, 20, 10
_NO_EFFECT = "No feature changes this model's predictions. Fit it with features, or with a weaker penalty."


def _score_unit(study: Study) -> str:
    return style.text(study.family.link.scale.format(study.result.target.name), 26)


def importance(ax: Axes, study: Study) -> str:
    names = list(study.strengths)[:_MOST_COLUMNS]
    if not names:
        raise NotApplicable(_NO_EFFECT)
    ax.barh(range(len(names)), [study.strengths[name] for name in names], 0.62, color=style.BLUE)
    style.names_down(ax, names, 22)
    style.numbers(ax.xaxis, f"Average shift in {_score_unit(study)}")
    total = len(study.result.encoding.inputs)
    shown = f" These are the {len(names)} strongest of {total:,} columns." * (len(names) < total)
    shown += of_sample(study.sample.rows, study.data.rows)
    return f"How far each column moves a row's prediction, up or down, on average.{shown}"


def _spread(study: Study, row: Coefficient) -> float:
    """Return the sd of a reported term. The result lacks that of a power, which is taken from the rows."""
    encoding, effect = study.result.encoding, row.term.effect
    if not encoding.centres or effect.degree < 2 or row.term.levels:
        return float(np.float64(row.standardised) / row.estimate)
    factors = (encoding.values(v, study.sample) ** power for v, power in effect.numbers)
    return float(np.std(prod(factors)))


def forest(ax: Axes, study: Study) -> str:
    result, several = study.result, study.family.by_class
    spreads = ((row, _spread(study, row)) for row in result.coefficients)
    known = [(row, spread) for row, spread in spreads if np.isfinite(row.estimate * spread) and row.estimate * spread]
    if not known:
        raise NotApplicable(_NO_EFFECT)

    def size(pair: tuple[Coefficient, float]) -> float:
        return abs(pair[0].estimate * pair[1])

    def rank(pair: tuple[Coefficient, float]) -> tuple[float, float]:
        # Against a rare reference every level looks large, so a term ranks no higher than its columns' strength.
        ceiling = max(study.strengths.get(name, 0.0) for name in pair[0].term.effect.columns)
        # An estimate that may well be 0 gives way to a smaller one that is clear.
        return min(size(pair), ceiling) * (0.25 if pair[0].low * pair[0].high < 0 else 1), size(pair)

    shown = sorted(sorted(known, key=rank, reverse=True)[:_MOST_TERMS], key=size, reverse=True)
    colours = {at: colour for at, _, colour in style.shown_classes(study)} if several else {0: style.BLUE}
    entries = {}
    for place, (row, spread) in enumerate(shown):
        colour, marker = colours.get(row.output, style.GREY), style.MARKERS[row.output % len(style.MARKERS)]
        ax.plot([row.low * spread, row.high * spread], [place, place], color=colour, linewidth=1.6)
        (entries[row.output],) = ax.plot(row.estimate * spread, place, marker, color=colour, markersize=5)
        if row.low < 0 < row.high:
            ax.plot(row.estimate * spread, place, marker, color=colour, markersize=5, markerfacecolor="white")
    ax.axvline(0, **style.GUIDE)
    style.names_down(ax, [row.term.name for row, _ in shown])
    style.numbers(ax.xaxis, f"{_score_unit(study)} per sd")
    if several:
        style.legend(ax, [(entries[at], result.target.classes[at]) for at in sorted(entries) if at in colours])
    lines = f" Lines are {percent(result.facts.level)} intervals; a hollow mark's includes 0." * any(
        np.isfinite(row.low) for row, _ in shown
    )
    some = f" These are {len(shown)} of {len(known):,} terms: the clearest of the columns that matter most."
    return f"The effect of one standard deviation (sd) of each term.{lines}{some * (len(shown) < len(known))}"


def chosen_column(study: Study, feature: str | None) -> str:
    inputs = study.result.encoding.inputs
    if feature is None and not study.strengths:
        raise NotApplicable(_NO_EFFECT)
    if feature is not None and feature not in inputs:
        raise OptionError(f"The model has no feature {feature!r}. Name one of these: {listed(inputs, 20) or 'none'}.")
    return next(iter(study.strengths)) if feature is None else feature


def answer_axis(axis: Axis, study: Study) -> None:
    target = study.result.target
    if not study.family.of_probability:
        style.numbers(axis, style.text(target.type.name, 28), target.type)
    else:
        style.shares(
            axis, "Probability" + ("" if target.positive is None else f" of {style.text(target.positive, 16)}")
        )


def curves(study: Study) -> list[tuple[int, str, str]]:
    return [(0, "", style.BLUE)] if not study.classes else style.shown_classes(study)


def _ends(name: str, found: Number, part: Dataset) -> Floats:
    values = found.filled(part.columns[name].values)
    return np.array([values.min(), values.max()])


def along_number(ax: Axes, study: Study, name: str, found: Number, noise: bool = False) -> None:
    grid = np.linspace(*probes.span(found, study.data.source.reduce(partial(_ends, name, found), np.append)), 120)
    values, band = probes.curve(study.result, name, grid, noise)
    entries = []
    for at, label, colour in curves(study):
        entries.append((ax.plot(grid, values[at], color=colour, linewidth=2, zorder=3)[0], label))
        if band:
            ax.fill_between(
                grid, band[0][at], band[1][at], color=colour, alpha=0.16 if len(values) < 3 else 0.08, linewidth=0
            )
    style.numbers(ax.xaxis, style.text(name), found.type)
    answer_axis(ax.yaxis, study)
    if len(entries) > 1:
        style.legend(ax, entries)


def _across_levels(ax: Axes, study: Study, name: str, levels: dict[str, int]) -> None:
    values, band = probes.curve(study.result, name, np.array(list(levels.values())))
    shown, entries = curves(study), []
    order = np.argsort(-values[shown[0][0]], kind="stable")
    for step, (at, label, colour) in enumerate(shown):
        places = np.arange(len(levels)) + 0.6 * ((step + 0.5) / len(shown) - 0.5)
        if band:
            ax.hlines(places, band[0][at, order], band[1][at, order], color=colour, linewidth=1.6)
        entries.append((ax.plot(values[at, order], places, style.MARKERS[step], color=colour, markersize=5)[0], label))
    style.names_down(ax, [list(levels)[at] for at in order], 13)
    answer_axis(ax.xaxis, study)
    if len(entries) > 1:
        style.legend(ax, entries)


def effect(ax: Axes, study: Study, feature: str | None = None) -> str:
    name = chosen_column(study, feature)
    found = study.result.encoding.inputs[name]
    if isinstance(found, Number) and not found.flag:
        along_number(ax, study, name, found)
        return ""
    levels = {"0": 0, "1": 1}
    if isinstance(found, Category):
        levels = {level: probes.code_of(found, level) for level in found.commonest(_MOST_LEVELS)}
    _across_levels(ax, study, name, levels)
    ax.set_ylabel(style.text(name, 22))
    total = len(found.levels) if isinstance(found, Category) else 2
    return f"The {len(levels)} commonest of {total:,} levels." if total > len(levels) else ""
