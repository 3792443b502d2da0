"""The design matrix as the objective sees it: its blocks, in working units."""

import threading
from collections.abc import Callable
from functools import cached_property
from operator import methodcaller
from typing import Any, TypeVar

import numpy as np

from surefit import progress
from surefit.arrays import Floats
from surefit.core.block import Rows
from surefit.core.matrix import Matrix, Units
from surefit.core.sources.source import Source, add
from surefit.core.storage import Dense

S = TypeVar("S")


class Design:
    def __init__(self, rows: Rows, units: Units, tuned: bool) -> None:
        self.rows, self.shape, self.units, self.tuned = rows, rows.shape, units, tuned
        self.passes, self.single = 0, False
        self._singles: dict[bool, Design] = {}
        self.spectra: dict[bytes, Any] = {}  # where the Kronecker preconditioner keeps the Gram matrix's eigenvectors
        kind: type[Matrix] = Matrix
        if tuned:
            from surefit.core.tuned import TunedMatrix as kind
        self._matrices = rows.blocks.map(lambda block: kind(block, units))
        if rows.kept:
            self._matrices = self._matrices.keep()

    def __getstate__(self) -> dict[str, Any]:
        # What goes to a cluster's workers with an objective holds no rows.
        return {name: vars(self)[name] for name in ("shape", "units", "tuned", "single")}

    def map(self, convert: Callable[[Matrix], S]) -> Source[S]:
        self.passes += 1
        progress.count_pass()
        return self._matrices.map(convert)

    def reduce(self, summarise: Callable[[Matrix], S], merge: Callable[[S, S], S] = add) -> S:
        self.passes += 1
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
        matrices = self._matrices.map(methodcaller("in_single_precision", copied))
        single._matrices = matrices.keep() if self.rows.kept else matrices
        return single

    def by_term(self, dense: Floats, others: float) -> Floats:
        values = np.full(self.shape.terms, others)
        values[1 : 1 + len(dense)] = dense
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


def load_kernels_meanwhile() -> None:
    """Numba takes a third of a second to start, on one core, which reading a large file can hide."""

    def load() -> None:
        from surefit.core.tuned import gather

        gather(Dense.of_array(np.zeros((1, 1))), np.zeros(1, np.int64))

    threading.Thread(target=load).start()
