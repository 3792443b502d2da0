"""A problem: one design matrix, response and family, summarised once, for which any penalty or subset can be solved."""

from copy import copy
from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.block import Block, Rows
from surefit.core.columns import Columns
from surefit.core.objective import Objective
from surefit.core.summary import NotFinite, Summary, summarise_rows
from surefit.errors import DataError
from surefit.families import Family
from surefit.glm.magnitudes import sparse_magnitudes
from surefit.records import cached_property, record
from surefit.response import Response
from surefit.solvers.choice import solve
from surefit.solvers.descent import Settings

_MOST_OUTPUTS_FOR_LEVERAGES = 30  # Each row's leverage takes the cube of them.
# Factorising takes terms³ operations. Up to so many are not felt, and beyond these a cell, a descent is quicker.
_SLIGHT_WORK, _DESCENT_WORK = 1e8, 3000
_FEW_TERMS = 200  # With more, and under half as many rows, the space of the rows is quicker to work in.
# A penalty takes a unit's square, which must not overflow. At this length it already leaves the term no effect.
_LONGEST_UNIT = 1e140


@record
class Penalty:
    """It is ½·Σ l2·βⱼ² + l1·Σ|βⱼ| over the scaled slopes β, or with `firth` it is −½·log det of the information."""

    l2: Floats | float = 0.0  # one amount, or one for each term
    l1: float = 0.0
    firth: bool = False
    positive: bool = False  # whether no slope may be below 0

    def ridge(self, terms: int) -> Floats:
        """Return the l2 of each term. The intercept has none."""
        amounts = np.empty(terms)
        amounts[:], amounts[0] = self.l2, 0
        return amounts


