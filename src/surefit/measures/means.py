"""Weighted means that add up over blocks, with the delta method's standard error of any function of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surefit.arrays import Floats

_ROWS = 8192  # at a time, which stay in cache


@dataclass(frozen=True)
class Means:
    weight: float
    sums: Floats
    squares: Floats  # Σ a·v·vᵀ for v = (1, values), with a = w for repeated rows and w² for weighted ones

    @staticmethod
    def of(values: list[Floats], weights: Floats, counted: bool) -> "Means":
        sums, squares = np.zeros(1 + len(values)), np.zeros((1 + len(values),) * 2)
        stacked, equal = np.ones((1 + len(values), min(len(weights), _ROWS))), (weights == 1).all()
        for start in range(0, len(weights), _ROWS):
            own = weights[start : start + _ROWS]
            some = stacked[:, : len(own)]
            for row, each in zip(some[1:], values, strict=True):
                row[:] = each[start : start + _ROWS]
            heavy = some.copy() if equal else some * own  # BLAS is slow at a thin matrix times itself.
            products = heavy @ some.T
            sums += products[0]
            squares += products if counted or equal else heavy @ heavy.T
        return Means(float(sums[0]), sums[1:], squares)

    def __add__(self, other: "Means") -> "Means":
        return Means(self.weight + other.weight, self.sums + other.sums, self.squares + other.squares)

    @property
    def means(self) -> Floats:
        return self.sums / self.weight

    @property
    def rows(self) -> float:
        """The number of equal rows that would be as informative."""
        return self.weight**2 / self.squares[0, 0]

    def error(self, slopes: Any) -> float:
        """Return the standard error of a function that has these slopes in the first means, and none in the rest."""
        slopes = np.append(slopes, np.zeros(len(self.sums) - len(slopes)))
        centred = np.append(-(self.means @ slopes), slopes)
        variance = max(centred @ self.squares @ centred, 0) / self.weight**2
        return float(np.sqrt(variance * self.rows / np.float64(self.rows - 1)))
