"""What every reader is asked, and what it returns."""

import pickle
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import field, replace
from typing import Any

import numpy as np
import polars as pl

from surefit.notes import Note
from surefit.records import record
from surefit.tables.columns import ColumnType
from surefit.tables.meaning.numbers import Locale
from surefit.tables.options import ReadOptions


@record
class Request:
    options: ReadOptions
    expected: Sequence[str]
    as_text: Collection[str]
    scoring: bool
    trained: Mapping[str, ColumnType] = field(default_factory=dict)  # a model's types, by folded name


@record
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
    rows_before: int = 0  # if this is a part of a file or frame that has no row numbers
    obeys: tuple[str, ...] = ()  # the options of `OF_A_FORMAT` that its reader has
    index: tuple[str, ...] = ()  # the columns in which pandas saved its index
    labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # of each labelled column's codes
    codes: Mapping[str, Collection[Any]] = field(default_factory=dict)  # those that each labelled column holds

    def with_keys(self, keys: Mapping[str, str]) -> "Sheet":
        """Return the sheet with a column for each key of the file's folders, unless it holds that column itself."""
        if not (keys := {name: value for name, value in keys.items() if name not in self.names}):
            return self
        width, values = len(self.names), list(keys.values())

        def make(places: Sequence[int]) -> Iterable[pl.Series]:
            own = iter(self.at([place for place in places if place < width]))
            return (
                next(own) if at < width else pl.repeat(values[at - width], self.height, eager=True) for at in places
            )

        columns = LazyColumns(width + len(keys), make, [*self.dtypes(), *[pl.String] * len(keys)])
        return replace(self, names=[*self.names, *keys], columns=columns)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {name: value for name, value in vars(self).items() if name != "columns"}
        return _unpacked, (fields, list(map(_packed, self.columns)))

    def head(self, rows: int) -> "Sheet":
        """A copy of the first rows."""
        rows, numbers = min(rows, self.height), None if self.row_numbers is None else self.row_numbers[:rows]
        heads = [column.head(rows) for column in self.at(range(len(self.columns)))]
        # A slice would keep all of its column in memory.
        return deepcopy(replace(self, columns=heads, height=rows, row_numbers=numbers))

    def at(self, places: Sequence[int]) -> list[pl.Series]:
        if isinstance(self.columns, LazyColumns):
            self.columns.load(places)
        return [self.columns[place] for place in places]

    def held(self, place: int) -> Any:
        """Return a column as pandas holds it, or else as a series."""
        return (getattr(self.columns, "held", None) or self.columns.__getitem__)(place)

    def dtypes(self) -> Sequence[Any]:
        return getattr(self.columns, "dtypes", None) or [column.dtype for column in self.columns]

    def row_number(self, row: int) -> int:
        return self.rows_before + row + 1 if self.row_numbers is None else int(self.row_numbers[row])


class LazyColumns(Sequence[pl.Series]):
    """Columns that are made only when they are asked for."""

    def __init__(
        self,
        count: int,
        make: Callable[[Sequence[int]], Iterable[pl.Series]],
        dtypes: Sequence[Any] = (),
        held: Callable[[int], Any] | None = None,
    ) -> None:
        """`held` gives a column as pandas holds it, if it does."""
        self._count, self._make, self.dtypes, self.held = count, make, dtypes, held
        self._made: dict[int, pl.Series] = {}

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, place: Any) -> Any:
        self.load([range(self._count)[place]])
        return self._made[place]

    def load(self, places: Iterable[int]) -> None:
        """Make several at once."""
        if wanted := [place for place in dict.fromkeys(places) if place not in self._made]:
            self._made.update(zip(wanted, self._make(wanted), strict=True))


def _packed(column: pl.Series) -> tuple[bool, np.ndarray]:
    """Return the column as an array, which a pickle need not copy, after whether that holds its plain values."""
    if column.dtype in (pl.Float64, pl.Float32, pl.Int64) and not column.has_nulls():
        return True, column.to_numpy()
    if column.dtype == pl.Object:
        column = pl.Series([b""] * len(column))
    return False, np.frombuffer(pickle.dumps(column), np.uint8)


def _unpacked(fields: dict[str, Any], packed: list[tuple[bool, np.ndarray]]) -> Sheet:
    def make(places: Sequence[int]) -> Iterable[pl.Series]:
        for place in places:
            plain, array = packed[place]
            yield (pl.Series(array) if plain else pickle.loads(array.data)).alias(str(place))

    return Sheet(**fields, columns=LazyColumns(len(packed), make))
