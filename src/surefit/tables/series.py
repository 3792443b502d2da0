"""One column of pandas, Arrow, NumPy or Python objects as a polars series of the same values.

Nothing here decides what the values mean. The rules for that are in `meaning`, which sees only polars' types.
"""

import json
import sys
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import count, repeat
from operator import attrgetter
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.tables.columns import MISSING, spelt
from surefit.tables.forks import refuse_after_fork

_REASON = "why it is unreadable"
_NOT_SINGLE = "holds lists, records or other objects, not single values. Flatten it"
_OF_NUMPY: dict[str, type[pl.DataType]] = {"i": pl.Int64, "u": pl.UInt64, "f": pl.Float64}

# A column's distinct values, and what finds each row's place among them, or MISSING. Often the first are enough.
Factorised = tuple[list[str] | pl.Series, Callable[[], np.ndarray]]


def is_of(value: Any, library: str, *classes: str) -> bool:
    """Whether the value is of one of these classes of a library, which is not imported to find out."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, attrgetter(*classes)(module))


def series_of(values: Any) -> pl.Series:
    """The column as a series. A single value is a column of one row."""
    if isinstance(values, pl.Series):
        return values
    if isinstance(values, np.ndarray):
        return _from_numpy(np.atleast_1d(values))
    if is_of(values, "pandas", "Series", "Index", "api.extensions.ExtensionArray"):
        return _from_pandas(getattr(values, "array", values))
    if is_of(values, "pyarrow", "Array", "ChunkedArray"):
        return from_arrow(values)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return pl.Series(values)
    if hasattr(values, "__array__"):
        return _from_numpy(np.atleast_1d(values))
    single = isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__")
    return from_objects([values] if single else list(values))


def pandas_type(array: Any) -> type[pl.DataType] | None:
    """Return the type that a pandas array of plain numbers, text or categories would have as a series."""
    pandas = sys.modules["pandas"]
    if isinstance(array, np.ndarray):
        is_text = array.dtype.kind == "O" and pandas.api.types.infer_dtype(array) == "string"
        return pl.String if is_text else _OF_NUMPY.get(array.dtype.kind)
    if isinstance(array, pandas.Categorical):
        return pl.Enum if _has_order(_labels(array.categories.tolist()), array.ordered) else pl.Categorical
    return pl.String if isinstance(array.dtype, pandas.StringDtype) else None


def factorise_pandas(array: Any) -> Factorised:
    """Return the distinct labels of a pandas array of text or categories."""
    if hasattr(array, "categories"):
        return _labels(array.categories.tolist()), lambda: array.codes
    if getattr(array.dtype, "storage", None) != "pyarrow":
        return factorise(np.asarray(array).tolist())
    places, distinct = array.factorize()
    return distinct.tolist(), lambda: places


def factorise(texts: list[Any], order: Iterable[str] | None = None) -> Factorised:
    """Return the distinct texts, in this order or else as they come. Whatever is not text is missing."""
    labels = [text for text in dict.fromkeys(texts if order is None else order) if isinstance(text, str)]

    def codes() -> np.ndarray:
        return np.fromiter(map(dict(zip(labels, count())).get, texts, repeat(MISSING)), np.int32, len(texts))

    return list(map(_sound, labels)), codes


def _sound(text: str) -> str:
    """Return plain text that UTF-8 can hold, as half of a surrogate pair is not."""
    return str(text).encode(errors="replace").decode()


def _from_numpy(values: np.ndarray) -> pl.Series:
    kind = values.dtype.kind
    if kind in "Mm":
        # Through whole numbers, since polars takes five times as long over a few of NumPy's dates.
        ticks, absent = pl.Series(values.astype(f"{kind}8[us]").view(np.int64)), np.isnat(values)
        ticks = ticks.set(pl.Series(absent), None) if absent.any() else ticks
        return ticks.cast(pl.Datetime("us") if kind == "M" else pl.Duration("us"))
    if kind in "biuf" and values.ndim == 1:
        usual = values.dtype.isnative and (kind != "f" or values.itemsize in (4, 8))
        return pl.Series(values if usual else values.astype(np.float64))
    return from_objects(values.tolist())


def _from_pandas(array: Any) -> pl.Series:
    pandas, dtype = sys.modules["pandas"], array.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        refuse_after_fork()
        labels, places = _labels(dtype.categories.tolist()), pl.Series(array.codes)
        return pl.Series(labels, dtype=_in_order(labels, dtype.ordered)).gather(places.set(places < 0, None))
    if getattr(dtype, "storage", None) == "pyarrow":
        return from_arrow(array.__arrow_array__())
    if isinstance(dtype, pandas.PeriodDtype):
        return _from_numpy(np.asarray(array.to_timestamp()))
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _from_numpy(np.asarray(array.tz_convert(None)))
    if dtype.kind in "biuf" and dtype.na_value is pandas.NA:
        values = _from_numpy(array.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        return values.set(pl.Series(array.isna()), None)
    return _from_numpy(np.asarray(array))


def from_arrow(array: Any, ordered: bool = False) -> pl.Series:
    """Convert an Arrow array. With `ordered`, a dictionary's order is kept even if it does not claim to have one."""
    pyarrow = sys.modules["pyarrow"]
    if isinstance(array.type, pyarrow.BaseExtensionType) and array.type.extension_name == "pandas.period":
        return periods(pl.Series(array.cast(pyarrow.int64())), array.type.freq)
    if not isinstance(array.type, pyarrow.DictionaryType):
        return _plain_arrow(array)
    # polars would drop a dictionary's order, and take one of numbers for plain numbers.
    of_pandas = getattr(array.type.value_type, "extension_name", "").startswith("pandas.")
    orders, texts, known = set[tuple[str, ...]](), [], None
    for chunk in getattr(array, "chunks", [array]):
        if known is None or not known.equals(chunk.dictionary):
            known = chunk.dictionary
            labels = _labels(known.to_pandas() if of_pandas else known.to_pylist())
            words = pyarrow.array(labels, pyarrow.string(), mask=known.is_null().to_numpy(zero_copy_only=False))
            orders |= {tuple(labels)} - {()}
        texts.append(words.take(chunk.indices))
    # Row groups with their own categories have no order in common, just as files would have none.
    has_order = len(orders) == 1 and (ordered or array.type.ordered)
    dtype = _in_order(list(orders.pop()), array.type.ordered) if has_order else pl.Categorical()
    return pl.Series(pyarrow.chunked_array(texts, pyarrow.string())).cast(dtype)


