"""Each term's sum, sum of squares and extremes, in one read."""

from typing import Any

import numpy as np

from surefit.arrays import Floats, Integers
from surefit.core.kernels.compiler import kernel
from surefit.core.kernels.simd import (
    after,
    fold,
    fold_maximum,
    fold_minimum,
    load,
    load_quad,
    maximum,
    minimum,
    pointer,
    quad,
    store,
    wide,
)
from surefit.core.kernels.tiles import TILE, Columns, entry, fetch_line, keep_alive, lane_sum, lanes_of, pack, scratch


@kernel
def dense_sums(columns: Columns, rows: int, weights: Floats, emphasis: Floats, distances: Any) -> Floats:
    """The fields of `ColumnSums` as (4, terms), with each row's Σ emphasis · x² written to `distances`."""
    width = len(columns[1])
    space, tile = scratch((width + 1) * (TILE + 16))
    spare, sums = after(tile, width * TILE), after(tile, (width + 1) * TILE)
    for term in range(1, width + 1):
        store(sums, 16 * term + 8, quad(np.inf))
        store(sums, 16 * term + 12, quad(-np.inf))
    for row in range(0, rows, TILE):
        count = min(TILE, rows - row)
        pack(columns, row, count, tile, TILE, True)
        store(spare, 0, lanes_of(weights, row, count, spare))
        store(sums, 0, load_quad(sums, 0) + fold(load(spare, 0)))
        distance = wide(0.0)
        for column in range(width):
            x = load(tile, column * TILE)
            distance = distance + x * x * pointer(emphasis)[column]
            fetch_line(columns, row, 2 * width + column)
        store(pointer(distances), row, distance)
        for column in range(width):
            x, own = load(tile, column * TILE), after(sums, 16 * (column + 1))
            heavy = x * load(spare, 0) if len(weights) or count < TILE else x
            store(own, 0, load_quad(own, 0) + fold(heavy))
            store(own, 4, load_quad(own, 4) + fold(heavy * x))
            store(own, 8, minimum(load_quad(own, 8), fold_minimum(x)))
            store(own, 12, maximum(load_quad(own, 12), fold_maximum(x)))
            fetch_line(columns, row, 3 * width + column)
    result = np.empty((4, width + 1))
    for term in range(width + 1):
        own = after(sums, 16 * term)
        result[0, term], result[1, term] = lane_sum(own, 0), lane_sum(own, 4)
        result[2, term] = min(own[8], own[9], own[10], own[11])
        result[3, term] = max(own[12], own[13], own[14], own[15])
    result[1, 0], result[2, 0], result[3, 0] = result[0, 0], 1.0, 1.0
    keep_alive(space)
    return result


@kernel
def sparse_sums(entries: Any, values: Any, weights: Floats, width: int) -> Floats:
    """The fields of `ColumnSums` as (4, width)."""
    starts, columns, rows = pointer(entries[0]), pointer(entries[1]), len(entries[0]) - 1
    sums = np.zeros((width, 5))  # and the count of entries: a column with fewer than `rows` holds a 0
    for column in range(width):
        sums[column, 2], sums[column, 3] = np.inf, -np.inf
    for row in range(rows):
        weight = weights[row] if len(weights) else 1.0
        for at in range(starts[row], starts[row + 1]):
            x, own = entry(values, at), after(pointer(sums), 5 * columns[at])
            own[0] += weight * x
            own[1] += weight * x * x
            own[2], own[3], own[4] = min(own[2], x), max(own[3], x), own[4] + 1
    for column in range(width):
        if sums[column, 4] < rows:
            sums[column, 2], sums[column, 3] = min(sums[column, 2], 0.0), max(sums[column, 3], 0.0)
    return sums.T[:4]


@kernel
def has_repeats(entries: Any, width: int) -> bool:
    starts, columns = pointer(entries[0]), pointer(entries[1])
    seen_in = np.zeros(width, np.uint32)
    for row in range(1, len(entries[0])):
        for at in range(starts[row - 1], starts[row]):
            if pointer(seen_in)[columns[at]] == row:
                return True
            seen_in[np.uint64(columns[at])] = row
    return False


@kernel
def by_group(columns: Columns, groups: Integers, values: Floats, sums: Floats) -> None:
    """Add each row's terms, times its value, to its group's row of the (groups, terms) `sums`."""
    width = len(columns[1])
    space, tile = scratch(width * TILE)
    for row in range(0, len(groups), TILE):
        count = min(TILE, len(groups) - row)
        pack(columns, row, count, tile, TILE, True)
        for lane in range(count):
            own, value = after(pointer(sums), pointer(groups)[row + lane] * (1 + width)), pointer(values)[row + lane]
            own[0] += value
            for column in range(width):
                own[1 + column] += value * tile[column * TILE + lane]
    keep_alive(space)
