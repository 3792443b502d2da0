"""Wald's statistic for several coefficients at once."""

import numpy as np

from surefit.arrays import Floats
from surefit.core.factor import factorise

_MOST_BY_SINGULAR_VALUES = 200  # past this many coefficients they take too long


def wald(estimates: Floats, root: Floats, null: Floats | None = None) -> tuple[float, int]:
    """Return βᵀ·C⁻¹·β for C = root·rootᵀ, and its degrees of freedom.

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
