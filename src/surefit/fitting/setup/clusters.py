"""The rows' clusters, of one kind or two, numbered from 0 among those that have rows."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from surefit.arrays import Integers
from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.fitting.setup.rows import TypedPart
from surefit.records import record
from surefit.tables import Reader
from surefit.terms.occurring import Occurring

T = TypeVar("T")
_GLANCE = 2000  # rows, which mostly show a level in two clusters if there is one
_NONE, _SEVERAL = -1, -2  # in place of a level's one cluster


@record
class Clusters:
    numbers: list[Integers]  # for each kind, by level
    pairs: Occurring | None  # if there are two kinds

    @staticmethod
    def of(parts: Source[TypedPart], readers: Sequence[Reader]) -> "Clusters":
        sizes = [len(reader.type.levels) for reader in readers]

        def count(part: TypedPart) -> tuple[Integers, ...]:
            return tuple(
                np.bincount(part.of_used(each), minlength=size) for each, size in zip(part.clusters, sizes, strict=True)
            )

        present = [counts > 0 for counts in parts.reduce(count)] if readers else []
        for reader, own in zip(readers, present, strict=True):
            if np.count_nonzero(own) < 2:
                raise DataError(
                    f"--cluster needs two clusters or more, and {reader.type.name} has one. Name another column."
                )
        codes = parts.map(lambda part: part.of_used(_paired(part, sizes[1])))
        pairs = Occurring.of(codes) if len(readers) > 1 else None
        return Clusters([np.cumsum(own) - 1 for own in present], pairs)

    def __call__(self, part: TypedPart) -> tuple[Integers | None, Integers | None]:
        """Return the `groups` of a response, and those that are `crossed` with them."""
        if not self.numbers:
            return None, None
        first, *second = map(np.take, self.numbers, part.clusters)
        return first, np.array(
            [*second, self.pairs.numbers(_paired(part, len(self.numbers[1])))]
        ).T if self.pairs else None


def _paired(part: TypedPart, width: int) -> Integers:
    return part.clusters[0].astype(np.int64) * width + part.clusters[1]


def are_nested(
    parts: Source[T], pairs: Callable[[T], list[tuple[Integers, Integers]]], sizes: Sequence[int]
) -> list[bool]:
    """Say for each category of so many levels whether each lies in one cluster.

    `pairs` gives the rows' levels and clusters. A negative level is none.
    """

    def homes(part: T) -> list[Integers]:
        found = [np.full(size + 2, _NONE) for size in sizes]
        for own, (levels, clusters) in zip(found, pairs(part), strict=True):
            for rows in (slice(_GLANCE), slice(None)):
                some = levels[rows].astype(np.intp, copy=False)
                own[some] = clusters[rows]
                own[some[own.take(some) != clusters[rows]]] = _SEVERAL
                if (own[:-2] == _SEVERAL).any():
                    break
        return found

    def merge(first: Integers, more: Integers) -> Integers:
        return np.where((first == _NONE) | (first == more), more, np.where(more == _NONE, first, _SEVERAL))

    found = parts.reduce(homes, lambda first, more: list(map(merge, first, more))) if sizes else []
    return [not (own[:-2] == _SEVERAL).any() for own in found]
