"""Frames of pandas, polars and Arrow, and dicts of columns: in, and back out."""

import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import DataError
from surefit.notes import listed
from surefit.tables.forks import refuse_after_fork
from surefit.tables.meaning.cells import as_text
from surefit.tables.parts import TableParts
from surefit.tables.series import from_arrow, is_of, periods, series_of
from surefit.tables.sheet import LazyColumns, Sheet
from surefit.tables.table import Table
from surefit.tables.words import quoted, refusing

_LABEL = "the data"


def is_dask_frame(data: Any) -> bool:
    return is_of(data, "dask.dataframe", "DataFrame")


def readable_frame() -> AbstractContextManager[None]:
    errors = (pl.exceptions.PolarsError, OSError, TypeError, ValueError)
    return refusing("Cannot read the frame", "Check that its own library can compute it.", errors)


def read_frame(data: Any) -> Sheet:
    if is_of(data, "pandas", "DataFrame"):
        # Only the columns that are asked for are converted, and without pyarrow.
        # Making a Series of each would take a small fit a tenth of its time.
        held = getattr(data, "_get_column_array", None) or (lambda place: data.iloc[:, place].array)
        columns = LazyColumns(data.shape[1], lambda places: map(series_of, map(held, places)), held=held)
        return Sheet(_LABEL, list(map(str, data.columns.tolist())), columns, len(data))
    if isinstance(data, Mapping):
        return _read_dict(data)
    if isinstance(data, list | tuple) and all(isinstance(record, Mapping) for record in data):
        names = dict.fromkeys(name for record in data for name in record)
        return _read_dict({name: [record.get(name) for record in data] for name in names})
    if not isinstance(data, pl.DataFrame) and not hasattr(data, "__arrow_c_stream__"):
        raise DataError(
            f"Cannot read a table from a {type(data).__name__}. Pass a path, a list of paths, a pandas, "
            "polars, Arrow or Dask frame, a dict of columns, or a list of dicts."
        )
    with readable_frame():
        if is_of(data, "pyarrow", "Table", "RecordBatch"):
            return arrow_sheet(_LABEL, data.schema, len(data), lambda places: [data.column(at) for at in places])
        frame = data if isinstance(data, pl.DataFrame) else pl.DataFrame(data)
        return Sheet(_LABEL, frame.columns, frame.get_columns(), frame.height)


def arrow_sheet(label: str, schema: Any, height: int, read: Callable[[Sequence[int]], list[Any]]) -> Sheet:
    """An Arrow table, whose columns `read` gives, with the meaning that pandas recorded for its index and columns."""
    saved = schema.pandas_metadata or {}
    described = {column.get("field_name"): column for column in saved.get("columns", ())}

    def converted(place: int, array: Any) -> pl.Series:
        about = described.get((field := schema.field(place)).name, {})
        # Early versions of polars mark an Enum by this key alone.
        ordered = about.get("pandas_type") == "categorical" or b"_PL_ENUM_VALUES" in (field.metadata or {})
        series = from_arrow(array, ordered)
        if (period := re.fullmatch(r"period\[(.+)\]", str(about.get("numpy_type")))) and series.dtype.is_integer():
            return periods(series, period[1])
        # Parquet keeps the dictionary of a category only if its levels are text.
        return as_text(series).cast(pl.Categorical) if ordered and series.dtype != pl.Enum else series

    columns = LazyColumns(len(schema), lambda places: map(converted, places, read(places)), schema.types)
    index = tuple(name for name in saved.get("index_columns", ()) if isinstance(name, str))
    return Sheet(label, schema.names, columns, height, index=index)


def frame_of(data: Mapping[Any, Any]) -> pl.DataFrame:
    """A dict of columns as a frame."""
    refuse_after_fork()
    sheet = _read_dict(data)
    return pl.DataFrame(dict(zip(sheet.names, sheet.columns, strict=True)))


def _read_dict(data: Mapping[Any, Any]) -> Sheet:
    columns = [series_of(values) for values in {**data, **_aligned(data)}.values()]
    if len({len(column) for column in columns}) > 1:
        lengths = (f"{quoted(name)} has {len(column):,}" for name, column in zip(data, columns, strict=True))
        raise DataError(f"The columns must have the same number of rows, but {listed(lengths)}.")
    return Sheet(_LABEL, [str(name) for name in data], columns, len(columns[0]) if columns else 0)


