"""The degrees of freedom of an HC2 or CR2 variance: Satterthwaite's for one estimate, and Hotelling's for several.

They follow from the design alone (Bell and McCaffrey, 2002; Pustejovsky and Tipton, 2018). Everything here is in
whitened coordinates, in which the Hessian is the identity. A unit, which is a row or a cluster, adds its own matrix
Σ f·fᵀ to the Hessian, over the eigenvectors of its block of the hat matrix. Those vectors f are its components, and
a row has one. The unit's share in the variance of a contrast c of length 1 is then Σ (f·c)².
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.glm.influence import PINNED, Influence
from surefit.records import cached_property, record

_MOST_CELLS = 2_000_000  # of components times contrasts that are held at once, which is 16 MB
_EXACT_WORK = 2e8  # multiplications for the exact degrees of freedom, which take some tens of milliseconds


@record
class Hat:
    """The diagonal blocks of the hat matrix, for the units that are counted one by one."""

    project: Callable[[Floats], Iterable[Floats]]  # from contrasts to f·c, in runs of (components, contrasts, units)
    rank: int
    leverage: Floats  # (components, units): the eigenvalues of each block
    absorbed: Floats  # the part of those that comes from absorbed effects
    copies: Floats  # by unit, how many it stands for
    others: float = 0.0  # the largest odds h / (1 − h) among the leverages of all other units

    @cached_property
    def _components(self) -> Floats:
        """The vectors f of all units, as (components, rank, units)."""
        return np.concatenate(list(self.project(np.eye(self.rank))), axis=2)

    def dfs(self, bases: Floats) -> Floats:
        """Return each test's degrees of freedom, from its orthonormal contrasts in (tests, constraints, rank).

        They are those of the Wishart distribution whose entries vary as much, in total, as those of
        the estimated covariance. The part of that total which comes from pairs of units is exact where that is
        quick. Otherwise an upper bound serves, which is close wherever the leverages are small or alike.
        """
        tests, count, rank = bases.shape
        if not tests:
            return np.zeros(0)
        exact = 0 < self.copies.sum() * tests * (count * rank) ** 2 <= _EXACT_WORK
        contrasts, known = bases.reshape(-1, rank), self.leverage < 1 - PINNED
        inflation = known / np.maximum(1 - self.leverage, PINNED)
        weights = np.array([known, inflation, known * (self.absorbed if exact else self.leverage)])
        total, uncounted, start = np.zeros(tests), np.full(tests, float(count)), 0
        for products in [contrasts @ self._components] if exact else self.project(contrasts):
            units = slice(start, start := start + products.shape[2])
            a = products.reshape(len(products), tests, count, products.shape[2])
            squares = np.einsum("ptqg,ptqg->ptg", a, a)
            share, adjusted, bounded = np.einsum("ptg,kpg->ktg", squares, weights[:, :, units])
            own = share**2 + adjusted * bounded
            if count > 1 and len(a) > 1:
                kept = (a * known[:, None, None, units]).transpose(1, 3, 0, 2)
                overlap = np.square(kept @ kept.swapaxes(2, 3)).sum(axis=(2, 3))
                own *= (1 + np.divide(overlap, share**2, out=np.ones(share.shape), where=share > 0)) / 2
            total += 2 * np.minimum(own, count * share) @ self.copies[units]  # the most that Cauchy and Schwarz allow
            uncounted -= squares.sum(axis=0) @ self.copies[units] if self.others else 0
            total += self._between_units(a * np.sqrt(inflation * self.copies)[:, None, None]) if exact else 0
        total += 2 * self.others * np.maximum(uncounted, 0)
        return count * (count + 1) / np.maximum(total, 1e-300)

    def _between_units(self, adjusted: Floats) -> Floats:
        """Return the sum over all pairs of different units, whose residuals the fit has made correlated."""
        components, tests, count, units = adjusted.shape
        b = np.einsum("prg,ptqg->tqrg", self._components, adjusted, optimize=components > 1)
        flat, own = b.reshape(tests, -1, units), np.einsum("tqrg,tsrg->tqsg", b, b)
        gram = (flat @ flat.swapaxes(1, 2)).reshape(tests, count, self.rank, count, self.rank)
        every = np.einsum("tqasb,tqasb->t", gram, gram + gram.swapaxes(1, 3))
        same = (np.einsum("tqqg->tg", own) ** 2 + np.einsum("tqsg,tqsg->tg", own, own)) @ (1 / self.copies)
        return np.maximum(every - same, 0)


def projections(influence: Influence, contrasts: Floats) -> Callable[[Matrix], Iterator[tuple[slice, Floats]]]:
    """Return the function that yields runs of a block's weighted rows, with f·c as (components, contrasts, rows).

    A row has a component for each of the family's own contrasts, and so only one unless it has several outputs.
    """
    objective, family = influence.objective, influence.objective.family
    by_term, weighing = objective.by_term(influence.root @ contrasts.T), objective.weighing(influence.theta)
    step = max(_MOST_CELLS // max(len(contrasts) * len(family.contrasts), 1), 1)

    def project(matrix: Matrix) -> Iterator[tuple[slice, Floats]]:
        for start, piece in zip(range(0, matrix.block.rows, step), matrix.pieces(step), strict=True):
            if len(by_term) == 1:
                products = piece.times(by_term[0].T)[None]
            else:
                products = np.tensordot(family.contrasts, np.array([piece.times(each.T) for each in by_term]), 1)
            if not family.quadratic or piece.response.weights is not None:
                products *= np.sqrt(np.array(list(weighing(piece))))[:, None]
            yield slice(start, start + step), products

    return project
