"""Frames of pandas, polars and Arrow, and dicts of columns: in, and back out."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from surefit.errors import DataError, SurefitError
from surefit.notes import listed
from surefit.tables.meaning.numbers import spelt
from surefit.tables.sheet import LazyColumns, Sheet, from_polars
from surefit.tables.table import Table
from surefit.tables.words import first_line, quoted

_LABEL = "the data"


def _is_pandas(data: Any) -> bool:
    return "pandas" in sys.modules and isinstance(data, sys.modules["pandas"].DataFrame)


def is_dask_frame(data: Any) -> bool:
    return "dask.dataframe" in sys.modules and isinstance(data, sys.modules["dask.dataframe"].DataFrame)


@contextmanager
def readable_frame() -> Iterator[None]:
    try:
        yield
    except SurefitError:
        raise
    except (pl.exceptions.PolarsError, OSError, TypeError, ValueError) as error:
        raise DataError(f"Cannot read the frame: {first_line(error)}.") from error


def read_frame(data: Any) -> Sheet:
    if _is_pandas(data):
        # Only the columns that are asked for are converted, and without pyarrow.
        columns = LazyColumns(data.shape[1], lambda places: (_from_pandas(data.iloc[:, place]) for place in places))
        return Sheet(_LABEL, [str(name) for name in data.columns], columns, len(data))
    if isinstance(data, Mapping):
        return _read_dict(data)
    if not isinstance(data, pl.DataFrame) and not hasattr(data, "__arrow_c_stream__"):
        raise DataError(
            f"Cannot read a table from a {type(data).__name__}. Pass a path, a list of paths, a pandas, "
            "polars, Arrow or Dask frame, or a dict of columns."
        )
    with readable_frame():
        return from_polars(data if isinstance(data, pl.DataFrame) else pl.DataFrame(data), _LABEL)


def _read_dict(data: Mapping[Any, Any]) -> Sheet:
    columns = [_series(values) for values in data.values()]
    if len({len(column) for column in columns}) > 1:
        lengths = (f"{quoted(name)} has {len(column):,}" for name, column in zip(data, columns, strict=True))
        raise DataError(f"The columns must have the same number of rows, but {listed(lengths)}.")
    return Sheet(_LABEL, [str(name) for name in data], columns, len(columns[0]) if columns else 0)


def _series(values: Any) -> pl.Series:
    if isinstance(values, pl.Series):
        return values
    if "pandas" in sys.modules and isinstance(values, sys.modules["pandas"].Series):
        return _from_pandas(values)
    if hasattr(values, "__arrow_c_array__") or hasattr(values, "__arrow_c_stream__"):
        return pl.Series(values)
    if hasattr(values, "__array__"):
        return _from_numpy(np.atleast_1d(values))
    single = isinstance(values, str | bytes | Mapping) or not hasattr(values, "__iter__")
    return from_objects([values] if single else list(values))


def _from_numpy(values: np.ndarray) -> pl.Series:
    kind = values.dtype.kind
    if kind in "Mm":
        return pl.Series(values.astype(f"{kind}8[us]"))
    if kind in "biuf" and values.ndim == 1:
        usual = values.dtype.isnative and (kind != "f" or values.itemsize in (4, 8))
        return pl.Series(values if usual else values.astype(np.float64))
    return from_objects(values.tolist())


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if dtype.name == "category":
        names = [_text(level) for level in dtype.categories]
        levels = pl.Series(names, dtype=pl.Enum(list(dict.fromkeys(names))))
        codes = pl.Series(column.array.codes)
        return levels.gather(codes.set(codes < 0, None) if column.hasnans else codes)
    if isinstance(dtype, np.dtype) and dtype.kind != "O":
        return _from_numpy(column.to_numpy())
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if dtype.kind == "M":
        return _from_numpy(column.dt.tz_convert(None).to_numpy())
    if dtype.name.startswith("period"):
        return _from_numpy(column.dt.start_time.to_numpy())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        values = _from_numpy(column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0)))
        return values.set(pl.Series(column.isna().to_numpy()), None)
    values = column.to_numpy(object, copy=True)
    values[column.isna().to_numpy()] = None
    return from_objects(values.tolist())


def from_objects(values: list[Any]) -> pl.Series:
    """Python values of one type keep it. A mixture becomes text, to be read as a file's cells are."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {str}:
        try:
            return pl.Series(values, dtype=pl.String)
        except UnicodeError:
            return pl.Series([value and value.encode(errors="replace").decode() for value in values])
    if any(issubclass(kind, list | tuple | set | dict | bytes | np.ndarray) for kind in kinds):
        return pl.Series([None if value is None else b"" for value in values], dtype=pl.Binary)
    if any(issubclass(kind, np.integer | np.floating | np.bool_) for kind in kinds):
        return from_objects([_unboxed(value) for value in values])
    if kinds <= {int, float} or kinds == {bool}:
        try:
            return pl.Series(values, dtype=pl.Float64 if float in kinds else None)
        except (OverflowError, TypeError):
            pass
    return pl.Series([None if value is None else _text(value) for value in values], dtype=pl.String)


def _unboxed(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(value)
    return value.item() if isinstance(value, np.integer | np.bool_) else value


def _text(value: Any) -> str:
    return spelt(float(value)) if isinstance(value, float) else str(value)


def by_partition(data: Any, top: Table, convert: Callable[[Table], pl.DataFrame]) -> Any:
    """A lazy Dask frame with the partitions and index of `data`, whose first rows are `top`."""
    options, nothing = top.options, like_input([convert(top)], data._meta).iloc[:0].set_index(data._meta.index)

    def converted(frame: Any) -> Any:
        return like_input([convert(Table([read_frame(frame)], options))], frame) if len(frame) else nothing

    return data.map_partitions(converted, meta=nothing)


def like_input(parts: Iterable[pl.DataFrame], data: Any) -> Any:
    """A result as a frame of the caller's kind; polars for paths and dicts."""
    frame = pl.concat(parts)
    if _is_pandas(data):
        index = data.index if len(data) == frame.height else None
        columns = {column.name: _to_numpy(column) for column in frame.get_columns()}
        return sys.modules["pandas"].DataFrame(columns, index=index)
    if type(data).__module__.startswith("pyarrow"):
        return frame.to_arrow()
    return frame


def _to_numpy(column: pl.Series) -> Any:
    if column.dtype.is_integer() and column.has_nulls():
        # As floats, long identifiers would lose digits.
        return sys.modules["pandas"].array(column.to_list())
    return column.to_numpy()
