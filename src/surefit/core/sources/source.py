"""Sources: the one seam between where rows live and what is computed from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, TypeVar

from surefit.core.sources.threads import ordered_reduce
from surefit.records import record

T = TypeVar("T", covariant=True)
U = TypeVar("U")
S = TypeVar("S")


def add(total: Any, more: Any) -> Any:
    """The usual merge: numbers and arrays add, lists join, and tuples of them go item by item."""
    if isinstance(total, tuple):
        return tuple(map(add, total, more))
    total += more
    return total


def _as_held(_: None, block: Any) -> Any:
    return block


@record
class Source(Generic[T]):
    """Blocks of rows in a fixed order, held in memory and summarised on threads.

    A subclass holds them elsewhere. It may send the functions that it is given to another process, so they
    must not refer to a source.
    """

    places: Sequence[tuple[Any, Any]]  # for each block, what holds it and whatever else it is made from
    fetch: Callable[[Any, Any], T]

    streamed: ClassVar[bool] = False  # whether the blocks together may exceed this machine's memory

    @classmethod
    def of(cls, blocks: Iterable[U]) -> "Source[U]":
        return cls([(None, block) for block in blocks], _as_held)  # type: ignore[return-value]

    def __len__(self) -> int:
        return len(self.places)

    def __iter__(self) -> Iterator[T]:
        """The blocks themselves, one at a time."""
        return (self.fetch(*place) for place in self.places)

    @property
    def first(self) -> T:
        return self.fetch(*self.places[0])

    def reduce(self, summarise: Callable[[T], S], merge: Callable[[S, S], S] = add) -> S:
        """Summarise every block and merge in block order. `merge` may overwrite its first argument.

        If several blocks fail, the first one's error is raised.
        """
        if len(self.places) == 1:
            return summarise(self.fetch(*self.places[0]))
        return ordered_reduce(len(self.places), lambda index: summarise(self.fetch(*self.places[index])), merge)

    def each(self, summarise: Callable[[T], S]) -> list[S]:
        """Every block's own summary, which must be small."""
        return self.reduce(lambda block: [summarise(block)]) if self.places else []

    def keep(self) -> "Source[T]":
        """The same blocks, made once."""
        return Source.of(self.each(lambda block: block))

    def kept(self, convert: Callable[[T], U]) -> "Source[U]":
        """The converted blocks, made once."""
        if len(self.places) == 1 and not self.streamed:
            return Source([(None, convert(self.first))], _as_held)
        return self.map(convert).keep()

    def map(self, convert: Callable[[T], U]) -> "Source[U]":
        """The converted blocks, made anew on each pass."""
        fetch = self.fetch
        return self._with(self.places, lambda home, rest: convert(fetch(home, rest)))

    def map_with(self, convert: Callable[[T, S], U], values: Iterable[S]) -> "Source[U]":
        """As `map`, with a small value for each block."""
        fetch = self.fetch
        places = [(home, (rest, value)) for (home, rest), value in zip(self.places, values, strict=True)]
        return self._with(places, lambda home, rest: convert(fetch(home, rest[0]), rest[1]))

    def pick(self, indices: Iterable[int]) -> "Source[T]":
        return self._with([self.places[index] for index in indices], self.fetch)

    def _with(self, places: Sequence[tuple[Any, Any]], fetch: Callable[[Any, Any], U]) -> "Source[U]":
        return replace(self, places=places, fetch=fetch)  # type: ignore[arg-type, return-value]
