"""Records and cached properties without the costs that the standard ones have, which are a sixth of a small fit.

A frozen dataclass guards each field as it is set, and before Python 3.12 a cached property holds one lock for all of a
class's instances, which also makes the threads of a large fit wait for one another.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform, overload

__all__ = ["cached_property", "record"]
T = TypeVar("T")


@overload
def record(kind: type[T], /) -> type[T]: ...
@overload
def record(*, kw_only: bool) -> Callable[[type[T]], type[T]]: ...
@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(kind: Any = None, /, *, kw_only: bool = False) -> Any:
    """Make a dataclass that is never changed. The type checker sees to that, and nothing does when it runs."""
    return dataclass(kind, kw_only=kw_only, unsafe_hash=True)


if TYPE_CHECKING:
    from functools import cached_property
else:

    class cached_property:
        """A property that is computed once, or if several threads ask for it at once, perhaps once by each."""

        def __init__(self, compute: Callable[[Any], Any]) -> None:
            self.compute, self.name, self.__doc__ = compute, compute.__name__, compute.__doc__

        def __get__(self, instance: Any, owner: Any = None) -> Any:
            if instance is None:
                return self
            value = instance.__dict__[self.name] = self.compute(instance)
            return value
