"""Checks of a logistic model's probabilities and decisions."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from surefit.arrays import Floats
from surefit.page.answer import auc_text
from surefit.page.charts import labels, style
from surefit.page.study import NotApplicable, Study
from surefit.report.cells import count

_MOST_STEPS, _MOST_CLASSES = 1000, 12


def _counts(study: Study) -> Iterator[tuple[str, str, Floats, Floats]]:
    """For each class shown: its name, its colour, and the hits and false alarms as the threshold falls."""
    drawn = False
    for at, label, colour in style.shown_classes(study):
        _, positive, negative = study.ranking(at).ordered()
        if positive.any() and negative.any():
            steps = np.unique(np.linspace(0, len(positive) - 1, _MOST_STEPS).round().astype(int))
            drawn = True
            yield label, colour, np.cumsum(positive[::-1])[steps], np.cumsum(negative[::-1])[steps]
    if not drawn:
        raise NotApplicable("These rows have only one class. Give it rows of two.")


def _square(ax: Axes, across: str, up: str) -> None:
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    style.shares(ax.xaxis, across)
    style.shares(ax.yaxis, up)


def roc(ax: Axes, study: Study) -> str:
    entries = [
        (ax.plot(np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1]), color=colour, linewidth=2)[0], label)
        for label, colour, hits, alarms in _counts(study)
    ]
    ax.plot([0, 1], [0, 1], **style.GUIDE)
    _square(ax, "False alarms, as a share of other rows", "Rows of the class found")
    style.legend(ax, entries)
    area = auc_text(study.headline.auc)
    return f"Every threshold, {study.judged}. The area under it (AUC) is {area}; guessing, the dashed line, gives 0.5."


def precision_recall(ax: Axes, study: Study) -> str:
    entries = []
    for label, colour, hits, alarms in _counts(study):
        precision = hits / (hits + alarms)
        line = ax.step(np.append(0, hits / hits[-1]), np.append(precision[0], precision), color=colour, linewidth=2)
        entries.append((line[0], label))
        ax.axhline(precision[-1], **style.GUIDE).set_color(colour)
    _square(ax, "Recall: rows of the class found", "Precision: alarms that are right")
    style.legend(ax, entries)
    return f"What finding more of a class costs in precision, {study.judged}. Dashes mark guessing."


def calibration(ax: Axes, study: Study) -> str:
    (scored, where), entries = study.for_binning, []
    probabilities, weights = study.family.mean(scored.eta), scored.response.prior_weights
    groups = int(np.clip((weights.sum() if study.counted else len(weights)) // 20, 3, 10))
    for step, (at, label, colour) in enumerate(style.shown_classes(study)):
        bins = np.searchsorted(np.quantile(probabilities[at], np.arange(1, groups) / groups), probabilities[at])
        used = np.bincount(bins) > 0
        total, squares, expected, seen = (
            np.bincount(bins, weights * each)[used]
            for each in (1, weights, probabilities[at], scored.response.target == at)
        )
        rate, pull = seen / total, 1.96**2 / (total if study.counted else total**2 / squares)
        # Wilson's interval.
        middle, half = (rate + pull / 2) / (1 + pull), np.sqrt(pull * rate * (1 - rate) + pull**2 / 4) / (1 + pull)
        ax.vlines(expected / total, middle - half, middle + half, color=colour, linewidth=1.2, alpha=0.5)
        line = ax.plot(expected / total, rate, marker=style.MARKERS[step], color=colour, markersize=4.5, linewidth=1.2)
        entries.append((line[0], label))
    top = min(1.08 * max(ax.dataLim.xmax, ax.dataLim.ymax), 1)
    ax.plot([0, top], [0, top], **style.GUIDE)
    style.shares(ax.xaxis, "Predicted probability")
    style.shares(ax.yaxis, "How often it happened")
    style.legend(ax, entries)
    return (
        f"Rows in up to {groups} bins by their probability {where}, with 95% intervals. "
        "Probabilities that can be taken at face value lie on the dashed line."
    )


def confusion(ax: Axes, study: Study) -> str:
    names, counts = study.result.target.numbered, study.headline.confusion or {}
    cells = {actual: {predicted: counts[actual][predicted] for predicted in names} for actual in names}
    if len(cells) > _MOST_CLASSES:
        raise NotApplicable(f"It is for up to {_MOST_CLASSES} classes. `evaluate` gives the whole matrix.")
    for down, row in enumerate(cells.values()):
        for across, amount in enumerate(row.values()):
            share = amount / (sum(row.values()) or 1)
            colour = to_rgba(style.BLUE if down == across else style.ORANGE, 0.04 + 0.5 * share)
            ax.bar(across, 0.96, 0.97, down - 0.48, color=colour)
            size = 11 if len(cells) < 6 else 7
            ax.text(across, down, count(round(amount, 1)), ha="center", va="center", color=style.INK, fontsize=size)
    style.names_down(ax, list(cells), 14)
    upright = len(cells) > 4 and max(map(labels.width_of, cells)) > 3
    style.names_along(ax.xaxis, list(cells), 14 if upright else 40 // len(cells))
    ax.tick_params("x", labelrotation=90 * upright)
    ax.set(xlabel="Predicted", ylabel="Actual", xlim=(-0.52, len(cells) - 0.48))
    return f"Decisions {study.judged}. The diagonal is right; shading is the share of each actual class."
