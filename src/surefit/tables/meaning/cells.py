"""One column's cells, reduced to their distinct values so that each is interpreted once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.tables.forks import refuse_after_fork
from surefit.tables.meaning.numbers import Locale
from surefit.tables.options import ReadOptions
from surefit.tables.words import MARKERS, PADDING, quoted

_SHORT = 2000  # Up to so many cells, Python finds the distinct ones sooner than polars does.


@dataclass(frozen=True)
class Cells:
    name: str
    series: pl.Series
    options: ReadOptions
    locale: Locale
    where: Callable[[int], str]
    repeats: np.ndarray | None = None  # how many rows each cell stands for
    threaded: bool = True  # whether polars' threads may tell many cells apart

    @cached_property
    def _factorised(self) -> tuple[pl.Series, np.ndarray]:
        series = self.series
        if len(series) <= _SHORT or not self.threaded:
            texts = series.cast(pl.String).to_list()
            order = series.dtype.categories.to_list() if isinstance(series.dtype, pl.Enum) else dict.fromkeys(texts)
            found = [text for text in order if text is not None]
            places = dict(zip([*found, None], count()))
            return pl.Series(found, dtype=pl.String), np.fromiter(map(places.get, texts), np.int32, len(texts))
        self.need_threads()
        if isinstance(series.dtype, pl.Enum):
            distinct, codes = series.dtype.categories, series.to_physical()
        elif series.dtype.is_numeric():
            series = series.fill_nan(None) if series.dtype.is_float() else series
            distinct = series.drop_nulls().unique().sort()
            codes = distinct.search_sorted(series).set(series.is_null(), None)
        else:
            series = series.cast(pl.String)
            distinct = series.drop_nulls().unique(maintain_order=True)
            codes = series.cast(pl.Enum(distinct)).to_physical()
        return distinct, codes.cast(pl.Int32).fill_null(len(distinct)).to_numpy()

    @property
    def distinct(self) -> pl.Series:
        return self._factorised[0]

    @property
    def codes(self) -> np.ndarray:
        """Each row's place in `distinct`; one past its end for a null."""
        return self._factorised[1]

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.codes, self.repeats, len(self.distinct) + 1)[:-1].astype(np.int64)

    @cached_property
    def present(self) -> np.ndarray:
        """The places in `distinct` of the values that occur and are no marker of a missing number."""
        markers = self._trimmed.str.to_lowercase().is_in(list(MARKERS)).to_numpy()
        return np.flatnonzero(~markers & (self.counts > 0))

    @cached_property
    def _trimmed(self) -> pl.Series:
        self.need_threads()
        return self.distinct.cast(pl.String).str.strip_chars(PADDING)

    @cached_property
    def texts(self) -> pl.Series:
        """The values that are `present`, trimmed."""
        return self._trimmed.gather(self.present)

    def rows_with(self, chosen: pl.Series) -> int:
        """How many rows hold the chosen ones of `texts`."""
        return int(self.counts[self.present[chosen.to_numpy()]].sum())

    def spread(self, values: pl.Series) -> np.ndarray:
        """One value for each of `texts`, as one for each row."""
        by_code = np.full(len(self.distinct) + 1, np.nan)
        by_code[self.present] = values.to_numpy()
        return by_code[self.codes]

    def first(self, chosen: pl.Series) -> str:
        """Such as "'12OO' in row 27", for the first row that holds a chosen one of `texts`."""
        return self.at(int(np.isin(self.codes, self.present[chosen.fill_null(False).to_numpy()]).argmax()))

    def at(self, row: int) -> str:
        return f"{quoted(self.series[row])} in {self.where(row)}"

    def need_threads(self) -> None:
        """Refuse to go on where polars would hang."""
        refuse_after_fork(f"Column {quoted(self.name)}")

    def error(self, complaint: str) -> DataError:
        return DataError(f"Column {quoted(self.name)} {complaint}")


def in_one_type(pieces: Sequence[pl.Series]) -> list[pl.Series]:
    """The cells of one column from several files, ready to be joined."""
    dtypes = {piece.dtype for piece in pieces if piece.null_count() < len(piece)} or {pieces[0].dtype}
    if len(dtypes) == 1:
        common = dtypes.pop()
    elif all(dtype.is_numeric() for dtype in dtypes):
        common = pl.Int128() if all(dtype.is_integer() for dtype in dtypes) else pl.Float64()
    elif odd := [piece for piece in pieces if piece.dtype.is_nested() or piece.dtype in (pl.Binary, pl.Object)]:
        return odd[:1]
    else:
        common = pl.String()
    return [in_type(piece, common) for piece in pieces]


def in_type(series: pl.Series, dtype: pl.DataType) -> pl.Series:
    return series if series.dtype == dtype else as_text(series) if dtype == pl.String else series.cast(dtype)


def as_text(series: pl.Series) -> pl.Series:
    """A whole number is spelt 7, even if it was held as 7.0."""
    text = series.cast(pl.String)
    return text.str.strip_suffix(".0") if series.dtype.is_float() else text
