"""Names for the arrays that the engine passes around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
Array = NDArray[Any]

EPSILON = float(np.finfo(np.float64).eps)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio


def frozen(array: Array) -> Array:
    """A read-only view: the user's data cannot be written to, and kernels compile for one array type."""
    view = array.view()
    view.flags.writeable = False
    return view


def packed(array: Array) -> Array:
    """The array as a raw pointer reads it: row after row with no gaps, aligned, and in this machine's byte order.

    That is the array itself if it already lies so, and otherwise a read-only copy.
    """
    flags = array.flags
    if flags.c_contiguous and flags.aligned and array.dtype.isnative:
        return array
    return frozen(array.astype(array.dtype.newbyteorder("="), order="C"))


def spread(counts: Integers, places: int) -> Integers:
    """A place below `places` for each count. Steps of the golden ratio are even, and in step with no period."""
    return (counts * 0.6180339887498949 % 1 * places).astype(np.int64)
