"""Weighted least squares on the indicators D of several categories, from their cross-tabulations alone.

One reduction over the rows gives Dᵀ·W·D. The largest category's own block of it is diagonal and is eliminated, and
conjugate gradients solve for the others' levels, with no further pass however poorly the levels are connected.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from surefit.arrays import Floats, Integers
from surefit.core.sources.source import Source
from surefit.errors import FitError
from surefit.records import cached_property, record

_TOLERANCE = 1e-10  # of a column's length. Slopes are off by the square of what is left.
_SLOW = 25  # iterations. A well connected panel takes ten, and after more the reduced matrix is worth forming.
_MOST_PRODUCTS = 200_000_000  # in forming it
_MOST_DENSE = 4_000_000  # cells of a table that is held whole, if most of its cells have rows
_THREADED = 200_000  # entries of the tables, from which the columns are solved side by side
_REACH = 4  # steps from level to level, within which a well connected panel has reached them all


@record
class Crossings:
    """Dᵀ·W·D, in blocks that add up over the rows. The first category has the most levels."""

    weights: tuple[Floats, ...]  # of each category's levels
    tables: dict[tuple[int, int], Any]  # the weight of each pair of levels, for each pair of categories

    @staticmethod
    def of(levels: Integers, weights: Floats | None, sizes: Sequence[int], all_rows: int) -> "Crossings":
        weights = np.ones(len(levels)) if weights is None else weights

        def table(a: int, b: int) -> Any:
            if sizes[a] * sizes[b] > min(2 * all_rows, _MOST_DENSE):
                return sparse.csr_array((weights, (levels[:, a], levels[:, b])), (sizes[a], sizes[b]))
            cells = levels[:, a] * np.intp(sizes[b]) + levels[:, b]
            return np.bincount(cells, weights, sizes[a] * sizes[b]).reshape(sizes[a], sizes[b])

        totals: tuple[Any, ...] = tuple(
            np.bincount(own, weights, size) for own, size in zip(levels.T, sizes, strict=True)
        )
        return Crossings(totals, {pair: table(*pair) for pair in combinations(range(len(sizes)), 2)})

    def __add__(self, other: "Crossings") -> "Crossings":
        tables = {pair: table + other.tables[pair] for pair, table in self.tables.items()}
        return Crossings(tuple(map(np.add, self.weights, other.weights)), tables)

    def with_ridge(self, ridges: Sequence[Floats | float]) -> "Crossings":
        """Return it with a ridge on the levels of each category, which makes their effects random."""
        return Crossings(tuple(map(np.add, self.weights, ridges)), self.tables)

    def log_determinant(self) -> float:
        """Return that of the matrix, which for several categories has one only with a ridge on all but one."""
        first = float(np.log(self.weights[0][self.weights[0] > 0]).sum())
        if len(self.weights) == 1:
            return first
        from scipy.sparse.linalg import splu

        if self._reduced is None:
            raise FitError("The categories cross in too many pairs of levels to be factorised.")
        return first + float(np.log(np.abs(splu(self._reduced.tocsc(), "MMD_AT_PLUS_A", 0).U.diagonal())).sum())

    @cached_property
    def _inverses(self) -> list[Floats]:
        return [np.divide(1, each, out=np.zeros(len(each)), where=each > 0)[:, None] for each in self.weights]

    @cached_property
    def _edges(self) -> Integers:
        """Where the levels of each category but the first begin, when they are stacked."""
        return np.cumsum([len(each) for each in self.weights[1:-1]], dtype=np.intp)

    def solve(self, sums: Sequence[Floats], squares: Floats) -> list[Floats]:
        """Return each category's (columns, levels) effects, for columns V with the `sums` Vᵀ·W·D and `squares`."""
        if len(sums) == 1:
            return [sums[0] * self._inverses[0].T]

        def of_columns(chosen: Integers) -> list[Floats]:
            alone, given = sums[0][chosen].T * self._inverses[0], np.hstack([own[chosen] for own in sums[1:]]).T
            others = np.split(self._descend(given - self._gathered(alone), squares[chosen]), self._edges)
            return [np.ascontiguousarray(each.T) for each in (alone - self._spread(others), *others)]

        # SciPy multiplies by one column sooner than by two or three together.
        large = sum(table.size for table in self.tables.values()) > _THREADED
        runs = np.array_split(np.arange(len(squares)), 1 if not large else len(squares) if len(squares) < 5 else 2)
        return list(map(np.vstack, zip(*Source.of(runs).each(of_columns), strict=True)))

    @cached_property
    def _turned(self) -> dict[tuple[int, int], Any]:
        return {pair: table.T for pair, table in self.tables.items()}

    def _spread(self, others: Sequence[Floats]) -> Floats:
        """Return the mean of the other categories' effects within each level of the first."""
        return sum(self.tables[0, at] @ own for at, own in enumerate(others, start=1)) * self._inverses[0]

    def _gathered(self, first: Floats) -> Floats:
        return np.vstack([self._turned[0, at] @ first for at in range(1, len(self.weights))])

    def _reduced_times(self, stacked: Floats) -> Floats:
        """Multiply by the Schur complement of the first category."""
        others = np.split(stacked, self._edges)
        products = [weights[:, None] * own for weights, own in zip(self.weights[1:], others, strict=True)]
        for (a, b), table in self.tables.items():
            if a:
                products[a - 1] += table @ others[b - 1]
                products[b - 1] += self._turned[a, b] @ others[a - 1]
        return np.vstack(products) - self._gathered(self._spread(others))

    @cached_property
    def _reduced(self) -> Any:
        """That complement itself, or None if it has too many entries.

        Where few rows connect levels, it has few.
        """
        count = len(self.weights)
        cross = sparse.hstack([sparse.csr_array(self.tables[0, at]) for at in range(1, count)], "csr")
        if np.square(np.diff(cross.indptr), dtype=np.float64).sum() > _MOST_PRODUCTS:
            return None

        def block(a: int, b: int) -> Any:
            if a == b:
                return sparse.dia_array((self.weights[a][None], [0]), (len(self.weights[a]),) * 2)
            return sparse.csr_array(self.tables[a, b] if a < b else self.tables[b, a].T)

        own = sparse.bmat([[block(a, b) for b in range(1, count)] for a in range(1, count)], "csr")
        return (own - cross.T @ cross.multiply(self._inverses[0])).tocsr()

    def _descend(self, residuals: Floats, squares: Floats) -> Floats:
        """Run conjugate gradients on every column at once. The matrix is singular, but each column is in its range."""
        times: Callable[[Floats], Floats] = self._reduced_times
        ease, goals = np.vstack(self._inverses[1:]), _TOLERANCE**2 * squares
        effects, direction, previous = np.zeros_like(residuals), np.zeros_like(residuals), np.ones(len(squares))
        for iteration in range(1000 + 10 * len(residuals)):
            left = np.einsum("ij,ij,ij->j", residuals, residuals, np.broadcast_to(ease, residuals.shape))
            if not (going := left > goals).any():
                return effects
            if iteration == _SLOW and (reduced := self._reduced) is not None:
                times = reduced.__matmul__
            direction = (residuals * ease + left / previous * direction) * going
            curvature = np.einsum("ij,ij->j", direction, product := times(direction))
            # A direction without curvature is rounding error, and so is all that is left of its column.
            goals = np.where(curvature > 0, goals, np.inf)
            length = np.divide(left, curvature, out=np.zeros(len(left)), where=curvature > 0)
            effects += length * direction
            residuals = residuals - length * product
            previous = np.where(going, left, 1.0)
        raise FitError("The absorbed effects are too loosely connected to be told apart. Absorb fewer of them.")

    def degrees_of_freedom(self) -> list[int]:
        """Return what each category adds to an intercept and the earlier ones: its levels, less the most sets into
        which any one of those splits them.

        That is exact for two categories, and for one that another is nested in. With more, it may count a few that the
        others together stand for.
        """
        dfs = [int(np.count_nonzero(each)) - 1 for each in self.weights]
        return [
            own - max((int(sets[1].max()) for (_, b), sets in self.separate_sets.items() if b == at), default=0)
            for at, own in enumerate(dfs)
        ]

    @cached_property
    def separate_sets(self) -> dict[tuple[int, int], tuple[Integers, Integers]]:
        """For each pair of categories that the rows do not all connect, the set that each one's levels are in.

        Those are the connected components, numbered from 0. A level without rows is in the first.
        """
        return {pair: sets for pair in self.tables if (sets := self._components(*pair))}

    def _components(self, a: int, b: int) -> tuple[Integers, Integers] | None:
        table, used = self.tables[a, b], self.weights[b] > 0
        reached = np.arange(len(used)) == self.weights[b].argmax()
        for _ in range(_REACH):
            if (reached := table.T @ (table @ reached > 0) > 0).sum() == used.sum():
                return None
        from scipy.sparse.csgraph import connected_components

        table, used = sparse.csr_array(table), np.append(self.weights[a] > 0, used)
        labels = connected_components(sparse.bmat([[None, table], [table.T, None]]), directed=False)[1]
        sets = np.zeros(len(used), np.intp)
        sets[used] = np.unique(labels[used], return_inverse=True)[1]
        return (sets[: table.shape[0]], sets[table.shape[0] :]) if sets.any() else None