class Problem:
    def __init__(
        self,
        rows: Rows,
        layout: Columns,
        family: Family,
        scale: str = "auto",
        counted: bool = True,
        direct: bool = True,
    ) -> None:
        """Read the rows once. Penalties act on terms that are divided by their `scale`.

        Weights stand for repeated rows if they are `counted`. Unless `direct`, least squares on thousands of terms
        is left to a descent, which under a penalty is quicker than the normal equation.
        """
        self.layout, self.family, self.scale, self.counted, self.direct = layout, family, scale, counted, direct
        self.totals: Floats | None = None
        self.reductions: list[Any] = []  # where `RowSpace` keeps its work
        self._typical_offset, self._trials = 0.0, 1.0
        if not family.quadratic:
            self.totals, (weight, frequency, offsets, count) = rows.responses.reduce(lambda each: _sums(family, each))
            rows, self._trials = replace(rows, has_offset=True) if count else rows, weight / frequency
            self._typical_offset = float(family.offset_scale(offsets / weight)) if count else 0.0
        self.summary = self.summary_of(rows)
        self.design, self.moments = self.summary.design, self.summary.moments

    @staticmethod
    def of(matrix: Any, response: Response, family: Family, intercept: bool = True, **how: Any) -> "Problem":
        """Return the problem of a (rows, columns) array or CSR matrix, which is read in place."""
        block, origin = Block.of_matrix(matrix, response), None
        if block.sparse and intercept:
            sparse, origin = block.sparse.without_offsets()
            block = replace(block, sparse=sparse)
        rows = block.split() if origin is None else replace(block.split(), origin=origin)
        return Problem(rows, Columns(rows.shape.terms - 1, intercept), family, **how)

    def on(self, rows: Rows) -> "Problem":
        """Return the same problem on other rows, for penalised trial fits."""
        return Problem(rows, self.layout, self.family, self.scale, self.counted, direct=False)

    def with_family(self, family: Family) -> "Problem":
        """Return the same problem with other values of the family's own parameters."""
        other = copy(self)
        other.family = family
        return other

    def summary_of(self, rows: Rows) -> Summary:
        shape, family, totals = rows.shape, self.family, self.totals
        slight = shape.terms**3 <= max(_SLIGHT_WORK, _DESCENT_WORK * shape.cells)
        affordable = self.direct or (slight and shape.terms <= max(2 * shape.rows, _FEW_TERMS))
        try:
            summarised = summarise_rows(
                rows,
                intercept=self.layout.intercept,
                normal=family.quadratic and shape.has_hessian() and affordable,
                extremes=self.scale == "range",
                class_totals=totals if totals is None or family.class_count else totals[:1],
            )
        except NotFinite:
            from surefit.glm.not_finite import not_finite

            raise not_finite(rows, self.layout) from None
        if totals is None:
            return summarised
        typical = family.null_eta(family.baseline(totals))
        if not isfinite(np.add.reduce(typical)):
            raise DataError(f"The target is {family.baseline(totals)[0]:g} in every row, so there is nothing to learn.")
        return replace(summarised, typical=typical[:, None], trials=self._trials)

    @cached_property
    def rows(self) -> float:
        """The number of observations: with counts, the rows that they stand for."""
        stored = self.design.shape.rows
        return max(self.moments.weight / self.summary.trials, stored) if self.counted else stored

    @cached_property
    def events(self) -> float:
        """The rows of the rarest class, or whatever else keeps estimates finite. Relative weights add none."""
        family, counted = self.family, self.counted

        def count(response: Response) -> Floats:
            unweighted = response.prior_weights / response.frequencies
            return family.events(response.target) @ (response.prior_weights if counted else unweighted)

        if counted and self.totals is not None and len(family.recessions) == family.class_count > 0:
            return min(self.totals.tolist())
        return float(self.design.rows.responses.reduce(count).min()) if family.separable else np.inf

    @property
    def has_hessian(self) -> bool:
        return self.design.shape.has_hessian(self.family.slopes)

    @property
    def has_leverages(self) -> bool:
        """Whether they are affordable."""
        return self.has_hessian and len(self.family.basis) <= _MOST_OUTPUTS_FOR_LEVERAGES

    @cached_property
    def largest(self) -> Floats:
        """By term, the largest magnitude of those that are scaled by it, and 0 for the others."""
        return sparse_magnitudes(self.summary, ~self.layout.indicators & (self.scale == "auto"))

    @cached_property
    def scales(self) -> Floats:
        """By term, the working length of one of the units in which penalties and gradient descent act."""
        moments, factors = self.moments, np.minimum(self.design.factors, _LONGEST_UNIT)
        if self.scale == "none":
            return factors
        if self.scale == "range":
            assert moments.high is not None and moments.low is not None
            spread = moments.high - moments.low
        else:
            spread = np.sqrt(moments.variance)
        spread = np.where(self.largest > 0, self.largest, spread)
        return np.where(self.layout.indicators | self.summary.constant, factors, spread)

    @property
    def negligible(self) -> Mask | bool:
        """The terms whose values are so small in a ridge's units that it leaves them no slope above 10⁻¹⁰⁰."""
        return self.scale == "none" and self.design.factors > _LONGEST_UNIT

    @cached_property
    def spreads(self) -> Floats:
        """By term, the standard deviation in the user's units."""
        return np.sqrt(self.moments.variance) / self.design.factors

    def units(self) -> tuple[Floats, Floats]:
        """Return the centre and the squared scale of each term, in which gradient descent acts."""
        return -self.design.offsets if self.scale == "none" else self.moments.mean, self.scales**2

    def objective(self, l2: Floats, active: Mask, precise: bool, firth: bool = False) -> Objective:
        """Return the objective of the `active` terms, with an l2 for each term."""
        kind, order = Objective, self.layout.order
        if firth:
            from surefit.glm.firth import FirthObjective as kind
        penalty = l2 * np.square(self.scales) if np.count_nonzero(l2) else l2
        return kind(self.summary, self.family, order[active[order]], penalty, precise)

    def start(self, objective: Objective) -> Floats:
        """Return the θ of the fit with no features, or beside an offset one near it."""
        summary, basis = self.summary, self.family.basis
        by_term = np.zeros((basis.shape[1], self.layout.terms))
        if summary.typical is not None:
            eta = summary.typical[:, 0] - self._typical_offset
            by_term[:, 0] = np.linalg.solve(basis, eta) if self.family.thresholds else eta @ basis
        elif summary.normal:
            by_term[0, 0] = summary.normal.level + summary.normal.cross[0] / summary.moments.weight
        return objective.flat(by_term)

    def as_given(self, start: Floats) -> Floats:
        """Return (…, terms) coefficients in working units as the intercept and slopes of the columns as they are."""
        design, values = self.design, start * self.design.factors
        values[..., 0] -= start @ design.offsets
        return values

    def in_working_units(self, given: Floats) -> Floats:
        """Undo `as_given`."""
        design, values = self.design, given / self.design.factors
        values[..., 0] += values @ design.offsets
        return values

    @cached_property
    def null(self) -> Floats:
        """The fit with an intercept alone, as (free outputs, all terms). Beside an offset it has no closed form."""
        terms = self.layout.terms
        null = self.objective(np.zeros(terms), np.arange(terms) == 0, precise=True)
        if self.family.quadratic or self.design.rows.has_offset:
            from surefit.core.subset import narrowed

            return null.by_term(solve(narrowed(null, null.terms), self.start(null), Settings()).theta)
        return null.by_term(self.start(null))


def _sums(family: Family, response: Response) -> tuple[Floats, tuple[Any, ...]]:
    """Return the family's totals, and the sums of the weights, the frequencies, the offsets and the rows with one."""
    weight, offset = response.total(), response.offset
    frequency = weight if response.trials is None else response.frequencies.sum()
    offsets = (0.0, 0) if offset is None else (response.total(family.offset_scale.inverse(offset)), len(offset))
    return family.totals(response), (weight, frequency, *offsets)
