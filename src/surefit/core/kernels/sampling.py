"""Choosing and copying the rows of a sample."""

from typing import Any

import numpy as np

from surefit.arrays import GOLDEN, Floats, Integers
from surefit.core.kernels.compiler import kernel
from surefit.core.kernels.simd import after, load_quad, pointer, pointer_at, prefetch, store
from surefit.core.kernels.tiles import Columns, element
from surefit.core.storage import ADDRESS, KIND, STRIDE


@kernel
def draw(
    distances: Any, target: Any, weights: Floats, rates: Floats, most_distance: float, start: int
) -> tuple[Integers, Floats]:
    """The rows drawn and their chances, by the rule of `Matrix.draw`."""
    rows, chances = np.empty(len(target) + 1, np.int64), np.empty(len(target) + 1)
    count = 0
    for row in range(len(target)):
        distance = pointer(distances)[row]
        chance = pointer(rates)[pointer(target)[row]] * (1.0 + (distance if distance < np.inf else most_distance))
        if len(weights):
            chance *= pointer(weights)[row]
        if np.int64(np.uint64(start + row) * GOLDEN >> np.uint64(11)) < chance * 2.0**53:
            rows[count], chances[count] = row, min(chance, 1.0)
            count += 1
    return rows[:count], chances[:count]


@kernel
def gather(columns: Columns, rows: Integers, result: Any) -> None:
    """These rows in working units, into a (rows, width) array of float64 or float32."""
    table, width, row_item = pointer(columns[0]), len(columns[1]), columns[3]
    factor, offset = pointer(columns[1]), pointer(columns[2])
    for index in range(len(rows)):
        row, later, place = rows[index], rows[min(index + 4, len(rows) - 1)], after(pointer(result), index * width)
        if row_item == 8:
            values = pointer_at(table[ADDRESS * width] + row * table[STRIDE * width], np.float64)
            for group in range(0, width, 4):
                column = min(group, width - 4)
                store(place, column, load_quad(values, column) * load_quad(factor, column) + load_quad(offset, column))
                prefetch(table[ADDRESS * width + column] + later * table[STRIDE * width])
        else:
            for column in range(width):
                address, stride = table[ADDRESS * width + column], table[STRIDE * width + column]
                place[column] = (
                    element(address + row * stride, table[KIND * width + column]) * factor[column] + offset[column]
                )
                prefetch(address + later * stride)