def _plain_arrow(array: Any) -> pl.Series:
    """polars knows neither a time zone such as +05:30, nor a decimal of 256 bits, nor half precision."""
    pyarrow, kind = sys.modules["pyarrow"], array.type
    types = pyarrow.types
    if types.is_timestamp(kind):
        return pl.Series(array.cast(pyarrow.timestamp(kind.unit)) if kind.tz else array)
    if types.is_decimal(kind):
        return from_objects(array.to_pylist()) if kind.bit_width != 128 else pl.Series(array)
    if types.is_float16(kind):
        return _from_numpy(np.asarray(array))
    if getattr(kind, "storage_type", kind) == pyarrow.binary(16):
        return _uuids(pl.Series(array.cast(pyarrow.binary(16))))
    known = types.is_primitive(kind) and not types.is_interval(kind)
    if known or str(kind) in ("string", "large_string", "string_view", "null"):
        return pl.Series(array)
    return unreadable(_NOT_SINGLE, len(array))


def _uuids(stored: pl.Series) -> pl.Series:
    return stored.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def periods(counts: pl.Series, frequency: str) -> pl.Series:
    """pandas stores a period as a count, which only it can turn into a date."""
    try:
        import pandas as pd
    except ImportError:
        return unreadable("holds pandas periods. Install pandas to read them", len(counts))
    return series_of(pd.PeriodIndex.from_ordinals(counts.fill_null(pd.NaT.value).to_numpy(), freq=frequency))


