"""What is unusual about new rows: unseen levels, new missing values, and values or predictions out of range."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from surefit.arrays import Floats, Mask
from surefit.errors import DataError
from surefit.model.result import Result
from surefit.model.target import MARGIN
from surefit.notes import Note, counted, listed
from surefit.tables import MISSING, Table
from surefit.tables.meaning.cells import as_text
from surefit.tables.words import quoted
from surefit.terms.dataset import Dataset
from surefit.terms.encoding import Chunk, Encoding
from surefit.terms.inputs import Category

_MARGIN_OF_POWERS = 0.1  # in place of MARGIN, since powers run off sooner
MEANING = {
    "unseen": ("a level that training never saw", "The average effect is used"),
    "missing": ("a missing value, which no fitted row had", "The average is used"),
    "extrapolated": ("a value far outside the training range", "The rows say nothing of it"),
    "implausible": ("a prediction far outside its training range", "Do not rely on it"),
    "undetermined": (
        "a level that no training rows connect with the row's other absorbed levels",
        "The prediction is a guess, and has no interval",
    ),
    "undefined": ("a value for which the model's terms are not defined", "There is no prediction"),
}

Marks = dict[tuple[str, str], Mask]  # by kind and column


def margin(encoding: Encoding, name: str) -> float:
    return _MARGIN_OF_POWERS if encoding.held or name in encoding.curved else MARGIN


def marks_of(result: Result, data: Dataset, eta: Floats) -> Marks:
    """Return the rows that have each kind of flag in each column, or in the target that `eta` predicts."""
    encoding = result.encoding
    marks: Marks = defaultdict(lambda: np.zeros(data.rows, bool))
    for name, known in encoding.inputs.items():
        values = data.columns[name].values
        if isinstance(known, Category):
            absent, unknown = values == MISSING, known.places(values) == len(known.levels)
            marks["unseen", name], marks["missing", name] = unknown & ~absent, unknown & absent
        else:
            for variable in encoding.categories_of(name, known):
                unknown = encoding.places(variable, data.columns) == len(encoding.category(variable).levels)
                marks["unseen", name] |= unknown & ~np.isnan(values)
            marks["missing", name] = np.isnan(values) & (not known.missing)
            marks["extrapolated", name] = known.outside(values, margin(encoding, name))
    for name, rows in Chunk(encoding, data, scoring=True).undetermined():
        marks["undetermined", name] |= rows
    computed = [(v.column, encoding.values(v, data) ** power) for v, power in encoding.may_be_undefined]
    computed += [(offset.type.name, offset.of(data.columns[offset.type.name].values)) for offset in result.offsets]
    for name, values in computed:
        marks["undefined", name] |= ~np.isfinite(values)
    if limits := result.baseline.plausible:
        predicted = result.target.undo(result.family.mean(eta)[0])
        marks["implausible", result.target.type.name] = (predicted < limits[0]) | (predicted > limits[1])
    return marks


def flag_texts(marks: Marks, height: int) -> pl.Series:
    """Return the column `flags`. Each distinct set is spelt once, which is three times as quick as joining by row."""
    if not any(rows.any() for rows in marks.values()):
        return pl.Series("flags", [""]).new_from_index(0, height)
    texts, places = [""], np.zeros(height, np.int64)
    for (kind, column), rows in marks.items():
        if rows.any():
            earlier, within = np.unique(places[rows], return_inverse=True)
            places[rows] = len(texts) + within
            texts += ["; ".join(filter(None, (texts[place], f"{kind}: {column}"))) for place in earlier]
    return pl.Series("flags", texts).gather(places)


@dataclass(frozen=True)
class Flag:
    """How many rows have one kind of mark in one column, and the first of them."""

    kind: str
    column: str
    count: int = 0
    first: int = 0
    where: str = ""
    cell: str = ""

    def __add__(self, later: "Flag") -> "Flag":
        return replace(self if self.count else later, count=self.count + later.count)

    @property
    def finding(self) -> str:
        place = self.where if self.count == 1 else f"{counted(self.count, 'row')}, the first being {self.where}"
        return f"In {place}, {self.column} has {MEANING[self.kind][0]}{self.cell}"

    def note(self) -> Note:
        return Note(self.kind, (self.column,), f"{self.finding}. {MEANING[self.kind][1]}.")


def flags_of(marks: Marks, table: Table, start: int, private: Collection[str]) -> tuple[Flag, ...]:
    """Return a flag for each mark, even if no row of this part has it. Cells of `private` columns are not quoted."""

    def flag(kind: str, column: str, rows: Mask) -> Flag:
        if not rows.any():
            return Flag(kind, column)
        first = int(rows.argmax())
        cell = (
            ""
            if kind in ("missing", "implausible") or column in private
            else f" ({quoted(as_text(table.raw(column).slice(first, 1))[0] or '')})"
        )
        return Flag(kind, column, int(rows.sum()), start + first, table.where(first), cell)

    return tuple(flag(*key, rows) for key, rows in marks.items())


def refuse_flags(flags: Iterable[Flag]) -> None:
    if raised := sorted((flag for flag in flags if flag.count), key=lambda flag: flag.first):
        others = dict.fromkeys(flag.column for flag in raised if flag.column != raised[0].column)
        also = f" It would also refuse values of {listed(others)}." if others else ""
        raise DataError(f"{raised[0].finding}, and --strict refuses it.{also} Correct the data, or leave out --strict.")
