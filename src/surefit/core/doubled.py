"""Double-double arithmetic: a number as a float64 and the error of that float64."""

import numpy as np

from surefit.arrays import Floats

Pair = tuple[Floats, Floats]


def exact_sum(a: Floats, b: Floats | float) -> Pair:
    """Knuth's two-sum."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def exact_product(a: Floats, b: Floats) -> Pair:
    """Dekker's product: the halves have 26 bits, so their products are exact."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    product = a * b
    return product, ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(a: Floats) -> Pair:
    spread = a * (2.0**27 + 1)
    high = spread - (spread - a)
    return high, a - high


def multiply(a: Pair, b: Pair) -> Pair:
    product, error = exact_product(a[0], b[0])
    return product, error + (a[0] * b[1] + a[1] * b[0])


def total(a: Pair, axis: int) -> Pair:
    """The sum along an axis. Rounded to a grid that is coarse enough, the leading parts add exactly."""
    largest = np.abs(a[0]).max(axis=axis, keepdims=True, initial=0.0)
    ceiling = np.ldexp(1.0, np.frexp(largest * (a[0].shape[axis] + 2))[1])
    leading = (a[0] + ceiling) - ceiling
    return exact_sum(leading.sum(axis=axis), ((a[0] - leading) + a[1]).sum(axis=axis))
