"""An array or a frame as typed columns, matched by position as everywhere in scikit-learn.

Arrays and pandas frames are read without polars, whose threads do not survive a fork. Their types are
taken as they are, with none of the guessing that a file needs.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit.core.arrays import Array
from surefit.errors import DataError, OptionError
from surefit.tables import MISSING, UNSEEN, Column, ColumnType, read_parts


def typed_columns(X: Any, names: Sequence[str], types: Sequence[ColumnType] | None = None) -> dict[str, Column]:
    """`types` are those of a fitted model, which may not use every column."""
    if issparse(X):
        raise OptionError(
            "A sparse matrix cannot give powers (degree), products or levels. Pass X.toarray(), or a frame."
        )
    wanted = dict.fromkeys(names) if types is None else {type.name: type for type in types}
    if isinstance(X, np.ndarray):
        refuse_not_finite(X)
        found = ((name, values) for name, values in zip(names, X.T, strict=True) if name in wanted)
        return {name: Column(ColumnType(name, "number"), np.ascontiguousarray(v, np.float64)) for name, v in found}
    if hasattr(X, "iloc"):
        found = ((name, values) for name, (_, values) in zip(names, X.items(), strict=True) if name in wanted)
        return {name: _from_pandas(name, values, wanted[name]) for name, values in found}
    table = read_parts(dict(zip(names, X.get_columns() if hasattr(X, "get_columns") else X.columns, strict=True))).top
    return {name: table.column_as(type) if type else table.column(name) for name, type in wanted.items()}


def refuse_not_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        found = "NaN" if np.isnan(values).any() else "infinity"
        raise DataError(f"X contains {found}. Correct it; missing values are filled only in a data frame.")


def _from_pandas(name: str, series: Any, known: ColumnType | None) -> Column:
    series = series.infer_objects()
    kind = series.dtype.kind
    type = known or ColumnType(name, "date" if kind == "M" else "number" if kind in "fiub" else "category")
    if type.kind == "category":
        return _category(series, type, known is not None)
    if kind == "M":
        moments = (series if series.dt.tz is None else series.dt.tz_convert(None)).to_numpy()
        return Column(type, (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    try:
        values = series.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        raise DataError(f"{name} was a {type.kind} in training, and is not now. Convert it.") from None
    if (infinite := np.isinf(values)).any():
        raise DataError(f"{name} reaches infinity in row {int(infinite.argmax()) + 1:,}. Correct the value.")
    return Column(type, values)


def _category(series: Any, type: ColumnType, known: bool) -> Column:
    ordered = series.dtype.name == "category"
    codes, found = (series.array.codes, series.dtype.categories) if ordered else series.factorize()
    texts = [f"{level:.0f}" if isinstance(level, float) and level % 1 == 0 else str(level) for level in found]
    if not known:
        type = ColumnType(type.name, "category", tuple(dict.fromkeys(texts if ordered else sorted(texts))))
    places = {level: place for place, level in enumerate(type.levels)}
    # pandas codes a missing value as −1, which takes the last entry.
    return Column(type, np.array([*(places.get(text, UNSEEN) for text in texts), MISSING], np.int32).take(codes))
