"""Whether a column names its rows instead of describing them."""

import re
from dataclasses import replace

import polars as pl

from surefit.errors import DataError
from surefit.tables.cells import Cells
from surefit.tables.quantities import as_dates, as_numbers
from surefit.tables.words import MARKERS, PADDING

_SAMPLE_ROWS = 2000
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
        return _INDEX_NAME
    words = " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()
    return next((kind for kind in (_ID_NAME, _INDEX_NAME, _COUNTER_NAME) if kind.fullmatch(words)), None)


def is_id_name(name: str) -> bool:
    """Whether a name is blank or could be an identifier's."""
    return _name_kind(name) is not None


def is_identifier(cells: Cells, written_name: str) -> bool:
    dtype, kind = cells.series.dtype, _name_kind(written_name)
    if not (dtype in (pl.String, pl.Categorical, pl.Enum) or (kind and dtype.is_numeric())):
        return False
    series = (cells.series.fill_nan(None) if dtype.is_float() else cells.series).drop_nulls()
    sample = series.gather_every(len(series) // _SAMPLE_ROWS + 1).cast(pl.String).str.strip_chars(PADDING)
    sample = sample.filter(~sample.str.to_lowercase().is_in(list(MARKERS)))
    if len(sample) < (2 if kind else _FEWEST_TEXTS) or not _nearly_distinct(sample):
        return False
    if sample.str.contains(r"^\d+(\.0)?$").all():
        padded = sample.str.contains(r"^0\d\d").any() and sample.str.len_bytes().n_unique() == 1
        plausible = padded or kind in (_ID_NAME, _INDEX_NAME) or (kind is not None and _counts_up(series))
    elif kind is _ID_NAME:
        plausible = not sample.str.contains(r"^-?\d*[.,](\d\d?|\d{4,})$").any()
    else:
        plausible = not _holds_quantities(replace(cells, series=sample))
    return plausible and (len(series) < _SAMPLE_ROWS or _nearly_distinct(series))


def _nearly_distinct(series: pl.Series) -> bool:
    return series.n_unique() > _NEARLY_ALL * len(series)


def _counts_up(series: pl.Series) -> bool:
    numbers = series.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    return bool((numbers.sort().diff().drop_nulls() == 1).all())


def _holds_quantities(sample: Cells) -> bool:
    try:
        return (as_dates(sample) or as_numbers(sample)) is not None
    except DataError:
        # Faulty or ambiguous values must be reported when the column is read, not left out.
        return True
