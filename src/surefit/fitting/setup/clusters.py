"""The rows' clusters, of one kind or two, numbered from 0 among those that have rows."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from surefit.arrays import Integers
from surefit.core.sources.source import Source
from surefit.errors import DataError
from surefit.fitting.setup.rows import TypedPart
from surefit.tables import Reader
from surefit.terms.occurring import Occurring

T = TypeVar("T")
_NONE, _SEVERAL = -1, -2  # in place of a level's one cluster


def cluster_numbering(
    parts: Source[TypedPart], readers: Sequence[Reader]
) -> Callable[[TypedPart], tuple[Integers | None, Integers | None]]:
    """Return what gives a part's rows their `groups` in a response, and those that are `crossed` with them.

    The crossed ones are the clusters of the second kind, and the pairs of both kinds.
    """
    ways = range(3 if len(readers) == 2 else len(readers))

    def codes(way: int, part: TypedPart) -> Integers:
        if way < 2:
            return part.clusters[way]
        return part.clusters[0].astype(np.int64) * len(readers[1].type.levels) + part.clusters[1]

    def occurring(way: int) -> Occurring:
        return Occurring.of(parts.map(lambda part: part.of_used(codes(way, part))))

    present = list(map(occurring, ways))
    for reader, own in zip(readers, present, strict=False):
        if len(own.codes) < 2:
            raise DataError(
                f"--cluster needs two clusters or more, and {reader.type.name} has one. Name another column."
            )

    def numbers(part: TypedPart) -> tuple[Integers | None, Integers | None]:
        found = [present[way].numbers(codes(way, part)) for way in ways]
        return found[0] if found else None, np.array(found[1:]).T if found[1:] else None

    return numbers


def are_nested(
    parts: Source[T], pairs: Callable[[T], list[tuple[Integers, Integers]]], sizes: Sequence[int]
) -> list[bool]:
    """Say for each category of so many levels whether each lies in one cluster.

    `pairs` gives the rows' levels and clusters. A negative level is none.
    """

    def homes(part: T) -> list[Integers]:
        found = [np.full(size + 2, _NONE) for size in sizes]
        for own, (levels, clusters) in zip(found, pairs(part), strict=True):
            own[levels] = clusters
            own[levels[own.take(levels) != clusters]] = _SEVERAL
        return found

    def merge(first: Integers, more: Integers) -> Integers:
        return np.where((first == _NONE) | (first == more), more, np.where(more == _NONE, first, _SEVERAL))

    found = parts.reduce(homes, lambda first, more: list(map(merge, first, more))) if sizes else []
    return [not (own[:-2] == _SEVERAL).any() for own in found]