def unreadable(reason: str, height: int) -> pl.Series:
    """A column that cannot be read. It holds the reason, which becomes an error only if the column is used."""
    return pl.DataFrame({_REASON: pl.repeat(reason, height, eager=True)}).to_struct()


def held_values(series: pl.Series) -> pl.Series:
    """The series in a type that the rules for its meaning know. If it has no such values, an error gives the reason."""
    dtype: Any = series.dtype
    if hasattr(dtype, "ext_name"):
        stored, of_periods = series.ext.storage(), dtype.ext_name() == "pandas.period"
        stored = _uuids(stored) if dtype.ext_name() == "arrow.uuid" else stored
        return held_values(periods(stored, json.loads(dtype.ext_metadata())["freq"]) if of_periods else stored)
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        raise DataError(series[0][_REASON] if dtype == pl.Struct({_REASON: pl.String}) else _NOT_SINGLE)
    if dtype == pl.Decimal:
        # As floats, long identifiers would lose digits.
        return series.cast(pl.String).cast(pl.Float64 if dtype.scale else pl.Int128)
    return series.cast(pl.String) if dtype == pl.Null else series


def _labels(levels: Iterable[Any]) -> list[str]:
    return [level if type(level) is str else as_written(level) for level in levels]


def _has_order(labels: list[str], meant: bool) -> bool:
    """pandas lists words by the alphabet by default, so that order is no one's unless it is `meant`."""
    return meant or labels != sorted(labels) or not all(label[:1].isalpha() for label in labels[:1])


def _in_order(labels: list[str], meant: bool) -> pl.DataType:
    return pl.Enum(list(dict.fromkeys(labels))) if _has_order(labels, meant) else pl.Categorical()


def from_objects(values: list[Any]) -> pl.Series:
    """Python values of one type keep it. A mixture becomes text, to be read as a file's is."""
    kinds = set(map(type, values)) - {type(None)}
    if any(issubclass(kind, list | tuple | set | dict | bytes | np.ndarray) for kind in kinds):
        return pl.Series([None if value is None else b"" for value in values], dtype=pl.Binary)
    if not (kinds <= {str} or kinds <= {int, float}):
        values = list(map(_plain, values))
        kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        try:
            return pl.Series(values, dtype=pl.String)
        except UnicodeError:
            return pl.Series([value and _sound(value) for value in values])
    if kinds <= {int, float} or kinds in ({bool}, {time}):
        try:
            return pl.Series(values, dtype=pl.Float64 if float in kinds else None)
        except (OverflowError, TypeError):
            pass
    if all(issubclass(kind, date) for kind in kinds):
        return pl.Series(np.array(values, "M8[D]" if kinds == {date} else "M8[us]"))
    if all(issubclass(kind, timedelta) for kind in kinds):
        return _from_numpy(np.array(values, "m8[us]"))
    return pl.Series([None if value is None else as_written(value) for value in values], dtype=pl.String)


def _plain(value: Any) -> Any:
    """The value in one of Python's own types, a moment in UTC, and None for every form of a missing value."""
    if value is None or type(value) in (str, int, bool):
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        return value.astype(f"{value.dtype.kind}8[us]").item()
    if isinstance(value, Decimal) and value.is_finite() and value == value.to_integral_value():
        return int(value)  # As a float, a long identifier would lose digits.
    if isinstance(value, float | np.floating | Decimal):
        return None if value != value else float(value)
    if isinstance(value, np.generic):
        return value.item()
    if (pandas := sys.modules.get("pandas")) and (value is pandas.NA or value is pandas.NaT):
        return None
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    return value.start_time if is_of(value, "pandas", "Period") else value


def as_written(value: Any) -> str:
    return spelt(float(value)) if isinstance(value, float) else str(value)
