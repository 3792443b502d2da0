"""The notes that are also warnings in Python."""

import warnings
from collections.abc import Iterable

from surefit.errors import FitWarning, as_keywords
from surefit.notes import Note

# The kinds that change the estimate.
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


def warn_of(notes: Iterable[Note], category: type[Warning] = FitWarning) -> None:
    for note in notes:
        if note.kind in WARNED:
            from surefit.tables.words import printable

            warnings.warn(printable(as_keywords(note.message)), category, stacklevel=3)
