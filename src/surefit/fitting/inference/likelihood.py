"""The figures that follow from the likelihood: deviance, AIC, BIC, adjusted R² and the overall test."""

from dataclasses import replace
from math import log

import numpy as np

from surefit.core.objective import Objective
from surefit.families.base import Deviances
from surefit.fitting.inference.uncertainty import Inference
from surefit.model.records import Test, Training
from surefit.response import Response


def with_likelihood(training: Training, inference: Inference) -> Training:
    """Under a penalty the effective number of coefficients is counted, and there is no test."""
    covariance, part, task = inference.covariance, inference.covariance.part, inference.covariance.fitted.task
    family, objective, summary, counted = part.family, part.objective, part.problem.summary, task.counted
    rows, size, intercept = part.influence.rows, part.influence.df, objective.has_intercept
    rescale = rows * part.trials / part.weight  # Relative weights are taken to add up to the rows.
    # The solver's loss is the more exact for least squares, and under separation is that of the limit, as in R.
    deviance = 2 * (rescale * part.loss if part.limit or family.quadratic else rows * training.loss)
    # With no intercept, the null model is η = 0. Its cost is the plain one, without any penalty of Firth's.
    null = 2 * (
        rows * training.baseline.loss if intercept else rescale * Objective.evaluate(objective, objective.origin).cost
    )
    slopes = round(size) - objective.design.rows.absorbed - intercept * family.basis.shape[1]
    if part.conditional:
        deviance, null, size = part.conditional.deviance, part.conditional.null_deviance, slopes
    dispersion = np.nan if covariance.pearson is None else covariance.pearson.dispersion * task.weight_unit
    figures = family.statistics(Deviances(deviance, null, rows, part.residual_df, intercept, dispersion))
    figures |= {"residual_deviance": deviance, "null_deviance": null, "dispersion": dispersion}

    if task.absorbs and (normal := summary.normal):
        within = np.float64(normal.square - normal.cross[0] ** 2 / part.weight)
        figures["within_r2"] = (1 - 2 * part.loss / within) * (len(objective.terms) > 1) + 0.0

    def constant(response: Response) -> float:
        rescaled = response if counted else response.with_frequencies(rescale * response.frequencies)
        return family.likelihood_constant(rescaled, counted)

    if not task.options.firth:
        misfit = family.minus_two_log_likelihood(deviance, rows)
        misfit += 0.0 if family.class_count or part.conditional else objective.design.rows.responses.reduce(constant)
        figures |= {"aic": misfit + 2 * (size + family.nuisance), "bic": misfit + log(rows) * (size + family.nuisance)}
    test, by_deviance = None, part.conditional or not (task.options.firth or part.limit or task.absorbs)
    if inference.tested and slopes > 0 and not covariance.fitted.penalties:
        if inference.method in ("classical", "quasi") and by_deviance:
            test = Test.of((null - deviance) / np.float64(covariance.dispersion * rescale), slopes, covariance.df)
        else:
            test = inference.joint_test(np.arange(part.problem.layout.terms) > 0)
    return replace(training, overall_test=test, **figures)  # type: ignore[arg-type]
