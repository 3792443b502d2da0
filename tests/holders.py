"""Columns of every kind, and the ways in which programs hold them."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

TOKYO = ZoneInfo("Asia/Tokyo")
SIZES = ["small", "medium", "large"]


@dataclass(frozen=True)
class Kind:
    """Values to draw from, the type and levels that they should get, and their dtypes in pandas and in Arrow."""

    values: list
    kind: str
    numpy: object
    nullable: object
    arrow: pa.DataType
    levels: tuple = ()


def text(values, kind="category", levels=()):
    return Kind(values, kind, "str", "string[python]", pa.string(), levels)


MOMENTS = [datetime(2024, 1, 1) + timedelta(hours=77 * step, microseconds=step) for step in range(9)]
COLUMNS = {
    "float": Kind([0.5, -1.25, 3.0, 8.125], "number", "float64", "Float64", pa.float64()),
    "integer": Kind([-3, 0, 7, 2**40], "number", "float64", "Int64", pa.int64()),
    "decimal": Kind([*map(Decimal, ["1.200", "850", "2.345"])], "number", object, object, pa.decimal128(9, 3)),
    "duration": Kind([timedelta(hours=n) for n in (-6, 1, 36, 900)], "number", "m8[ns]", "m8[s]", pa.duration("ms")),
    "date": Kind([date(1969, 12, 31), date(2024, 2, 29), date(2025, 1, 2)], "date", "M8[s]", object, pa.date32()),
    "moment": Kind(MOMENTS, "date", "M8[ns]", "M8[us]", pa.timestamp("ns")),
    "zoned": Kind(
        [moment.replace(tzinfo=TOKYO) for moment in MOMENTS],
        "date",
        pd.DatetimeTZDtype("ns", TOKYO),
        pd.DatetimeTZDtype("us", "UTC"),
        pa.timestamp("us", "Asia/Tokyo"),
    ),
    "period": Kind([date(2024, month, 1) for month in (1, 2, 7)], "date", "period[M]", "period[D]", pa.date32()),
    "sale_date": Kind([20231231, 20240101, 20240229], "date", "float64", "Int32", pa.int64()),
    "time": Kind([time(9), time(17, 30)], "number", object, object, pa.time64("us")),
    "boolean": Kind([True, False], "category", object, "boolean", pa.bool_(), ("False", "True")),
    "words": text(["web", "web", "web", "Web", " shop", "n/a", "", "Zürich"], levels=("Zürich", "n/a", "shop", "web")),
    "codes": text(
        ["A1", "Store 12", "18-25", "2024-Q1", "7", "NA"], levels=("18-25", "2024-Q1", "7", "A1", "NA", "Store 12")
    ),
    "number text": text(["1.5", "-2e1", "3", "NA"], "number"),
    "padded text": text(["01", "02", "10"], "number"),
    "date text": text(["2024-01-31", "2024-03-01 12:00:00", "2023-07-04"], "date"),
    "ordered": Kind(
        SIZES,
        "category",
        pd.CategoricalDtype(["tiny", *SIZES]),
        pd.CategoricalDtype(SIZES, ordered=True),
        pa.dictionary(pa.int8(), pa.string(), ordered=True),
        tuple(SIZES),
    ),
    "numbered": Kind(
        [2, 10, 30], "category", "category", "category", pa.dictionary(pa.int8(), pa.int64()), ("2", "10", "30")
    ),
}


def draw(name, rows, seed):
    """A column's values, of which about a tenth are None, and a target that depends on them."""
    rng, values = np.random.default_rng(seed), COLUMNS[name].values
    places = rng.permutation(np.arange(rows) % len(values))
    drawn = [None if gap else values[place] for place, gap in zip(places, rng.random(rows) < 0.1, strict=True)]
    return drawn, places + rng.normal(size=rows)


def in_arrow(name, values):
    kind = COLUMNS[name]
    if not pa.types.is_dictionary(kind.arrow):
        return pa.chunked_array([values[:5], values[5:]], kind.arrow)
    places = pa.array([None if value is None else kind.values.index(value) for value in values], pa.int8())
    return pa.chunked_array([pa.DictionaryArray.from_arrays(places, kind.values, ordered=kind.arrow.ordered)])


def in_polars(name, values):
    if name == "numbered":
        return pl.Series(values).cast(pl.String).cast(pl.Categorical)
    return pl.Series(values, dtype=pl.Enum(SIZES) if name == "ordered" else None)


def in_pandas(name, values, dtype):
    if name == "period":
        return pd.Series(pd.PeriodIndex(values, dtype=dtype))
    return pd.Series(values, dtype=dtype)


def as_objects(name, values):
    """With each of pandas' marks for a missing value. Only a dtype can make a column categorical."""
    if name in ("ordered", "numbered"):
        return in_pandas(name, values, COLUMNS[name].numpy)
    if name == "period":
        values = [value and pd.Period(value, "M") for value in values]
    gaps = [None, np.nan, pd.NA, pd.NaT]
    return pd.Series([gaps[row % 4] if value is None else value for row, value in enumerate(values)], dtype=object)


def nullable(name, values):
    return pd.DataFrame({name: in_pandas(name, values, COLUMNS[name].nullable)})


PANDAS = {
    "numpy": lambda name, values: pd.DataFrame({name: in_pandas(name, values, COLUMNS[name].numpy)}),
    "nullable": nullable,
    "arrow-backed": lambda name, values: pd.DataFrame({name: pd.arrays.ArrowExtensionArray(in_arrow(name, values))}),
    "objects": lambda name, values: pd.DataFrame({name: as_objects(name, values)}),
}
HOLDERS = PANDAS | {
    "polars": lambda name, values: pl.DataFrame({name: in_polars(name, values)}),
    "arrow": lambda name, values: pa.table({name: in_arrow(name, values)}),
    "arrow from pandas": lambda name, values: pa.Table.from_pandas(nullable(name, values)),
    "dict of Series": lambda name, values: dict(nullable(name, values)),
    "dict of arrays": lambda name, values: {name: as_objects(name, values).values},
}
