"""Inference on a fit, in two steps: the table of coefficients, and then the covariance and the joint tests."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from surefit.fitting.estimation.fit import Fit
from surefit.fitting.goals import Estimated
from surefit.fitting.inference.covariance import FitCovariance
from surefit.fitting.inference.errors import choose_errors
from surefit.fitting.inference.new_rows import stored_covariance
from surefit.fitting.inference.notes import undetermined, untested
from surefit.fitting.inference.uncertainty import INFERRED, Inference, can_infer, has_residuals
from surefit.fitting.setup.options import Options
from surefit.fitting.setup.task import Task
from surefit.fitting.summary import whole_effect
from surefit.glm.dispersion import Pearson
from surefit.model.records import Curve, WholeEffect
from surefit.model.result import Result
from surefit.terms.effects import Variable
from surefit.terms.layout import Slots


class Inferred(NamedTuple):
    result: Result  # with the coefficients' standard errors, intervals and p-values
    task: Task  # as in `Estimated`, and with what validation is to hold out settled too
    fit: Fit
    inferences: list[Inference]  # one for each part of the fit, or none if it can have no standard errors


def infer(estimated: Estimated, given: Options) -> Inferred:
    """Choose the kind of standard errors, and fill in the table of coefficients."""
    result, task, fitted = estimated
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
    by_part = result.estimates.estimate.reshape(len(fitted.glm.parts), -1, fitted.encoding.layout.terms)
    inferences = [
        Inference(FitCovariance(fitted, part, errors, pearson), estimates, _biased(fitted, given))
        for part, estimates in zip(fitted.glm.parts, by_part, strict=True)
        if inferring
    ]
    series = task.series if task.holdout == "forward" or errors.method == "hac" else None
    facts = replace(
        result.facts,
        time=series.time if series else None,
        lags=round(errors.lags * series.dates_a_period) if series and errors.method == "hac" else None,
        intervals=inferences[0].method if inferences else None,
    )
    estimates, notes = result.estimates, result.notes
    if inferences:
        joined = dict(zip(INFERRED, np.concatenate([each.figures() for each in inferences], axis=1), strict=True))
        estimates, notes = replace(estimates, **joined), (*notes, *errors.notes)
    return Inferred(replace(result, estimates=estimates, facts=facts, notes=notes), task, fitted, inferences)


def with_joint_tests(inferred: Inferred, result: Result) -> Result:
    """Add the covariance, variance inflation, a test of each effect of several terms, and notes on what has none."""
    fitted, inferences = inferred.fit, inferred.inferences
    if not inferences:
        return result
    wholes = tuple(_tested_wholes(fitted, inferences))
    vif = np.concatenate([np.broadcast_to(each.inflation.by_term(), each.estimates.shape) for each in inferences])
    return replace(
        result,
        estimates=replace(result.estimates, vif=vif),
        facts=replace(result.facts, categories=wholes, curves=_tested_curves(fitted, inferences, result)),
        notes=(*result.notes, *undetermined(fitted, result.estimates), *untested(fitted, inferences, wholes)),
        uncertainty=stored_covariance(inferences),
    )


def _biased(fitted: Fit, given: Options) -> bool:
    """Say whether the estimates are bent by a penalty or by filled gaps that the user did not ask for."""
    filled = any(each.missing for each in fitted.encoding.inputs.values())
    return (given.l2 is None and "l2" in fitted.task.chosen) or (given.missing is None and filled)


def _tested_curves(fitted: Fit, inferences: list[Inference], result: Result) -> tuple[Curve, ...]:
    layout = fitted.encoding.layout
    tests = (each.smooth_test(layout.mask([s])) for each in inferences for s in layout.wholes if s.effect.penalised)
    return tuple(replace(curve, test=test) for curve, test in zip(result.facts.curves, tests, strict=True))


def _tested_wholes(fitted: Fit, inferences: list[Inference]) -> list[WholeEffect]:
    """Return an entry with its test for each effect with a category or a basis, and for each number's powers."""
    layout, by_variable = fitted.encoding.layout, dict[Variable, list[Slots]]()
    wholes = [slots for slots in layout.wholes if not slots.effect.penalised]
    for slots in sorted(wholes, key=lambda slots: slots.effect.degree):
        if len(slots.effect.factors) == 1:
            by_variable.setdefault(slots.effect.factors[0][0], []).append(slots)
    groups = [[slots] for slots in wholes if slots.terms.ndim] + [
        group for group in by_variable.values() if len(group) > 1
    ]
    tested = ((part, group, *each.whole(group)) for part, each in enumerate(inferences) for group in groups)
    return [replace(whole_effect(fitted, part, group), test=test, vif=vif) for part, group, test, vif in tested]
