"""The variance inflation factor (VIF) of terms that overlap, from the classical covariance, as R's `car::vif`."""

import numpy as np
from scipy.linalg import solve_triangular

from surefit.arrays import Floats, Mask
from surefit.fitting.coefficients import Coefficients
from surefit.records import record

MOST_INFLATED = 1000  # terms; past it, variance inflation takes longer than the fit


@record
class Inflation:
    slopes: Mask  # the terms that have a factor
    roots: tuple[Floats, ...] = ()  # of their estimates' correlation matrix C, and of its inverse

    @staticmethod
    def of(coefficients: Coefficients, penalised: bool) -> "Inflation":
        """With several classes, the covariance is that of a fit with no features, which is the same for every class."""
        part, objective = coefficients.part, coefficients.part.objective
        slopes = part.terms.active & (np.arange(len(part.terms.active)) > 0)
        if penalised or not (0 < slopes.sum() <= MOST_INFLATED and objective.has_intercept):
            return Inflation(np.zeros_like(slopes))
        of_fit = part.influence if part.limit else part.determined
        root = of_fit.root if objective.outputs == 1 else objective.curvature(objective.origin).root
        root = coefficients.raw(coefficients.shifted(root))[-1, slopes]
        root = root / np.abs(root).max(axis=1, keepdims=True)  # Its squares could overflow.
        triangle = np.linalg.qr((root / np.linalg.norm(root, axis=1, keepdims=True)).T).R
        return Inflation(slopes, (triangle.T, solve_triangular(triangle, np.eye(len(triangle)), check_finite=False)))

    def by_term(self) -> Floats:
        """Return the diagonal of C⁻¹, with NaN for the other terms."""
        factors = np.full(len(self.slopes), np.nan)
        factors[self.slopes] = np.square(self.roots[1]).sum(axis=1) if self.roots else np.nan
        return factors

    def of_group(self, terms: Mask) -> float:
        """Return Fox and Monette's generalised factor of a group g of slopes: det(C_gg)·det((C⁻¹)_gg)."""
        if not (chosen := terms[self.slopes]).any():
            return np.nan
        return float(np.exp(sum(np.linalg.slogdet(root[chosen] @ root[chosen].T)[1] for root in self.roots)))
