"""Choosing and copying the rows of a sample."""

from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Integers
from surefit.core.kernels.compiler import kernel
from surefit.core.kernels.simd import after, pointer, pointer_at
from surefit.core.kernels.tiles import element
from surefit.core.storage import ADDRESS, KIND, STRIDE

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@kernel
def draw(
    distances: Any, target: Any, weights: Floats, rates: Floats, most_distance: float, start: int
) -> tuple[Integers, Floats]:
    """The rows drawn and their chances.

    Row i is drawn if the fraction of i·φ is below its chance. That sequence is even over any stretch or
    stride of rows, so neither sorted nor periodic data fools it, and it does not depend on the blocks.
    """
    rows, chances = np.empty(len(target) + 1, np.int64), np.empty(len(target) + 1)
    count = 0
    for row in range(len(target)):
        distance = pointer(distances)[row]
        chance = pointer(rates)[pointer(target)[row]] * (1.0 + (distance if distance < np.inf else most_distance))
        if len(weights):
            chance *= pointer(weights)[row]
        if np.int64(np.uint64(start + row) * _GOLDEN >> np.uint64(11)) < chance * 2.0**53:
            rows[count], chances[count] = row, min(chance, 1.0)
            count += 1
    return rows[:count], chances[:count]


@kernel
def gather(table: Integers, rows: Integers, result: Floats) -> None:
    width, columns = table.shape[1], pointer(table)
    doubles = True
    for column in range(width):
        doubles &= table[KIND, column] == 0
    for index in range(len(rows)):
        row, place = rows[index], after(pointer(result), index * width)
        for column in range(width):
            address = columns[ADDRESS * width + column] + row * columns[STRIDE * width + column]
            place[column] = (
                pointer_at(address, np.float64)[0] if doubles else element(address, columns[KIND * width + column])
            )
