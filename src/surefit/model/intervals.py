"""Intervals for a new row: for its value, or for its probabilities."""

import numpy as np
from scipy.special import ndtr

from surefit.arrays import Floats
from surefit.core.block import Rows
from surefit.core.matrix import Matrix
from surefit.errors import OptionError
from surefit.families import Family
from surefit.families.quantity import LogLinear
from surefit.glm.influence import Spread
from surefit.model.new_rows import within_dates
from surefit.model.records import Calibration
from surefit.model.result import Result
from surefit.stats.hypotheses import critical_value
from surefit.stats.sandwich import compact_root
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Variable
from surefit.terms.encoding import Chunk


def check_level(result: Result, level: float, flag: str) -> None:
    if isinstance(level, bool) or not isinstance(level, int | float) or not 0 < level < 1:
        raise OptionError(f"{flag} takes a level between 0 and 1, such as 0.95, not {level!r}.")
    if not result.has_intervals:
        raise OptionError(
            "This model has no intervals: it was fitted without inference, did not converge, has over 2,000 "
            f"coefficients or millions of absorbed ones, or left no rows to estimate its error from. Leave out {flag}."
        )


def limits(
    result: Result, data: Dataset, rows: Rows, eta: Floats, level: float, of_mean: bool = False
) -> tuple[Floats, Floats]:
    """Return the lower and upper limits, each (1, rows) of values or (classes, rows) of probabilities."""
    uncertainty, predictor = result.uncertainty, result.predictor
    assert uncertainty is not None
    spread, noise = Spread(_root_for_scoring(result, uncertainty.root)), 0.0 if of_mean else uncertainty.noise
    covariance = predictor.over(rows, lambda matrix: spread.of(matrix).T)
    df: Floats | float | None = uncertainty.df
    if noise and (inside := within_dates(result, data)).any():
        # Such a row shares the slow swings of the series with the fitted rows, so those are no error of its prediction.
        narrower = Spread(_root_for_scoring(result, uncertainty.root / np.sqrt(uncertainty.design_effect)))
        covariance = np.where(inside, predictor.over(rows, lambda matrix: narrower.of(matrix).T), covariance)
        df = uncertainty.df and np.where(inside, uncertainty.df * uncertainty.design_effect, uncertainty.df)
    if uncertainty.gaps is not None:
        covariance += _of_gaps(result, data, uncertainty.gaps)
    covariance += 0.0 if of_mean else uncertainty.growth  # That is what a variance of η amounts to under a log link.
    if uncertainty.levels is not None:
        covariance += _of_absorbed(result, data, uncertainty.levels)
    if noise and uncertainty.forecast:
        information = np.maximum(next(result.family.information(eta)), np.finfo(np.float32).tiny)
        covariance += ~inside * uncertainty.forecast / information
    if noise and uncertainty.calibration:
        return _from_residuals(result.family, uncertainty.calibration, eta, covariance[0], level)
    own_dfs = not noise and result.facts.intervals in ("hc2", "cr2")
    critical = critical_value(level, _dfs_of_means(result, rows, spread) if own_dfs else df)
    return result.family.limits(eta, covariance, critical, noise)


def _from_residuals(
    family: Family, held_out: Calibration, eta: Floats, variance: Floats, level: float
) -> tuple[Floats, Floats]:
    """Return the mean plus the quantiles of the held-out residuals at each row's η, which has this variance."""
    critical, table = float(critical_value(level, None)), np.array(held_out.quantiles)
    scores = np.linspace(-held_out.reach, held_out.reach, table.shape[1])
    low, median, high = (
        np.interp(eta, held_out.knots, [np.interp(score, scores, at_knot) for at_knot in table])
        for score in (-critical, 0, critical)
    )
    # Beyond what the rows can show, a tail goes on as a normal one does.
    stretch = max(critical / held_out.reach, 1)
    # The residuals hold the error of an average row's mean. A row whose mean is less certain adds the difference.
    more = critical * np.sqrt(np.maximum(variance * next(family.information(eta)) - held_out.fit_variance, 0))
    mean = family.mean(eta)
    unit = np.sqrt(family.variance(mean)) if isinstance(family, LogLinear) else 1.0
    low = mean + unit * (median - np.hypot(stretch * (median - low), more))
    high = mean + unit * (median + np.hypot(stretch * (high - median), more))
    if held_out.zeros:
        # Such a target stops at 0, and a lump there must not be missed by a hair. Limits that are both negative
        # are left, since the model then says that the row is like none before.
        lump = np.interp(eta, held_out.knots, held_out.zeros) > ndtr(-critical)
        high = np.where(lump, np.maximum(high, 0), high)
        low = np.where((high >= 0) & (lump | (low < 0)), 0.0, low)
    return (low.round(), high.round()) if family.dispersion in ("fixed", "checked") else (low, high)


