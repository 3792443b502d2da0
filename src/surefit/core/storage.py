"""Columns of the design matrix, left where and how the user stores them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.arrays import Array, Floats, Integers, frozen

# The kernels read these element types in place, and know them by their position here.
KINDS = tuple(np.dtype(code) for code in ("f8", "f4", "i8", "i4", "i2", "i1", "u1", "u2", "u4"))
ADDRESS, STRIDE, KIND = range(3)


def _readable(array: Array) -> Array:
    if array.dtype == np.bool_:
        return array.view(np.uint8)
    return array if array.dtype in KINDS and array.flags.aligned else array.astype(np.float64)


@dataclass(frozen=True)
class Dense:
    """Rows `start` to `stop` of a 2-D array in any layout, or of separate columns."""

    values: Array | tuple[Array, ...]
    table: Integers  # (3, width): each column's address, bytes from row to row, and kind
    start: int
    stop: int

    @staticmethod
    def of_array(array: Array) -> "Dense":
        array = _readable(array)
        table = np.empty((3, array.shape[1]), np.int64)
        table[ADDRESS] = array.ctypes.data + array.strides[1] * np.arange(array.shape[1])
        table[STRIDE], table[KIND] = array.strides[0], KINDS.index(array.dtype)
        return Dense(array, table, 0, len(array))

    @staticmethod
    def of_columns(columns: Sequence[Array], rows: int) -> "Dense":
        if not columns:
            return Dense.of_array(np.empty((rows, 0)))
        kept = tuple(map(_readable, columns))
        table = np.array([(c.ctypes.data, c.strides[0], KINDS.index(c.dtype)) for c in kept], np.int64)
        return Dense(kept, np.ascontiguousarray(table.T), 0, rows)

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in another process.
        if isinstance(self.values, tuple):
            return Dense.of_columns, ([column[self.start : self.stop] for column in self.values], self.rows)
        return Dense.of_array, (self.read(),)

    @property
    def rows(self) -> int:
        return self.stop - self.start

    @property
    def width(self) -> int:
        return self.table.shape[1]

    def between(self, start: int, stop: int) -> "Dense":
        return Dense(self.values, self.table, self.start + start, self.start + stop)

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


@dataclass(frozen=True)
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
