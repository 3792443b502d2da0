"""Underfitting is shown, not guessed: a wider model must have a lower loss out of sample."""

from dataclasses import replace

from surefit.diagnose.curvature import Curvature, wider_effects
from surefit.diagnose.row_losses import RowLosses, row_losses
from surefit.diagnose.sample import Sample
from surefit.fitting.setup.task import Task
from surefit.notes import listed

_MATERIAL = 0.02  # A wider model that saves a smaller share of the loss is not worth a warning.
_MOST_COEFFICIENTS = 400  # keep each trial to a small part of a second
_OBVIOUS = 0.5  # To save this share needs no test, which a dozen rows or one outlier would leave too weak.


def underfitting(sample: Sample, curvature: Curvature) -> str | None:
    """Return what a weaker penalty or the terms that the model lacks would gain, if that is enough to matter."""
    fitted, options = sample.fitted, sample.fitted.task.options
    shrunk = isinstance(options.l2, float) and options.l2 > 0 and "l2" not in fitted.task.chosen
    size = fitted.encoding.layout.terms * fitted.task.family.slopes
    lacking = curvature.lacking or curvature.suspected
    if not (shrunk or lacking) or "degree" in fitted.task.chosen or size > _MOST_COEFFICIENTS:
        return None
    task = fitted.task if fitted.absorbed else sample.task
    features = task.features.as_table().to_degree(int(options.degree))
    task = (
        replace(task, features=features).with_options(select=None, firth=False, l1=0.0, degree=1).slightly_penalised()
    )
    as_fitted = task.rows == fitted.task.rows and task.options == options.changed(degree=1) and fitted.rows.kept
    if (present := row_losses(task, fitted if as_fitted else None)) is None or present.unknown_share > 0.5:
        return None
    trials = {"a weaker penalty; try --l2 auto": task.with_options(l2=options.l2 / 100)} if shrunk else {}  # type: ignore[operator]
    if lacking:
        effects = dict.fromkeys([*features.effects, *(each for effect in lacking for each in wider_effects(effect))])
        degree, names = max(effect.degree for effect in lacking), dict.fromkeys(each.whole.name() for each in lacking)
        remedy = (
            "try such terms, or s(), in the formula" if options.formula else f"try --degree {degree} or --degree auto"
        )
        trials[f"{listed(names, 4)}; {remedy}"] = replace(task, features=features.with_effects(list(effects)))
    for change, trial in trials.items():
        # Beside absorbed effects the further terms may separate some rows, and then the two cannot be compared.
        if (wider := row_losses(trial)) is not None and wider.scored.rows == present.scored.rows:
            saving, margin = present.saved_by(wider, 0.95)
            share, tested = saving / present.total, curvature.lacking and trial.options.l2 == task.options.l2
            if share > _MATERIAL and (tested or saving > margin or share > _OBVIOUS):
                found = "" if fitted.absorbed else _gain_of_found_terms(task, present)
                return f"Its out-of-sample loss falls by {min(share, 0.99):.0%} with {change}.{found}"
    return None


def _gain_of_found_terms(task: Task, present: RowLosses) -> str:
    if (
        found := row_losses(task.with_options(terms="auto", l2="each", solver="auto", max_iter=None, tol=None))
    ) is None:
        return ""
    if not (share := present.saved_by(found, 0.95)[0] / present.total) > _MATERIAL:
        return ""
    flags = "--terms auto" if task.options.formula or task.of_estimator else "--goal predict"
    return f" With {flags}, which finds curves and pairs, it falls by about {min(share, 0.99):.0%}."
