"""A typed column, and the description of it that a model keeps."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from surefit.errors import DataError
from surefit.notes import Note

MISSING = -1
UNSEEN = -2
SECONDS_IN = {"days": 86_400.0, "hours": 3600.0, "minutes": 60.0}  # the units of times and durations


@dataclass(frozen=True)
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

    def to_dict(self) -> dict[str, Any]:
        return {**asdict(self), "levels": list(self.levels), "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "ColumnType":
        try:
            levels, missing = fields.get("levels", []), fields.get("missing", [])
            made = cls(**{**fields, "levels": tuple(levels), "missing": tuple(missing)})
        except (TypeError, AttributeError):
            raise DataError("A column's description has fields that are absent or unknown.") from None
        texts = (made.name, made.unit, made.date_format, made.pool, *made.levels, *made.missing)
        if (
            made.kind not in ("number", "date", "category")
            or made.decimal not in (".", ",")
            or str in (type(levels), type(missing))
            or type(made.first_year) is not int
            or not all(isinstance(text, str) for text in texts)
            or len(set(made.levels)) < len(made.levels)
        ):
            raise DataError(f"The description of column {made.name!r} is not valid.")
        return made


@dataclass(frozen=True)
class Column:
    """Numbers and dates (days since 1970) are float64 with NaN for missing; categories are int32 codes."""

    type: ColumnType
    values: np.ndarray
    notes: tuple[Note, ...] = ()
