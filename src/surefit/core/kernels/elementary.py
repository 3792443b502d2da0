"""exp and log on vectors, to about one unit in the last place. Calls to libm would go a lane at a time."""

from math import factorial
from typing import Any

from surefit.core.kernels.compiler import part
from surefit.core.kernels.simd import bits_to_exponent, exponent_to_bits, if_less, maximum, wide

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_LOG2_E = 1.4426950408889634
_ROUNDER = 1.5 * 2.0**52 + 1023  # adding it leaves a whole number, with the exponent's bias, in the low bits
_FLOOR = -600.0  # below it the result is 0, so that no later product is subnormal and slow
_EXP_SERIES = tuple(1 / factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))


@part
def _polynomial(series: Any, x: Any) -> Any:
    value = wide(series[0])
    for index in range(1, len(series)):
        value = value * x + series[index]
    return value


@part
def exp(x: Any) -> Any:
    """eˣ = 2ᵏ·eʳ with |r| ≤ ½ ln 2, for x up to 709."""
    bounded = maximum(x, _FLOOR)
    rounded = bounded * _LOG2_E + _ROUNDER
    k = rounded - _ROUNDER
    rest = (bounded - k * _LN2_HIGH) - k * _LN2_LOW
    return if_less(x, _FLOOR, 0.0, _polynomial(_EXP_SERIES, rest) * bits_to_exponent(rounded))


@part
def log(x: Any) -> Any:
    """ln x = k·ln 2 + 2·atanh((x − 2ᵏ)/(x + 2ᵏ)) with 2ᵏ the nearest power, for x > 0."""
    biased = exponent_to_bits(x * 2.0**0.5)
    power = bits_to_exponent(biased)
    ratio = (x - power) / (x + power)
    k = biased - (2.0**52 + 1023)
    return k * (_LN2_HIGH + _LN2_LOW) + ratio * _polynomial(_ATANH_SERIES, ratio * ratio)
