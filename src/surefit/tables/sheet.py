"""What every reader is asked, and what it returns."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.tables.numbers import Locale
from surefit.tables.options import ReadOptions


@dataclass(frozen=True)
class Request:
    options: ReadOptions
    expected: Sequence[str]
    as_text: Collection[str]
    scoring: bool


@dataclass(frozen=True)
class Sheet:
    """The cells of one file or frame. Names may still be blank or repeated."""

    label: str
    names: Sequence[str]
    columns: Sequence[pl.Series]
    height: int
    # Each row's number as an editor or a spreadsheet shows it; None counts from 1.
    row_numbers: np.ndarray | None = None
    left_out: int = 0
    headerless: bool = False
    locale: Locale = field(default_factory=Locale)
    notes: tuple[Note, ...] = ()

    def row_number(self, row: int) -> int:
        return row + 1 if self.row_numbers is None else int(self.row_numbers[row])


def from_polars(frame: pl.DataFrame, label: str) -> Sheet:
    return Sheet(label, frame.columns, frame.get_columns(), frame.height)
