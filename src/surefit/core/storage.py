"""Columns of the design matrix, left where and how the user stores them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers, frozen
from surefit.records import cached_property, record

# The kernels read these element types in place, and know them by their position here.
KINDS = tuple(np.dtype(code) for code in ("f8", "f4", "i8", "i4", "i2", "i1", "u1", "u2", "u4"))
ADDRESS, STRIDE, KIND = range(3)


def _readable(array: Array) -> Array:
    if array.dtype == np.bool_:
        return array.view(np.uint8)
    return array if array.dtype in KINDS and array.flags.aligned else array.astype(np.float64)


@record
class Dense:
    """Rows `start` to `stop` of a 2-D array in any layout, or of separate columns."""

    values: Array | tuple[Array, ...]
    start: int
    stop: int
    width: int
    described: list[Integers]  # holds the `table` once it is made, for all spans of these values

    @staticmethod
    def of_array(array: Array) -> "Dense":
        return Dense(_readable(array), 0, len(array), array.shape[1], [])

    @staticmethod
    def of_columns(columns: Sequence[Array], rows: int) -> "Dense":
        if not columns:
            return Dense.of_array(np.empty((rows, 0)))
        return Dense(tuple(map(_readable, columns)), 0, rows, len(columns), [])

    @property
    def table(self) -> Integers:
        """(3, width): each column's address, its bytes from row to row, and its kind. A kernel reads by these."""
        if not self.described:
            table, values = np.empty((3, self.width), np.int64), self.values
            if isinstance(values, tuple):
                table.T[:] = [(each.ctypes.data, each.strides[0], KINDS.index(each.dtype)) for each in values]
            else:
                table[ADDRESS] = values.ctypes.data + values.strides[1] * np.arange(self.width)
                table[STRIDE], table[KIND] = values.strides[0], KINDS.index(values.dtype)
            self.described.append(table)
        return self.described[0]

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in another process.
        if isinstance(self.values, tuple):
            return Dense.of_columns, ([column[self.start : self.stop] for column in self.values], self.rows)
        return Dense.of_array, (self.read(),)

    @property
    def rows(self) -> int:
        return self.stop - self.start

    def between(self, start: int, stop: int) -> "Dense":
        return Dense(self.values, self.start + start, self.start + stop, self.width, self.described)

    def select(self, columns: Integers) -> "Dense":
        """Return some of the columns. Those of one array are copied, since each would be read from far apart."""
        if not isinstance(self.values, tuple):
            return Dense.of_array(self.values[self.start : self.stop].T[columns].T)
        return Dense.of_columns([self.values[column][self.start : self.stop] for column in columns], self.rows)

    def read(self, rows: Integers | slice = slice(None)) -> Array:
        """These rows as one (rows, width) array, which may be the user's own."""
        if isinstance(self.values, tuple):
            return np.array([column[self.start : self.stop][rows] for column in self.values], np.float64).T
        return self.values[self.start : self.stop][rows]


class Computed(Dense):
    """Columns that are made when they are first read, so that a pass which reads few rows or none does not wait."""

    def __init__(self, compute: Callable[[Integers | None], Dense], rows: int, width: int) -> None:
        """`compute` makes them for some rows, or for all."""
        vars(self).update(compute=compute, start=0, stop=rows, width=width, described=[])

    @cached_property
    def values(self) -> Array | tuple[Array, ...]:
        return vars(self)["compute"](None).values

    def read(self, rows: Integers | slice = slice(None)) -> Array:
        is_whole = isinstance(rows, slice) or "values" in vars(self)
        return super().read(rows) if is_whole else vars(self)["compute"](rows).read()


@record
class Sparse:
    """Compressed rows. Category codes are the case with no `values`: every entry is 1."""

    starts: Integers  # rows + 1 positions in `columns`
    columns: Integers
    values: Array | None
    width: int

    @staticmethod
    def of_csr(matrix: Any) -> "Sparse":
        """In place. A row may hold its columns in any order, but each only once."""
        return Sparse(frozen(matrix.indptr), frozen(matrix.indices), frozen(matrix.data), matrix.shape[1])

    @staticmethod
    def of_codes(codes: Integers, width: int, values: Floats | None = None) -> "Sparse":
        """From a (rows, entries a row) array of column numbers."""
        starts = np.arange(0, codes.size + 1, codes.shape[1], dtype=np.int32)
        entries = None if values is None else frozen(values.ravel())
        return Sparse(frozen(starts), frozen(codes.ravel()), entries, width)

    @property
    def entries(self) -> int:
        return int(self.starts[-1] - self.starts[0])

    def between(self, start: int, stop: int) -> "Sparse":
        return Sparse(self.starts[start : stop + 1], self.columns, self.values, self.width)

    def take(self, rows: Integers) -> "Sparse":
        lengths = self.starts[rows + 1] - self.starts[rows]
        starts = _starts(lengths, self.starts.dtype)
        positions = np.repeat(self.starts[rows] - starts[:-1], lengths) + np.arange(starts[-1])
        values = None if self.values is None else frozen(self.values[positions])
        return Sparse(starts, frozen(self.columns[positions]), values, self.width)

    @staticmethod
    def join(parts: Sequence["Sparse"]) -> "Sparse":
        """Parts that came from `take`, one below another."""
        starts = _starts(np.concatenate([np.diff(part.starts) for part in parts]), parts[0].starts.dtype)
        columns = frozen(np.concatenate([part.columns for part in parts]))
        values = [part.values for part in parts if part.values is not None]
        return Sparse(starts, columns, frozen(np.concatenate(values)) if values else None, parts[0].width)

    def without_offsets(self) -> tuple["Sparse", Floats | None]:
        """Return it with each column that lies far from zero shifted to there, and the shifts if there are any.

        Such a column, like a timestamp, is stored in every row, so shifting it fills nothing in.
        """
        rows = len(self.starts) - 1
        first = self.between(0, min(rows, 32))
        columns, values = (each[: first.starts[-1]] for each in (first.columns, np.asarray(first.values)))
        origin, spread = np.zeros((2, self.width))
        origin[columns] = values
        np.maximum.at(spread, columns, np.abs(values - origin[columns]))
        far = (np.abs(origin) > 100 * spread) & (np.bincount(columns, minlength=self.width) == min(rows, 32))
        if far.any():
            far &= np.bincount(self.columns, minlength=self.width) == rows
        if not far.any():
            return self, None
        origin[~far] = 0
        return replace(self, values=frozen(np.asarray(self.values) - origin[self.columns])), origin

    def write_out(self, zeros: Array) -> None:
        """Put the entries in their places in a (width, rows) array."""
        span = slice(self.starts[0], self.starts[-1])
        rows = np.arange(len(self.starts) - 1).repeat(np.diff(self.starts))
        zeros[self.columns[span], rows] = 1 if self.values is None else self.values[span]

    def csr(self, precision: type = np.float64) -> Any:
        from scipy.sparse import csr_array

        span = slice(self.starts[0], self.starts[-1])
        values: Array = np.ones(self.entries, precision) if self.values is None else self.values[span].astype(precision)
        starts = self.starts - self.starts[0]
        return csr_array((values, self.columns[span].copy(), starts), (len(starts) - 1, self.width))


def _starts(lengths: Integers, dtype: np.dtype[Any]) -> Integers:
    starts = np.zeros(len(lengths) + 1, dtype)
    np.cumsum(lengths, out=starts[1:])
    return frozen(starts)
