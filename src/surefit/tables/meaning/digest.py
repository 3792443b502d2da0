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
# What may stand for a missing value: a word, a sign or a short negative number.
_POSSIBLE_MARKER = r"^\D*$|^-\d{1,5}([.,]\d\d?)?$"


@dataclass(frozen=True)
class Digest:
    """A column's frequency table: each distinct cell (`value`), its number of `rows`, and the `first` of them."""

    frame: pl.DataFrame
    complete: bool  # whether it has every distinct cell, and not just the extremes or a sample
    most: float  # the cells that it may keep

    @staticmethod
    def of(cells: Cells, start: int, extremes: bool) -> "Digest":
        """Tabulate a part that begins at row `start`.

        With `extremes`, cells whose meaning no other part can change are cut down to the lowest and the highest.
        """
        cells = blanked(cells, declared(cells))
        values = _sure_values(cells) if extremes else None
        rows = np.arange(len(cells.series)) if values is None else outermost(values)
        held = cells.series if values is None else cells.series.gather(rows)
        frame = pl.DataFrame({"value": held, "rows": np.ones(len(rows), np.int64), "first": rows + start})
        return Digest(_distinct(frame.drop_nulls()), values is None, np.inf if cells.categorical else MOST_VALUES)

    def __add__(self, other: "Digest") -> "Digest":
        frames = [self.frame, other.frame]
        values = in_one_type([frame["value"] for frame in frames])
        frame = _distinct(pl.concat(frame.with_columns(own) for frame, own in zip(frames, values, strict=True)))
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
    """Sample by hash, so that a value is kept from all parts or from none. Possible markers come first."""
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


def looked_up(cells: Cells, known: pl.Series, column: Column) -> Column:
    """Read a part by a complete digest, whose `known` cells were read as the `column`."""
    known, own = in_one_type([known, cells.series])
    places = own.replace_strict(known, pl.int_range(len(known), eager=True), default=len(known))
    values = np.append(column.values, MISSING if column.type.kind == "category" else np.nan)
    return Column(column.type, values.astype(column.values.dtype)[places.to_numpy()])


def read_as(cells: Cells, type: ColumnType) -> Column:
    """Read a part by the whole column's type, which settles any decimal mark or order of dates that it leaves open."""
    order = type.date_format if type.date_format in ("dmy", "mdy") else cells.options.date_format
    options = replace(cells.options, decimal=type.decimal, date_format=order)
    return Column(type, read_column(replace(cells, options=options, trained=type)).values)
