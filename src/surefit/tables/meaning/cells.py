"""One column's cells, reduced to their distinct values so that each is interpreted once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import polars as pl

from surefit.arrays import frozen
from surefit.core.sources.parts import spread_rows
from surefit.errors import DataError
from surefit.records import cached_property
from surefit.tables.columns import MISSING, ColumnType, level_counts
from surefit.tables.forks import refuse_after_fork
from surefit.tables.meaning.calendar import as_days
from surefit.tables.meaning.numbers import Locale, may_be_thousands
from surefit.tables.options import ReadOptions
from surefit.tables.series import Factorised, factorise, factorise_pandas, held_values, pandas_type, series_of
from surefit.tables.words import MARKERS, PADDING, quoted

# What a column is to a model. No row is left out on a guess about its target, and a key tells clusters or absorbed
# levels apart, so its spellings are never merged.
Role = Literal["feature", "target", "key"]
TEXT = (pl.String, pl.Categorical, pl.Enum)
SHORT = 2000  # Up to so many cells, Python finds the distinct ones sooner than polars does.


@dataclass
class Cells:
    """A pandas column is converted to polars only if a rule asks for its `series`, as none does of numbers or words."""

    name: str
    held: Any  # a polars series, or the array in which pandas holds the column
    options: ReadOptions
    locale: Locale
    where: Callable[[int], str]
    typed: bool = False  # whether they come from a frame or a format that has nulls, and so needs no word for them
    categorical: bool = False  # whether the user made them a category
    trained: ColumnType | None = None  # a model's type, by which the cells are to be read
    role: Role = "feature"
    repeats: np.ndarray | None = None  # how many rows each cell stands for
    threaded: bool = True  # whether polars' threads may tell many cells apart

    @cached_property
    def series(self) -> pl.Series:
        """The cells in a type that the rules know. Only now, when it is used, can a column raise its error."""
        try:
            return held_values(series_of(self.held))
        except DataError as error:
            raise self.error(f"{error.message}, or give it to --exclude.") from None

    @cached_property
    def _pandas_type(self) -> type[pl.DataType] | None:
        return None if isinstance(self.held, pl.Series) else pandas_type(self.held)

    @cached_property
    def dtype(self) -> type[pl.DataType]:
        return self._pandas_type or type(self.series.dtype)

    @property
    def may_be_numeric(self) -> bool:
        return self.trained.kind == "number" if self.trained else not self.categorical

    def head(self, rows: int) -> "Cells":
        return self if len(self.held) <= rows else replace(self, held=self.held[:rows])

    def sample(self, rows: int) -> "Cells":
        """Return all cells, or about so many from all over."""
        return self if len(self.held) <= rows else replace(self, held=self.held[spread_rows(len(self.held), rows)])

    def as_text(self) -> "Cells":
        self.need_threads()
        return replace(self, held=as_text(self.series)) if self.dtype.is_numeric() else self

    @cached_property
    def numbers(self) -> np.ndarray | None:
        """The common case, without a pattern: each cell is a marker, or a number as a program holds or writes it."""
        if isinstance(self.held, np.ndarray) and self.held.dtype.kind in "biuf":
            return frozen(np.ascontiguousarray(self.held, np.float64))
        series = self.series
        if self.dtype.is_numeric() or self.dtype is pl.Boolean:
            return series.cast(pl.Float64).to_numpy()
        if series.dtype != pl.String or series.null_count() == len(series):
            return np.full(len(series), np.nan) if series.dtype == pl.String else None
        self.need_threads()
        comma = (self.options.decimal or self.locale.decimal) == ","
        for texts in (series.head(20), series):
            if comma and texts.str.contains(".", literal=True).any():
                return None
            texts = texts.str.strip_chars(PADDING)
            texts = texts.str.replace(",", ".", literal=True) if comma else texts
            values = texts.cast(pl.Float64, strict=False)
            if values.null_count() > texts.null_count():
                words = texts.filter(values.is_null()).drop_nulls().str.to_lowercase()
                if not words.is_in(list(MARKERS)).all():
                    return None
        return None if may_be_thousands(texts.filter(values.is_not_nan())) else values.to_numpy()

    @cached_property
    def _factorised(self) -> Factorised:
        if self._pandas_type in TEXT:
            return factorise_pandas(self.held)
        series = as_days(self.series) if self.dtype is pl.Duration else self.series
        if len(series) <= SHORT or not self.threaded:
            texts = (series if self.dtype is pl.String else series.cast(pl.String)).to_list()
            return factorise(texts, series.dtype.categories.to_list() if isinstance(series.dtype, pl.Enum) else None)
        self.need_threads()
        if isinstance(series.dtype, pl.Enum):
            distinct, codes = series.dtype.categories, series.to_physical()
        elif counted := _by_counting(series):
            return counted
        elif series.dtype.is_numeric():
            series = series.fill_nan(None) if series.dtype.is_float() else series
            distinct = series.drop_nulls().unique().sort()
            codes = distinct.search_sorted(series).set(series.is_null(), None)
        else:
            series = series.cast(pl.String)
            distinct = series.drop_nulls().unique(maintain_order=True)
            codes = series.cast(pl.Enum(distinct)).to_physical()
        return distinct, codes.cast(pl.Int32).fill_null(MISSING).to_numpy

    @cached_property
    def labels(self) -> list[str]:
        """The distinct values as text, through which a float32 0.1 is not spelt 0.10000000149."""
        distinct = self._factorised[0]
        labels = distinct if isinstance(distinct, list) else distinct.cast(pl.String).to_list()
        return list(map(str.title, labels)) if self.dtype is pl.Boolean else labels

    @cached_property
    def codes(self) -> np.ndarray:
        """Each row's place among the `labels`, or MISSING for a null."""
        return self._factorised[1]()

    @property
    def are_rising_integers(self) -> bool:
        """Whether the `labels` are whole numbers in order, each of which some row has."""
        distinct = self._factorised[0]
        return isinstance(distinct, pl.Series) and distinct.dtype.is_integer() and self.repeats is None

    @cached_property
    def counts(self) -> np.ndarray:
        """The rows of each of the `labels`."""
        return level_counts(self.codes, len(self._factorised[0]), self.repeats)

    @cached_property
    def present(self) -> np.ndarray:
        """The places among the `labels` of the values that occur and are no marker of a missing number."""
        markers = self._trimmed.str.to_lowercase().is_in(list(MARKERS)).to_numpy()
        return np.flatnonzero(~markers & (self.counts > 0))

    @cached_property
    def _trimmed(self) -> pl.Series:
        self.need_threads()
        return pl.Series(self._factorised[0]).cast(pl.String).str.strip_chars(PADDING)

    @cached_property
    def texts(self) -> pl.Series:
        """The values that are `present`, trimmed."""
        return self._trimmed.gather(self.present)

    def rows_with(self, chosen: pl.Series) -> int:
        """How many rows hold the chosen ones of `texts`."""
        return int(self.counts[self.present[chosen.to_numpy()]].sum())

    def spread(self, values: pl.Series) -> np.ndarray:
        """One value for each of `texts`, as one for each row."""
        by_code = np.full(len(self.counts) + 1, np.nan)
        by_code[self.present] = values.to_numpy()
        return by_code[self.codes]

    def first(self, chosen: pl.Series) -> str:
        """Return words such as "'12OO' in row 27", for the first row that holds a chosen one of `texts`."""
        return self.at(int(np.isin(self.codes, self.present[chosen.fill_null(False).to_numpy()]).argmax()))

    def at(self, row: int) -> str:
        return f"{quoted(self.series[row])} in {self.where(row)}"

    def need_threads(self) -> None:
        """Refuse to go on where polars would hang."""
        refuse_after_fork(f"Column {quoted(self.name)}")

    def infinity(self, place: str) -> DataError:
        return self.error(f"has the infinite value {place}. Correct it, or give it to --na if it means missing.")

    def error(self, complaint: str) -> DataError:
        return DataError(f"Column {quoted(self.name)} {complaint}")


