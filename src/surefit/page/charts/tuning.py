"""Over- and underfitting: what more rows, or another penalty, would do."""

import numpy as np
from matplotlib.axes import Axes

from surefit.arrays import Floats
from surefit.diagnose.curves import PenaltyPath
from surefit.measures.records import NAMES
from surefit.model.records import STATUSES
from surefit.page.charts import style
from surefit.page.study import NotApplicable, Study, of_sample
from surefit.report.cells import capital

_NAMED, _MOST_LINES = 6, 60  # terms that a legend has room for, and that the eye can follow


def _losses(ax: Axes, study: Study, across: Floats, losses: Floats) -> None:
    ax.plot(across, losses[:, 0], "o--", color=style.BLUE, markersize=3.5, label="Training")
    ax.plot(across, losses[:, 1], "s-", color=style.ORANGE, markersize=3.5, linewidth=2, label="Out of sample")
    style.legend(ax)
    style.numbers(ax.yaxis, capital(NAMES[study.family.criterion]))
    # One wild fit would flatten the rest of the curve.
    if losses.max() > (top := max(4 * losses[:, 1].min(), 1.3 * losses[:, 0].max())) > 0:
        top = max(top, 1.2 * losses[-1, 1])
        ax.set_ylim(-0.03 * top, top)


def learning_curve(ax: Axes, study: Study) -> str:
    refits = study.refitted(often=True)
    rows, losses = refits.learning_curve()
    if len(np.unique(rows)) < 2:
        raise NotApplicable("There are too few rows to fit a part of them. Gather more.")
    _losses(ax, study, rows, losses)
    style.numbers(ax.xaxis, "Rows fitted")
    slight = " Each fit has l2 = 0.01, to stay finite." * (refits.trial.slightly_penalised() is not refits.trial)
    return (
        "A gap that stays open is overfitting, and more rows would help. Curves that have met will gain only from "
        f"better features.{slight}{of_sample(refits.trial.rows, study.data.rows)}"
    )


def _path_of(study: Study) -> PenaltyPath:
    if study.result.encoding.layout.terms == 1:
        raise NotApplicable("The model has no term to penalise. Give it a feature.")
    return study.refitted(often=True).penalty_path


def _penalty_axis(ax: Axes, study: Study) -> str:
    path = _path_of(study)
    ax.set_xscale("log")
    style.logarithmic(ax.xaxis, f"Penalty ({path.name})", path.amounts)
    own, sampling = getattr(study.facts, path.name), of_sample(study.refitted().trial.rows, study.data.rows)
    if isinstance(own, dict):
        return f" Here every term has the same penalty, unlike in the model.{sampling}"
    if study.result.estimates.status.max(initial=0) == STATUSES.index("separated"):
        return f" Here every term is penalised; in the model, only the separated ones are.{sampling}"
    if not own:
        return f" This model has no penalty, and so lies off to the left.{sampling}"
    ax.axvline(own, **style.GUIDE)
    return f" The upright dashes mark this model's.{sampling}"


def penalty(ax: Axes, study: Study) -> str:
    path = _path_of(study)
    _losses(ax, study, path.amounts, path.losses)
    best = path.amounts[np.nanargmin(path.losses[:, 1])]
    # A flat curve has no best worth naming.
    flat = np.nanmin(path.losses[:, 1]) > 0.998 * path.losses[0, 1]
    found = "No penalty does clearly better than the weakest" if flat else f"About {float(f'{best:.1g}'):,g} does best"
    return (
        "Too weak a penalty may overfit, and too strong a one underfits. "
        f"{found} out of sample.{_penalty_axis(ax, study)}"
    )


def path(ax: Axes, study: Study) -> str:
    found = _path_of(study)
    lines = np.nan_to_num(found.estimates).reshape(len(found.amounts), -1).T
    # Ranked over the whole path, since at its weak end overlapping terms are large only to cancel.
    sizes = (np.abs(lines) / np.maximum(np.abs(lines).max(axis=0), 1e-300)).sum(axis=1)
    ranked = [at for at in np.argsort(-sizes, kind="stable") if sizes[at] > 0]
    if not ranked:
        raise NotApplicable("Every coefficient is 0 at every penalty. Give the model features that vary.")
    # A legend has room for fewer long names.
    named = _NAMED if found.estimates.shape[1] == 1 and max(len(found.terms[at]) for at in ranked[:_NAMED]) < 19 else 3
    for at in ranked[named:_MOST_LINES]:
        ax.plot(found.amounts, lines[at], color=style.PALE, linewidth=0.8)
    for at, colour, marker in zip(ranked[:named], style.COLOURS, style.MARKERS, strict=False):
        output, term = divmod(int(at), len(found.terms))
        owner = f"{study.result.target.classes[output]}: " if found.estimates.shape[1] > 1 else ""
        label = owner + found.terms[term]
        ax.plot(found.amounts, lines[at], color=colour, marker=marker, markersize=3.5, markevery=3, label=label)
    style.legend(ax)
    style.numbers(ax.yaxis, "Estimate per sd")
    shown = f" These are the {_MOST_LINES} strongest of {len(ranked):,}." if len(ranked) > _MOST_LINES else ""
    return f"How the estimates shrink as the penalty grows.{shown}{_penalty_axis(ax, study)}"
