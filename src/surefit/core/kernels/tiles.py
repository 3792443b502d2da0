"""From any dense storage to a tile: 32 rows in working units, column after column.

All arithmetic happens on tiles, so layout and element type cannot change a single bit of a result.
"""

from typing import Any

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.kernels.compiler import allocating, kernel, part, routine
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
from surefit.core.storage import ADDRESS, KIND, STRIDE, Dense

TILE = 32

# The dense table; x·factor + offset is the working value; and, if each row is one stretch of memory, the
# bytes of an element (negative for integers), else 0.
Columns = tuple[Integers, Floats, Floats, int]


def padded(rows: int) -> int:
    """Whole tiles, and an odd number of cache lines so that columns do not compete for cache sets."""
    return -(-rows // TILE) * TILE + 8


def describe(dense: Dense, shift: Floats, factor: Floats) -> Columns:
    table = dense.table.copy()
    table[ADDRESS] += dense.start * table[STRIDE]
    values, row_item = dense.values, 0
    if not isinstance(values, tuple) and dense.width >= 4 and values.strides[1] == values.itemsize:
        row_item = values.itemsize if values.dtype.kind == "f" else -values.itemsize
    return table, factor, -shift * factor, row_item


@allocating
def scratch(size: int) -> tuple[Floats, Any]:
    """Zeros that start on a cache line: the array, to be kept alive, and the pointer."""
    space = np.zeros(size + 8)
    return space, pointer_at((space.ctypes.data + 63) // 64 * 64, np.float64)


@part
def keep_alive(space: Floats) -> None:
    """Numba frees an array after its last use, and does not count the uses of a pointer into it."""
    space[0] = 0.0


@part
def fetch_line(columns: Columns, row: int, line: int) -> None:
    """Start loading one cache line of the rows to come. A tile has four lines to fetch for each column.

    Memory keeps pace only if these calls are spread evenly over the arithmetic, and walk it in order.
    """
    table, width, row_item = pointer(columns[0]), len(columns[1]), abs(columns[3])
    if row_item:
        prefetch(table[ADDRESS * width] + (row + TILE) * table[STRIDE * width] + 8 * line * row_item)
    else:
        # Four tiles together fetch the next four, a column at a time, since short runs are slow.
        place = (row >> 5 & 3) * 4 * width + line
        column, later = place >> 4, (row & -4 * TILE) + 4 * TILE + 8 * (place & 15)
        prefetch(table[ADDRESS * width + column] + later * table[STRIDE * width + column])


@part
def _pack_rows(columns: Columns, values: Any, step: int, row: int, tile: Any, pitch: int, fetch: bool) -> None:
    width = len(columns[1])
    for group in range(0, width, 4):
        column = min(group, width - 4)
        times, plus = load_quad(pointer(columns[1]), column), load_quad(pointer(columns[2]), column)
        for lane in range(0, TILE, 4):
            at = lane * step + column
            a = load_quad(values, at) * times + plus
            b = load_quad(values, at + step) * times + plus
            c = load_quad(values, at + 2 * step) * times + plus
            d = load_quad(values, at + 3 * step) * times + plus
            to = column * pitch + lane
            store(tile, to, lows(evens(a, b), evens(c, d)))
            store(tile, to + pitch, lows(odds(a, b), odds(c, d)))
            store(tile, to + 2 * pitch, highs(evens(a, b), evens(c, d)))
            store(tile, to + 3 * pitch, highs(odds(a, b), odds(c, d)))
            if fetch:
                fetch_line(columns, row, 2 * column + (lane >> 2))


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
    if kind == 6:
        return np.float64(pointer_at(address, np.uint8)[0])
    return np.float64(pointer_at(address, np.uint16)[0] if kind == 7 else pointer_at(address, np.uint32)[0])


@routine
def pack(columns: Columns, row: int, count: int, tile: Any, pitch: int, fetch: bool) -> None:
    """Write `count` rows to the tile, a column every `pitch` places. The last row fills any spare lanes.

    With `fetch`, the first two of each column's four lines are fetched meanwhile.
    """
    table, width, row_item = pointer(columns[0]), len(columns[1]), columns[3]
    if count == TILE and row_item > 0:
        stride = table[STRIDE * width]
        first = table[ADDRESS * width] + row * stride
        if row_item == 8:
            _pack_rows(columns, pointer_at(first, np.float64), stride >> 3, row, tile, pitch, fetch)
        else:
            _pack_rows(columns, pointer_at(first, np.float32), stride >> 2, row, tile, pitch, fetch)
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
        store(tile, column * pitch, values * pointer(columns[1])[column] + pointer(columns[2])[column])
        if fetch:
            fetch_line(columns, row, 2 * column)
            fetch_line(columns, row, 2 * column + 1)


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
def pack_rooted(columns: Columns, row: int, count: int, weights: Floats, last: Floats, tile: Any, pitch: int) -> None:
    """The intercept, the dense columns and `last`, each times the root of the weights."""
    width = len(columns[1])
    roots = sqrt(lanes_of(weights, row, count, tile))
    if len(last):
        store(tile, (width + 1) * pitch, lanes_of(last, row, count, tile) * roots)
    store(tile, 0, roots)
    pack(columns, row, count, after(tile, pitch), pitch, False)
    if len(weights) or count < TILE:
        for column in range(1, width + 1):
            store(tile, column * pitch, load(tile, column * pitch) * roots)


@kernel
def unpack(columns: Columns, rows: int, weights: Floats, last: Floats, result: Any) -> None:
    """`pack_rooted` for a whole block, into a (terms, padded rows) array of float64 or float32."""
    terms, pitch = result.shape
    space, tile = scratch(terms * TILE)
    for row in range(0, rows, TILE):
        pack_rooted(columns, row, min(TILE, rows - row), weights, last, tile, TILE)
        for term in range(terms):
            store(pointer(result), term * pitch + row, load(tile, term * TILE))
    keep_alive(space)
