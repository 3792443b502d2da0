"""From any dense storage to a tile: 32 rows in working units, column after column.

All arithmetic happens on tiles, so layout and element type cannot change a single bit of a result.
"""

from typing import Any

import numpy as np

from surefit.core.arrays import Floats
from surefit.core.kernels.compiler import kernel, part, routine
from surefit.core.kernels.simd import (
    after,
    evens,
    highs,
    load,
    load_quad,
    lows,
    odds,
    pointer,
    pointer_at,
    prefetch,
    sqrt,
    store,
    wide,
)
from surefit.core.storage import ADDRESS, KIND, KINDS, STRIDE, Dense

TILE = 32
_AHEAD = 3  # the row of the table that says where to prefetch


def padded(rows: int) -> int:
    """Whole tiles, and an odd number of cache lines so that columns do not compete for cache sets."""
    return -(-rows // TILE) * TILE + 8


def describe(dense: Dense, shift: Floats, factor: Floats) -> tuple[Any, Floats, Floats, int]:
    """What the kernels call `columns`: the table of addresses, the units, and the kind of row-major floats."""
    table = np.empty((4, dense.width), np.int64)
    table[:3] = dense.table
    table[ADDRESS] += dense.start * table[STRIDE]
    table[_AHEAD] = table[ADDRESS] + 2 * TILE * table[STRIDE]
    row_kind = -1
    values = dense.values
    if not isinstance(values, tuple) and dense.width >= 4 and values.strides[1] == values.itemsize:
        # Here a tile is one stretch of memory, and each column fetches its share of the next.
        table[_AHEAD] = table[ADDRESS, 0] + TILE * (values.strides[0] + values.itemsize * np.arange(dense.width))
        row_kind = KINDS.index(values.dtype)
    return table, factor, -shift * factor, row_kind


@part
def scratch(size: int) -> tuple[Floats, Any]:
    """Zeros that start on a cache line: the array, to be kept alive, and the pointer."""
    space = np.zeros(size + 8)
    return space, pointer_at((space.ctypes.data + 63) // 64 * 64, np.float64)


@part
def keep_alive(space: Floats) -> None:
    """Numba frees an array after its last use, and does not count the uses of a pointer into it."""
    space[0] = 0.0


@part
def fetch_ahead(table: Any, width: int, column: int, row: int, half: int) -> None:
    """Start loading half of a column's share of a later tile, so that memory works while we compute."""
    address = table[_AHEAD * width + column] + row * table[STRIDE * width + column] + 128 * half
    prefetch(address)
    prefetch(address + 64)


@part
def _pack_rows(values: Any, step: int, width: int, factor: Any, offset: Any, tile: Any, pitch: int) -> None:
    for group in range(0, width, 4):
        column = min(group, width - 4)
        times, plus = load_quad(factor, column), load_quad(offset, column)
        for row in range(0, TILE, 4):
            at = row * step + column
            a = load_quad(values, at) * times + plus
            b = load_quad(values, at + step) * times + plus
            c = load_quad(values, at + 2 * step) * times + plus
            d = load_quad(values, at + 3 * step) * times + plus
            to = column * pitch + row
            store(tile, to, lows(evens(a, b), evens(c, d)))
            store(tile, to + pitch, lows(odds(a, b), odds(c, d)))
            store(tile, to + 2 * pitch, highs(evens(a, b), evens(c, d)))
            store(tile, to + 3 * pitch, highs(odds(a, b), odds(c, d)))


@part
def element(address: int, kind: int) -> float:
    if kind == 0:
        return pointer_at(address, np.float64)[0]
    if kind == 1:
        return np.float64(pointer_at(address, np.float32)[0])
    if kind == 2:
        return np.float64(pointer_at(address, np.int64)[0])
    if kind == 3:
        return np.float64(pointer_at(address, np.int32)[0])
    if kind == 4:
        return np.float64(pointer_at(address, np.int16)[0])
    if kind == 5:
        return np.float64(pointer_at(address, np.int8)[0])
    return np.float64(pointer_at(address, np.uint8)[0])


@routine
def _pack(
    table: Any,
    width: int,
    factor: Any,
    offset: Any,
    row_kind: int,
    row: int,
    count: int,
    tile: Any,
    pitch: int,
) -> None:
    if count == TILE and 0 <= row_kind <= 1:
        stride = table[STRIDE * width]
        first = table[ADDRESS * width] + row * stride
        if row_kind == 0:
            _pack_rows(pointer_at(first, np.float64), stride >> 3, width, factor, offset, tile, pitch)
        else:
            _pack_rows(pointer_at(first, np.float32), stride >> 2, width, factor, offset, tile, pitch)
        return
    for column in range(width):
        stride, kind = table[STRIDE * width + column], table[KIND * width + column]
        first = table[ADDRESS * width + column] + row * stride
        if count == TILE and kind == 0 and stride == 8:
            values = load(pointer_at(first, np.float64), 0)
        elif count == TILE and kind == 1 and stride == 4:
            values = load(pointer_at(first, np.float32), 0)
        else:
            for lane in range(TILE):
                tile[column * pitch + lane] = element(first + min(lane, count - 1) * stride, kind)
            values = load(tile, column * pitch)
        store(tile, column * pitch, values * factor[column] + offset[column])


@part
def pack(columns: Any, row: int, count: int, tile: Any, pitch: int) -> None:
    """Write `count` rows to the tile, a column every `pitch` places. The last row fills any spare lanes."""
    table, factor, offset, row_kind = columns
    _pack(pointer(table), len(factor), pointer(factor), pointer(offset), row_kind, row, count, tile, pitch)


@part
def lanes_of(values: Any, row: int, count: int, spare: Any) -> Any:
    """One tile's share of a value a row, with 0 in the spare lanes. No values at all means ones."""
    if count == TILE:
        return load(pointer(values), row) if len(values) else wide(1.0)
    for lane in range(TILE):
        spare[lane] = 0.0 if lane >= count else pointer(values)[row + lane] if len(values) else 1.0
    return load(spare, 0)


@part
def lane_sum(lanes: Any, at: int) -> float:
    return (lanes[at] + lanes[at + 1]) + (lanes[at + 2] + lanes[at + 3])


@part
def entry(values: Any, at: int) -> float:
    """A stored entry of the sparse part; category codes have no values."""
    if values is None:
        return 1.0
    return np.float64(pointer(values)[at])


@part
def pack_rooted(columns: Any, row: int, count: int, weights: Floats, last: Floats, tile: Any, pitch: int) -> None:
    """The intercept, the dense columns and `last`, each times the root of the weights."""
    width = len(columns[1])
    roots = sqrt(lanes_of(weights, row, count, tile))
    if len(last):
        store(tile, (width + 1) * pitch, lanes_of(last, row, count, tile) * roots)
    store(tile, 0, roots)
    pack(columns, row, count, after(tile, pitch), pitch)
    if len(weights) or count < TILE:
        for column in range(1, width + 1):
            store(tile, column * pitch, load(tile, column * pitch) * roots)


@kernel
def unpack(columns: Any, rows: int, weights: Floats, last: Floats, result: Floats) -> None:
    """`pack_rooted` for a whole block, into a (terms, padded rows) array."""
    table, width = pointer(columns[0]), len(columns[1])
    for row in range(0, rows, TILE):
        count = min(TILE, rows - row)
        pack_rooted(columns, row, count, weights, last, after(pointer(result), row), result.shape[1])
        for column in range(width):
            fetch_ahead(table, width, column, row, 0)
            fetch_ahead(table, width, column, row, 1)
