"""Checks of the probabilities and decisions of a model of classes."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from surefit.arrays import Floats
from surefit.page.answer import auc_text
from surefit.page.charts import labels, style
from surefit.page.study import NotApplicable, Study, binned_means
from surefit.report.cells import count

_MOST_STEPS = 1000  # of a curve, which is more than a chart has pixels across
_MOST_CLASSES = 12  # that leave a confusion matrix room for its counts
_ROWS_A_BIN = 20  # The share of fewer would be mostly noise.


def _counts(study: Study) -> Iterator[tuple[str, str, Floats, Floats]]:
    """Yield for each class shown its name, its colour, and the hits and false alarms as the threshold falls."""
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
    style.legend(ax)


def roc(ax: Axes, study: Study) -> str:
    for label, colour, hits, alarms in _counts(study):
        ax.plot(np.append(0, alarms / alarms[-1]), np.append(0, hits / hits[-1]), c=colour, linewidth=2, label=label)
    ax.plot([0, 1], [0, 1], **style.GUIDE)
    _square(ax, "False alarms, as a share of other rows", "Rows of the class found")
    area = auc_text(study.headline.auc)
    return f"Every threshold, {study.judged}. The area under it (AUC) is {area}; guessing, the dashed line, gives 0.5."


def precision_recall(ax: Axes, study: Study) -> str:
    for label, colour, hits, alarms in _counts(study):
        recall, precision = np.append(0, hits / hits[-1]), hits / (hits + alarms)
        ax.step(recall, np.append(precision[0], precision), color=colour, linewidth=2, label=label)
        ax.axhline(precision[-1], **style.GUIDE).set_color(colour)
    _square(ax, "Recall: rows of the class found", "Precision: alarms that are right")
    return f"What finding more of a class costs in precision, {study.judged}. Dashes mark guessing."


def _bin_count(study: Study, weights: Floats, most: int) -> int:
    return int(np.clip((weights.sum() if study.counted else len(weights)) // _ROWS_A_BIN, 3, most))


def calibration(ax: Axes, study: Study) -> str:
    scored, where = study.for_binning
    chances, weights, truth = study.family.mean(scored.eta), scored.response.prior_weights, scored.response.target
    groups = _bin_count(study, weights, 10)
    for (at, label, colour), marker in zip(style.shown_classes(study), style.MARKERS, strict=False):
        total, weight, expected, seen = binned_means(chances[at], groups, weights, weights, chances[at], truth == at)
        # This is Wilson's interval, on Kish's effective number of rows if the weights are relative.
        k = 1.96**2 / (total if study.counted else total / weight)
        middle, half = (seen + k / 2) / (1 + k), np.sqrt(k * seen * (1 - seen) + k**2 / 4) / (1 + k)
        ax.vlines(expected, middle - half, middle + half, color=colour, linewidth=1.2, alpha=0.5)
        ax.plot(expected, seen, marker=marker, color=colour, markersize=4.5, linewidth=1.2, label=label)
    top = min(1.08 * max(ax.dataLim.xmax, ax.dataLim.ymax), 1)
    ax.plot([0, top], [0, top], **style.GUIDE)
    style.shares(ax.xaxis, "Predicted probability")
    style.shares(ax.yaxis, "How often it happened")
    style.legend(ax)
    return (
        f"Rows in up to {groups} bins by their probability {where}, with 95% intervals. "
        "Probabilities that can be taken at face value lie on the dashed line."
    )


def cuts(ax: Axes, study: Study) -> str:
    scored, where = study.for_binning
    score, weights = scored.eta.mean(axis=0), scored.response.prior_weights
    groups, above = _bin_count(study, weights, 8), np.cumsum(study.family.mean(scored.eta)[::-1], axis=0)[::-1][1:]
    for at, (colour, marker, chance) in enumerate(zip(style.COLOURS, style.MARKERS, above, strict=False)):
        _, middles, expected, seen = binned_means(score, groups, weights, score, chance, scored.response.target > at)
        ax.plot(middles, expected, color=colour)
        ax.plot(middles, seen, marker, color=colour, markersize=5, label=f"Above {study.classes[at]}")
    style.legend(ax)
    style.numbers(ax.xaxis, "The model's score")
    style.shares(ax.yaxis, "Share of rows")
    return (
        f"Lines are the model's shares, and marks those seen, {where}. One slope must serve every cut; if the "
        "marks of one leave their line, try --model logistic."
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
