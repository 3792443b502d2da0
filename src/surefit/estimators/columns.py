"""An array or a frame as typed columns, matched by position as everywhere in scikit-learn.

A frame's columns are typed by the rules in `tables.meaning`, as they are for `surefit.fit` and a model's `predict`.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import issparse

from surefit.arrays import Array
from surefit.errors import DataError, OptionError
from surefit.tables import Column, ColumnType, are_numbers_or_flags, frame_column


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
    if not X.shape[0]:
        raise DataError("X has no rows. Pass at least one.")
    held = (values for _, values in X.items()) if hasattr(X, "iloc") else getattr(X, "get_columns", lambda: X.columns)()
    columns = {name: values for name, values in zip(names, held, strict=True) if name in wanted}
    try:
        typed = {name: frame_column(name, values, wanted[name]) for name, values in columns.items()}
    except DataError as error:
        if not error.options:
            raise
        remedy = "An estimator has no such options, so convert the column, drop it or make it categorical in X."
        raise DataError(f"{error.message} {remedy}") from None
    levels = {name: set(column.type.levels) for name, column in typed.items() if column.type.kind == "category"}
    flags = types is None and levels and all(own <= {"False", "True"} for own in levels.values())
    if flags and all(map(are_numbers_or_flags, columns.values())):
        # Such a frame is a matrix, like those of `pd.get_dummies`, so its booleans are 0 and 1 as an array's are.
        typed |= {name: frame_column(name, columns[name], ColumnType(name, "number")) for name in levels}
    return typed


def refuse_not_finite(values: Array) -> None:
    if not np.isfinite(values).all():
        found = "NaN" if np.isnan(values).any() else "infinity"
        raise DataError(f"X contains {found}. Correct it; missing values are filled only in a data frame.")
