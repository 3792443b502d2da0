"""The model over the data: a curve along one column, or the classes' regions over two."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from surefit.arrays import Floats
from surefit.model.curves import typical_rows
from surefit.model.intervals import limits
from surefit.model.scoring import eta_of
from surefit.page import probes
from surefit.page.charts import labels, profiles, style
from surefit.page.charts.effects import answer_axis, by_class, chosen_change
from surefit.page.study import NotApplicable, Study, of_sample
from surefit.report.cells import percent
from surefit.response import Response
from surefit.tables import Column
from surefit.terms.inputs import Number

_GRID_CELLS = 4_000_000  # points of the plane × effects
_FEW_VALUES = 15  # as a rating has


def numeric_columns(study: Study) -> dict[str, Number]:
    """Return them with the most important first, and flags last."""
    inputs = study.result.encoding.inputs
    found = {name: each for name in (*study.ranked, *inputs) if isinstance(each := inputs[name], Number)}
    return dict(sorted(found.items(), key=lambda item: item[1].flag))


def _padded(low: float, high: float, share: float = 0.05) -> tuple[float, float]:
    margin = share * (high - low) or 1.0
    return low - margin, high + margin


def _set_limits(ax: Axes, study: Study, names: list[str]) -> None:
    numbers = numeric_columns(study)
    for name, axis, side in zip(names, (ax.xaxis, ax.yaxis), ("xlim", "ylim"), strict=False):
        ax.set(**{side: _padded(*probes.span(study.sample.columns[name].values))})
        style.numbers(axis, labels.text(name, 30), numbers[name].type)


def rows_along(ax: Axes, study: Study, name: str, outcomes: Floats | None = None) -> None:
    """Draw the rows' outcomes against one column."""
    sample, result = study.sample, study.result
    across, truth, dots = sample.columns[name].values, sample.response.target, style.dots(sample.rows)
    if not result.target.classes:
        values = result.target.undo(truth if outcomes is None else outcomes)
        ax.plot(across, values, "o", color=style.GREY, **dots)
        ax.set_ylim(_padded(np.nanmin(values), np.nanmax(values), 0.12))
    elif len(result.target.classes) == 2:
        ax.plot(across, truth, "o", color=style.GREY, **dots)
        ax.set_ylim(-0.06, 1.06)
    else:
        marks: list[Line2D] = []
        for step, (at, label, colour) in enumerate(style.shown_classes(study)):
            own = across[truth == at]
            marks += ax.plot(own, np.full(len(own), 1.04 + 0.04 * step), "o", color=colour, label=label, **dots)
        ax.set_ylim(-0.04, 1.05 + 0.04 * len(marks))
        style.legend(ax, marks)
    _set_limits(ax, study, [name])
    answer_axis(ax.yaxis, study)


def _jittered(values: Floats, seed: int) -> Floats:
    """Move the marks of a column with few values a little at random, or the last class drawn would hide the others."""
    distinct = np.unique(values[~np.isnan(values)])
    if not 1 < len(distinct) <= min(_FEW_VALUES, len(values) / 4):
        return values
    reach = min(0.2 * np.diff(distinct).min(), 0.04 * np.ptp(distinct))
    return values + np.random.default_rng(seed).uniform(-reach, reach, len(values))


def rows_on_plane(ax: Axes, study: Study, names: list[str]) -> None:
    """Draw the rows over two columns, marked by class or shaded by value."""
    sample, truth = study.sample, study.sample.response.target
    across, up = (_jittered(sample.columns[name].values, at) for at, name in enumerate(names))
    if not study.classes:
        ax.scatter(across, up, 22, truth, cmap="cividis", edgecolors=style.PAPER, linewidths=0.6)
    elif len(study.classes) > len(style.COLOURS):
        raise NotApplicable(f"It tells up to {len(style.COLOURS)} classes apart. Use the 'confusion' chart.")
    else:
        for at, (marker, colour) in enumerate(zip(style.MARKERS, style.COLOURS[: len(study.classes)], strict=False)):
            own, label = truth == at, style.class_label(study, at)
            ax.plot(across[own], up[own], marker, color=colour, label=label, **style.dots(sample.rows))
        style.legend(ax)
    _set_limits(ax, study, names)


