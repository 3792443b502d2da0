"""Checks of a linear model's errors."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from surefit.core.arrays import Floats, Integers
from surefit.core.matrix import Matrix
from surefit.notes import listed, number
from surefit.page.charts import style
from surefit.page.study import NotApplicable, Study, of_sample, shown_rows, weights_of

_EXTREMES = 10


def _with_extremes(sizes: Floats) -> tuple[Integers, str]:
    """A sample must not hide the very rows that a check looks for."""
    rows = shown_rows(len(sizes))
    if len(rows) == len(sizes):
        return rows, ""
    rows = np.union1d(rows, np.argpartition(-sizes, _EXTREMES)[:_EXTREMES])
    return rows, f"{of_sample(len(rows), len(sizes))[:-1]}, which includes the {_EXTREMES} most extreme."


def predicted(ax: Axes, study: Study) -> str:
    scored, target = study.scored, study.result.target
    rows, sampling = _with_extremes(np.abs(scored.target - scored.scores[0]))
    guesses, truth, name = scored.scores[0, rows], scored.target[rows], target.variable.name
    ax.plot(guesses, truth, "o", color=style.BLUE, **style.dots(len(rows)))
    ax.plot(*[[truth.min(), truth.max()]] * 2, **style.GUIDE)
    style.numbers(ax.xaxis, f"Predicted {style.text(name, 28)}", target.type)
    style.numbers(ax.yaxis, f"Actual {style.text(name, 22)}", target.type)
    return f"Predictions {study.where}. A perfect model would put every row on the dashed line.{sampling}"


def residuals(ax: Axes, study: Study) -> str:
    scored = study.scored
    guesses, errors, weights = scored.scores[0], scored.target - scored.scores[0], weights_of(scored)
    rows, sampling = _with_extremes(np.abs(errors))
    ax.plot(guesses[rows], errors[rows], "o", color=style.BLUE, **style.dots(len(rows)))
    ax.axhline(0, **style.GUIDE)
    if (count := min(len(errors) // 20, 20)) > 2:
        bins = np.searchsorted(np.quantile(guesses[rows], np.arange(1, count) / count), guesses)
        means = [np.bincount(bins, weights * each) / np.bincount(bins, weights) for each in (guesses, errors)]
        style.legend(ax, [(ax.plot(*means, color=style.ORANGE, linewidth=2)[0], "Average, in bins")])
    style.numbers(ax.xaxis, f"Predicted {style.text(study.facts['target'], 28)}")
    style.numbers(ax.yaxis, "Actual − predicted")
    return f"Errors {study.where}. A bend calls for a power or a log; a funnel, for a log or --errors hc3.{sampling}"


def quantiles(ax: Axes, study: Study) -> str:
    scored = study.scored
    errors = (scored.target - scored.scores[0]) * (1 if study.counted else np.sqrt(weights_of(scored)))
    if not errors.std() > 0:
        raise NotApplicable("The errors do not vary, so they have no distribution. Give it more rows.")
    order = np.argsort(errors)
    repeats = weights_of(scored)[order] if study.counted else np.ones(len(order))
    normal = ndtri((np.cumsum(repeats) - repeats / 2) / repeats.sum())
    centred = errors[order] - np.average(errors[order], weights=repeats)
    # Even steps along the normal axis keep every row of the tails.
    steps = np.searchsorted(normal, np.linspace(normal[0], normal[-1], 400))
    ranks = np.arange(len(order)) if len(order) <= 400 else np.unique(steps)
    ax.plot(
        normal[ranks],
        centred[ranks] / np.sqrt(np.average(centred**2, weights=repeats)),
        "o",
        color=style.BLUE,
        **style.dots(len(ranks)),
    )
    ax.plot(*[normal[[0, -1]]] * 2, **style.GUIDE)
    style.numbers(ax.xaxis, "Normal quantile")
    style.numbers(ax.yaxis, "Error, in standard deviations")
    thinned = f" It shows {len(ranks)} quantiles of {len(order):,} rows." if len(ranks) < len(order) else ""
    return f"A Q-Q plot. Normal errors follow the dashed line, and the intervals for new rows rely on that.{thinned}"


def influence(ax: Axes, study: Study) -> str:
    if not study.cheap or not study.refit.parts[0].problem.has_hessian:
        raise NotApplicable("The fit is too large for every row's leverage. Use the 'residuals' chart.")
    part = study.refit.parts[0]
    own = part.influence

    def summarise(matrix: Matrix) -> list[Floats]:
        scores, _, _, leverage = own.without_each(matrix)
        return [np.array([(matrix.block.target - scores[0]) * np.sqrt(own.left_out_weights(matrix)), leverage])]

    errors, leverage = np.concatenate(part.objective.design.reduce(summarise), axis=1)
    variance, pinned = 2 * part.loss / max(own.rows - own.freedom, 1e-9), leverage > own.most_leverage
    if pinned.all() or not variance > 0:
        raise NotApplicable("The model passes through every row. Give it more rows, or a penalty.")
    standardised = np.where(pinned, 0, errors / np.sqrt(variance * (1 - leverage)))
    cook = np.where(pinned, 0, standardised**2 * leverage / (1 - leverage) / own.freedom)
    rows, sampling = _with_extremes(cook)
    ax.plot(leverage[rows], standardised[rows], "o", color=style.BLUE, **style.dots(len(rows)))
    ax.axhline(0, **style.GUIDE)
    worst = rows[np.argsort(-cook[rows])[:3]]
    entries = [
        (ax.plot(leverage[row], standardised[row], marker, color=style.ORANGE)[0], f"Row {row + 1:,}")
        for row, marker in zip(worst, "^sD", strict=False)
    ]
    style.legend(ax, entries)
    style.numbers(ax.xaxis, "Leverage")
    style.numbers(ax.yaxis, "Standardised residual")
    distances = listed(number(cook[row], 2) for row in worst)
    return (
        "The marked rows, counted among those used, pull the fit most. "
        f"Their Cook's distances are {distances}; check any near 1 or above.{sampling}"
    )
