"""How an option is defined: one field gives its default, its check, its flag and its help.

The command builds its flags from these fields, so neither this module nor one that defines options imports a library.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import Field, dataclass, field
from math import inf, isfinite
from numbers import Integral, Real
from typing import Any, ClassVar

from surefit.errors import OptionError
from surefit.notes import listed


@dataclass(frozen=True)
class Kind:
    """The values that an option takes."""

    read: Callable[[Any], Any]  # from a value of Python, or the command's text, to the checked value; else a ValueError
    wanted: str  # in words, for the message that refuses another
    metavar: str  # as the help shows them
    words: Collection[str] = ()  # for a shell to complete, if the metavar does not list them


def option(default: Any, kind: Kind, help: str = "") -> Any:
    """Return the field of an `OptionSet` that defines an option. One without `help` has no flag."""
    return field(default=default, metadata={"kind": kind, "help": help})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class OptionSet:
    """The base of a dataclass of options. An instance stores only those that were given, so it is quick to make."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init__(self, **given: Any) -> None:
        """None stands for the default. Text is taken as the command line gives it."""
        defined, stored = self.__dataclass_fields__, vars(self)
        for name, value in given.items():
            if value is not None and value is not defined[name].default:
                kind = defined[name].metadata["kind"]
                try:
                    stored[name] = kind.read(value)
                except ValueError:
                    # Only Python can give a switch a wrong value.
                    subject = name if kind is SWITCH else flag(name)
                    raise OptionError(f"{subject} takes {kind.wanted}, not {value!r}.") from None


def require(condition: object) -> None:
    if not condition:
        raise ValueError


def real(value: Any, least: float = 0, most: float = inf) -> float:
    require(isinstance(value, float | str | Real) and not isinstance(value, bool))
    require(isfinite(number := float(value)) and least <= number <= most)
    return number


def text(value: Any) -> str:
    require(isinstance(value, str | Real) or _is_bool(value))
    return str(value)


def names(value: Any) -> tuple[str, ...]:
    several = isinstance(value, Iterable) and not isinstance(value, str) and getattr(value, "ndim", 1) > 0
    return tuple(map(text, value if several else [value]))


def _is_bool(value: Any) -> bool:
    """Say whether it is Python's boolean or NumPy's."""
    return type(value).__name__ in ("bool", "bool_")


def _switch(value: Any) -> bool:
    require(_is_bool(value))
    return bool(value)


def whole_number(least: int, most: float = inf, metavar: str = "N") -> Kind:
    def read(value: Any) -> int:
        require(value.isdecimal() if isinstance(value, str) else isinstance(value, Integral) and not _is_bool(value))
        require(least <= int(value) <= most)
        return int(value)

    return Kind(read, f"a whole number from {least}" if most == inf else f"{least} to {most}", metavar)


def number(wanted: str = "a number from 0", least: float = 0, most: float = inf) -> Kind:
    return Kind(lambda value: real(value, least, most), wanted, "X")


def or_auto(kind: Kind) -> Kind:
    def read(value: Any) -> Any:
        return value if isinstance(value, str) and value == "auto" else kind.read(value)

    return Kind(read, f"{kind.wanted} or auto", f"{kind.metavar}|auto")


def one_of(words: Collection[str]) -> Kind:
    def read(value: Any) -> Any:
        require(isinstance(value, str) and value in words)
        return value

    # More than four would not fit beside their flag, so they are listed in its help.
    return Kind(read, listed(words, len(words), "or"), "|".join(words) if len(words) <= 4 else "NAME", words)


def one_name(metavar: str) -> Kind:
    return Kind(text, "one name", metavar)


SWITCH = Kind(_switch, "True or False", "")
NAMES = Kind(names, "one name or a list of them", "A,B")
COLUMN = one_name("COLUMN")
FILE = Kind(lambda value: value, "a table", "FILE")
