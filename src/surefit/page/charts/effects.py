"""What the model learned: which columns matter, and what each does, alone or with another."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from surefit.arrays import Floats
from surefit.errors import OptionError
from surefit.measures.records import NAMES
from surefit.model.changes import Change
from surefit.notes import listed
from surefit.page import probes
from surefit.page.charts import labels, profiles, style
from surefit.page.findings import moving_columns, products
from surefit.page.study import NotApplicable, Study, of_sample

_MOST_COLUMNS, _MOST_LEVELS = 8, 12  # that a small chart has room for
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
    tried, total = len(found.rises), len(moving_columns(study.result))
    some = f" These are the first {len(shown)} of {tried} columns." * (len(shown) < tried)
    some += f" Those have the largest estimates; the other {total - tried:,} were not tried." * (tried < total)
    return (
        f"{how} Lines are 95% intervals; a grey bar's is not all above 0.{some}{of_sample(found.rows, study.data.rows)}"
    )


def chosen_change(study: Study, feature: str | None) -> Change:
    """Return the change of a column or of a part of one, such as month(date); by default, of the most important."""
    result, inputs = study.result, study.result.encoding.inputs
    columns = study.ranked if feature is None else [feature] if feature in inputs else inputs
    for column in columns:
        for name, change in probes.changes(result, column).items():
            if feature in (None, column, name):
                return change
    if feature is None or feature in inputs:
        raise NotApplicable(NO_EFFECT if feature is None else f"The effect of {feature} is absorbed. Name another.")
    raise OptionError(f"The model has no feature {feature!r}. Name one of these: {listed(inputs, 20) or 'none'}.")


def answer_axis(axis: Axis, study: Study, at: int | None = None) -> None:
    """Name what is predicted: of several classes, the probability of the one `at` this place, if it is drawn alone."""
    target = study.result.target
    if not study.family.of_probability:
        name = target.type.name + f" per unit of {study.exposure}" * bool(study.exposure)
        style.numbers(axis, labels.text(name, 24, lines=3), target.type)
    else:
        at = 1 if len(study.classes) == 2 else at
        whose = f" of {style.class_label(study, at)}" if study.classes and at is not None else ""
        style.shares(axis, labels.text(f"Probability{whose}", 26, lines=3))


def by_class(study: Study, figures: Mapping[int, Floats]) -> dict[str, Floats]:
    return {label: figures[at] for at, label, _ in style.shown_classes(study)} if study.classes else {"": figures[0]}


def effect(ax: Axes, study: Study, feature: str | None = None) -> str:
    change = chosen_change(study, feature)
    grid = probes.grid_for(study.result, change, study.sample, probes.MOST_LEVELS if change.variable else _MOST_LEVELS)
    answer_axis(profiles.draw(ax, grid, by_class(study, study.predictions(change, grid.values))), study)
    return grid.remark.strip()


def interacting_pairs(study: Study) -> list[tuple[str, ...]]:
    plain = (effect for effect in products(study.result) if not effect.penalised)
    return list(dict.fromkeys(tuple(v.column for v, _ in effect.factors) for effect in plain))


def interaction(ax: Axes, study: Study, *columns: str) -> str:
    """Draw the clearest product of these columns along the one of more values, with a line for some of the other's."""
    result, names = study.result, {chosen_change(study, name).column for name in columns}
    if not (product := next((each for each in products(result) if names <= set(each.columns)), None)):
        raise NotApplicable("The model has no such product of two columns. Put one in a formula, as in a * b.")
    pair = [chosen_change(study, v.name if v.role == "category" else v.column) for v, _ in product.factors]
    by, along = sorted(pair, key=lambda each: (bool(each.variable), len(each.values) or np.inf))
    if by.variable:
        raise NotApplicable("Both of its factors are computed. Use the 'effect' chart.")
    grid = probes.grid_for(result, along, study.sample, probes.MOST_LEVELS)
    settings = probes.few_values(result, by, study.sample, len(style.COLOURS))
    at = style.shown_classes(study)[-1][0] if study.classes else 0
    series = {
        f"{settings.name} = {label}": study.predictions(along, grid.values, {by.column: value})[at]
        for label, value in zip(settings.labels, settings.values, strict=True)
    }
    answer_axis(profiles.draw(ax, grid, series), study, at)
    return f"The average prediction against {grid.name} at some values of {by.column}.{grid.remark}{settings.remark}"


def absorbed(ax: Axes, study: Study) -> str:
    result = study.result
    slots = result.encoding.absorbed_by_size[0]
    summary = next(each for each in result.facts.absorbed if each.name == slots.effect.name())
    effects = np.delete(result.predictor.coefficients[0, slots.terms.ravel()], list(summary.certain))
    heights, edges = np.histogram(effects - np.median(effects), min(int(np.sqrt(len(effects))) + 2, 30))
    ax.bar(edges[:-1], heights, 0.92 * np.diff(edges), align="edge", color=style.BLUE)
    scale = study.family.link.scale.format(result.target.name)
    style.numbers(ax.xaxis, labels.text(f"Effect on {scale}, from the median"))
    style.numbers(ax.yaxis, labels.text(f"Levels of {summary.name}", 28), whole=True)
    return f"The effects of the {len(effects):,} levels. The other estimates owe nothing to these differences."
