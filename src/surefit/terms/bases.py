"""Bases: ways to turn one number into any number of terms, with a state that is learnt from the training rows.

Each is written once, in arithmetic that arrays and an export's nodes both have, and so is the same wherever it runs.
"""

from dataclasses import replace
from functools import cache
from math import inf
from typing import Any, Literal

import numpy as np

from surefit.arrays import Floats
from surefit.records import record


@record
class Basis:
    """One column of a natural cubic spline as R's `splines::ns` has it, or of R's orthogonal polynomials."""

    kind: Literal["ns", "poly"]
    width: int
    column: int = 0  # from 1; 0 stands for all of them together
    # The state. A spline has both ends of the range and the quantiles between, and a polynomial has its recurrence.
    knots: tuple[float, ...] = ()

    @property
    def whole(self) -> "Basis":
        return Basis(self.kind, self.width)

    def name(self, inner: str) -> str:
        return f"{self.kind}({inner}, {self.width})" + f"[{self.column}]" * bool(self.column)

    def learnt(self, values: Floats, counts: Floats) -> "Basis":
        """Return it with knots at even quantiles of values that are repeated so often. Knots that tie are one."""
        if self.kind == "poly":
            return replace(self, knots=_recurrence(values, counts, self.width))
        order = np.argsort(values)
        ends = np.cumsum(counts[order])
        ranks = np.linspace(0, ends[-1] - 1, self.width + 1)
        below, above = (values[order][np.searchsorted(ends, each(ranks), "right")] for each in (np.floor, np.ceil))
        return replace(self, knots=tuple(np.unique(below + (above - below) * (ranks % 1)).tolist()))

    def of(self, value: Any) -> Any:
        """Return the column's value: a cubic for each stretch that the value has entered, and a line past the ends."""
        from surefit.graph.functions import clip

        knots = self.knots
        if self.kind == "poly":
            return _polynomial(value, knots, self.column)
        if self.column >= len(knots):  # Knots tied, so there are fewer columns than were asked for.
            return value * 0.0
        *cubics, last = _derivatives(knots)[self.column - 1]
        total = clip(value - knots[0], -inf, 0.0) * cubics[0][0] + clip(value - knots[-1], 0.0, inf) * last[0]
        for start, stop, (first, second, third) in zip(knots, knots[1:], cubics, strict=False):
            if first or second or third:  # A column is flat in all but a few stretches, however many there are.
                run = clip(value - start, 0.0, stop - start)
                total = total + run * (run * (run * (third / 6) + second / 2) + first)
        return total


def _recurrence(values: Floats, counts: Floats, degree: int) -> tuple[float, ...]:
    """Return p₀, a₁, b₁, a₂, b₂ and so on, where pₖ = ((x − aₖ)·pₖ₋₁ − bₖ₋₁·pₖ₋₂) / bₖ has length 1 over the rows.

    It ends early if the values are too few for the degree.
    """
    state = [float(counts.sum() ** -0.5)]
    earlier, last, length = np.zeros(len(values)), np.full(len(values), state[0]), 0.0
    for _ in range(min(degree, len(np.unique(values)) - 1)):
        centre = float(counts @ (values * last**2))
        following = (values - centre) * last - length * earlier
        length = float(np.sqrt(counts @ following**2))
        state, earlier, last = [*state, centre, length], last, following / length
    return tuple(state)


def _polynomial(value: Any, state: tuple[float, ...], degree: int) -> Any:
    if 2 * degree >= len(state):
        return value * 0.0
    earlier, last, before = 0.0, state[0], 0.0
    for centre, length in zip(state[1 : 2 * degree : 2], state[2::2], strict=False):
        earlier, last, before = last, ((value - centre) * last - earlier * before) * (1 / length), length
    return last


@cache
def _derivatives(knots: tuple[float, ...]) -> list[list[list[float]]]:
    """Return (columns, knots, 3): the first three derivatives of each column, just after each knot.

    The columns are the cubic B-splines but the first, rotated so as to drop the two that bend at the ends.
    """
    from scipy.interpolate import BSpline

    padded = np.pad(knots, 3, "edge")
    splines = BSpline(padded, np.eye(len(knots) + 2)[:, 1:], 3)
    rotation = np.linalg.qr(splines([knots[0], knots[-1]], 2).T, mode="complete")[0][:, 2:]
    return np.array([splines(knots, order) @ rotation for order in (1, 2, 3)]).T.tolist()
