"""The dispersion φ in Var(y) = φ·V(μ), by Pearson's statistic."""

import numpy as np

from surefit.arrays import Floats
from surefit.glm.fit import GLMFit
from surefit.records import record
from surefit.response import Response

_CLEAR = 2.0  # standard errors above 1, which a dispersion of 1 exceeds in about 3% of samples
_NEGLIGIBLE = 1.1  # Variances that are too small by less leave a test at 5% under 6.2%.
_NO_VARIANCE = 1e-290  # what a separated row has
_EXACT = 1e-20  # Squared residuals under this share of the target's variance, or of its squared mean, are rounding.


@record
class Pearson:
    """The estimate is for a row of weight 1."""

    dispersion: float  # Σ w·(y − μ)²/V(μ), over the residual degrees of freedom
    # Whether it is clearly above 1, or is so with each row counted by how much it bears on the coefficients.
    overdispersed: bool
    exact: bool  # whether the residuals are only rounding error, in which no pattern means anything
    df: float  # the residual degrees of freedom

    @staticmethod
    def of(fit: GLMFit, residual_df: float) -> "Pearson":
        family, rows = fit.family, fit.problem.rows
        if family.quadratic:
            normal, variance = fit.problem.summary.normal, 2 * fit.loss / residual_df
            exact = normal is not None and fit.loss <= _EXACT * normal.square
            return Pearson(variance, False, exact, residual_df)

        def sums(eta: Floats, response: Response) -> Floats:
            trials = 1.0 if response.trials is None else response.trials
            information = trials * next(family.information(eta))
            squares = (trials * family.losses(eta, response.target)[1][0]) ** 2
            variance = 2 + family.kurtosis(eta, response)
            by_row = np.array(np.broadcast_arrays(squares / information, variance, squares, variance * information**2))
            # A separated row has no variance, and no residual.
            return np.vstack([np.where(information > _NO_VARIANCE, by_row, 0.0), information]) @ response.frequencies

        pearson, variance, weighted, weighted_variance, information = fit.total(sums)
        frequency = fit.problem.moments.weight / fit.problem.summary.trials
        estimates = np.array([pearson, weighted / information * frequency]) / residual_df
        errors = np.sqrt([variance / (rows * residual_df), weighted_variance / information**2 * rows / residual_df])
        clear = (estimates > np.maximum(1 + _CLEAR * errors, _NEGLIGIBLE)).any()
        exact = bool(pearson <= _EXACT * information)
        return Pearson(float(estimates[0]), bool(clear), exact, residual_df)


def quasi_dispersion(fit: GLMFit) -> float:
    """Return what a change of deviance must be divided by to be judged: 1, unless the rows show otherwise."""
    residual_df, kind = fit.problem.rows - fit.objective.size, fit.family.dispersion
    if kind == "fixed" or residual_df <= 0:
        return 1.0
    pearson = Pearson.of(fit, residual_df)
    if kind == "checked":
        return max(pearson.dispersion, 1.0) if pearson.overdispersed else 1.0
    return max(pearson.dispersion, 1e-300)
