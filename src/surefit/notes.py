"""Notes: whatever the program decided for the user, and the wording that messages share."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    kind: str
    columns: tuple[str, ...]
    message: str


def listed(names: Iterable[object], most: int = 8) -> str:
    """'a, b and c', or 'a, b and 12 more' for a long list."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: float, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"
