"""From a task to its result: fit and, if inference is wanted, find errors, validate, and say what was found."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefit import progress
from surefit.diagnose.assumptions import assumption_notes
from surefit.diagnose.judgement import judge
from surefit.fitting.decisions import below_zero, undetermined, untested
from surefit.fitting.estimation.degree import fit_task
from surefit.fitting.estimation.fit import Fit
from surefit.fitting.inference.coefficients import Coefficients
from surefit.fitting.inference.covariance import FitCovariance
from surefit.fitting.inference.errors import choose_errors
from surefit.fitting.inference.marginal import averaged_rows, kept_effects
from surefit.fitting.inference.new_rows import smearing, uncertainty
from surefit.fitting.inference.uncertainty import Inference, can_infer, has_residuals
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import Task
from surefit.fitting.summary import summarise, whole_effect
from surefit.glm.dispersion import Pearson
from surefit.model.records import WholeEffect
from surefit.model.result import Result
from surefit.terms.effects import Variable
from surefit.terms.layout import Slots


def run(task: Task, given: Options) -> tuple[Result, Task]:
    """Return the result, and the task with its family and what it holds out settled. `given` are the user's options."""
    if automatic := [name for name in ("degree", "l1", "l2") if getattr(task.options, name) == "auto"]:
        task = replace(task, chosen=frozenset(automatic))
    with progress.step("fitting"):
        fitted = fit_task(task)
    task = task if task.family is fitted.task.family else replace(task, family=fitted.task.family)
    result = summarise(fitted, given)
    result = (
        replace(result, facts=replace(result.facts, smearing=smearing(fitted))) if task.target.transform else result
    )
    return _with_inference(result, task, fitted, given) if task.options.inference else (result, task)


def _with_inference(result: Result, task: Task, fitted: Fit, given: Options) -> tuple[Result, Task]:
    first, inferring = fitted.glm, all(map(can_infer, fitted.glm.parts))
    dispersed = inferring and not task.target.classes and has_residuals(first)
    pearson = Pearson.of(first, first.residual_df) if dispersed else None
    errors = choose_errors(fitted, pearson)
    # A sandwich needs residuals, and so does the factor that absorbed effects put on any other errors.
    # With three classes or more, each row has several.
    spared = errors.method == "classical" or (errors.method in ("hc2", "hc3") and task.family.slopes > 1)
    inferring &= (spared and not fitted.absorbed) or all(map(has_residuals, fitted.glm.parts))
    if errors.forward or task.options.time:
        task, fitted = replace(task, holdout="forward"), replace(fitted, task=replace(fitted.task, holdout="forward"))
    coefficients = (Coefficients(fitted, part) for part in fitted.glm.parts if inferring)
    inferences = [Inference(FitCovariance(each, errors, pearson), _biased(fitted, given)) for each in coefficients]
    # This is the largest sample, and so serves the later ones.
    averaged = averaged_rows(task, result) if inferences else None
    judgement = judge(task, fitted, result.baseline, inferences, result.predictor.threshold)
    doubts = list(assumption_notes(fitted, inferences[0].covariance)) if inferences else []
    doubted = judgement.verdict.name == "sound" and any(note.kind == "assumption" for note in doubts)
    series = task.series if task.holdout == "forward" or errors.method == "hac" else None
    facts = replace(
        result.facts,
        time=series.time if series else None,
        lags=round(errors.lags * series.dates_a_period) if series and errors.method == "hac" else None,
        training=judgement.training,
        validation=judgement.validation,
        verdict=None if doubted else judgement.verdict.name,
        no_verdict=judgement.verdict.lacking,
    )
    estimates, notes = result.estimates, [*result.notes, *below_zero(fitted)]
    if inferences:
        figures: list[dict[str, Any]] = [each.figures() for each in inferences]
        estimates = replace(
            estimates, **{name: np.concatenate([each[name] for each in figures]) for name in figures[0]}
        )
        wholes = tuple(_tested_wholes(fitted, inferences))
        facts = replace(facts, intervals=inferences[0].method, categories=wholes)
        notes += [*errors.notes, *undetermined(fitted, estimates), *untested(fitted, inferences, wholes), *doubts]
    result = replace(
        result,
        predictor=replace(result.predictor, threshold=judgement.threshold),
        estimates=estimates,
        facts=facts,
        notes=(*notes, *judgement.notes),
        uncertainty=uncertainty(result.encoding, inferences, judgement.training, judgement.validation),
    )
    marginal = kept_effects(task, result, averaged) if averaged else None
    return replace(result, facts=replace(facts, marginal_effects=marginal)), task


def _biased(fitted: Fit, given: Options) -> bool:
    """Say whether the estimates are bent by a penalty or by filled gaps that the user did not ask for."""
    filled = any(each.missing for each in fitted.encoding.inputs.values())
    return (given.l2 is None and "l2" in fitted.task.chosen) or (given.missing is None and filled)


def _tested_wholes(fitted: Fit, inferences: list[Inference]) -> list[WholeEffect]:
    """Return an entry with its test for each effect with a category or a basis, and for each number's powers."""
    layout, by_variable = fitted.encoding.layout, dict[Variable, list[Slots]]()
    for slots in sorted(layout.wholes, key=lambda slots: slots.effect.degree):
        if len(slots.effect.factors) == 1:
            by_variable.setdefault(slots.effect.factors[0][0], []).append(slots)
    groups = [[slots] for slots in layout.wholes if slots.terms.ndim] + [
        group for group in by_variable.values() if len(group) > 1
    ]
    tested = ((part, group, *each.whole(group)) for part, each in enumerate(inferences) for group in groups)
    return [replace(whole_effect(fitted, part, group), test=test, vif=vif) for part, group, test, vif in tested]
