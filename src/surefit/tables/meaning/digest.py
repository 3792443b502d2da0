"""A column of a table in parts gets one type, from the distinct cells of all of them.

Were each part typed by itself, one could read 01/02/2024 as January and the next as February.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from surefit.tables.columns import MISSING, Column, ColumnType
from surefit.tables.meaning.cells import Cells, in_one_type
from surefit.tables.meaning.kinds import convert_column, infer_column, may_be_compact_dates, usable
from surefit.tables.meaning.quantities import plain_numbers

MOST_VALUES = 250_000  # past these, a digest is a sample of them
_GLANCE_ROWS, _WITNESSES = 50, 2000


@dataclass(frozen=True)
class Wanted:
    """A column, to be read by what it holds, as a category, or by a model's type."""

    name: str
    categorical: bool = False
    trained: ColumnType | None = None

    @property
    def may_be_numeric(self) -> bool:
        return self.trained.kind == "number" if self.trained else not self.categorical

    def read(self, cells: Cells) -> Column:
        return convert_column(cells, self.trained) if self.trained else infer_column(cells, self.categorical)


@dataclass(frozen=True)
class Digest:
    """Distinct cells (`value`), with their number of `rows` and the `first` of them."""

    frame: pl.DataFrame
    complete: bool
    most: float

    @staticmethod
    def of(cells: Cells, start: int, wanted: Wanted, hasty: bool) -> "Digest":
        """A `hasty` one only glances at cells that can be read without knowing the others."""
        series = usable(cells).series
        frame = series.alias("value").to_frame()
        glance = hasty and _speak_for_themselves(replace(cells, series=series), wanted)
        frame = (frame.head(_GLANCE_ROWS) if glance else frame).with_row_index("first").drop_nulls()
        frame = frame.group_by("value").agg(
            pl.len().cast(pl.Int64).alias("rows"), pl.min("first").cast(pl.Int64) + start
        )
        return Digest(frame, not glance, np.inf if wanted.categorical else MOST_VALUES)

    def __add__(self, other: "Digest") -> "Digest":
        frames = [self.frame, other.frame]
        values = in_one_type([frame["value"] for frame in frames])
        frame = pl.concat([frame.with_columns(own) for frame, own in zip(frames, values, strict=True)])
        frame = frame.group_by("value").agg(pl.sum("rows"), pl.min("first"))
        complete = self.complete and other.complete and frame.height <= self.most
        return Digest(_sample(frame, self.most), complete, self.most)

    def cells(self, like: Cells, where: Callable[[int], str]) -> Cells:
        frame = self.frame.sort("first")
        return replace(
            like, series=frame["value"], where=lambda row: where(frame["first"][row]), repeats=frame["rows"].to_numpy()
        )


def _sample(frame: pl.DataFrame, count: float) -> pl.DataFrame:
    """By hash, so that a value is kept from all parts or from none."""
    return frame if frame.height <= count else frame.bottom_k(int(count), by=pl.col("value").hash())


def _speak_for_themselves(cells: Cells, wanted: Wanted) -> bool:
    kind, dtype = wanted.trained.kind if wanted.trained else None, cells.series.dtype
    if dtype in (pl.Date, pl.Datetime):
        return not wanted.categorical and kind in (None, "date")
    if not wanted.may_be_numeric or (not kind and may_be_compact_dates(cells)):
        return False
    return dtype.is_numeric() or plain_numbers(cells) is not None


@dataclass(frozen=True)
class Reading:
    """How the cells of any part become values."""

    wanted: Wanted
    type: ColumnType
    known: pl.Series  # every distinct cell or, without `values`, a sample of them
    values: np.ndarray | None  # of the known cells, and last of an empty one

    @staticmethod
    def of(wanted: Wanted, digest: Digest, cells: Cells, column: Column) -> "Reading":
        """`column` was read from the digest's `cells`."""
        if not digest.complete:
            return Reading(wanted, column.type, _sample(digest.frame, _WITNESSES).sort("first")["value"], None)
        empty = MISSING if column.type.kind == "category" else np.nan
        return Reading(wanted, column.type, cells.series, np.append(column.values, empty).astype(column.values.dtype))

    def __call__(self, cells: Cells) -> Column:
        cells = usable(cells)
        if self.values is not None:
            known, own = in_one_type([self.known, cells.series])
            places = pl.int_range(len(known), eager=True)
            return Column(self.type, self.values[own.replace_strict(known, places, default=len(known)).to_numpy()])
        if self.type.kind == "category" or (self.type.kind == "number" and cells.series.dtype.is_numeric()):
            return convert_column(cells, self.type)
        # Beside cells from all over, whatever the part leaves open is settled as it is for the whole column.
        rows, where = len(cells.series), cells.where
        beside = pl.concat(in_one_type([cells.series, self.known]))
        found = self.wanted.read(
            replace(cells, series=beside, where=lambda row: where(row) if row < rows else "another row")
        )
        if found.type.kind != self.type.kind:
            raise cells.error(
                f"holds {self.type.kind}s, but not from {where(0)} on. Correct it, or give it to --exclude."
            )
        return Column(self.type, found.values[:rows])
