"""Notes: whatever the program decided for the user, and the wording that messages share."""

import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from math import floor, isfinite, log10

from surefit.errors import FitWarning, as_keywords

UNPRINTABLE = "[\\x00-\\x1f\\x7f-\\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
# The kinds that change the estimate, and so are also warnings in Python.
WARNED = frozenset(
    {
        "separation",
        "underdetermined",
        "few_events",
        "collinear",
        "absorbed",
        "decided",
        "incidental_bias",
        "not_converged",
        "dropped_rows",
        "missing",
        "identifier",
        "spelling",
        "rare_levels",
        "text",
        "drift",
        "worse",
    }
)


@dataclass(frozen=True)
class Note:
    kind: str
    columns: tuple[str, ...]
    message: str


def warn_of(notes: Iterable[Note], category: type[Warning] = FitWarning) -> None:
    for note in notes:
        if note.kind in WARNED:
            warnings.warn(printable(as_keywords(note.message)), category, stacklevel=3)


def printable(text: str) -> str:
    """Return the text with its control and bidirectional characters made visible."""
    return re.sub(UNPRINTABLE, lambda found: found[0].encode("unicode_escape").decode(), text)


def listed(names: Iterable[object], most: int = 8, conjunction: str = "and") -> str:
    """'a, b and c', or 'a, b and 12 more' for a long list."""
    words = [str(name) for name in names]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f" {conjunction} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def counted(count: float, noun: str) -> str:
    """'1 row' or '1,200 rows'."""
    return f"{count:,.10g} {noun}{'' if count == 1 else 's'}"


def number(value: float | None, digits: int = 4) -> str:
    """Return a number to so many significant digits, or no text for one that is not known."""
    if value is None or not isfinite(value):
        return ""
    if value == 0 or not 1e-4 <= abs(value) < 1e10:
        return f"{value:.{digits - 1}e}" if value else "0"
    return f"{value:,.{max(digits - 1 - floor(log10(abs(float(f'{value:.{digits}g}')))), 0)}f}"