def _dfs_of_means(result: Result, rows: Rows, spread: Spread) -> Floats:
    """Return each row's degrees of freedom: the harmonic mean of its terms', weighted by their parts in its variance.

    So the mean of a rare level has as few as that level's coefficient.
    """
    assert result.uncertainty and result.uncertainty.df
    explicit = result.encoding.explicit
    inverses = explicit.widen(np.nan_to_num(1 / result.estimates.figure("df")).max(axis=0))
    variances = np.square(spread.root).sum(axis=(0, 2))[: len(inverses)]
    by_term = np.pad([variances * inverses, variances], ((0, 0), (0, rows.shape.terms - len(inverses)))).T

    def of_block(matrix: Matrix) -> Floats:
        sums = np.square(matrix.dense()).T @ by_term[: matrix.split]
        sums += matrix.sparse().power(2) @ by_term[matrix.split :] if matrix.block.sparse else 0.0
        return np.nan_to_num(sums[:, 0] / sums[:, 1])

    return 1 / np.maximum(result.predictor.over(rows, of_block), 1 / result.uncertainty.df)


def _of_absorbed(result: Result, data: Dataset, variances: Floats) -> Floats:
    """Return the variance of each row's absorbed effects, as if they were independent.

    An unseen level has none, and that of levels which no rows connect is not known.
    """
    chunk = Chunk(result.encoding, data, scoring=True)
    total = np.sum([chunk.at_levels(each, variances) for each in result.encoding.absorbed_slots], axis=0)
    for _, rows in chunk.undetermined():
        total[rows] = np.nan
    return total


def _of_gaps(result: Result, data: Dataset, root: Floats) -> Floats:
    """Return the (outputs, outputs, rows) covariance of what each row's missing numbers could have added to η."""
    absent = np.array([np.isnan(data.columns[name].values) for name in result.encoding.inputs])
    rows = np.flatnonzero(absent.any(axis=0))
    covariance, lost = np.zeros((len(root), len(root), data.rows)), absent[:, rows].T @ root
    covariance[:, :, rows] = np.einsum("air,bir->abi", lost, lost)
    return covariance


def _root_for_scoring(result: Result, root: Floats) -> Floats:
    """An unseen level is not the average one, but one more like those seen: their variance is added to it."""
    encoding, coefficients = result.encoding, result.predictor.coefficients
    parts = [encoding.widen(root.transpose(0, 2, 1)).transpose(0, 2, 1)]
    end = 1 + encoding.layout.dense
    # A level's intercept and its slopes vary together, so a category's effects are taken as one.
    by_category: dict[Variable, dict[int, Floats]] = {}
    for slots in encoding.layout.categorical:
        end += slots.width(scoring=True)
        if len(slots.levels) == 1:
            by_category.setdefault(slots.effect.categories[0], {})[end - 1] = coefficients[:, slots.terms]
    for variable, by_place in by_category.items():
        counts, effects = np.array(encoding.category(variable).counts), np.concatenate(list(by_place.values()))
        deviations = (effects - np.average(effects, 1, counts, keepdims=True)) * np.sqrt(counts / counts.sum())
        triangle = compact_root(deviations.T).reshape(len(by_place), len(coefficients), -1)
        parts.append(np.zeros((*parts[0].shape[:2], triangle.shape[2])))
        parts[-1][:, list(by_place)] = triangle.transpose(1, 0, 2)
    return np.concatenate(parts, axis=2)
