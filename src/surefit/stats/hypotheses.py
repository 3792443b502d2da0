"""Tests and critical values, and the variance inflation factor (VIF) of terms that overlap."""

from dataclasses import dataclass
from math import nan
from typing import Literal

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, fdtrc, ndtr, ndtri, stdtr, stdtrit

from surefit.arrays import Floats, Mask

# With fewer for each coefficient, a joint test at 5% by CR1 or for a series passes in over 10% of trials.
_FREEDOM_A_CONSTRAINT = 4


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


@dataclass(frozen=True, kw_only=True)
class Test:
    statistic: Literal["chi2", "F"]
    value: float = nan
    df: tuple[int | float, ...]
    p_value: float = nan

    @staticmethod
    def of(chi2: float, count: int, df: float | None) -> "Test":
        """Return the test of a χ² statistic on `count` coefficients; by F if a variance was estimated on `df`."""
        if df is None:
            return Test(statistic="chi2", value=float(chi2), df=(count,), p_value=float(chdtrc(count, max(chi2, 0))))
        value = float(chi2 / count)
        return Test(statistic="F", value=value, df=(count, df), p_value=float(fdtrc(count, df, max(value, 0))))


def wald_test(chi2: float, count: int, df: float | None, method: str) -> Test | None:
    """Return the test of a Wald statistic on `count` coefficients, or None if the covariance is too noisy for one.

    With HC2 and CR2 it is Hotelling's, which takes the covariance as Wishart on `df` degrees of freedom.
    """
    if count > 1 and df and method in ("hc2", "cr2"):
        return Test.of(chi2 * (df - count + 1) / df, count, df - count + 1) if df > count - 1 else None
    too_many = count > 1 and df and method in ("clustered", "hac") and _FREEDOM_A_CONSTRAINT * count > df
    return None if too_many else Test.of(chi2, count, df)


def inflation_roots(root: Floats) -> tuple[Floats, Floats]:
    """Roots of the slopes' correlation matrix and of its inverse, from a root of their covariance."""
    triangle = np.linalg.qr((root / np.linalg.norm(root, axis=1, keepdims=True)).T).R
    return triangle.T, solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)


def inflation(roots: tuple[Floats, Floats], chosen: Mask) -> float:
    """Fox and Monette's generalised variance inflation factor of a group of slopes: det(C_gg)·det((C⁻¹)_gg)."""
    return float(np.exp(sum(np.linalg.slogdet(root[chosen] @ root[chosen].T)[1] for root in roots)))
