"""What the model learned: which columns matter, and what each does, alone or with another."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.measures.records import NAMES
from surefit.notes import listed
from surefit.page import probes
from surefit.page.charts import labels, style
from surefit.page.findings import products
from surefit.page.study import NotApplicable, Study, of_sample
from surefit.report.cells import value_text
from surefit.terms.dataset import Dataset
from surefit.terms.inputs import Category, Number
from surefit.terms.level_names import natural_order

_MOST_COLUMNS, _MOST_LEVELS, _MOST_LINES = 8, 10, 5
NO_EFFECT = "No feature changes this model's predictions. Fit it with features, or with a weaker penalty."


def importance(ax: Axes, study: Study) -> str:
    found = study.importance
    if not (shown := dict(list(found.rises.items())[:_MOST_COLUMNS])):
        raise NotApplicable(NO_EFFECT)
    rises, lows, highs = np.array([[each.estimate, each.low, each.high] for each in shown.values()]).T
    ax.barh(range(len(shown)), rises, 0.62, color=[style.BLUE if low > 0 else style.PALE for low in lows])
    ax.hlines(range(len(shown)), lows, highs, color=style.INK, linewidth=1)
    ax.axvline(0, **style.GUIDE)
    style.names_down(ax, list(shown), 22)
    style.numbers(ax.xaxis, f"Rise in {NAMES[study.family.criterion]}")
    within = " within the absorbed levels" * bool(study.facts.absorbed)
    how = f"How much worse the model does on these rows with each column's values shuffled{within}."
    if found.refitted:
        how = (
            "How much worse it does out of sample when fitted without each column. One that others can replace "
            "costs little."
        )
    total = len(study.result.encoding.explicit.by_column)
    some = f" These are the first {len(shown)} of {total:,} columns." * (len(shown) < total)
    return (
        f"{how} Lines are 95% intervals; a grey bar's is not all above 0.{some}{of_sample(found.rows, study.data.rows)}"
    )


def chosen_column(study: Study, feature: str | None) -> str:
    inputs = study.result.encoding.inputs
    if feature is None and not study.strengths:
        raise NotApplicable(NO_EFFECT)
    if feature is not None and feature not in inputs:
        raise OptionError(f"The model has no feature {feature!r}. Name one of these: {listed(inputs, 20) or 'none'}.")
    return study.ranked[0] if feature is None else feature


def answer_axis(axis: Axis, study: Study) -> None:
    target = study.result.target
    if not study.family.of_probability:
        style.numbers(axis, labels.text(target.type.name, 28), target.type)
    else:
        style.shares(
            axis, "Probability" + ("" if target.positive is None else f" of {labels.text(target.positive, 16)}")
        )


def curves(study: Study) -> list[tuple[int, str, str]]:
    return [(0, "", style.BLUE)] if not study.classes else style.shown_classes(study)


def _ends(name: str, found: Number, part: Dataset) -> Floats:
    values = found.filled(part.columns[name].values)
    return np.array([values.min(), values.max()])


def _grid(study: Study, name: str, found: Number) -> Floats:
    return np.linspace(*probes.span(study.data.source.reduce(partial(_ends, name, found), np.append)), 120)


def along_number(ax: Axes, study: Study, name: str, found: Number, noise: bool = False) -> None:
    grid = _grid(study, name, found)
    values, band = probes.curve(study.result, name, grid, noise)
    entries = []
    for at, label, colour in curves(study):
        entries.append((ax.plot(grid, values[at], color=colour, linewidth=2, zorder=3)[0], label))
        if band:
            ax.fill_between(
                grid, band[0][at], band[1][at], color=colour, alpha=0.16 if len(values) < 3 else 0.08, linewidth=0
            )
    style.numbers(ax.xaxis, labels.text(name, 28), found.type)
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
    found, held = study.result.encoding.inputs[name], probes.held_levels(study.result, name)
    held = held and f"Where {held}."
    if isinstance(found, Number) and not found.flag:
        along_number(ax, study, name, found)
        return held
    levels = {"0": 0, "1": 1}
    if isinstance(found, Category):
        levels = {level: probes.code_of(found, level) for level in found.commonest(_MOST_LEVELS)}
    _across_levels(ax, study, name, levels)
    ax.set_ylabel(labels.text(name, 22))
    total = len(found.levels) if isinstance(found, Category) else 2
    return (f"The {len(levels)} commonest of {total:,} levels. " * (total > len(levels)) + held).strip()


def interacting_pairs(study: Study) -> list[tuple[str, ...]]:
    plain = (effect for effect in products(study.result) if not effect.penalised)
    return list(dict.fromkeys(tuple(v.column for v, _ in effect.factors) for effect in plain))


def _settings(study: Study, name: str, most: int) -> dict[str, float]:
    """Return a few values of a column, by their labels: its commonest levels, or a low, a middle and a high one."""
    found = study.result.encoding.inputs[name]
    if isinstance(found, Category):
        common = found.commonest(most)
        return {
            level: probes.code_of(found, level)
            for at in natural_order(found.levels)
            if (level := found.levels[at]) in common
        }
    values = probes.ordinary_values(found, study.sample)
    return {value_text(value, found.type.kind == "date", 4): value for value in values}


def interaction(ax: Axes, study: Study, *columns: str) -> str:
    """Draw the first interaction of these columns: along a number if it has one, with a line for each value of the
    other.
    """
    inputs, names = study.result.encoding.inputs, {chosen_column(study, name) for name in columns}
    if not (pair := next((each for each in interacting_pairs(study) if names <= set(each)), None)):
        raise NotApplicable("The model has no such product of two columns. Put one in a formula, as in a * b.")

    def room(name: str) -> float:
        found = inputs[name]
        return len(found.levels) if isinstance(found, Category) else 2 if found.flag else np.inf

    by, along = sorted(pair, key=room)
    found, levels, entries = inputs[along], _settings(study, along, _MOST_LEVELS), []
    smooth = isinstance(found, Number) and not found.flag
    grid = _grid(study, along, found) if smooth and isinstance(found, Number) else np.array(list(levels.values()))
    settings, at = _settings(study, by, _MOST_LINES), curves(study)[-1][0]
    for step, (label, value) in enumerate(settings.items()):
        values, band = probes.curve(study.result, along, grid, held={by: value})
        colour, places = style.COLOURS[step], np.arange(len(grid)) + 0.5 * ((step + 0.5) / len(settings) - 0.5)
        if smooth:
            line = ax.plot(grid, values[at], color=colour, linewidth=2, marker=style.MARKERS[step], markevery=[-1])
        else:
            line = ax.plot(values[at], places, style.MARKERS[step], color=colour, markersize=5)
        if band and smooth:
            ax.fill_between(grid, band[0][at], band[1][at], color=colour, alpha=0.13, linewidth=0)
        elif band:
            ax.hlines(places, band[0][at], band[1][at], color=colour, linewidth=1.6)
        entries.append((line[0], f"{by} = {label}"))
    if smooth:
        style.numbers(ax.xaxis, labels.text(along), found.type)
    else:
        style.names_down(ax, list(levels), 16)
        ax.set_ylabel(labels.text(along, 22))
    answer_axis(ax.yaxis if smooth else ax.xaxis, study)
    style.legend(ax, entries)
    whose = f", as the probability of {study.classes[at]}" if len(study.classes) > 2 else ""
    others = ", with the other columns typical" * (len(inputs) > 2)
    return f"The prediction against {along} at some values of {by}{whose}{others}."
