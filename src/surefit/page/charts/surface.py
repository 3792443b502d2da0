"""The model over the data: a curve along one column, or the classes' regions over two."""

import numpy as np
from matplotlib.axes import Axes

from surefit.arrays import Floats
from surefit.core.sources.parts import Parts
from surefit.model.scoring import eta_of
from surefit.page import probes
from surefit.page.charts import labels, style
from surefit.page.charts.effects import along_number, answer_axis, chosen_column
from surefit.page.study import NotApplicable, Study, of_sample
from surefit.report.cells import percent
from surefit.terms.inputs import Number

_GRID_CELLS = 4_000_000  # points of the plane × effects
_FEW_VALUES = 15  # as a rating has


def numeric_columns(study: Study) -> dict[str, Number]:
    """The most important first, with flags last."""
    inputs = study.result.encoding.inputs
    found = {name: each for name in (*study.ranked, *inputs) if isinstance(each := inputs[name], Number)}
    return dict(sorted(found.items(), key=lambda item: item[1].flag))


def _padded(low: float, high: float, share: float = 0.05) -> tuple[float, float]:
    margin = share * (high - low) or 1.0
    return low - margin, high + margin


def _set_limits(ax: Axes, study: Study, names: list[str]) -> None:
    numbers = numeric_columns(study)
    for name, axis, limits in zip(names, (ax.xaxis, ax.yaxis), ("xlim", "ylim"), strict=False):
        ax.set(**{limits: _padded(*probes.span(study.sample.columns[name].values))})
        style.numbers(axis, labels.text(name, 30), numbers[name].type)


def rows_along(ax: Axes, study: Study, name: str, outcomes: Floats | None = None) -> None:
    """The rows' outcomes against one column."""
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
        shown = style.shown_classes(study)
        entries = [
            (
                ax.plot(
                    across[truth == at], np.full((truth == at).sum(), 1.04 + 0.04 * step), "o", color=colour, **dots
                )[0],
                label,
            )
            for step, (at, label, colour) in enumerate(shown)
        ]
        ax.set_ylim(-0.04, 1.05 + 0.04 * len(shown))
        style.legend(ax, entries)
    _set_limits(ax, study, [name])
    answer_axis(ax.yaxis, study)


def _spread_out(values: Floats, seed: int) -> Floats:
    """Move the marks of a column with few values a little at random, or the last class drawn would hide the others."""
    distinct = np.unique(values[~np.isnan(values)])
    if not 1 < len(distinct) <= min(_FEW_VALUES, len(values) / 4):
        return values
    reach = min(0.2 * np.diff(distinct).min(), 0.04 * np.ptp(distinct))
    return values + np.random.default_rng(seed).uniform(-reach, reach, len(values))


def rows_on_plane(ax: Axes, study: Study, names: list[str]) -> None:
    """The rows over two columns, marked by class or shaded by value."""
    sample, target = study.sample, study.result.target
    (across, up), truth = (
        (_spread_out(sample.columns[name].values, at) for at, name in enumerate(names)),
        sample.response.target,
    )
    if not study.classes:
        ax.scatter(across, up, 22, truth, cmap="cividis", edgecolors=style.PAPER, linewidths=0.6)
    elif len(target.classes) > len(style.COLOURS):
        raise NotApplicable(f"It tells up to {len(style.COLOURS)} classes apart. Use the 'confusion' chart.")
    else:
        classes = [style.class_label(study, at) for at in range(len(target.classes))]
        marks, dots = zip(classes, style.MARKERS, style.COLOURS, strict=False), style.dots(sample.rows)
        entries = [
            (ax.plot(across[truth == at], up[truth == at], marker, color=colour, **dots)[0], label)
            for at, (label, marker, colour) in enumerate(marks)
        ]
        style.legend(ax, entries)
    _set_limits(ax, study, names)


def fitted_curve(ax: Axes, study: Study, feature: str | None = None) -> str:
    result, sample, numbers = study.result, study.sample, numeric_columns(study)
    name = next(iter(numbers), None) if feature is None else chosen_column(study, feature)
    if name is None or name not in numbers:
        raise NotApplicable("It needs a numeric feature. For a category, use the 'effect' chart.")
    alone, outcomes = len(result.encoding.inputs) == 1, None
    caption = "The model's curve over the rows." if alone else "Along one column, with the others held typical."
    if not study.classes and (result.offsets or not alone):
        # Partial residuals: each row keeps its own error, but moves to where the other columns are typical.
        moved = probes.typical_rows(result, {name: sample.columns[name].values})
        link = study.family.link
        outcomes = link.inverse(
            link(sample.response.target) - eta_of(result, sample)[0][0] + eta_of(result, moved)[0][0]
        )
        caption += " Each row is adjusted to match, and keeps its own error."
    rows_along(ax, study, name, outcomes)
    along_number(ax, Study(result, Parts.whole(sample)), name, numbers[name], noise=True)
    if not result.target.classes:
        # Room for the band, but not for a curve that runs away.
        (low, high), (least, most) = ax.get_ylim(), _padded(*ax.get_ylim(), 0.25)
        ax.set_ylim(np.clip(ax.dataLim.ymin, least, low), np.clip(ax.dataLim.ymax, high, most))
    if result.uncertainty:
        level = percent(result.facts.level)
        caption += (
            f" The band should hold {level} of rows."
            if result.uncertainty.noise
            else f" The band is a {level} interval."
        )
    return caption + of_sample(sample.rows, study.data.rows)


def boundary(ax: Axes, study: Study) -> str:
    result, inputs = study.result, study.result.encoding.inputs
    strongest = list(numeric_columns(study))[:2]
    if len(strongest) < 2:
        raise NotApplicable("It needs two numeric features. For one, use the 'fit' chart.")
    names = [name for name in inputs if name in strongest]
    rows_on_plane(ax, study, names)
    side = int(np.clip(np.sqrt(_GRID_CELLS / len(result.encoding.effects)), 25, 160))
    across, up = np.meshgrid(np.linspace(*ax.get_xlim(), side), np.linspace(*ax.get_ylim(), side))
    plane = probes.typical_rows(result, dict(zip(names, (across.ravel(), up.ravel()), strict=True)))
    scores = result.predictor.classifier.log_probabilities(eta_of(result, plane)[0])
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
            " This is a slice through the two most important numeric columns, with the others held typical,"
            " so a row on the wrong side may still be predicted rightly."
        )
    return caption + of_sample(study.sample.rows, study.data.rows)
