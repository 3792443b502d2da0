"""Sources: the one seam between where rows live and what is computed from them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from surefit.core.threads import ordered_reduce

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")
S = TypeVar("S")


def add(total: Any, more: Any) -> Any:
    """The usual merge: numbers and arrays add, lists join, and tuples of them go item by item."""
    if isinstance(total, tuple):
        return tuple(map(add, total, more))
    total += more
    return total


class Source(Protocol[T_co]):
    """Blocks of rows in a fixed order."""

    def reduce(self, summarise: Callable[[T_co], S], merge: Callable[[S, S], S] = add) -> S:
        """Summarise every block and merge in block order. `merge` may overwrite its first argument."""

    def map(self, convert: Callable[[T_co], U]) -> "Source[U]":
        """The converted blocks, made anew on each pass."""

    def keep(self) -> "Source[T_co]":
        """The same blocks, made once."""


@dataclass(frozen=True)
class MemorySource(Source[T]):
    count: int
    fetch: Callable[[int], T]

    @staticmethod
    def of(blocks: Sequence[U]) -> Source[U]:
        return MemorySource(len(blocks), blocks.__getitem__)

    def reduce(self, summarise: Callable[[T], S], merge: Callable[[S, S], S] = add) -> S:
        return ordered_reduce(self.count, lambda index: summarise(self.fetch(index)), merge)

    def map(self, convert: Callable[[T], U]) -> Source[U]:
        return MemorySource(self.count, lambda index: convert(self.fetch(index)))

    def keep(self) -> Source[T]:
        return MemorySource.of(self.reduce(lambda block: [block]))
