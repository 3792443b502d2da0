"""The bases of penalised terms: Eilers and Marx's P-splines, and the harmonics of a cycle.

Each is rotated and scaled so that its roughness penalty is a plain ridge on its columns, which is the mixed-model form
of a smoother. The smoothest columns come first and are the longest, so the ridge shrinks them least.
"""

from dataclasses import replace
from functools import lru_cache
from math import pi
from typing import Any, Literal

import numpy as np

from surefit.arrays import Floats
from surefit.records import cached_property, record

# B-splines for so many rows grow with their fourth root, within these counts. The penalty sets the smoothness, so more
# would only take longer. A pair has the square of its margins' count.
_CURVE_SPLINES, _MARGIN_SPLINES = (12, 22), (6, 9)
_SUMMARY = 2000  # quantiles, which have a column's mean to all intents
_CLOSEST = 1e-10  # of the range. The span between closer knots would have few digits.
_HARMONICS = 6  # of a cycle, which can then follow what lasts a twelfth of it, such as a month


@record
class Smooth:
    """One column of a curve, of one margin of a pair's surface, or of a cycle. A curve's first is a straight line."""

    kind: Literal["curve", "margin", "cycle"]
    size: int = 0  # the number of basis functions that the formula asks for, or 0 to leave it to the rows
    period: float = 0.0
    column: int = 0  # from 1; 0 stands for all of them together
    # The state, which is learnt from the training rows.
    knots: tuple[float, ...] = ()
    degree: int = 0
    centres: tuple[float, ...] = ()  # each column's mean

    @property
    def whole(self) -> "Smooth":
        return Smooth(self.kind, self.size, self.period)

    @property
    def arguments(self) -> list[str]:
        """Those of s() that say so."""
        return [*[f"period={self.period:.15g}"] * bool(self.period), *[f"k={self.size}"] * bool(self.size)]

    def each(self) -> list["Smooth"]:
        """Return the columns of one that has been learnt."""
        state = self.knots, self.degree, self.centres
        return [Smooth(self.kind, self.size, self.period, at + 1, *state) for at in range(len(self.centres))]

    def learnt(self, values: Floats, counts: Floats) -> "Smooth":
        """Return the basis with the knots and centres that suit these values, each repeated by its count."""
        values, counts = _distinct(np.nan_to_num(values), counts)
        if self.kind == "cycle":
            bare = replace(self, centres=(0.0,) * 2 * (self.size // 2 or _HARMONICS))
        else:
            curve, root = self.kind == "curve", counts.sum() ** 0.25
            size = self.size or round(np.clip(2 * root, *_CURVE_SPLINES) if curve else np.clip(root, *_MARGIN_SPLINES))
            # With few values, each gets a level of its own, and the curve joins them by straight lines.
            degree = 3 if curve and len(values) > size > 3 else 1
            knots = values if len(values) <= size else _quantiles(values, counts, size + 1 - degree)
            knots = knots[np.append(True, np.diff(knots) > _CLOSEST * np.ptp(knots))]
            knots = knots if len(knots) > 1 else np.append(knots, knots + np.abs(knots) + 1)
            bare = replace(self, knots=tuple(knots.tolist()), degree=degree, centres=(0.0,) * (len(knots) + degree - 2))
        if len(values) > _SUMMARY:
            ends = np.cumsum(counts)
            values = values[ends.searchsorted((np.arange(_SUMMARY) + 0.5) * ends[-1] / _SUMMARY)]
            counts = np.ones(_SUMMARY)
        return replace(bare, centres=tuple((bare.columns(values) @ counts / counts.sum()).tolist()))

    @cached_property
    def pieces(self) -> Floats:
        """(degree + 1, columns, knots + 1): each column as a polynomial in each stretch, and a line past either end.

        The polynomial is in (value − start) / length, with the stretch's own of `stretches`.
        """
        pieces = _pieces(self.kind, self.knots, self.degree).copy()
        pieces[0] -= np.array(self.centres)[:, None]
        return pieces

    @cached_property
    def stretches(self) -> tuple[Floats, Floats]:
        """The start and the length of each stretch. Those past the ends take the length of their neighbours."""
        knots = np.array(self.knots)
        lengths = knots[1:] - knots[:-1]
        return np.concatenate([knots[:1], knots]), np.concatenate([lengths[:1], lengths, lengths[-1:]])

    def columns(self, values: Floats, compiled: bool = False) -> Floats:
        """Return all of them, as (columns, rows)."""
        if self.kind == "cycle":
            return np.array([each.of(values) for each in self.each()])
        if compiled:
            from surefit.core.tuned import piecewise

            return piecewise(values, *self.stretches, self.pieces)
        (starts, lengths), (*lower, highest) = self.stretches, self.pieces
        places = starts[1:].searchsorted(values, "right")
        runs, columns = (values - starts[places]) / lengths[places], highest.take(places, axis=1)
        for coefficients in reversed(lower):
            columns *= runs
            columns += coefficients.take(places, axis=1)
        return columns

    def of(self, value: Any) -> Any:
        """Return this harmonic of a cycle, for an array or a node. A spline's `columns` are only made together.

        A harmonic's curvature grows with the square of its order, so it is divided by that.
        """
        from surefit.graph.functions import sin

        order, is_cosine = divmod(self.column + 1, 2)
        wave = sin(value * (2 * pi * order / self.period) + pi / 2 * is_cosine)
        return wave * (1 / order**2) - self.centres[self.column - 1]


def _distinct(values: Floats, counts: Floats) -> tuple[Floats, Floats]:
    if counts.min() == counts.max():  # Sorting the values alone is ten times as quick.
        distinct, repeats = np.unique(values, return_counts=True)
        return distinct, repeats * counts[0]
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, counts).astype(np.float64)


def _quantiles(values: Floats, counts: Floats, count: int) -> Floats:
    """Return so many even quantiles. A value that many rows share counts as one stretch, and so takes one knot."""
    most = counts.sum() / count
    while (lower := np.minimum(counts, most).sum() / count) < 0.99 * most:
        most = lower
    shares = np.minimum(counts, most)
    ranks = np.cumsum(shares) - shares / 2
    return np.unique(np.interp(np.linspace(ranks[0], ranks[-1], count), ranks, values))


@lru_cache(maxsize=1024)
def _pieces(kind: str, knots: tuple[float, ...], degree: int) -> Floats:
    """Return `Smooth.pieces` before centring."""
    unit = (np.array(knots) - knots[0]) / (knots[-1] - knots[0])
    padded, count = np.concatenate([[0] * degree, unit, [1] * degree]), len(knots) + degree - 1
    greville = np.mean([padded[1 + at : 1 + at + count] for at in range(degree)], axis=0)
    coefficients = _diagonalised(greville, 2 if kind == "curve" else 1)
    inner = _polynomials(padded, degree, coefficients)
    pieces = np.zeros((degree + 1, count - 1, len(knots) + 1))
    pieces[:, :, 1:-1], pieces[:2, :, 0] = inner, inner[:2, :, 0]
    pieces[:2, :, -1] = inner[:, :, -1].sum(axis=0), np.arange(degree + 1) @ inner[:, :, -1]
    return pieces


def _diagonalised(places: Floats, order: int) -> Floats:
    """Return (B-splines, columns) coefficients, on which a ridge is the penalty on differences of this order.

    Knots at quantiles are uneven, so a second difference is the change of slope times the harmonic mean of its two
    spans. It is then 0 for a straight line, and the curve is as free in a long tail as among close values.
    """
    spans, differences = np.diff(places), np.diff(np.eye(len(places)), axis=0)
    line = (places - places.mean())[:, None] / places.std()
    if order == 2:
        differences = np.diff(differences / spans[:, None], axis=0) / (1 / spans[1:] + 1 / spans[:-1])[:, None]
    if not len(differences):
        return line
    _, values, vectors = np.linalg.svd(differences, full_matrices=False)
    columns = (vectors.T / values)[:, ::-1]
    # The signs of singular vectors are arbitrary, and a model must mean the same with any library.
    columns *= np.sign(np.exp(-np.arange(len(places))) @ columns) / np.sqrt(np.square(columns).sum() / len(places))
    return np.hstack([line, columns]) if order == 2 else columns


def _polynomials(padded: Floats, degree: int, coefficients: Floats) -> Floats:
    """Return (degree + 1, columns, stretches) for splines with these coefficients, by Cox and de Boor's recursion."""
    first = np.arange(degree, len(padded) - degree - 1)
    start, length = padded[first], padded[first + 1] - padded[first]
    points = np.zeros((degree + 1, degree + 1, coefficients.shape[1], len(first)))
    points[:, 0] = coefficients[first + np.arange(-degree, 1)[:, None]].transpose(0, 2, 1)
    for level in range(1, degree + 1):
        at = first + np.arange(level - degree, 1)[:, None]
        low, span = padded[at][:, None, None], (padded[at + 1 + degree - level] - padded[at])[:, None, None]
        change = (points[1:] - points[:-1]) / span
        points = points[:-1] + change * (start - low)
        points[:, 1:] += change[:, :-1] * length
    return points[0]
