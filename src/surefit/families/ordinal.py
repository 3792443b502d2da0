"""Ratings and other classes in order: the proportional-odds (cumulative logit) model, as `MASS::polr` fits it.

Output k is ηₖ = x·β − cutₖ, the log-odds of a class above the k-th. The free outputs are η₀ and the gaps between the
cuts. A row of class k has the probability σ(ηₖ₋₁) − σ(ηₖ) = σ(ηₖ₋₁)·σ(−ηₖ)·(1 − exp(−gap)), so its loss is that of two
logistic rows and a term for its gap. The contrasts are accordingly the cuts, and then the gaps.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from surefit.arrays import Array, Floats
from surefit.families.base import INFINITE, Family, Wording
from surefit.families.classifier import Classifier
from surefit.families.links import LOGIT
from surefit.records import cached_property

if TYPE_CHECKING:
    from surefit.graph.nodes import Node


@dataclass(frozen=True)
class Ordinal(Classifier):
    model = kind = "ordinal"
    canonical = by_information = False
    options = Family.options | {"order"}
    words = Wording(
        "Ordinal",
        "lowest first",
        certain="the class is always the lowest or always the highest",
        events="All but the commoner extreme class have {}",
        reading="An odds ratio is that of being in a higher class, at any cut.",
    )

    @classmethod
    def takes(cls, classes: int, one_vs_all: bool) -> bool:
        return classes >= 2

    @cached_property
    def basis(self) -> Floats:
        basis = -np.tri(self.classes - 1)
        basis[:, 0] = 1
        return basis

    @cached_property
    def contrasts(self) -> Floats:
        return np.vstack([self.basis, np.eye(self.classes - 1)[1:]])

    @cached_property
    def thresholds(self) -> int:
        return self.classes - 2

    def _around(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        """Return η at the cut below each row's class and at the one above, which beyond the ends are infinite."""
        rows, last = np.arange(len(target)), self.classes - 1
        below = np.where(target > 0, eta[np.maximum(target, 1) - 1, rows], INFINITE)
        return below, np.where(target < last, eta[np.minimum(target, last - 1), rows], -INFINITE)

    def _by_cut(self, target: Array, below: Floats, above: Floats) -> Floats:
        """Return (cuts, rows) with these values at the two cuts around each row's class, and 0 elsewhere."""
        placed, rows = np.zeros((self.classes + 1, len(target))), np.arange(len(target))
        placed[target, rows], placed[1:][target, rows] = below, above
        return placed[1:-1]

    def losses(self, eta: Floats, target: Array) -> tuple[Floats, Floats]:
        below, above = self._around(eta, target)
        (lower, up), (upper, down), gaps = LOGIT.tail(below), LOGIT.tail(-above), np.maximum(below - above, 0)
        between = -np.expm1(-gaps)
        widening = np.exp(-gaps) / between
        return lower + upper - np.log(between), self._by_cut(target, -up - widening, down + widening)

    def curvature(self, eta: Floats, target: Array) -> Iterator[Floats]:
        below, above = self._around(eta, target)
        yield from self._by_cut(target, LOGIT.tail_curvature(below), LOGIT.tail_curvature(above))
        of_gap = _gap_curvature(below - above)
        yield from (np.where(target == middle, of_gap, 0.0) for middle in range(1, self.classes - 1))

    def information(self, eta: Floats) -> Iterator[Floats]:
        p = np.nan_to_num(self.mean(eta))
        yield from (p[:-1] + p[1:]) * LOGIT.tail_curvature(eta)
        yield from np.where(p[1:-1] > 0, p[1:-1] * _gap_curvature(eta[:-1] - eta[1:]), 0.0)

    def squares(self, derivatives: Floats) -> Iterator[Floats]:
        # A row's derivatives a and b are at neighbouring cuts, so d·dᵀ has (a + b)·a and (a + b)·b along those,
        # and −a·b along the gap between them.
        by_cut = np.linalg.solve(self.basis.T, derivatives)
        yield from by_cut * by_cut.sum(axis=0)
        yield from -by_cut[:-1] * by_cut[1:]

    def null_eta(self, baseline: Floats) -> Floats:
        return np.log(np.cumsum(baseline[::-1])[-2::-1] / np.cumsum(baseline)[:-1])

    @property
    def recessions(self) -> Floats:
        return np.array([[1.0], [-1.0]]).repeat(self.classes - 1, axis=1)

    def events(self, target: Array) -> Floats:
        return np.array([target < self.classes - 1, target > 0], np.float64)

    def margins(self, eta: Floats, target: Array) -> Iterator[Floats]:
        for cut, at_cut in enumerate(eta):
            yield np.where(target == cut + 1, at_cut, np.where(target == cut, -at_cut, np.nan))
        for middle, (below, above) in enumerate(pairwise(eta), start=1):
            yield np.where(target == middle, below - above, np.nan)

    def ruled_out(self, moves: Floats, target: Array, zero: float) -> Floats:
        signs = np.where(np.arange(self.classes - 1)[:, None] < target, 1.0, -1.0)
        return np.where(signs * moves > zero, signs * INFINITE, 0.0)

    def reported(self, coefficients: Floats) -> Floats:
        cuts = coefficients.copy()
        cuts[:, 0] *= -1
        return cuts

    def intercept_names(self, labels: Sequence[str]) -> Sequence[str]:
        return [f"cut[{below}|{above}]" for below, above in pairwise(labels)]

    def log_probabilities(self, eta: Floats) -> Floats:
        logs = np.zeros((self.classes, eta.shape[1]))
        logs[1:] -= LOGIT.tail(eta)[0]
        logs[:-1] -= LOGIT.tail(-eta)[0]
        with np.errstate(divide="ignore"):  # Far out, a gap may be lost in rounding.
            logs[1:-1] += np.log(-np.expm1(np.minimum(eta[1:] - eta[:-1], 0)))
        return logs

    def mean_nodes(self, eta: list[Node]) -> list[Node]:
        from surefit.graph import functions

        above, below = [functions.sigmoid(each) for each in eta], [functions.sigmoid(-each) for each in eta]
        gaps = (-functions.expm1(upper - lower) for lower, upper in pairwise(eta))
        return [below[0], *(a * b * gap for a, b, gap in zip(above, below[1:], gaps, strict=False)), above[-1]]


def _gap_curvature(gaps: Floats) -> Floats:
    """Return the second derivative of −log(1 − exp(−gap))."""
    return np.exp(-np.abs(gaps)) / np.expm1(-np.abs(gaps)) ** 2
