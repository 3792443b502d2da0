"""Whether a column names its rows instead of describing them."""

import re
from dataclasses import replace

import polars as pl

from surefit.errors import DataError
from surefit.tables.cells import Cells
from surefit.tables.quantities import as_dates, as_numbers

_SAMPLE_ROWS = 2000
_NEARLY_ALL = 0.9
# In fewer rows, a category's levels may well all differ.
_FEWEST_TEXTS = 10
_ID_NAME = re.compile(
    r"|(.* )?(id|uuid|guid|identifier)|id .*|unnamed \d+|row ?(names?|number)|index level \d+"
    r"|(row|user|customer|client|patient|subject|order|item|product|passenger|record|case|emp|employee)id"
    r"|.*(编号|序号|学号|工号|单号|[^\x00-\x7f]id)"
)
# These also name measurements, such as a price index or nitric oxide.
_COUNTER_NAME = re.compile(r"(.* )?(no|nr|number|key|code)|index|idx|row|obs|sku")


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_id_name(name: str) -> bool:
    """Whether a name is blank or could be an identifier's."""
    return bool(_ID_NAME.fullmatch(_words(name)) or _COUNTER_NAME.fullmatch(_words(name)))


def is_identifier(cells: Cells, written_name: str) -> bool:
    series, dtype = cells.series, cells.series.dtype
    named = is_id_name(written_name)
    if not (dtype in (pl.String, pl.Categorical, pl.Enum) or (named and dtype.is_numeric())):
        return False
    series = (series.fill_nan(None) if dtype.is_float() else series).drop_nulls()
    sample = series.gather_every(len(series) // _SAMPLE_ROWS + 1)
    if len(sample) < (2 if named else _FEWEST_TEXTS) or not _nearly_distinct(sample):
        return False
    texts = sample.cast(pl.String).str.strip_chars()
    if texts.str.contains(r"^\d+(\.0)?$").all():
        padded = texts.str.contains(r"^0\d\d").any() and texts.str.len_bytes().n_unique() == 1
        certain = _ID_NAME.fullmatch(_words(written_name)) and (written_name or _is_row_names(cells))
        if not (certain or padded or (named and _counts_up(series))):
            return False
    elif dtype.is_numeric() or _holds_quantities(replace(cells, series=texts)):
        return False
    return len(sample) == len(series) or _nearly_distinct(series)


def _is_row_names(cells: Cells) -> bool:
    return cells.series.n_unique() == len(cells.series)


def _nearly_distinct(series: pl.Series) -> bool:
    return series.n_unique() > _NEARLY_ALL * len(series)


def _counts_up(series: pl.Series) -> bool:
    numbers = series.cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    return bool((numbers.sort().diff().drop_nulls() == 1).all())


def _holds_quantities(sample: Cells) -> bool:
    try:
        return (as_dates(sample) or as_numbers(sample)) is not None
    except DataError:
        # Faulty or ambiguous numbers must be reported, not dropped. Codes such as A17 among digits are not.
        digits = sample.texts.str.contains(r"^\d+$")
        return not (is_id_name(sample.name) and digits.any())
