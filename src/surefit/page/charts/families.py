"""Checks of what is particular to a kind of model: its distribution, its cuts, its absorbed effects or its series."""

import numpy as np
from matplotlib.axes import Axes

from surefit.families.quantity import LogLinear
from surefit.model.assessment import Scored
from surefit.model.scoring import eta_of
from surefit.page.charts import labels, style
from surefit.page.study import NotApplicable, Study, of_sample

_SHARES, _ROWS_A_SHARE = 200, 40  # of the model's quantiles, which give each bar's expected height to about 1%
_MOST_BARS, _MOST_BINS, _MOST_PERIODS = 20, 8, 300
_BAR_REACH = 0.98  # the share of the rows that have bars of their own. The rest are in the last.


def distribution(ax: Axes, study: Study) -> str:
    family, scored, uncertainty = study.family, study.scored, study.result.uncertainty
    assert isinstance(family, LogLinear)
    counts = family.dispersion in ("fixed", "checked")
    if not (dispersion := 1.0 if counts else uncertainty.noise if uncertainty else 0.0):
        raise NotApplicable("It needs the dispersion, so fit the model with inference.")
    truth, weights, means = scored.response.target, scored.response.frequencies, family.mean(scored.eta)[0]
    drawn = np.random.default_rng(0).choice(means, (_SHARES, _ROWS_A_SHARE), p=weights / weights.sum()).clip(1e-100)
    shares = (np.arange(_SHARES) + 0.5) / _SHARES
    expected = np.ravel(
        [
            family.quantile(p, mean, dispersion * family.variance(mean), dispersion)
            for p, mean in zip(shares, drawn, strict=True)
        ]
    )
    reach = float(np.quantile(truth, _BAR_REACH)) or float(truth.max()) or 1.0
    width = np.ceil((reach + 1) / _MOST_BARS) if counts else reach / _MOST_BARS
    bars = min(int(reach / width) + 2, _MOST_BARS + 1)
    seen, foreseen = (
        np.bincount(np.nan_to_num(values / width).clip(0, bars - 1).astype(int), by, bars) / by.sum()
        for values, by in ((truth, weights), (expected, np.ones(len(expected))))
    )
    middles = width * (np.arange(bars) + 0.5) - 0.5 * counts
    actual = ax.bar(middles, seen, 0.86 * width, color=style.BLUE, alpha=0.55)[0]
    model = ax.plot(middles, foreseen, "o-", color=style.ORANGE, markersize=4)[0]
    style.legend(ax, [(actual, "Actual"), (model, "As the model expects")])
    style.numbers(ax.xaxis, labels.text(study.result.target.name), whole=counts)
    style.shares(ax.yaxis, "Share of rows")
    remedy = "--model negbin" if family.dispersion == "checked" else "another --model"
    return f"The last bar holds all larger values. More rows at both ends than expected call for {remedy}."


def cuts(ax: Axes, study: Study) -> str:
    (scored, where), family, entries = study.for_binning, study.family, []
    score, weights = scored.eta.mean(axis=0), scored.response.prior_weights
    count = int(np.clip((weights.sum() if study.counted else scored.rows) // 20, 3, _MOST_BINS))
    bins = np.unique(np.searchsorted(np.quantile(score, np.arange(1, count) / count), score), return_inverse=True)[1]
    above = np.cumsum(family.mean(scored.eta)[::-1], axis=0)[::-1][1:]
    for at, (colour, marker, chance) in enumerate(zip(style.COLOURS, style.MARKERS, above, strict=False)):
        middles, expected, seen = (
            np.bincount(bins, weights * each) / np.bincount(bins, weights)
            for each in (score, chance, scored.response.target > at)
        )
        ax.plot(middles, expected, color=colour)
        entries.append((ax.plot(middles, seen, marker, color=colour, markersize=5)[0], f"Above {study.classes[at]}"))
    style.legend(ax, entries)
    style.numbers(ax.xaxis, "The model's score")
    style.shares(ax.yaxis, "Share of rows")
    return (
        f"Lines are the model's shares, and marks those seen, {where}. One slope must serve every cut; if the "
        "marks of one leave their line, try --model logistic."
    )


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


def serial(ax: Axes, study: Study) -> str:
    if (series := study.refitted().task.series) is None:
        raise NotApplicable("No column orders the rows. Name one with --time.")
    rows = study.data.sample(_MOST_PERIODS * 100)
    errors = Scored(eta_of(study.result, rows)[0], rows.response).pearson_residuals(study.family, study.counted)
    periods = rows.response.grouping(0)
    runs = periods // (length := int(periods.max()) // _MOST_PERIODS + 1)
    sizes = np.bincount(runs)
    ax.plot(
        1 + length * np.flatnonzero(sizes),
        np.bincount(runs, errors)[sizes > 0] / sizes[sizes > 0],
        color=style.BLUE,
        linewidth=1,
    )
    ax.axhline(0, **style.GUIDE)
    style.numbers(ax.xaxis, labels.text(f"Period, in order of {series.time}"), whole=True)
    style.numbers(ax.yaxis, "Average residual")
    return (
        f"Independent residuals cross the dashes at random. Long runs on one side mean "
        f"dependence.{of_sample(rows.rows, study.data.rows)}"
    )