def _by_counting(series: pl.Series) -> Factorised | None:
    """Tell whole numbers apart without sorting, if they span little more than their count."""
    if not series.dtype.is_integer() or series.dtype in (pl.Int128, pl.UInt64) or series.has_nulls():
        return None
    values = series.to_numpy()
    low, high = int(values.min()), int(values.max())
    if high - low > 2 * len(values):
        return None
    values = values.astype(np.intp, copy=False) - low if low else values
    seen = np.zeros(high - low + 1, bool)
    seen[values] = True
    codes = values.astype(np.int32) if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1).take(values)
    return pl.Series(np.flatnonzero(seen) + low, dtype=series.dtype), lambda: codes


def in_one_type(pieces: Sequence[pl.Series]) -> list[pl.Series]:
    """The cells of one column from several files, ready to be joined."""
    dtypes = {piece.dtype for piece in pieces if piece.null_count() < len(piece)} or {pieces[0].dtype}
    if len(dtypes) == 1:
        common = dtypes.pop()
    elif all(dtype.is_numeric() for dtype in dtypes):
        common = pl.Int128() if all(dtype.is_integer() for dtype in dtypes) else pl.Float64()
    elif all(dtype in (pl.Time, pl.Duration) for dtype in dtypes):
        common = pl.Duration("us")
    elif all(dtype in (pl.Enum, pl.Categorical) for dtype in dtypes):
        common = pl.Categorical()
    elif odd := [piece for piece in pieces if piece.dtype.is_nested() or piece.dtype in (pl.Binary, pl.Object)]:
        return odd[:1]
    else:
        common = pl.String()
    return [in_type(piece, common) for piece in pieces]


def in_type(series: pl.Series, dtype: pl.DataType) -> pl.Series:
    if series.dtype == dtype:
        return series
    return (as_text(series) if dtype in (pl.String, pl.Categorical) else series).cast(dtype)


def as_text(series: pl.Series) -> pl.Series:
    """A whole number is spelt 7, even if it was held as 7.0."""
    text = series.dt.to_string("polars") if series.dtype == pl.Duration else series.cast(pl.String)
    return text.str.strip_suffix(".0") if series.dtype.is_float() else text
