"""The dispersion φ in Var(y) = φ·V(μ), by Pearson's statistic, and whether that form of the variance holds."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import gammaincc

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.glm.fit import GLMFit
from surefit.glm.influence import PINNED
from surefit.response import Response

_CLEAR = 2.0  # standard errors above 1, which a dispersion of 1 exceeds in about 3% of samples
_NEGLIGIBLE = 1.1  # Variances that are too small by less leave a test at 5% under 6.2%.
_MISSHAPEN = 1.2  # Variances that are too small by more put it over 7.4%.
# Least squares keeps R's tests unless a finding rests on a variance that is too small by this much, at which a test at
# 5% passes in 16% of samples.
_GROSS = 2.0
_FINDING = 1.96**2  # a squared t statistic
_REWEIGHTINGS = 4  # after which the two parts of a dispersion have settled to within a few percent
_CHANCE = 0.01  # how often a sound model may be found to understate the error of one slope or another
_MOST_SUSPECTS = 32  # slopes whose evidence is weighed, each of which costs a product with the design matrix
_NO_VARIANCE = 1e-290  # what a separated row has
_EXACT = 1e-20  # Squared residuals under this share of the target's variance, or of its squared mean, are rounding.


@dataclass(frozen=True)
class Pearson:
    """Both estimates are for a row of weight 1."""

    dispersion: float  # Σ w·(y − μ)²/V(μ), over the residual degrees of freedom
    # The same mean with each row counted by its information, which is how much it bears on the coefficients.
    where_it_counts: float
    overdispersed: bool  # whether either is clearly above 1
    exact: bool  # whether the residuals are only rounding error, in which no pattern means anything

    @staticmethod
    def of(fit: GLMFit, residual_df: float) -> "Pearson":
        family, rows = fit.family, fit.problem.rows
        if family.quadratic:
            normal, variance = fit.problem.survey.normal, 2 * fit.loss / residual_df
            return Pearson(variance, variance, False, normal is not None and fit.loss <= _EXACT * normal.square)

        def sums(eta: Floats, response: Response) -> Floats:
            trials = 1.0 if response.trials is None else response.trials
            information = trials * next(family.information(eta))
            squares = (trials * family.losses(eta, response.target)[1][0]) ** 2
            variance = 2 + family.kurtosis(eta, response)
            by_row = np.array(np.broadcast_arrays(squares / information, variance, squares, variance * information**2))
            # A separated row has no variance, and no residual.
            return np.vstack([np.where(information > _NO_VARIANCE, by_row, 0.0), information]) @ response.frequencies

        pearson, variance, weighted, weighted_variance, information = fit.total(sums)
        frequency = fit.problem.survey.moments.weight / fit.problem.survey.trials
        estimates = np.array([pearson, weighted / information * frequency]) / residual_df
        errors = np.sqrt([variance / (rows * residual_df), weighted_variance / information**2 * rows / residual_df])
        clear = (estimates > np.maximum(1 + _CLEAR * errors, _NEGLIGIBLE)).any()
        return Pearson(float(estimates[0]), float(estimates[1]), bool(clear), bool(pearson <= _EXACT * information))

    def understates(self, dispersion: float) -> bool:
        """Say whether errors scaled by this dispersion are too small, as when the variance outgrows V(μ)."""
        return self.where_it_counts > _MISSHAPEN * dispersion


def understates_a_term(fit: GLMFit, dispersion: float) -> bool:
    """Say whether the rows that bear on some slope vary clearly more than `dispersion` allows for.

    If row i has the share γᵢ in a slope's variance, then Σ γᵢ·rᵢ² over the studentised residuals r is the ratio of its
    robust variance to the model's. By chance that is about gamma distributed, with variance Σ γᵢ²·(2 + kurtosisᵢ).
    """
    influence, family = fit.determined, fit.family

    def by_row(matrix: Matrix) -> tuple[Floats, Floats, Floats]:
        """Return the weighted information, squared studentised residual and variance of that."""
        left_out, response = influence.without_each(matrix), matrix.response
        information, copy = next(family.information(left_out.eta)), response.one_copy(influence.counted)
        squares = copy * left_out.derivatives[0] ** 2 * (1 - left_out.leverage) / (dispersion * information)
        known = (information > _NO_VARIANCE) & (left_out.leverage < 1 - PINNED)
        chance = (2 + dispersion * family.kurtosis(left_out.eta, response)) * copy / response.prior_weights
        return matrix.weighted(information), np.where(known, squares, 1.0), np.where(known & (copy > 0), chance, 0.0)

    def plain_meat(matrix: Matrix) -> Floats:
        residuals = matrix.linear_predictor(influence.coefficients)[0] - matrix.response.target
        return matrix.gram(matrix.weighted(matrix.response.one_copy(influence.counted) * residuals**2 / dispersion))

    def meat(matrix: Matrix) -> Floats:
        information, squares, _ = by_row(matrix)
        return matrix.gram(information * squares)

    def chance(matrix: Matrix) -> Floats:
        information, _, variances = by_row(matrix)
        return np.square(np.square(matrix.times(covariance[suspects])) * information) @ variances

    root, design = influence.objective.by_term(influence.root)[0], influence.objective.design
    estimated = root[1:].any(axis=1)
    of_slopes = root[1:][estimated]
    covariance, variances = of_slopes @ root.T, np.square(of_slopes).sum(axis=1)

    def ratios_by(of_block: Callable[[Matrix], Floats]) -> Floats:
        return np.einsum("ij,ij->i", covariance @ design.reduce(of_block), covariance) / variances

    least = np.full(len(variances), _MISSHAPEN)
    if family.quadratic:
        squared_t = influence.coefficients[0, 1:][estimated] ** 2 / (dispersion * variances)
        least = np.where(squared_t > _FINDING, np.maximum(squared_t / _FINDING, _GROSS), np.inf)
        # Leverages take most of the time, and seldom enlarge the plain residuals by as much as this leaves room for.
        if not (np.isfinite(least).any() and (ratios_by(plain_meat) > 0.75 * least).any()):
            return False
    ratios = ratios_by(meat)
    suspects = np.argsort(least - ratios)[: min(np.count_nonzero(ratios > least), _MOST_SUSPECTS)]
    if not len(suspects):
        return False
    shapes = variances[suspects] ** 2 / design.reduce(chance)
    return bool(gammaincc(shapes, shapes * ratios[suspects]).min() < _CHANCE / len(ratios))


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
