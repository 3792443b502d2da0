"""Intervals for a new row: for its value under a linear model, and for its probabilities otherwise."""

import numpy as np
from scipy.special import ndtri, stdtrit

from surefit.core.arrays import Floats
from surefit.core.block import Rows
from surefit.core.families import sigmoid
from surefit.errors import OptionError
from surefit.model.result import Result
from surefit.stats.covariance import Spread
from surefit.terms.dataset import Dataset
from surefit.terms.effects import Variable

MOST_STORED = 4_000_000  # numbers in a covariance root: 2,000 coefficients


def critical_value(level: float, freedom: Floats | float | None) -> Floats:
    return ndtri((1 + level) / 2) if freedom is None else stdtrit(freedom, (1 + level) / 2)


def check_level(result: Result, level: float) -> None:
    if isinstance(level, bool) or not isinstance(level, int | float) or not 0 < level < 1:
        raise OptionError(f"--interval takes a level between 0 and 1, such as 0.95, not {level!r}.")
    if result.uncertainty is None:
        raise OptionError(
            "This model has no intervals: it was fitted without inference, has over 2,000 coefficients, "
            "or left no rows to estimate its error from. Leave out --interval."
        )


def limits(result: Result, data: Dataset, rows: Rows, scores: Floats, level: float) -> tuple[Floats, Floats]:
    """The lower and upper limits, each (1, rows) of scores or (classes, rows) of probabilities."""
    uncertainty, predictor = result.uncertainty, result.predictor
    assert uncertainty is not None
    spread = Spread(_root_for_scoring(result, uncertainty.root))
    covariance = predictor.over(rows, lambda matrix: spread.of(matrix).T)
    if uncertainty.gaps is not None:
        covariance += _of_gaps(result, data, uncertainty.gaps)
    critical = critical_value(level, uncertainty.freedom)
    if len(scores) == 1:
        half = critical * np.sqrt(covariance[0] + uncertainty.noise)
        if result.linear:
            return scores - half, scores + half
        odds = np.concatenate([-scores, scores])
        return sigmoid(odds - half), sigmoid(odds + half)
    logs = predictor.log_probabilities(scores)
    odds, half = np.empty((2, *scores.shape))
    for own in range(len(scores)):
        # The delta method on the log-odds of this class against all others.
        others = np.where(np.arange(len(scores))[:, None] == own, -np.inf, logs)
        rest = np.logaddexp.reduce(others, axis=0)
        slopes = -np.exp(others - rest)
        slopes[own] = 1
        odds[own] = logs[own] - rest
        if predictor.kind == "ovr":
            # The models were fitted apart, so their errors are taken to add in the worst way.
            half[own] = (np.abs(slopes) * sigmoid(-scores) * np.sqrt(np.einsum("aai->ai", covariance))).sum(axis=0)
        else:
            half[own] = np.sqrt(np.maximum(np.einsum("ai,abi,bi->i", slopes, covariance, slopes), 0))
    return sigmoid(odds - critical * half), sigmoid(odds + critical * half)


def _of_gaps(result: Result, data: Dataset, root: Floats) -> Floats:
    """(outputs, outputs, rows): the covariance of what each row's missing numbers could have added to its scores."""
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
        end += int(np.prod(np.add(slots.terms.shape, 1)))
        if len(slots.levels) == 1:
            by_category.setdefault(slots.effect.categories[0], {})[end - 1] = coefficients[:, slots.terms]
    for variable, by_place in by_category.items():
        counts, effects = np.array(encoding.category(variable).counts), np.concatenate(list(by_place.values()))
        deviations = (effects - np.average(effects, 1, counts, keepdims=True)) * np.sqrt(counts / counts.sum())
        triangle = np.linalg.qr(deviations.T).R.T.reshape(len(by_place), len(coefficients), -1)
        parts.append(np.zeros((*parts[0].shape[:2], triangle.shape[2])))
        parts[-1][:, list(by_place)] = triangle.transpose(1, 0, 2)
    return np.concatenate(parts, axis=2)
