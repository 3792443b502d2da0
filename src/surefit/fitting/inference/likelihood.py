"""The figures that follow from the likelihood: deviance, AIC, BIC, adjusted R² and the overall test."""

from math import log, pi

import numpy as np

from surefit.fitting.inference.uncertainty import Inference
from surefit.stats.hypotheses import tail_test
from surefit.stats.measures import Measures
from surefit.terms.dataset import Outcome

LINEAR = ("residual_sd", "adjusted_r2", "aic", "bic", "overall_test")
LOGISTIC = ("deviance", "null_deviance", "aic", "bic", "overall_test")


def _log_weights(outcome: Outcome) -> float:
    return 0.0 if outcome.weights is None else float(np.log(outcome.weights).sum())


def likelihood_figures(inference: Inference, training: Measures) -> Measures:
    """Under a penalty the effective number of coefficients is counted, and there is no test."""
    part, task = inference.reading.part, inference.reading.found.task
    rows, size, intercept = part.influence.rows, part.influence.freedom, part.objective.has_intercept
    slopes = round(size) - intercept * part.objective.outputs
    tested = inference.tested and slopes > 0
    figures: Measures = {}
    if task.kind == "linear":
        squares = 2 * part.loss
        if not intercept:
            # As in R, a line through the origin is compared with predicting 0.
            assert part.problem.survey.normal is not None
            figures["r2"] = 1 - np.float64(squares) / part.problem.survey.normal.square
        unexplained = 1 - (training | figures)["r2"]
        figures["residual_sd"] = np.sqrt(inference.variance * task.weight_unit)
        figures["adjusted_r2"] = 1 - unexplained * (rows - intercept) / inference.residual_freedom
        jacobian = 0.0 if task.counted else task.features.outcomes.reduce(_log_weights)
        deviance, size = rows * (np.log(2 * pi * squares / rows) + 1) - jacobian, size + 1
        statistic = (1 - unexplained) / np.float64(unexplained) * inference.residual_freedom
    else:
        # Under separation it is that of the limit, as in R.
        deviance = 2 * rows * (part.loss / part.problem.survey.moments.weight if part.limit else training["log_loss"])
        null = 2 * rows * (training["baseline"]["log_loss"] if intercept else log(len(task.target.classes)))
        figures |= {"deviance": deviance, "null_deviance": null}
        statistic = null - deviance
    if not task.options.firth:
        figures |= {"aic": deviance + 2 * size, "bic": deviance + log(rows) * size}
    if tested and inference.method == "classical" and not task.options.firth and not part.limit:
        figures["overall_test"] = tail_test(statistic, slopes, inference.freedom)
    elif tested:
        figures["overall_test"] = inference.joint_test(np.arange(part.problem.layout.terms) > 0)
    return figures
