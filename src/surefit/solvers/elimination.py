"""The Hessian of a design with one huge category, solved through its Schur complement.

No row has two levels of a category, so the levels' own block of the Hessian is a diagonal D. With C the block between
them and the other terms, and A the others' own, only S = A − Cᵀ·D⁻¹·C has to be factorised. That is the Hessian of the
other terms within the levels, and it is as small as they are few, however many the levels are.
"""

from dataclasses import dataclass, replace

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.factor import ABSORBED, Factor, factorise
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.core.storage import Sparse

_MOST_OTHERS = 300  # terms. With more, forming S takes longer than the iterations that it saves.
_MOST_CELLS = 20_000_000  # of C, which every block hands over: 160 MB


@dataclass(frozen=True)
class SchurFactor:
    levels: Mask  # the entries of θ that are the category's
    inverse_diagonal: Floats  # D⁻¹, with 0 for a level that has no curvature
    cross: Floats  # C, as (levels, others)
    within: Factor  # of S. The terms that it dropped are those that the levels absorb.

    def solve(self, gradient: Floats) -> Floats:
        """Return H⁻¹·g, by block elimination."""
        step, alone = np.empty_like(gradient), gradient[self.levels] * self.inverse_diagonal
        step[~self.levels] = others = self.within.solve(gradient[~self.levels] - alone @ self.cross)
        step[self.levels] = alone - self.cross @ others * self.inverse_diagonal
        return step


def has_schur(objective: Objective) -> bool:
    """Say whether the design has such a category beside few other terms, and the family one linear predictor."""
    levels = len(objective.design.rows.exclusive)
    others = objective.design.shape.terms - levels
    return len(objective.family.basis) == 1 and others <= min(_MOST_OTHERS, levels, _MOST_CELLS / max(levels, 1))


def schur_factor(objective: Objective, theta: Floats) -> SchurFactor:
    """Return the penalised Hessian at θ, from one pass over the rows."""
    span, split, weighing = objective.design.rows.exclusive, 1 + objective.design.shape.dense, objective.weighing(theta)
    is_level = np.zeros(objective.design.shape.terms, bool)
    is_level[span.start : span.stop] = True

    def summarise(matrix: Matrix) -> tuple[Floats, Floats, Floats]:
        (weights,), stored = weighing(matrix), matrix.sparse()
        levels, rest = stored[:, span.start - split : span.stop - split], stored[:, np.flatnonzero(~is_level[split:])]
        heavy = levels.multiply(weights[:, None]).T.tocsr()
        others = Matrix(replace(matrix.block, sparse=Sparse.of_csr(rest) if rest.shape[1] else None), matrix.units)
        cross = np.hstack([heavy @ others.dense().T, (heavy @ rest).toarray()])
        return weights @ levels.power(2), cross, others.gram(weights)

    diagonal, cross, square = objective.design.reduce(summarise)
    levels = is_level[objective.terms]
    inner, outer = objective.terms[levels] - span.start, np.cumsum(~is_level)[objective.terms[~levels]] - 1
    diagonal, cross = diagonal[inner] + objective.ridge[levels], cross[np.ix_(inner, outer)]
    square = square[np.ix_(outer, outer)] + np.diag(objective.ridge[~levels])
    inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)
    within = factorise(square - cross.T * inverse @ cross, ABSORBED * np.sqrt(square.diagonal()), None, np.inf)
    return SchurFactor(levels, inverse, cross, within)
