"""Standard errors, critical values and p-values."""

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from surefit.arrays import Floats


def two_sided(statistics: Floats, df: Floats | float | None) -> Floats:
    """p-values from Student's t, or from the normal distribution where `df` is None or NaN."""
    normal = 2 * ndtr(-np.abs(statistics))
    return normal if df is None else np.where(np.isnan(df), normal, 2 * stdtr(df, -np.abs(statistics)))


def standard_errors(root: Floats, negative: int = 0) -> Floats:
    """Return the lengths along a root's last axis, less those of its last `negative` columns where that leaves any."""
    squares = np.square(root)
    total = squares[..., : root.shape[-1] - negative].sum(axis=-1)
    less = squares[..., root.shape[-1] - negative :].sum(axis=-1)
    return np.sqrt(np.where(less < total, total - less, total))


def critical_value(level: float, df: Floats | float | None) -> Floats:
    """Return the multiple of a standard error that gives a two-sided interval of this level."""
    normal = ndtri((1 + level) / 2)
    return normal if df is None else np.where(np.isnan(df), normal, stdtrit(df, (1 + level) / 2))
