"""Whether a column names its rows instead of describing them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.tables.meaning.cells import Cells, as_text
from surefit.tables.meaning.missing import extent
from surefit.tables.meaning.rules import read_values
from surefit.tables.meaning.spellings import EMAIL_OR_UUID
from surefit.tables.words import MARKERS, PADDING

ROW_NAMES = "row"  # for a first column that has no name
SAMPLE_ROWS = 2000
_HASHES = 16_384
_NEARLY_ALL = 0.9
# In fewer rows, a category's levels may well all differ.
_FEWEST_TEXTS = 10
_OWNERS = "row|user|customer|client|patient|subject|student|member|order|item|product|passenger|record|case"
_OWNERS += "|emp|employee|account|invoice|serial|ticket|transaction|listing|s|sl|sr"
_ID_NAME = re.compile(
    rf"(.* )?(id|uuid|guid|identifier)|id .*|sku|({_OWNERS}) (no|nr|number|key|code)|({_OWNERS})id"
    r"|.*(编号|序号|学号|工号|单号|[^\x00-\x7f]id)"
)
# What R, pandas and Arrow call row names. They can hold anything, such as dates.
_INDEX_NAME = re.compile(r"unnamed \d+|row ?names?|index level \d+")
# These also name measurements, such as a price index or nitric oxide, so the values must count up.
_COUNTER_NAME = re.compile(r"no|nr|index|idx|row|obs")


def _name_kind(name: str) -> re.Pattern[str] | None:
    if name.strip() in ("", "#", "№"):
        return _ID_NAME if name.strip() else _INDEX_NAME
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    return next((kind for kind in (_ID_NAME, _INDEX_NAME, _COUNTER_NAME) if kind.fullmatch(words)), None)


def is_row_names(name: str) -> bool:
    """Whether a column is named as those that R, pandas and Arrow add to a table when they save it."""
    return name == ROW_NAMES or _name_kind(name) is _INDEX_NAME


def is_id_name(name: str) -> bool:
    """Whether a name is blank or could be an identifier's."""
    return _name_kind(name) is not None


@dataclass(frozen=True)
class Census:
    """Of a column's cells that are not empty. Those of parts add up."""

    rows: int
    hashes: np.ndarray  # the smallest distinct ones, in order
    low: float  # of the cells as numbers
    high: float

    @staticmethod
    def of(series: pl.Series) -> "Census":
        series = _present(series)
        texts = series if series.dtype.is_integer() else as_text(series).str.strip_chars(PADDING)
        # A number counts as one value, whether a file holds it as a number or as text.
        numbers, whole = texts.cast(pl.Float64, strict=False).to_numpy(), texts.cast(pl.Int64, strict=False)
        hashes = whole.hash().zip_with(whole.is_not_null(), texts.hash()).unique().bottom_k(_HASHES).sort()
        return Census(len(series), hashes.to_numpy(), *extent(numbers))

    def __add__(self, other: "Census") -> "Census":
        hashes = np.union1d(self.hashes, other.hashes)[:_HASHES]
        return Census(self.rows + other.rows, hashes, min(self.low, other.low), max(self.high, other.high))

    @property
    def distinct(self) -> float:
        """Exact for few values, and else within about 1%: hashes are even, so their spacing tells their number."""
        return len(self.hashes) if len(self.hashes) < _HASHES else (_HASHES - 1) * 2.0**64 / float(self.hashes[-1])

    @property
    def counts_up(self) -> bool:
        return self.high - self.low + 1 == self.rows and (self.distinct == self.rows or self.rows >= _HASHES)


def _present(series: pl.Series) -> pl.Series:
    series = series.fill_nan(None) if series.dtype.is_float() else series
    return series.drop_nulls() if series.has_nulls() else series


def _are_addresses(texts: pl.Series) -> bool:
    """Whether nearly all are e-mail addresses or UUIDs, which name someone even if they recur."""
    found = int(texts.str.contains(EMAIL_OR_UUID).sum())
    return found > 0 and found > _NEARLY_ALL * int((~texts.str.to_lowercase().is_in(list(MARKERS))).sum())


def is_identifier(cells: Cells, written_name: str, of_whole: Callable[[], Census] | None = None) -> bool:
    dtype, kind = cells.series.dtype, _name_kind(written_name)
    if not (dtype in (pl.String, pl.Categorical, pl.Enum) or (kind and dtype.is_numeric())):
        return False
    series = _present(cells.series)
    sample = series if len(series) < SAMPLE_ROWS else series.gather_every(len(series) // SAMPLE_ROWS + 1)
    if not dtype.is_numeric() and _are_addresses(sample.cast(pl.String)):
        return True
    if not kind and sample.n_unique() <= _NEARLY_ALL * _FEWEST_TEXTS:
        return False
    sample = sample.cast(pl.String).str.strip_chars(PADDING)
    sample = sample.filter(~sample.str.to_lowercase().is_in(list(MARKERS)))
    counts = len(sample) > 0 and sample.str.contains(r"^\d+(\.0)?$").all()
    if counts and kind is _INDEX_NAME:
        return True  # Frames that were joined or resampled repeat their index.
    if len(sample) < (2 if kind else _FEWEST_TEXTS) or sample.n_unique() <= _NEARLY_ALL * len(sample):
        return False
    census = cache(of_whole or (lambda: Census.of(series)))
    if counts:
        padded = sample.str.contains(r"^0\d\d").any() and sample.str.len_bytes().n_unique() == 1
        plausible = padded or kind is _ID_NAME or (kind is not None and census().counts_up)
    elif kind is _ID_NAME:
        plausible = not sample.str.contains(r"^-?\d*[.,](\d\d?|\d{4,})$").any()
    else:
        plausible = not _holds_quantities(replace(cells, series=sample))
    return plausible and (census().rows < SAMPLE_ROWS or census().distinct > _NEARLY_ALL * census().rows)


def _holds_quantities(sample: Cells) -> bool:
    try:
        return read_values(sample).type.kind != "category"
    except DataError:
        # Faulty or ambiguous values must be reported when the column is read, not left out.
        return True
