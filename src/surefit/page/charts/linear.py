"""Checks of the errors in predicting a number."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from surefit.arrays import Floats, Integers
from surefit.notes import listed, number
from surefit.page.charts import labels, style
from surefit.page.study import NotApplicable, Study, of_sample, shown_rows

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
    means = study.family.mean(scored.eta)[0]
    rows, sampling = _with_extremes(np.abs(scored.response.target - means))
    guesses, truth, name = means[rows], scored.response.target[rows], target.name
    ax.plot(guesses, truth, "o", color=style.BLUE, **style.dots(len(rows)))
    ax.plot(*[[truth.min(), truth.max()]] * 2, **style.GUIDE)
    style.numbers(ax.xaxis, f"Predicted {labels.text(name, 28)}", target.type)
    style.numbers(ax.yaxis, f"Actual {labels.text(name, 22)}", target.type)
    return f"Predictions {study.where}. A perfect model would put every row on the dashed line.{sampling}"


def residuals(ax: Axes, study: Study) -> str:
    scored, family = study.scored, study.family
    guesses, weights = family.mean(scored.eta)[0], scored.response.frequencies
    errors = scored.pearson_residuals(family, counted=True)
    rows, sampling = _with_extremes(np.abs(errors))
    ax.plot(guesses[rows], errors[rows], "o", color=style.BLUE, **style.dots(len(rows)))
    ax.axhline(0, **style.GUIDE)
    if (count := min(len(errors) // 20, 20)) > 2:
        bins = np.searchsorted(np.quantile(guesses[rows], np.arange(1, count) / count), guesses)
        means = [np.bincount(bins, weights * each) / np.bincount(bins, weights) for each in (guesses, errors)]
        style.legend(ax, [(ax.plot(*means, color=style.ORANGE, linewidth=2)[0], "Average, in bins")])
    style.numbers(ax.xaxis, f"Predicted {labels.text(study.result.target.name, 28)}")
    style.numbers(ax.yaxis, "Actual − predicted" if family.quadratic else "Pearson residual")
    bend = "A bend is a pattern that the terms miss, and a funnel a spread that changes with the prediction."
    return f"Errors {study.where}. {bend}{sampling}"


def quantiles(ax: Axes, study: Study) -> str:
    scored = study.scored
    errors = scored.pearson_residuals(study.family, study.counted)
    if not errors.std() > 0:
        raise NotApplicable("The errors do not vary, so they have no distribution. Give it more rows.")
    order = np.argsort(errors)
    repeats = scored.response.prior_weights[order] if study.counted else np.ones(len(order))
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
    if not study.refitted().is_cheap or (influence := study.refitted().influence()) is None:
        raise NotApplicable("The fit is too large for every row's leverage. Use the 'residuals' chart.")
    if not np.isfinite(influence.cook).any():
        raise NotApplicable("The model passes through every row. Give it more rows, or a penalty.")
    leverage, standardised, cook = np.nan_to_num([influence.leverage, influence.standardised, influence.cook])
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
