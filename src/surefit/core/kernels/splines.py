"""The columns of a spline basis, which are polynomials between its knots."""

import numpy as np

from surefit.arrays import Floats
from surefit.core.kernels.compiler import kernel
from surefit.core.kernels.simd import after, load_quad, pointer, store

_ROWS = 8  # at a time, so that each column is written a whole line of the cache


@kernel
def piecewise(values: Floats, starts: Floats, lengths: Floats, pieces: Floats, result: Floats) -> None:
    """Fill the (columns, rows) result from the (stretches, 4 powers, columns in whole fours) coefficients."""
    width = pieces.shape[2]
    tile = np.empty((_ROWS, width))
    for first in range(0, len(values), _ROWS):
        count = min(_ROWS, len(values) - first)
        for lane in range(count):
            value, place = values[first + lane], 0
            for knot in range(1, len(starts)):
                place += starts[knot] <= value
            run, own = (value - starts[place]) / lengths[place], after(pointer(pieces), 4 * width * place)
            for at in range(0, width, 4):
                total = load_quad(own, 3 * width + at) * run + load_quad(own, 2 * width + at)
                total = (total * run + load_quad(own, width + at)) * run + load_quad(own, at)
                store(pointer(tile), lane * width + at, total)
        for column in range(len(result)):
            for lane in range(count):
                result[column, first + lane] = tile[lane, column]
