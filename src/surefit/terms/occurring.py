"""The combinations of several categories' levels that rows have, which may be very few of those that could occur."""

import numpy as np

from surefit.arrays import Integers
from surefit.core.sources.source import Source
from surefit.records import cached_property, record

_SPARSE = 4  # With more possible codes than this for each one at hand, sorting is quicker than a table of them all.


@record
class Occurring:
    """A combination's code is its place in the flattened grid of all of them."""

    codes: Integers  # rising

    @staticmethod
    def of(codes: Source[Integers]) -> "Occurring":
        return Occurring(codes.reduce(once_each, lambda first, more: once_each(np.append(first, more))))

    def numbers(self, codes: Integers) -> Integers:
        """Return each code's place among those that occur, or one past them all if it is not there."""
        if self.codes[-1] <= _SPARSE * max(len(codes), len(self.codes)):
            return self._by_code.take(codes, mode="clip")
        places = np.searchsorted(self.codes, codes)
        return np.where(self.codes.take(places, mode="clip") == codes, places, len(self.codes))

    @cached_property
    def _by_code(self) -> Integers:
        places = np.full(self.codes[-1] + 2, len(self.codes))
        places[self.codes] = np.arange(len(self.codes))
        return places


def once_each(codes: Integers) -> Integers:
    """Return what `np.unique` would, which takes up to fifty times as long."""
    if codes.max(initial=0) <= _SPARSE * len(codes):
        return np.flatnonzero(np.bincount(codes))
    rising = np.sort(codes)
    return rising[np.append(True, rising[1:] != rising[:-1])]
