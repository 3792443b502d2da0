"""Rows in parts of known size: one part in memory, and many on disk or on a cluster."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, Generic, Protocol, Self, TypeVar

import numpy as np

from surefit.arrays import Array, Integers, frozen, spread
from surefit.core.sources.source import Source
from surefit.records import cached_property, record


class Part(Protocol):
    """A frozen dataclass."""

    @property
    def rows(self) -> int: ...

    @property
    def start(self) -> int:
        """The first row's position among all rows."""

    def between(self, start: int, stop: int) -> Self: ...

    def take(self, rows: Integers) -> Self: ...

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self: ...


P = TypeVar("P", bound=Part)
Q = TypeVar("Q", bound=Part)
# A streamed source's sample has enough rows for most checks that follow a fit, and is kept unless it is very large.
_FEWEST_KEPT, _MOST_KEPT = 5000, 250_000


@record
class Parts(Generic[P]):
    source: Source[P]  # none is empty, and each knows its start
    heights: Sequence[int]
    kept: bool = True  # whether the parts are held, and not made anew on each pass

    @staticmethod
    def whole(part: Q) -> "Parts[Q]":
        return Parts(Source.of([part]), [part.rows])

    @staticmethod
    def of(source: Source[Q], heights: Sequence[int] | None = None, kept: bool = True) -> "Parts[Q]":
        heights = source.each(lambda part: part.rows) if heights is None else heights
        source = source.pick(index for index, height in enumerate(heights) if height)
        heights = list(filter(None, heights))
        return Parts(source.map_with(_starting_at, starts_of(heights)), heights, kept)

    @property
    def rows(self) -> int:
        return sum(self.heights)

    @property
    def starts(self) -> list[int]:
        return starts_of(self.heights)

    @property
    def in_memory(self) -> bool:
        return self.kept and not self.source.streamed

    def map(self, convert: Callable[[P], Q]) -> "Parts[Q]":
        """`convert` leaves the rows and the start as they are."""
        return Parts(self.source.map(convert), self.heights, self.kept)

    def cut(self, count: int) -> "Parts[P]":
        """In about `count` equal parts, where that takes no joining."""
        if count == 1:
            return self
        counts = [min(max(round(count * height / self.rows), 1), height) for height in self.heights]
        if max(counts) == 1:
            return self
        spans = [
            span
            for height, own in zip(self.heights, counts, strict=True)
            for span in pairwise(height * index // own for index in range(own + 1))
        ]
        repeated = self.source.pick(index for index, own in enumerate(counts) for _ in range(own))
        heights = [stop - start for start, stop in spans]
        return Parts(repeated.map_with(lambda part, span: part.between(*span), spans), heights, self.kept)

    def take(self, rows: Integers) -> P:
        """These rows, given in rising order, in memory."""
        starts = self.starts
        by_part = np.split(rows, np.searchsorted(rows, starts[1:]))
        chosen = [index for index, own in enumerate(by_part) if len(own)]
        within = (by_part[index] - starts[index] for index in chosen)
        taken = self.source.pick(chosen).map_with(lambda part, own: part.take(own), within).each(lambda part: part)
        return _starting_at(taken[0] if len(taken) == 1 else type(taken[0]).join(taken), 0)

    def sample(self, count: int) -> P:
        """All rows, or about `count` from all over."""
        if self.rows <= count and len(self.heights) == 1:
            return next(iter(self.source))
        rows = spread_rows(self.rows, count)
        if not self.source.streamed or count > _MOST_KEPT:
            return self.take(rows)
        # A smaller sample is part of a larger one, so one pass serves them all.
        if not self._largest or len(self._largest[0][0]) < len(rows):
            drawn = spread_rows(self.rows, max(count, _FEWEST_KEPT))
            self._largest[:] = [(drawn, self.take(drawn))]
        ((drawn, sample),) = self._largest
        return _starting_at(sample.take(np.searchsorted(drawn, rows)), 0)

    @cached_property
    def _largest(self) -> list[tuple[Integers, P]]:
        return []


def with_frequencies(part: Any, frequencies: Array) -> Any:
    """Return the rows whose new frequency is above 0, which must be 1 if the part has no weights.

    They are copied, unless they are one run, as the folds of a series are.
    """
    chosen = frequencies.astype(bool, copy=False)
    rows: Any = slice(first := int(chosen.argmax()), first + np.count_nonzero(chosen))
    part = part.between(rows.start, rows.stop) if chosen[rows].all() else part.take(rows := np.flatnonzero(chosen))
    weighted = part.response.weights is not None
    return replace(part, response=part.response.with_frequencies(frequencies[rows])) if weighted else part


def starts_of(heights: Sequence[int]) -> list[int]:
    return list(accumulate(heights, initial=0))[:-1]


@lru_cache(maxsize=8)
def spread_rows(rows: int, count: int) -> Integers:
    """All rows, or about `count` from all over, in order."""
    return frozen(np.arange(rows) if rows <= count else _distinct(spread(np.arange(count), rows)))


def _distinct(values: Integers) -> Integers:
    """`np.unique` takes several times as long over whole numbers, since it hashes them before it sorts."""
    values = np.sort(values)
    return values[np.append(True, values[1:] != values[:-1])]


def _starting_at(part: Any, start: int) -> Any:
    return part if part.start == start else replace(part, start=start)
