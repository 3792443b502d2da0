"""The diagnosis of a fit: its measures in and out of sample, its verdict, and the checks of its assumptions."""

from dataclasses import replace

import numpy as np

from surefit.diagnose.assumptions import assumption_notes, below_zero
from surefit.diagnose.calibration import calibration
from surefit.diagnose.checks import checks
from surefit.diagnose.curvature import Curvature, curvature
from surefit.diagnose.sample import Sample
from surefit.diagnose.validation import LEAVE_ONE_OUT, Validation, validate
from surefit.diagnose.verdicts import Verdict, verdict
from surefit.errors import FitError
from surefit.fitting.inference.likelihood import with_likelihood
from surefit.fitting.inference.marginal import averaged_rows, kept_effects
from surefit.fitting.inference.new_rows import for_new_rows
from surefit.fitting.pipeline import Inferred
from surefit.fitting.setup.task import Task
from surefit.measures.classes import ClassTally
from surefit.measures.records import MEASURES, Figures
from surefit.model.evaluation import measures_of, tally_of
from surefit.model.records import Training, Uncertainty, Validated
from surefit.model.result import Result


def with_diagnosis(inferred: Inferred, result: Result) -> Result:
    """Add the diagnosis, any threshold that a rule chooses, the average effects, and what new rows' intervals need."""
    _, task, fitted, inferences = inferred
    # This is the largest sample, and so serves the later ones.
    averaged = averaged_rows(task, result) if inferences else None
    validation = validate(task, fitted)
    if result.facts.threshold_rule:
        threshold = _threshold_by_rule(task, result, validation)
        result = replace(result, predictor=replace(result.predictor, threshold=threshold))
    training = Training(**vars(measures_of(result, [fitted.training_scores()], task.counted, task.rows)))
    training = with_likelihood(training, inferences[0]) if len(inferences) == 1 else training
    validated = _out_of_sample(task, result, validation, training) if validation.scores else None
    # A row within a series' dates is no forecast, and is better predicted.
    dates = task.series.dates if task.series and task.holdout == "forward" and validated else None
    by_rows, within = _by_rows(inferred) if dates else validation, None
    if dates and by_rows.scores:
        within = _out_of_sample(replace(task, holdout="rows"), result, by_rows, training)
    sample, covariance = Sample(fitted), inferences[0].covariance if inferences else None
    exact, explains = (
        bool(covariance and covariance.pearson and covariance.pearson.exact),
        task.options.goal == "explain",
    )
    bends = Curvature(exact)
    if not exact and fitted.glm.converged and (validated or (explains and covariance)):
        bends = curvature(fitted, sample, covariance.errors.is_grouped if covariance else task.holdout != "rows")
    judged = verdict(sample, bends, exact, training, validated) if validated else Verdict(None)
    doubts = list(assumption_notes(sample, covariance)) if covariance else []
    doubted = judged.name == "sound" and any(note.kind == "assumption" for note in doubts)
    facts = replace(
        result.facts,
        training=training,
        validation=validated,
        dates=dates,
        interpolation=within,
        verdict=None if doubted else judged.name,
        no_verdict=judged.lacking,
        marginal_effects=kept_effects(task, result, averaged) if averaged else None,
    )
    notes = (*result.notes, *below_zero(fitted), *doubts, *validation.notes, *filter(None, [judged.note]))
    result = replace(result, facts=facts, notes=notes)
    if result.uncertainty:
        result = replace(result, uncertainty=_calibrated(inferred, result, by_rows))
    if not (explains and covariance and fitted.encoding.effects):
        return result
    return replace(result, facts=replace(facts, checks=checks(result, sample, bends, exact)))


def _by_rows(inferred: Inferred) -> Validation:
    """Hold out single rows of a series or of clusters."""
    task, fitted = inferred.task, inferred.fit
    return validate(replace(task, holdout="rows"), replace(fitted, task=replace(fitted.task, holdout="rows")))


def _calibrated(inferred: Inferred, result: Result, validation: Validation) -> Uncertainty:
    """Return what new rows' intervals need, with the held-out residuals of a numeric target if there are enough."""
    task, glm, found = inferred.task, inferred.fit.glm, for_new_rows(result, inferred.inferences[0])
    if not found.noise or task.options.errors == "classical":
        return found
    if result.encoding.inputs.keys() & set(task.provenance.cluster_columns):
        # A held-out cluster is an unseen level, whose variance is added only to the rows that have one.
        validation = _by_rows(inferred)
    if not validation.scores:
        return found
    fit_variance = found.noise * (1 - glm.residual_df / glm.influence.rows)
    return replace(found, calibration=calibration(task.family, validation.scores, task.counted, fit_variance))


def _out_of_sample(task: Task, result: Result, validation: Validation, training: Training) -> Validated:
    measures = measures_of(result, validation.scores, task.counted, task.rows)
    if validation.method == LEAVE_ONE_OUT:
        # Of two equal rows, each left out counts against its own class. Such a pair is a tie, not a miss.
        measures = replace(measures, auc=measures.auc + max(training.tied_pairs - measures.tied_pairs, 0) / 2)
    if task.holdout != "rows":
        # Dependent rows have the standard errors of the folds' own figures, where those are larger.
        folds = [measures_of(result, [scores], task.counted, task.rows) for scores in validation.scores]
        errors = {name: np.std([fold[name] for fold in folds]) / np.sqrt(len(folds) - 1) for name in MEASURES}
        larger = {name: np.fmax(error, measures.std_errors[name]) for name, error in errors.items()}
        measures = replace(measures, std_errors=Figures(**larger))
    return Validated(**vars(measures), method=validation.method, reason=validation.reason)


def _threshold_by_rule(task: Task, result: Result, validation: Validation) -> float:
    """Return the probability that does best out of sample by the user's rule."""
    rule = str(result.facts.threshold_rule)
    tally = tally_of(result, validation.scores, task.counted, task.rows) if validation.scores else None
    if failures := [note.message for note in validation.notes if note.kind == "validation" and not tally]:
        raise FitError(f"--threshold {rule} is chosen out of sample, so give a number instead. {failures[0]}")
    if not isinstance(tally, ClassTally) or not tally.confusion.sum(axis=1).all():
        raise FitError(
            f"--threshold {rule} is chosen out of sample, which needs a converged fit and two rows of each "
            "class in different folds. Give a number instead."
        )
    return tally.rankings[0].best_threshold(rule, result.prices)