def fitted_curve(ax: Axes, study: Study, feature: str | None = None) -> str:
    result, sample = study.result, study.sample
    names = numeric_columns(study) if feature is None else [chosen_change(study, feature).column]
    found = (change for name in names for change in probes.changes(result, name).values())
    if not (change := next((each for each in found if not (each.values or each.variable)), None)):
        raise NotApplicable("It needs a numeric feature. For a category, use the 'effect' chart.")
    name, level, outcomes = change.column, percent(result.facts.level), None
    grid = probes.grid_for(result, change, sample, 0)
    grid = replace(grid, values=np.linspace(*probes.span(sample.columns[name].values), len(grid.values)))
    figures = study.predictions(change, grid.values)
    caption, band = "The model's curve over the rows.", f" The band is a {level} interval of that curve."
    if len(result.encoding.inputs) + len(result.encoding.computed) + len(result.offsets) > 1:
        caption = "The average prediction along one column."
        if not study.classes:
            outcomes = _partial_residuals(study, np.interp(sample.columns[name].values, grid.values, figures[0][0]))
            caption += " Each row is moved to match, and keeps its own error."
    elif result.has_intervals and result.uncertainty and result.uncertainty.noise:
        rows = probes.with_values(result, typical_rows(result.encoding, len(grid.values)), {name: grid.values})
        eta, design = eta_of(result, rows)
        figures[0][1:] = np.vstack(result.target.undo_limits(*limits(result, rows, design, eta, result.facts.level)))
        band = f" The band should hold {level} of rows."
    profiles.draw(ax, grid, by_class(study, figures))
    rows_along(ax, study, name, outcomes)
    if not result.target.classes:
        # Room for the band, but not for a curve that runs away.
        (low, high), (least, most) = ax.get_ylim(), _padded(*ax.get_ylim(), 0.25)
        ax.set_ylim(np.clip(ax.dataLim.ymin, least, low), np.clip(ax.dataLim.ymax, high, most))
    return caption + band * bool(np.isfinite([*figures.values()]).all()) + of_sample(sample.rows, study.data.rows)


def _partial_residuals(study: Study, on_curve: Floats) -> Floats:
    """Return the sample's outcomes, each as far from the curve on the link's scale as from its own prediction."""
    link, target, sample = study.family.link, study.result.target, study.sample
    if target.transform:
        on_curve = target.transform.of({target.type.name: Column(target.type, on_curve)})
    return link.inverse(link(sample.response.target) - eta_of(study.result, sample)[0][0] + link(on_curve))


def boundary(ax: Axes, study: Study) -> str:
    result, inputs = study.result, study.result.encoding.inputs
    strongest = list(numeric_columns(study))[:2]
    if len(strongest) < 2:
        raise NotApplicable("It needs two numeric features. For one, use the 'fit' chart.")
    names = [name for name in inputs if name in strongest]
    rows_on_plane(ax, study, names)
    side = int(np.clip(np.sqrt(_GRID_CELLS / len(result.encoding.effects)), 25, 160))
    across, up = np.meshgrid(np.linspace(*ax.get_xlim(), side), np.linspace(*ax.get_ylim(), side))
    plane = dict(zip(names, (across.ravel(), up.ravel()), strict=True))
    offset = sum((each.of(np.full(side**2, each.typical)) for each in result.offsets), np.zeros(side**2))
    rows = replace(typical_rows(result.encoding, side**2), response=Response.unknown(side**2, offset))
    scores = result.predictor.classifier.log_probabilities(eta_of(result, probes.with_values(result, rows, plane))[0])
    if result.threshold is not None:
        scores -= np.log(np.clip([[1 - result.threshold], [result.threshold]], 1e-12, 1))
    for at, colour in enumerate(style.COLOURS[: len(scores)]):
        lead = np.ma.masked_invalid(scores[at] - np.delete(scores, at, axis=0).max(axis=0)).reshape(side, side)
        if (lead > 0).any():
            ax.contourf(across, up, lead, [0, 2 * lead.max()], colors=[colour], alpha=0.11)
            if (lead < 0).any():
                ax.contour(across, up, lead, [0], colors=[style.INK], linewidths=1.3)
    caption = "Each region is shaded for the class predicted there, and the marks are the rows' actual classes."
    if len(inputs) > 2:
        caption += (
            " This is a slice through the two most important numeric columns, with the others at their average,"
            " so a row on the wrong side may still be predicted rightly."
        )
    return caption + of_sample(study.sample.rows, study.data.rows)
