"""Tests of several coefficients at once, and how much their overlap inflates a variance."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.special import chdtrc, fdtrc, ndtr, stdtr

from surefit.core.arrays import Floats, Mask
from surefit.core.factor import factorise

_MOST_BY_SINGULAR_VALUES = 200  # past this many coefficients they take too long


def two_sided(statistics: Floats, freedom: Floats | None) -> Floats:
    """p-values from Student's t, or from the normal distribution."""
    return 2 * (ndtr(-np.abs(statistics)) if freedom is None else stdtr(freedom, -np.abs(statistics)))


def wald(estimates: Floats, root: Floats, null: Floats | None = None) -> tuple[float, int]:
    """βᵀ·C⁻¹·β for C = root·rootᵀ, and its degrees of freedom.

    Along the columns of `null` the data cannot tell the estimates from zero, so these are left untested.
    """
    if null is not None and null.size:
        left, sizes, _ = np.linalg.svd(null)
        testable = left[:, np.count_nonzero(sizes > 1e-7) :].T
        estimates, root = testable @ estimates, testable @ root
    lengths = np.linalg.norm(root, axis=1)
    known = lengths > 0
    if not known.any():
        return 0.0, 0
    if known.sum() > _MOST_BY_SINGULAR_VALUES:
        rows = root[known] / lengths[known, None]
        factor = factorise(rows @ rows.T, np.zeros(len(rows)), None, 1e12)
        return float(np.sum((estimates[known] / lengths[known] @ factor.root) ** 2)), int((~factor.dropped).sum())
    # The singular values of the root keep twice the digits of those of the covariance.
    left, sizes, _ = np.linalg.svd(root[known] / lengths[known, None], full_matrices=False)
    kept = sizes > 1e-12 * sizes[0]
    whitened = (estimates[known] / lengths[known]) @ left[:, kept] / sizes[kept]
    return float(whitened @ whitened), int(kept.sum())


def tail_test(statistic: float, count: float, freedom: float | None) -> dict[str, object]:
    """A χ² statistic as a test; as F where a variance was estimated with `freedom` degrees."""
    if freedom is None:
        return {
            "statistic": "chi2",
            "value": statistic,
            "df": [count],
            "p_value": chdtrc(count, max(statistic, 0)),
        }
    value = statistic / count
    return {"statistic": "F", "value": value, "df": [count, freedom], "p_value": fdtrc(count, freedom, value)}


def inflation_roots(root: Floats) -> tuple[Floats, Floats]:
    """Roots of the slopes' correlation matrix and of its inverse, from a root of their covariance."""
    triangle = np.linalg.qr((root / np.linalg.norm(root, axis=1, keepdims=True)).T).R
    return triangle.T, solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)


def inflation(roots: tuple[Floats, Floats], chosen: Mask) -> float:
    """Fox and Monette's generalised variance inflation factor of a group of slopes: det(C_gg)·det((C⁻¹)_gg)."""
    return float(np.exp(sum(np.linalg.slogdet(root[chosen] @ root[chosen].T)[1] for root in roots)))
