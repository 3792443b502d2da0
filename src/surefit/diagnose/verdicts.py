"""A plain verdict on over- and underfitting, or the reason that there is none."""

from dataclasses import dataclass

import numpy as np

from surefit.core.block import MOST_HESSIAN_OUTPUTS
from surefit.diagnose.curvature import Curvature
from surefit.diagnose.leakage import leakage
from surefit.diagnose.sample import Sample
from surefit.diagnose.underfitting import underfitting
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.uncertainty import can_infer, has_residuals
from surefit.measures.records import NAMES, Measures
from surefit.notes import Note, number

# A sound model of p terms and n rows has a ratio of losses of about 1/(1 − p/n)², so a small gap is no fault.
_GAP = 1.5
# The rest are shares of the loss with no features.
_LARGE_GAP = 0.1  # One wild row makes the error as large as the gap, so a gap this large needs no other support.
_SMALL_GAP, _CLEAR = 0.03, 1.5  # A smaller one must be so many standard errors, and one below this costs too little.
_USELESS = 0.99  # Out of sample, a model that saves less than the rest of this predicts nothing.
_LEARNT = 0.9  # If it yet gets below this on its own rows, what it learnt there was noise.
_NO_GAP = 1.05  # half of the least ratio of losses that these call overfitting, since folds find a little more


@dataclass(frozen=True)
class Verdict:
    name: str | None  # sound, overfit or underfit
    note: Note | None = None
    # Why there is none: a `gap` too small to call, `drift` in a series, or curvature `unchecked`.
    lacking: str | None = None


def verdict(sample: Sample, curvature: Curvature, exact: bool, training: Measures, validation: Measures) -> Verdict:
    """Compare the loss out of sample with that in training, that of no features, and that of a wider model."""
    fitted, family = sample.fitted, sample.fitted.task.family
    if leak := leakage(fitted, validation):
        return Verdict(None, leak)
    # A table of totals with a coefficient for each cell is meant to be fitted exactly, and has no new rows to predict.
    of_totals = family.dispersion != "estimated" and not family.class_count
    if of_totals and can_infer(fitted.glm) and not has_residuals(fitted.glm):
        return Verdict(None)
    key, inside, outside, baseline = family.criterion, training.loss, validation.loss, training.baseline.loss
    # The ratio of two losses that are only rounding error means nothing.
    if not baseline > 0 or (exact and outside <= _SMALL_GAP * baseline):
        return Verdict("sound")
    has_gap = outside > _GAP * inside
    if not fitted.encoding.effects:
        return Verdict(None, lacking="gap") if has_gap else Verdict("sound")
    own, held_out = number(training[key]), number(validation[key])
    figures = f"{NAMES[key]} is {own} on the training rows and {held_out} out of sample"
    if gain := underfitting(sample, curvature):
        return _fault("underfit", f"The model underfits: {figures}. {gain}")
    if has_gap and fitted.absorbed and fitted.task.options.goal == "explain":
        return Verdict(None)  # Each level's effect is rough, which does the other estimates no harm.
    if has_gap and fitted.task.holdout == "forward":
        # However few its terms, a model is worse at later rows if the series drifts, and no penalty would mend that.
        return Verdict(None, lacking="drift")
    if has_gap and fitted.task.options.l2 == "each" and outside < _LEARNT * baseline:
        return Verdict(None, lacking="gap")  # Each penalty is already the best that the rows can tell.
    gap, error = (outside - inside) / baseline if has_gap else 0.0, np.nan_to_num(validation.std_errors.loss)
    # A close fit to a short table of counts or trials leaves so little deviance that any row left out doubles it.
    doubled = gap and outside > 2 * inside and family.dispersion in ("estimated", "unknown")
    if gap > _LARGE_GAP or (gap > _SMALL_GAP and outside - inside > _CLEAR * error) or doubled:
        return _overfit(fitted, figures)
    if outside >= _USELESS * baseline:
        figures += f", against {number(training.baseline[key])} with no features"
        if inside < _LEARNT * baseline and fitted.task.holdout != "forward":
            return _overfit(fitted, figures)
        if fitted.task.options.goal == "explain":
            return Verdict(None)  # An effect can be real, and yet say little about any one row.
        advice = "It needs features that say more about it, or more rows."
        return _fault("underfit", f"The model barely predicts the target: {figures}. {advice}")
    if has_gap or not (curvature.checked or "degree" in fitted.task.chosen):
        return Verdict(None, lacking="gap" if has_gap else "unchecked")
    return Verdict("sound")


def may_overfit(fitted: Fit) -> bool:
    """Say whether the verdict could be overfit, as far as one pass over the leverages can tell."""
    task, glm = fitted.task, fitted.glm
    if task.holdout == "forward":
        return False
    if task.holdout == "clusters" or task.options.select or not (glm.converged and glm.problem.has_leverages):
        return True
    left_out = ((part.loss, *part.influence.loss_left_out()) for part in glm.parts)
    return any(unsound or outside > _NO_GAP * inside for inside, outside, unsound in left_out)


def _fault(name: str, message: str) -> Verdict:
    return Verdict(name, Note(name, (), message))


def _overfit(fitted: Fit, figures: str) -> Verdict:
    options, chosen = fitted.task.options, fitted.task.chosen
    remedies = ["--l2 auto"] * (not options.firth and not chosen & {"l1", "l2"})
    remedies += ["--degree auto"] * (options.degree != 1 and "degree" not in chosen)
    takes_l1 = not options.firth and fitted.task.family.slopes <= MOST_HESSIAN_OUTPUTS
    remedies += ["--l1 auto"] * (takes_l1 and not remedies and not options.l1)
    advice = f"Try {' or '.join(remedies)}, or more rows." if remedies else "More rows would help most."
    if options.goal == "explain":
        # A penalty biases every effect, and can turn one round, so it is no remedy for the estimates.
        advice = "That does not bias the effects. To predict new rows, give --goal predict, or use fewer terms."
    elif fitted.absorbed:
        advice = "Make the absorbed columns features, and give --l2 auto."
    return _fault("overfit", f"The model overfits: {figures}. {advice}")
