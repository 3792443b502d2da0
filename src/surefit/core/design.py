"""The design matrix as the objective sees it: its blocks, in working units."""

import threading
from collections.abc import Callable
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np

from surefit import progress
from surefit.arrays import Floats
from surefit.core.block import KEPT_CELLS, Block, Rows, has_kernels
from surefit.core.matrix import Matrix, Units
from surefit.core.sources.source import Source, add
from surefit.records import cached_property

S = TypeVar("S")


class Design:
    def __init__(self, rows: Rows, units: Units, tuned: bool) -> None:
        self.rows, self.shape, self.units, self.tuned = rows, rows.shape, units, tuned
        self.passes, self.single = 0, False
        self._singles: dict[bool, Design] = {}
        self.spectra: dict[bytes, Any] = {}  # where the Kronecker preconditioner keeps the Gram matrix's eigenvectors
        self._hold(rows.blocks, lambda block: _matrix(block, units, tuned))

    def _hold(self, blocks: Source[S], convert: Callable[[S], Matrix]) -> None:
        """Keep the matrices between passes, unless NumPy's working copies would take too much memory."""
        kept = self.rows.kept and (self.tuned or self.shape.cells <= KEPT_CELLS)
        self._matrices = blocks.kept(convert) if kept else blocks.map(convert)
        # Most data are one block, and a pass over so little is quicker than the way to it.
        self._only = self._matrices.first if kept and len(blocks.places) == 1 and not self.shape.large else None

    def __getstate__(self) -> dict[str, Any]:
        # What goes to a cluster's workers with an objective holds no rows.
        return {name: vars(self)[name] for name in ("shape", "units", "tuned", "single")}

    def map(self, convert: Callable[[Matrix], S]) -> Source[S]:
        self.passes += 1
        progress.count_pass()
        return self._matrices.map(convert)

    def reduce(self, summarise: Callable[[Matrix], S], merge: Callable[[S, S], S] = add) -> S:
        self.passes += 1
        if self._only:
            return summarise(self._only)
        progress.count_pass()
        return self._matrices.reduce(summarise, merge)

    def in_single_precision(self, copied: bool = False) -> "Design":
        """Return the same rows with their products in float32, which take half the time and may only steer."""
        if copied in self._singles:
            return self._singles[copied]
        single = self._singles[copied] = Design.__new__(Design)
        vars(single).update(
            self.__getstate__(), rows=self.rows, offsets=self.offsets, passes=0, single=True, spectra=self.spectra
        )
        single._hold(self._matrices, methodcaller("in_single_precision", copied))
        return single

    def by_term(self, dense: Floats, others: float) -> Floats:
        values = np.empty(self.shape.terms)
        values[:], values[1 : 1 + len(dense)] = others, dense
        return values

    @cached_property
    def factors(self) -> Floats:
        """A coefficient in the user's units is its working value times this."""
        return self.by_term(self.units.factor, 1.0)

    @cached_property
    def offsets(self) -> Floats:
        """What each term was shifted by, in working units."""
        offsets = self.by_term(self.units.shift * self.units.factor, 0.0)
        if self.rows.origin is not None:
            offsets[1 + self.shape.dense :] = self.rows.origin
        return offsets

    @cached_property
    def gram(self) -> Floats:
        """XᵀWX with the rows' own weights."""
        return self.reduce(lambda matrix: matrix.gram(matrix.response.weights))

    @cached_property
    def columns(self) -> Any:
        """All rows in this process's memory, as compressed columns."""
        from scipy.sparse import csc_array, hstack, vstack

        dense, sparse = zip(*self.reduce(lambda matrix: [(matrix.dense(), matrix.sparse())]), strict=True)
        columns = csc_array(np.hstack(dense).T)
        return hstack([columns, vstack(sparse, "csr").tocsc()], "csc") if self.shape.sparse else columns


def _matrix(block: Block, units: Units, tuned: bool) -> Matrix:
    """A cluster's worker may be without the kernels that the process which leads the fit has."""
    if not (tuned and has_kernels()):
        return Matrix(block, units)
    from surefit.core.tuned import TunedMatrix

    return TunedMatrix(block, units)


def load_kernels_meanwhile() -> None:
    """Numba takes a third of a second to start, on one core, which reading a large file can hide."""
    threading.Thread(target=has_kernels).start()
