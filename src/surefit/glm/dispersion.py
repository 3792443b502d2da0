"""The dispersion φ in Var(y) = φ·V(μ), by Pearson's statistic, and whether that form of the variance holds."""

from functools import partial

import numpy as np

from surefit.arrays import Floats
from surefit.glm.fit import GLMFit
from surefit.records import record
from surefit.response import Response

_CLEAR = 2.0  # standard errors above 1, which a dispersion of 1 exceeds in about 3% of samples
_NEGLIGIBLE = 1.1  # Variances that are too small by less leave a test at 5% under 6.2%.
_MISSHAPEN = 1.2  # A variance that is short by more leaves a 95% interval under 93%.
_REWEIGHTINGS = 4  # after which the two parts of a dispersion have settled to within a few percent
_NO_VARIANCE = 1e-290  # what a separated row has
_EXACT = 1e-20  # Squared residuals under this share of the target's variance, or of its squared mean, are rounding.


@record
class Pearson:
    """Both estimates are for a row of weight 1."""

    dispersion: float  # Σ w·(y − μ)²/V(μ), over the residual degrees of freedom
    # The same mean with each row counted by its information, which is how much it bears on the coefficients.
    where_it_counts: float
    overdispersed: bool  # whether either is clearly above 1
    exact: bool  # whether the residuals are only rounding error, in which no pattern means anything
    df: float  # the residual degrees of freedom

    @staticmethod
    def of(fit: GLMFit, residual_df: float) -> "Pearson":
        family, rows = fit.family, fit.problem.rows
        if family.quadratic:
            normal, variance = fit.problem.summary.normal, 2 * fit.loss / residual_df
            exact = normal is not None and fit.loss <= _EXACT * normal.square
            return Pearson(variance, variance, False, exact, residual_df)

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
        return Pearson(float(estimates[0]), float(estimates[1]), bool(clear), exact, residual_df)

    def understates(self, dispersion: float) -> bool:
        """Say whether errors scaled by this dispersion are too small, as when the variance outgrows V(μ)."""
        return self.where_it_counts > _MISSHAPEN * dispersion


def growing_dispersion(fit: GLMFit, dispersion: float) -> tuple[float, float]:
    """Return φ and α of Var(y) = φ·V(μ) + α·μ², for a log link whose variance outgrows `dispersion` times V(μ).

    The squared Pearson residuals are regressed on μ²/V(μ), which is a row's information, by weighted least squares.
    """
    family, least = fit.family, 1.0 if fit.family.dispersion == "checked" else 1e-3 * dispersion

    def sums(level: float, growth: float, eta: Floats, response: Response) -> Floats:
        information = np.maximum(next(family.information(eta)), _NO_VARIANCE)
        by_row = np.array([np.ones(response.rows), information, family.losses(eta, response.target)[1][0] ** 2])
        by_row[2] /= information
        return (
            response.weighted(by_row[:2] * (information > _NO_VARIANCE) / (level + growth * information) ** 2)
            @ by_row.T
        )

    level, growth = dispersion, 0.0
    for _ in range(_REWEIGHTINGS):
        (one, first, total), (_, second, cross) = fit.total(partial(sums, level, growth))
        level = max((total * second - cross * first) / (one * second - first**2), least)
        if not (growth := (cross - level * first) / second) > 0:
            return dispersion, 0.0
    return float(level), float(growth)


def quasi_dispersion(fit: GLMFit) -> float:
    """Return what a change of deviance must be divided by to be judged: 1, unless the rows show otherwise."""
    residual_df, kind = fit.problem.rows - fit.objective.size, fit.family.dispersion
    if kind == "fixed" or residual_df <= 0:
        return 1.0
    pearson = Pearson.of(fit, residual_df)
    if kind == "checked":
        return max(pearson.dispersion, 1.0) if pearson.overdispersed else 1.0
    return max(pearson.dispersion, 1e-300)
