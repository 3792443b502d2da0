"""Underfitting is shown, not guessed: a wider model must have a lower loss out of sample."""

from dataclasses import replace

from surefit.diagnose.curvature import Curvature, wider_effects
from surefit.diagnose.row_losses import row_losses
from surefit.diagnose.sample import Sample
from surefit.fitting.estimation.fit import Fit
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
    task = replace(task, features=features).with_options(select=None, firth=False, l1=0.0, degree=1)
    task = task.slightly_penalised()
    as_fitted = task.rows == fitted.task.rows and task.options == options.changed(degree=1) and fitted.rows.kept
    if (present := row_losses(task, fitted if as_fitted else None)) is None or present.unknown_share > 0.5:
        return None
    trials = {"a weaker penalty; try --l2 auto": task.with_options(l2=options.l2 / 100)} if shrunk else {}  # type: ignore[operator]
    if lacking:
        effects = dict.fromkeys([*features.effects, *(each for effect in lacking for each in wider_effects(effect))])
        names = dict.fromkeys(effect.whole.name() for effect in lacking)
        remedy = _remedy(fitted, max(effect.degree for effect in lacking))
        trials[f"{listed(names, 4)}; {remedy}"] = replace(task, features=features.with_effects(list(effects)))
    for change, trial in trials.items():
        # Beside absorbed effects the further terms may separate some rows, and then the two cannot be compared.
        if (wider := row_losses(trial)) is not None and wider.scored.rows == present.scored.rows:
            saving, margin = present.saved_by(wider, 0.95)
            share, tested = saving / present.total, curvature.lacking and trial.options.l2 == task.options.l2
            if share > _MATERIAL and (tested or saving > margin or share > _OBVIOUS):
                return f"Its out-of-sample loss falls by {min(share, 0.99):.0%} with {change}."
    return None


def _remedy(fitted: Fit, degree: int) -> str:
    """Return the ways to give the model the terms that it lacks, of which the highest has this degree."""
    options = fitted.task.options
    by_hand = "such terms, or s(), in the formula" if options.formula else f"--degree {degree} or --degree auto"
    if fitted.absorbed or options.degree != 1 or options.select or not options.may_be_penalised:
        return f"try {by_hand}"
    return f"try {by_hand}. To predict, --terms auto finds curves and pairs by itself"
