"""Whether a column names its rows instead of describing them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.tables.meaning.cells import TEXT, Cells, as_text
from surefit.tables.meaning.missing import extent
from surefit.tables.meaning.rules import read_values
from surefit.tables.meaning.strays import holds_words
from surefit.tables.words import MARKERS, PADDING, is_address

ROW_NAMES = "row"  # for a first column that has no name
SAMPLE_ROWS = 2000  # enough to show that a column repeats too often, without a look at all of it
_GLANCE = 200  # different texts, which show whether most are numbers or dates
_HASHES = 16_384  # The count's relative error is one over the root of this.
_NEARLY_ALL = 0.9  # of an identifier's values differ, which allows for some duplicated rows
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
_WORD, _HUMP = re.compile(r"[^\W_]+"), re.compile(r"(?<=[a-z])(?=[A-Z])")
_WHOLE, _PADDED, _FRACTION = map(re.compile, (r"\d+(\.0)?", r"0\d\d", r"-?\d*[.,](\d\d?|\d{4,})"))


def _name_kind(name: str) -> re.Pattern[str] | None:
    if name.strip() in ("", "#", "№"):
        return _ID_NAME if name.strip() else _INDEX_NAME
    words = name if name.isalnum() and name.islower() else " ".join(_WORD.findall(_HUMP.sub(" ", name))).lower()
    for kind in (_ID_NAME, _INDEX_NAME, _COUNTER_NAME):
        if kind.fullmatch(words):
            return kind
    return None


def is_row_names(name: str) -> bool:
    """Whether a column is named as those that R, pandas and Arrow add to a table when they save it."""
    return name == ROW_NAMES or _name_kind(name) is _INDEX_NAME


def is_id_name(name: str) -> bool:
    """Whether a name is blank or could be an identifier's."""
    return _name_kind(name) is not None


@dataclass(frozen=True)
class Census:
    """How many of a column's cells are filled, and about how many differ. The counts of parts add up."""

    rows: int
    hashes: np.ndarray  # the smallest ones, in order and with their repeats
    low: float  # of the cells as numbers
    high: float

    @staticmethod
    def of(series: pl.Series) -> "Census":
        series = (series.fill_nan(None) if series.dtype.is_float() else series).drop_nulls()
        texts = series if series.dtype.is_integer() else as_text(series).str.strip_chars(PADDING)
        # A number counts as one value, whether a file holds it as a number or as text.
        numbers, whole = texts.cast(pl.Float64, strict=False).to_numpy(), texts.cast(pl.Int64, strict=False)
        hashes = whole.hash().zip_with(whole.is_not_null(), texts.hash()).bottom_k(_HASHES).sort()
        return Census(len(series), hashes.to_numpy(), *extent(numbers))

    def __add__(self, other: "Census") -> "Census":
        hashes = np.sort(np.concatenate([self.hashes, other.hashes]))[:_HASHES]
        return Census(self.rows + other.rows, hashes, min(self.low, other.low), max(self.high, other.high))

    @property
    def distinct(self) -> float:
        """The number of different values, which is exact for few rows.

        Hashes are spread evenly, so the spacing of the smallest tells their number: within about 1% if most differ.
        """
        found = len(np.unique(self.hashes))
        return found if self.rows <= _HASHES else (found - 1) * 2.0**64 / float(max(self.hashes[-1], 1))

    @property
    def counts_up(self) -> bool:
        return self.high - self.low + 1 == self.rows and (self.distinct == self.rows or self.rows >= _HASHES)


def is_identifier(cells: Cells, written_name: str, of_whole: Callable[[], Census] | None = None) -> bool:
    """Say whether the column names its rows. If the cells are only some of it, `of_whole` tells of them all."""
    kind = _name_kind(written_name)
    try:
        if not (cells.dtype in TEXT or (kind and cells.dtype.is_numeric())):
            return False
    except DataError:  # Only a column that is used may stop a fit.
        return False
    sample = cells.sample(SAMPLE_ROWS)
    if not kind and len(sample.labels) < _FEWEST_TEXTS and not any(map(is_address, sample.labels)):
        return False
    rows = Counter[str]()
    for place in np.flatnonzero(sample.counts).tolist():
        if (text := sample.labels[place].strip(PADDING)).lower() not in MARKERS:
            rows[text] += int(sample.counts[place])
    if sum(rows[text] for text in filter(is_address, rows)) > _NEARLY_ALL * rows.total():
        return True  # They name someone even if they recur.
    whole_numbers = bool(rows) and all(map(_WHOLE.fullmatch, rows))
    if whole_numbers and kind is _INDEX_NAME:
        return True  # Frames that were joined or resampled repeat their index.
    if rows.total() < (2 if kind else _FEWEST_TEXTS) or len(rows) <= _NEARLY_ALL * rows.total():
        return False
    census = cache(of_whole or (lambda: Census.of(cells.series)))
    if whole_numbers:
        padded = any(map(_PADDED.match, rows)) and len(set(map(len, rows))) == 1
        plausible = padded or kind is _ID_NAME or (kind is not None and census().counts_up)
    elif kind is _ID_NAME:
        plausible = not any(map(_FRACTION.fullmatch, rows))
    else:
        plausible = not _holds_quantities(replace(cells, held=pl.Series(list(rows))).sample(_GLANCE))
    if not plausible or (sample is cells and not of_whole):
        return plausible
    return census().rows < SAMPLE_ROWS or census().distinct > _NEARLY_ALL * census().rows


def _holds_quantities(sample: Cells) -> bool:
    try:
        return not holds_words(sample) and read_values(sample).type.kind != "category"
    except DataError:
        # Faulty or ambiguous values must be reported when the column is read, not left out.
        return True