def _aligned(data: Mapping[Any, Any]) -> dict[Any, Any]:
    """The pandas Series among the columns, with their rows matched by index as in `pd.DataFrame(data)`."""
    indexed = {name: values for name, values in data.items() if is_of(values, "pandas", "Series")}
    if len(indexed) < 2:
        return indexed
    complaint = f"The rows of {listed(map(quoted, indexed))} cannot be matched by their indexes"
    remedy = "Give them one index or, to match them by position, use .reset_index(drop=True) on each."
    with refusing(complaint, remedy, (TypeError, ValueError)):
        frame = sys.modules["pandas"].DataFrame(dict(enumerate(indexed.values())), copy=False)
    return {name: frame[place] for place, name in enumerate(indexed)}


def by_partition(data: Any, top: Table, convert: Callable[[Table], pl.DataFrame]) -> Any:
    """A lazy Dask frame with the partitions and index of `data`, whose first rows are `top`."""
    options, nothing = top.options, like_input([convert(top)], data._meta).iloc[:0].set_index(data._meta.index)

    def converted(frame: Any) -> Any:
        return like_input([convert(Table([read_frame(frame)], options))], frame) if len(frame) else nothing

    return data.map_partitions(converted, meta=nothing)


def like_input(parts: Iterable[pl.DataFrame], data: Any) -> Any:
    """A result as a frame of the caller's kind; polars for paths and dicts."""
    frame = pl.concat(parts)
    if is_of(data, "pandas", "DataFrame"):
        return to_pandas(frame, data.index if len(data) == frame.height else None)
    if type(data).__module__.startswith("pyarrow"):
        return frame.to_arrow()
    return frame


def to_pandas(frame: pl.DataFrame, index: Any = None) -> Any:
    """Convert it without pyarrow."""
    import pandas as pd

    return pd.DataFrame({column.name: _to_numpy(column) for column in frame.get_columns()}, index=index, copy=False)


def with_columns(data: Any, table: TableParts, added: pl.DataFrame) -> Any:
    """Return the rows with more columns, as `like_input` would. A new name that is taken gets a _ after it."""
    names = {name: name for name in added.columns}
    for name in names:
        while names[name] in table.top.names:
            names[name] += "_"
    if is_of(data, "pandas", "DataFrame"):
        return sys.modules["pandas"].concat([data, to_pandas(added.rename(names), data.index)], axis=1)
    parts = (pl.DataFrame([part.raw(name) for name in part.names]) for part in table.tables)
    own = data if isinstance(data, pl.DataFrame) else pl.concat(parts, how="diagonal_relaxed")
    return like_input([own.hstack(added.rename(names))], data)


def as_record(data: Any) -> Mapping[Any, Any] | None:
    """Return a dict as it is, or the only row of a pandas or polars frame whose names all differ."""
    if isinstance(data, list) and len(data) == 1:
        return data[0] if isinstance(data[0], dict) else None
    if isinstance(data, pl.DataFrame):
        return data.row(0, named=True) if data.height == 1 else None
    if not is_of(data, "pandas", "DataFrame") or len(data) != 1:
        return data if isinstance(data, dict) else None
    record = dict(zip(names := data.columns.tolist(), data.to_numpy(object)[0].tolist(), strict=True))
    return record if len(record) == len(names) else None


def like_record(row: Mapping[str, Any], data: Any) -> Any:
    """Return one row of results as `like_input` would."""
    if not is_of(data, "pandas", "DataFrame"):
        return pl.DataFrame({name: [value] for name, value in row.items()})
    columns = {name: np.array([value], object if isinstance(value, str) else None) for name, value in row.items()}
    return sys.modules["pandas"].DataFrame(columns, index=data.index, copy=False)


def _to_numpy(column: pl.Series) -> Any:
    if column.dtype.is_integer() and column.has_nulls():
        # As floats, long identifiers would lose digits.
        return sys.modules["pandas"].array(column.to_list())
    return column.to_numpy(writable=True)
