"""A typed column, and the description of it that a model keeps."""

from typing import Literal

import numpy as np

from surefit.notes import Note
from surefit.records import record

MISSING = -1
UNSEEN = -2
SECONDS_IN = {"days": 86_400.0, "hours": 3600.0, "minutes": 60.0}  # the units of times and durations


@record
class ColumnType:
    """`decimal` and `date_format` settle only what a later file leaves open, such as 1,234 or 01/02/2024.

    A number or a date has `levels` if the model also takes it as a category.
    """

    name: str
    kind: Literal["number", "date", "category"]
    levels: tuple[str, ...] = ()
    decimal: str = "."
    unit: str = ""
    date_format: str = ""
    pool: str = ""  # the level that stands for the rare ones, and so for any that is not listed
    missing: tuple[str, ...] = ()  # what stands for a missing value, beside the usual markers
    first_year: int = 1969  # of the hundred in which a two-digit year lies
    key: bool = False  # whether its words name clusters or absorbed levels, which letter case tells apart


@record
class Column:
    """Numbers and dates (days since 1970) are float64 with NaN for missing; categories are int32 codes."""

    type: ColumnType
    values: np.ndarray
    notes: tuple[Note, ...] = ()

    @property
    def absent(self) -> np.ndarray:
        return self.values == MISSING if self.type.kind == "category" else np.isnan(self.values)


def spelt(number: float | int) -> str:
    """A number as a level or a name: 4, not 4.0."""
    whole = isinstance(number, int) or (number.is_integer() and abs(number) < 1e16)
    return str(int(number)) if whole else repr(number)


def level_counts(codes: np.ndarray, levels: int, weights: np.ndarray | None = None) -> np.ndarray:
    """Return the rows, or their total weight, at each of so many levels. A missing value is not counted."""
    return np.bincount(np.add(codes, 1, dtype=np.intp), weights, levels + 1)[1:]
