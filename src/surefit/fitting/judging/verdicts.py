"""A plain verdict on over- and underfitting, or the reason that there is none."""

from dataclasses import dataclass

from surefit.fitting.estimation.fit import Fit
from surefit.fitting.judging.flexibility import flexibility
from surefit.notes import Note, number
from surefit.stats.measures import Measures


@dataclass(frozen=True)
class Verdict:
    name: str | None  # sound, overfit or underfit
    note: Note | None = None
    lacking: str | None = (
        None  # why there is none: a `gap` too small to call, `drift` in a series, or curvature `unchecked`
    )


def _loss(measures: Measures) -> float:
    return float(measures["rmse"] ** 2 if "rmse" in measures else measures["log_loss"])


def verdict(found: Fit, training: Measures, validation: Measures) -> Verdict:
    name, key = ("RMSE", "rmse") if found.task.kind == "linear" else ("log loss", "log_loss")
    inside, outside, baseline = _loss(training), _loss(validation), _loss(training["baseline"])
    # A sound model of p terms and n rows has a ratio of about 1/(1 − p/n)², so a small gap is no fault.
    has_gap = outside > 1.5 * inside + 1e-12 * baseline > 0
    if not found.encoding.effects or not baseline > 0 or outside <= 1e-12 * baseline:
        return Verdict(None, lacking="gap") if has_gap else Verdict("sound")
    figures = f"{name} is {number(training[key])} on the training rows and {number(validation[key])} out of sample"
    flexible = flexibility(found)
    if flexible.advice:
        return _fault("underfit", f"The model underfits: {figures}. {flexible.advice}")
    if has_gap and found.task.holdout == "forward":
        # However few its terms, a model is worse at later rows if the series drifts, and no penalty would mend that.
        return Verdict(None, lacking="drift")
    error = (validation["std_errors"][key] or 0.0) * (2 * validation[key] if key == "rmse" else 1)
    gap = (outside - inside) / baseline if has_gap else 0.0
    # One wild row makes the error as large as the gap, so a large gap needs no other support.
    if gap > 0.1 or (gap > 0.03 and outside - inside > 1.5 * error) or (key == "rmse" and gap and outside > 2 * inside):
        return _overfit(found, figures)
    if outside >= 0.99 * baseline:
        figures += f", against {number(training['baseline'][key])} with no features"
        if inside < 0.9 * baseline and found.task.holdout != "forward":
            return _overfit(found, figures)
        if found.task.options.goal == "explain":
            return Verdict(None)  # An effect can be real, and yet say little about any one row.
        advice = "It needs features that say more about it, or more rows."
        return _fault("underfit", f"The model barely predicts the target: {figures}. {advice}")
    if has_gap or not flexible.checked:
        return Verdict(None, lacking="gap" if has_gap else "unchecked")
    return Verdict("sound")


def _fault(name: str, message: str) -> Verdict:
    return Verdict(name, Note(name, (), message))


def _overfit(found: Fit, figures: str) -> Verdict:
    options, chosen = found.task.options, found.task.chosen
    remedies = ["--l2 auto"] * (not options.firth and not chosen & {"l1", "l2"})
    remedies += ["--degree auto"] * (options.degree != 1 and "degree" not in chosen)
    remedies += ["--l1 auto"] * (not remedies and not options.l1 and not options.firth)
    advice = f"Try {' or '.join(remedies)}, or more rows." if remedies else "More rows would help most."
    if options.goal == "explain" and remedies and not options.penalised:
        # A penalty biases every effect, and can turn one round, so it is no remedy for the estimates.
        advice = f"Only to predict new rows, try {' or '.join(remedies)}, which would bias the effects."
    return _fault("overfit", f"The model overfits: {figures}. {advice}")
