"""Solving with a Hessian by eliminating the levels of categories, which leaves their Schur complement.

With L the levels' own block of the Hessian, C the block between them and the other terms, and A the others' own, only
S = A − Cᵀ·L⁻¹·C has to be factorised. That is the Hessian of the other terms within the levels, and it is as small as
they are few, however many the levels are. `Crossings` holds L, with any ridge on the levels.
"""

from dataclasses import replace

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.factor import ABSORBED, Factor, factorise
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.core.storage import Sparse
from surefit.records import record
from surefit.solvers.crossings import Crossings

_MOST_OTHERS = 300  # terms. With more, forming S takes longer than the iterations that it saves.
_MOST_CELLS = 20_000_000  # of C, which every block hands over: 160 MB


@record
class Elimination:
    crossings: Crossings
    taken: list[Floats]  # Cᵀ·L⁻¹ by category, as (others, levels): each other term's regression on the levels
    within: Factor  # of S. The terms that it dropped are those that the levels absorb.

    def substitute(self, alone: list[Floats], left: Floats) -> tuple[list[Floats], Floats]:
        """Return the levels' and the others' parts of H⁻¹·g.

        `alone` is the solution for the levels without the others, and `left` is what that leaves of the others' g.
        """
        others = self.within.solve(left)
        return [own - others @ taken for own, taken in zip(alone, self.taken, strict=True)], others

    def log_determinant(self) -> float:
        """Return that of the whole Hessian, without the terms that were dropped."""
        return self.crossings.log_determinant() + self.within.log_determinant()


@record
class LargestCategory:
    """The penalised Hessian of a design whose terms are mostly the levels of one category."""

    levels: Mask  # the entries of θ that are the category's
    elimination: Elimination

    @staticmethod
    def dominates(objective: Objective) -> bool:
        """Say whether the design has such a category beside few other terms, and the family one linear predictor."""
        levels = len(objective.design.rows.exclusive)
        others = objective.design.shape.terms - levels
        return len(objective.family.basis) == 1 and others <= min(_MOST_OTHERS, levels, _MOST_CELLS / max(levels, 1))

    @staticmethod
    def at(objective: Objective, theta: Floats) -> "LargestCategory":
        """Take the Hessian at θ, in one pass over the rows."""
        design, weighing = objective.design, objective.weighing(theta)
        span, split, is_level = design.rows.exclusive, 1 + design.shape.dense, np.zeros(design.shape.terms, bool)
        is_level[span.start : span.stop] = True

        def summarise(matrix: Matrix) -> tuple[Floats, Floats, Floats]:
            (weights,), stored = weighing(matrix), matrix.sparse()
            own, rest = stored[:, span.start - split : span.stop - split], stored[:, np.flatnonzero(~is_level[split:])]
            heavy = own.multiply(weights[:, None]).T.tocsr()
            narrow = Matrix(replace(matrix.block, sparse=Sparse.of_csr(rest) if rest.shape[1] else None), matrix.units)
            cross = np.hstack([heavy @ narrow.dense().T, (heavy @ rest).toarray()])
            return weights @ own.power(2), cross, narrow.gram(weights)

        diagonal, cross, square = design.reduce(summarise)
        levels = is_level[objective.terms]
        inner, outer = objective.terms[levels] - span.start, np.cumsum(~is_level)[objective.terms[~levels]] - 1
        crossings = Crossings((diagonal[inner],), {}).with_ridge([objective.ridge[levels]])
        cross, square = cross[np.ix_(inner, outer)], square[np.ix_(outer, outer)]
        square += np.diag(objective.ridge[~levels])
        taken = crossings.solve([cross.T], square.diagonal())
        within = factorise(square - taken[0] @ cross, ABSORBED * np.sqrt(square.diagonal()), None, np.inf)
        return LargestCategory(levels, Elimination(crossings, taken, within))

    def solve(self, gradient: Floats) -> Floats:
        """Return H⁻¹·g."""
        elimination, own, step = self.elimination, gradient[self.levels], np.empty_like(gradient)
        alone = elimination.crossings.solve([own[None]], np.ones(1))[0][0]
        left = gradient[~self.levels] - elimination.taken[0] @ own
        (step[self.levels],), step[~self.levels] = elimination.substitute([alone], left)
        return step
