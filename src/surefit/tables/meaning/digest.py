"""A column of a table in parts gets one type, from the distinct cells of all of them.

Were each part typed by itself, one could read 01/02/2024 as January and the next as February.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from surefit.tables.columns import MISSING, Column, ColumnType
from surefit.tables.meaning.calendar import compact_form
from surefit.tables.meaning.cells import Cells, in_one_type
from surefit.tables.meaning.missing import blanked, declared, outermost
from surefit.tables.meaning.rules import read_column

MOST_VALUES = 250_000  # past these, a digest is a sample of them
_FEW_ROWS = 100  # An incomplete digest may repeat so few cells, which is quicker than finding the distinct ones.
# What may stand for a missing value: a word, a sign or a short negative number.
_POSSIBLE_MARKER = r"^\D*$|^-\d{1,5}([.,]\d\d?)?$"


@dataclass(frozen=True)
class Digest:
    """Distinct cells (`value`), with their number of `rows` and the `first` of them."""

    frame: pl.DataFrame
    complete: bool
    most: float

    @staticmethod
    def of(cells: Cells, start: int, hasty: bool) -> "Digest":
        """Of cells that can be read without knowing the others, a `hasty` one has only the lowest and the highest."""
        cells = blanked(cells, declared(cells))
        values = _sure_values(cells) if hasty else None
        rows = np.arange(len(cells.series)) if values is None else outermost(values)
        held = cells.series if values is None else cells.series.gather(rows)
        frame = pl.DataFrame({"value": held, "rows": np.ones(len(rows), np.int64), "first": rows + start})
        frame = _distinct(frame.drop_nulls()) if values is None or len(rows) > _FEW_ROWS else frame
        return Digest(frame, values is None, np.inf if cells.categorical else MOST_VALUES)

    def __add__(self, other: "Digest") -> "Digest":
        frames = [self.frame, other.frame]
        if self.frame.dtypes != other.frame.dtypes:
            values = in_one_type([frame["value"] for frame in frames])
            frames = [frame.with_columns(own) for frame, own in zip(frames, values, strict=True)]
        frame = frames[0].vstack(frames[1])
        if self.complete or other.frame.height > _FEW_ROWS or frame.height > self.most:
            frame = _distinct(frame)
        complete = self.complete and other.complete and frame.height <= self.most
        return Digest(_sample(frame, self.most), complete, self.most)

    def cells(self, like: Cells, where: Callable[[int], str]) -> Cells:
        frame = self.frame.sort("first")
        return replace(
            like, held=frame["value"], where=lambda row: where(frame["first"][row]), repeats=frame["rows"].to_numpy()
        )


def _distinct(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.group_by("value").agg(pl.sum("rows"), pl.min("first"))


def _sample(frame: pl.DataFrame, count: float) -> pl.DataFrame:
    """By hash, so that a value is kept from all parts or from none. Possible markers come first."""
    if frame.height <= count:
        return frame
    ordinary = ~pl.col("value").to_physical().cast(pl.String).str.contains(_POSSIBLE_MARKER)
    return frame.bottom_k(int(count), by=[ordinary, pl.col("value").hash()])


def _sure_values(cells: Cells) -> np.ndarray | None:
    """The cells as numbers in their order, if no other part can change what they mean."""
    kind = cells.trained.kind if cells.trained else None
    if cells.dtype.is_temporal() and not cells.categorical and kind != "category":
        return cells.series.to_physical().cast(pl.Float64).to_numpy()
    if not cells.may_be_numeric or cells.dtype is pl.Boolean or cells.numbers is None:
        return None
    return None if not kind and (cells.options.date_format or compact_form(cells.numbers)) else cells.numbers


@dataclass(frozen=True)
class Reading:
    """How the cells of any part become values."""

    type: ColumnType
    known: pl.Series | None = None  # every distinct cell, if the digest held them all
    values: np.ndarray | None = None  # of the known cells, and last of any other

    @staticmethod
    def of(digest: Digest, cells: Cells, column: Column) -> "Reading":
        """`column` was read from the digest's `cells`."""
        empty = MISSING if column.type.kind == "category" else np.nan
        values = np.append(column.values, empty).astype(column.values.dtype)
        return Reading(column.type, cells.series, values) if digest.complete else Reading(column.type)

    def __call__(self, cells: Cells) -> Column:
        if self.known is None or self.values is None:
            # Whatever the part leaves open is settled as it was for the whole column.
            order = self.type.date_format if self.type.date_format in ("dmy", "mdy") else cells.options.date_format
            options = replace(cells.options, decimal=self.type.decimal, date_format=order)
            return Column(self.type, read_column(replace(cells, options=options, trained=self.type)).values)
        known, own = in_one_type([self.known, cells.series])
        places = pl.int_range(len(known), eager=True)
        return Column(self.type, self.values[own.replace_strict(known, places, default=len(known)).to_numpy()])
