"""How well a fit does: on its own rows, out of sample, and at which threshold."""

from dataclasses import dataclass, replace

import numpy as np

from surefit.diagnose.assumptions import assumption_notes, below_zero
from surefit.diagnose.leakage import giveaways
from surefit.diagnose.validation import LEAVE_ONE_OUT, Validation, validate
from surefit.diagnose.verdicts import Verdict, verdict
from surefit.errors import FitError
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.likelihood import with_likelihood
from surefit.fitting.inference.marginal import averaged_rows, kept_effects
from surefit.fitting.inference.new_rows import for_new_rows
from surefit.fitting.inference.uncertainty import Inference, has_residuals
from surefit.fitting.pipeline import Inferred
from surefit.fitting.setup.task import Task
from surefit.measures.classes import ClassTally
from surefit.measures.records import MEASURES, Figures
from surefit.model.assessment import Assessor
from surefit.model.records import Training, Validated
from surefit.model.result import Result
from surefit.model.target import Baseline
from surefit.notes import Note


@dataclass(frozen=True)
class Judgement:
    threshold: float
    training: Training
    validation: Validated | None = None
    verdict: Verdict = Verdict(None)  # noqa: RUF009
    notes: tuple[Note, ...] = ()


def with_diagnosis(inferred: Inferred, result: Result) -> Result:
    """Add the measures, the verdict, the checks of assumptions, the average effects and what new rows need."""
    _, task, fitted, inferences = inferred
    # This is the largest sample, and so serves the later ones.
    averaged = averaged_rows(task, result) if inferences else None
    judgement = judge(task, fitted, result.baseline, inferences, result.predictor.threshold)
    doubts = list(assumption_notes(fitted, inferences[0].covariance)) if inferences else []
    doubted = judgement.verdict.name == "sound" and any(note.kind == "assumption" for note in doubts)
    uncertainty = result.uncertainty and for_new_rows(
        result.uncertainty, result.encoding, inferences[0], judgement.training, judgement.validation
    )
    result = replace(
        result,
        predictor=replace(result.predictor, threshold=judgement.threshold),
        notes=(*result.notes, *below_zero(fitted), *doubts, *judgement.notes),
        uncertainty=uncertainty,
    )
    facts = replace(
        result.facts,
        training=judgement.training,
        validation=judgement.validation,
        verdict=None if doubted else judgement.verdict.name,
        no_verdict=judgement.verdict.lacking,
        marginal_effects=kept_effects(task, result, averaged) if averaged else None,
    )
    return replace(result, facts=facts)


def judge(task: Task, fitted: Fit, baseline: Baseline, inferences: list[Inference], threshold: float) -> Judgement:
    """Measure the fit in and out of sample, at the `threshold` or at the one that the user's rule finds."""
    # Leaving a row out is worked out from the optimum, so a fit that stopped short of it has no such figures.
    converged = fitted.glm.converged
    # A matched set fixes its number of events, so a row that is left out would always be predicted wrongly.
    matched = fitted.glm.conditional and not (task.options.folds or isinstance(task.options.threshold, str))
    validation = validate(task, fitted) if converged and not matched else Validation([])
    assessor = Assessor(task.target, fitted.predictor, baseline, task.counted, task.rows)
    if isinstance(task.options.threshold, str):
        threshold = _by_rule(task.options.threshold, assessor, validation)
    assessor = replace(assessor, predictor=replace(fitted.predictor, threshold=threshold))
    training = Training(**vars(assessor.measures([fitted.training_scores()])))
    training = with_likelihood(training, inferences[0]) if len(inferences) == 1 else training
    if not validation.scores:
        return Judgement(threshold, training, notes=validation.notes)
    outside = Validated(
        **vars(assessor.measures(validation.scores)), method=validation.method, reason=validation.reason
    )
    if validation.method == LEAVE_ONE_OUT:
        # Of two equal rows, each left out counts against its own class. Such a pair is a tie, not a miss.
        outside = replace(outside, auc=outside.auc + max(training.tied_pairs - outside.tied_pairs, 0) / 2)
    if task.holdout != "rows":
        outside = replace(outside, std_errors=_between_folds(assessor, validation, outside.std_errors))
    leak = giveaways(fitted, outside)
    # A table of totals with a coefficient for each cell is meant to be fitted exactly, and has no new rows to predict.
    saturated = (
        task.family.dispersion != "estimated"
        and not task.target.classes
        and not all(has_residuals(each.covariance.part) for each in inferences)
    )
    judged = Verdict(None, leak) if leak or saturated else verdict(fitted, training, outside)
    return Judgement(threshold, training, outside, judged, (*validation.notes, *filter(None, [judged.note])))


def _between_folds(assessor: Assessor, validation: Validation, by_row: Figures) -> Figures:
    """Return standard errors for dependent rows: from the folds' own figures, where those differ more."""
    folds = [assessor.measures([scores]) for scores in validation.scores]
    spreads = {name: np.std([fold[name] for fold in folds]) / np.sqrt(len(folds) - 1) for name in MEASURES}
    return Figures(**{name: np.fmax(spread, by_row[name]) for name, spread in spreads.items()})


def _by_rule(rule: str, assessor: Assessor, validation: Validation) -> float:
    name, _, given = rule.partition(":")
    false_positive, false_negative = map(float, (given or "1,1").split(","))
    tally = assessor.tally(validation.scores) if validation.scores else None
    if failures := [note.message for note in validation.notes if note.kind == "validation" and not tally]:
        raise FitError(f"--threshold {rule} is chosen out of sample, so give a number instead. {failures[0]}")
    if not isinstance(tally, ClassTally) or not tally.confusion.sum(axis=1).all():
        raise FitError(
            f"--threshold {rule} is chosen out of sample, which needs a converged fit and two rows of each "
            "class in different folds. Give a number instead."
        )
    return tally.rankings[0].best_threshold(name, (false_positive, false_negative))
