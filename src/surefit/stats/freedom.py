"""The degrees of freedom of an HC2 or CR2 variance: Satterthwaite's for one estimate, and Hotelling's for several.

They follow from the design alone (Bell and McCaffrey, 2002; Pustejovsky and Tipton, 2018). Everything here is in
whitened coordinates, in which the Hessian is the identity. A unit, which is a row or a cluster, adds its own matrix
M = Σ f·fᵀ to the Hessian, over the eigenvectors of its block of the hat matrix. Those vectors f are its components, and
a row has one. The unit's share in the variance of a contrast c of length 1 is then Σ (f·c)².
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from surefit.arrays import Floats
from surefit.core.matrix import Matrix
from surefit.glm.influence import PINNED, Influence

MOST_CELLS = 2_000_000  # of components times contrasts that are held at once, which is 16 MB
_EXACT_WORK = 2e8  # multiplications for the exact degrees of freedom, which take some tens of milliseconds
_INEXACT = 0.1  # of the leverage from absorbed effects: how far that may be off in an unbalanced panel


@dataclass(frozen=True)
class Shares:
    """The components of the units that are counted one by one."""

    along: Callable[[Floats], Iterable[Floats]]  # from contrasts to f·c, as runs of (units, components, contrasts)
    leverage: Floats  # (units, components): the eigenvalues of each unit's block of the hat matrix
    absorbed: Floats  # the part of those that comes from absorbed effects
    copies: Floats  # by unit, how many it stands for
    slight: float = 0.0  # the largest odds h / (1 − h) among the leverages of all other units

    def of_leverage_one(self, contrasts: Floats) -> Floats:
        """Return the share of each contrast's variance that comes from components which leave no residual."""
        pinned = 1 - self.leverage < PINNED + _INEXACT * self.absorbed
        return np.sum([np.einsum("gpc,gp->c", a**2, pinned[run]) for run, a in self._runs(contrasts)], axis=0)

    def dfs(self, bases: Floats) -> Floats:
        """Return those of each test, from (tests, constraints, rank) contrasts that are orthonormal within a test.

        They are the degrees of freedom of the Wishart distribution whose entries vary as much, in total, as those of
        the estimated covariance. The part of that total which comes from pairs of units is exact where that is
        quick. Otherwise an upper bound serves, which is close wherever the leverages are small or alike.
        """
        tests, count, rank = bases.shape
        if not tests:
            return np.zeros(0)
        exact = 0 < self.copies.sum() * tests * (count * rank) ** 2 <= _EXACT_WORK
        contrasts, total, unlisted = bases.reshape(-1, rank), np.zeros(tests), np.full(tests, float(count))
        known = self.leverage < 1 - PINNED
        stretch, bounded = known / np.maximum(1 - self.leverage, PINNED), self.absorbed if exact else self.leverage
        for run, products in self._runs(contrasts):
            a = products.reshape(*products.shape[:2], tests, count)
            squares = np.einsum("gptq,gptq->gpt", a, a)
            share, adjusted, leaked = (
                np.einsum("gpt,gp->gt", squares, each[run]) for each in (known, stretch, known * bounded)
            )
            own = share**2 + adjusted * leaked
            if count > 1 and a.shape[1] > 1:
                kept = a * known[run, :, None, None]
                overlap = np.square(np.einsum("gptq,gstq->gtps", kept, kept)).sum(axis=(2, 3))
                own *= (1 + np.divide(overlap, share**2, out=np.ones(share.shape), where=share > 0)) / 2
            total += 2 * self.copies[run] @ np.minimum(own, count * share)  # the most that Cauchy and Schwarz allow
            unlisted -= np.einsum("g,gpt->t", self.copies[run], squares)
        total += 2 * self.slight * np.maximum(unlisted, 0)
        total += self._between_units(bases, np.sqrt(stretch)) if exact else 0.0
        return count * (count + 1) / np.maximum(total, 1e-300)

    def _runs(self, contrasts: Floats) -> Iterator[tuple[slice, Floats]]:
        start = 0
        for products in self.along(contrasts):
            yield slice(start, start := start + len(products)), products

    def _between_units(self, bases: Floats, adjustment: Floats) -> Floats:
        """Return the sum over all pairs of different units, whose residuals the fit has made correlated."""
        tests, count, rank = bases.shape
        components = np.concatenate(list(self.along(np.eye(rank))))
        adjusted = components @ bases.reshape(-1, rank).T * adjustment[:, :, None]
        b = np.einsum("gpr,gptq->tgrq", components, adjusted.reshape(*adjustment.shape, tests, count), optimize=True)
        flat, own = b.reshape(tests, len(components), -1), np.einsum("tgrq,tgrs->tgqs", b, b)
        gram = (flat.transpose(0, 2, 1) * self.copies @ flat).reshape(tests, rank, count, rank, count)
        every = np.einsum("taqbs,taqbs->t", gram, gram + gram.swapaxes(2, 4))
        same = (np.einsum("tgqq->tg", own) ** 2 + np.einsum("tgqs,tgqs->tg", own, own)) @ self.copies
        return np.maximum(every - same, 0)


def row_products(influence: Influence, contrasts: Floats) -> Callable[[Matrix], Floats]:
    """Return the function that gives f·c for a block's weighted rows, as (components, contrasts, rows).

    A row has a component for each of the family's own contrasts, and so only one unless it has several outputs.
    """
    objective = influence.objective
    by_term, weighing = objective.by_term(influence.root @ contrasts.T), objective.weighing(influence.theta)
    of_outputs = objective.family.contrasts

    def products(matrix: Matrix) -> Floats:
        if of_outputs.size == 1:
            found = matrix.times(by_term[0].T)[None]
        else:
            found = np.tensordot(of_outputs, np.array([matrix.times(each.T) for each in by_term]), 1)
        if not objective.family.quadratic or matrix.response.weights is not None:
            found *= np.sqrt(np.array(list(weighing(matrix))))[:, None]
        return found

    return products


def rows_at_once(influence: Influence, contrasts: int) -> int:
    """Return how many rows' `row_products` with so many contrasts may be held together."""
    return max(MOST_CELLS // max(contrasts * len(influence.objective.family.contrasts), 1), 1)
