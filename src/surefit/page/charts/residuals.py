"""Checks of the errors in predicting a number."""

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from surefit.arrays import Floats
from surefit.core.sources.parts import spread_rows
from surefit.families.quantity import LogLinear
from surefit.model.assessment import Scored
from surefit.model.scoring import eta_of
from surefit.notes import listed, number
from surefit.page.charts import labels, style
from surefit.page.study import MOST_POINTS, NotApplicable, Study, binned_means, of_sample

_EXTREMES = 10  # rows that are drawn beside a sample, which must not hide the very rows that a check looks for
_MOST_QUANTILES = 400  # which a Q-Q plot has room for
_SHARES, _ROWS_A_SHARE = 200, 40  # of the model's quantiles, which give each bar's expected height to about 1%
_MOST_BARS, _MOST_PERIODS = 20, 300  # that the eye can tell apart
_BAR_REACH = 0.98  # the share of the rows that have bars of their own. The rest are in the last.


def _scatter(ax: Axes, across: Floats, up: Floats, sizes: Floats) -> str:
    """Draw the rows, or a sample and those of the largest `sizes`. Return what the caption must say of that."""
    rows = spread_rows(len(sizes), MOST_POINTS)
    if sampled := len(rows) < len(sizes):
        rows = np.union1d(rows, np.argpartition(-sizes, _EXTREMES)[:_EXTREMES])
    ax.plot(across[rows], up[rows], "o", color=style.BLUE, **style.dots(len(rows)))
    return f"{of_sample(len(rows), len(sizes))[:-1]}, which includes the {_EXTREMES} most extreme." * sampled


def predicted(ax: Axes, study: Study) -> str:
    scored, target = study.scored, study.result.target
    means, truth, name = study.family.mean(scored.eta)[0], scored.response.target, target.name
    sampling = _scatter(ax, means, truth, np.abs(truth - means))
    drawn = np.asarray(ax.lines[-1].get_ydata())
    ax.plot(*[[drawn.min(), drawn.max()]] * 2, **style.GUIDE)
    style.numbers(ax.xaxis, f"Predicted {labels.text(name, 28)}", target.type)
    style.numbers(ax.yaxis, f"Actual {labels.text(name, 22)}", target.type)
    return f"Predictions {study.where}. A perfect model would put every row on the dashed line.{sampling}"


def residuals(ax: Axes, study: Study) -> str:
    scored, family = study.scored, study.family
    guesses, weights = family.mean(scored.eta)[0], scored.response.frequencies
    errors = scored.pearson_residuals(family, counted=True)
    sampling = _scatter(ax, guesses, errors, np.abs(errors))
    ax.axhline(0, **style.GUIDE)
    if (count := min(len(errors) // 20, 20)) > 2:
        _, *means = binned_means(guesses, count, weights, guesses, errors)
        style.legend(ax, ax.plot(*means, color=style.ORANGE, linewidth=2, label="Average, in bins"))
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
    steps = np.searchsorted(normal, np.linspace(normal[0], normal[-1], _MOST_QUANTILES))
    ranks = np.arange(len(order)) if len(order) <= _MOST_QUANTILES else np.unique(steps)
    standardised = centred / np.sqrt(np.average(centred**2, weights=repeats))
    ax.plot(normal[ranks], standardised[ranks], "o", color=style.BLUE, **style.dots(len(ranks)))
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
    sampling, worst = _scatter(ax, leverage, standardised, cook), np.argsort(-cook, kind="stable")[:3]
    ax.axhline(0, **style.GUIDE)
    for row, marker in zip(worst, "^sD", strict=False):
        ax.plot(leverage[row], standardised[row], marker, color=style.ORANGE, label=f"Row {row + 1:,}")
    style.legend(ax)
    style.numbers(ax.xaxis, "Leverage")
    style.numbers(ax.yaxis, "Standardised residual")
    distances = listed(number(cook[row], 2) for row in worst)
    return (
        "The marked rows, counted among those used, pull the fit most. "
        f"Their Cook's distances are {distances}; check any near 1 or above.{sampling}"
    )


def distribution(ax: Axes, study: Study) -> str:
    family, scored, uncertainty = study.family, study.scored, study.result.uncertainty
    assert isinstance(family, LogLinear)
    counts = family.dispersion in ("fixed", "checked")
    if not (dispersion := 1.0 if counts else uncertainty.noise if uncertainty else 0.0):
        raise NotApplicable("It needs the dispersion, so fit the model with inference.")
    truth, weights, means = scored.response.target, scored.response.frequencies, family.mean(scored.eta)[0]
    drawn = np.random.default_rng(0).choice(means, (_SHARES, _ROWS_A_SHARE), p=weights / weights.sum()).clip(1e-100)
    shares = (np.arange(_SHARES) + 0.5) / _SHARES
    variances = dispersion * family.variance(drawn)
    expected = np.ravel([family.quantile(*each, dispersion) for each in zip(shares, drawn, variances, strict=True)])
    reach = float(np.quantile(truth, _BAR_REACH)) or float(truth.max()) or 1.0
    width = np.ceil((reach + 1) / _MOST_BARS) if counts else reach / _MOST_BARS
    bars = min(int(reach / width) + 2, _MOST_BARS + 1)
    seen, foreseen = (
        np.bincount(np.nan_to_num(values / width).clip(0, bars - 1).astype(int), by, bars) / by.sum()
        for values, by in ((truth, weights), (expected, np.ones(len(expected))))
    )
    middles = width * (np.arange(bars) + 0.5) - 0.5 * counts
    ax.bar(middles, seen, 0.86 * width, color=style.BLUE, alpha=0.55)[0].set_label("Actual")
    ax.plot(middles, foreseen, "o-", color=style.ORANGE, markersize=4, label="As the model expects")
    style.legend(ax)
    style.numbers(ax.xaxis, labels.text(study.result.target.name), whole=counts)
    style.shares(ax.yaxis, "Share of rows")
    remedy = "--model negbin" if family.dispersion == "checked" else "another --model"
    return f"The last bar holds all larger values. More rows at both ends than expected call for {remedy}."


def serial(ax: Axes, study: Study) -> str:
    if (series := study.refitted().task.series) is None:
        raise NotApplicable("No column orders the rows. Name one with --time.")
    rows = study.data.sample(_MOST_PERIODS * 100)
    errors = Scored(eta_of(study.result, rows)[0], rows.response).pearson_residuals(study.family, study.counted)
    periods = rows.response.grouping(0)
    runs = periods // (length := int(periods.max()) // _MOST_PERIODS + 1)
    used, runs = np.unique(runs, return_inverse=True)
    ax.plot(1 + length * used, np.bincount(runs, errors) / np.bincount(runs), color=style.BLUE, linewidth=1)
    ax.axhline(0, **style.GUIDE)
    style.numbers(ax.xaxis, labels.text(f"Period, in order of {series.time}"), whole=True)
    style.numbers(ax.yaxis, "Average residual")
    return (
        f"Independent residuals cross the dashes at random. Long runs on one side mean "
        f"dependence.{of_sample(rows.rows, study.data.rows)}"
    )
