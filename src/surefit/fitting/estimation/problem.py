"""A problem: one design matrix and family, surveyed once, for which any penalty or subset can be solved."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Mask
from surefit.core.block import Block, Rows
from surefit.core.families import Binary, Family, Linear, Multinomial
from surefit.core.objective import Objective
from surefit.core.survey import NotFinite, Survey, survey
from surefit.errors import DataError, OptionError
from surefit.fitting.setup.options import Options
from surefit.notes import listed
from surefit.solvers.directions import Scaling
from surefit.stats.firth import FirthObjective
from surefit.stats.magnitudes import sparse_magnitudes
from surefit.terms.layout import Layout


class MissingValue(DataError):
    """A NaN reached the engine."""


class Problem:
    rough = False  # whether its fits serve only to score held-out rows in a search

    def __init__(
        self, rows: Rows, layout: Layout, family: Family, options: Options, counted: bool, grouped: bool
    ) -> None:
        """Weights stand for repeated rows if they are `counted`. A search holds out whole clusters if `grouped`."""
        self.layout, self.family, self.options, self.counted, self.grouped = layout, family, options, counted, grouped
        self.totals = None if isinstance(family, Linear) else rows.blocks.reduce(partial(_class_totals, family))
        self.survey = self.survey_of(rows)

    def survey_of(self, rows: Rows) -> Survey:
        try:
            return survey(
                rows,
                intercept=self.layout.intercept,
                normal=self.totals is None and self._affords_normal(rows),
                extremes=self.options.scale == "range",
                class_totals=self.totals,
            )
        except NotFinite:
            raise not_finite(rows, self.layout) from None

    def _affords_normal(self, rows: Rows) -> bool:
        """Under a penalty, a descent is quicker than factorising thousands of terms with few rows or entries."""
        shape, options = rows.shape, self.options
        penalised = isinstance(options.l2, float) and options.l2 > 0
        # With more terms than rows, there will be a penalty unless one is forbidden.
        penalised |= shape.terms > 2 * shape.rows and options.l2 in (None, "auto") and options.goal == "predict"
        optional = penalised and not options.l1 and options.solver in ("auto", "cg", "lbfgs") and not options.inference
        return shape.has_hessian() and not (optional and shape.terms**3 > max(4e9, 3000 * shape.cells))

    @property
    def rows(self) -> float:
        """With counts, the rows that they stand for."""
        stored = self.survey.design.shape.rows
        return max(self.survey.moments.weight, stored) if self.counted else stored

    @property
    def rarest(self) -> float:
        """The rows of the rarest class. Relative weights do not make them any more."""
        assert self.totals is not None and not isinstance(self.family, Linear)
        if self.counted:
            return float(self.totals.min())
        unweighted = self.survey.design.rows.blocks.map(lambda block: replace(block, weights=None))
        return float(unweighted.reduce(partial(_class_totals, self.family)).min())

    @property
    def has_hessian(self) -> bool:
        return self.survey.design.shape.has_hessian(self.family.basis.shape[1])

    @property
    def has_leverages(self) -> bool:
        """Whether they are affordable: each row's takes the cube of the classes."""
        return self.has_hessian and len(self.family.basis) <= 30

    @cached_property
    def largest(self) -> Floats:
        """By term, the largest magnitude of those that are scaled by it, and 0 for the others."""
        return sparse_magnitudes(self.survey, ~self.layout.indicators & (self.options.scale == "auto"))

    @cached_property
    def scales(self) -> Floats:
        """By term, the working length of one of the units in which penalties and gradient descent act."""
        moments, factors = self.survey.moments, self.survey.design.factors
        if self.options.scale == "none":
            return factors
        if self.options.scale == "range":
            assert moments.high is not None and moments.low is not None
            spread = moments.high - moments.low
        else:
            spread = np.sqrt(moments.variance)
        spread = np.where(self.largest > 0, self.largest, spread)
        return np.where(self.layout.indicators | self.survey.constant, factors, spread)

    def units(self, objective: Objective) -> Scaling:
        centres = -self.survey.design.offsets if self.options.scale == "none" else self.survey.moments.mean
        return Scaling.of(objective, centres, self.scales**2)

    def objective(self, l2: Floats, active: Mask, precise: bool) -> Objective:
        kind = FirthObjective if self.options.firth else Objective
        order = self.layout.order
        return kind(self.survey, self.family, order[active[order]], l2 * self.scales**2 if l2.any() else l2, precise)

    def start(self, objective: Objective) -> Floats:
        """The best fit with no features."""
        theta = np.zeros(objective.size)
        if objective.has_intercept and self.totals is not None:
            assert not isinstance(self.family, Linear)
            theta[: objective.outputs] = self.family.intercepts(self.totals)
        elif objective.has_intercept and self.survey.normal:
            theta[0] = self.survey.normal.level + self.survey.normal.cross[0] / self.survey.moments.weight
        return theta

    def by_term(self, l2: float | Mapping[str, float] | None) -> Floats:
        """The user's penalty on each term. A column's name stands for all of its levels."""
        amounts = np.zeros(self.layout.terms)
        if not isinstance(l2, Mapping):
            amounts[1:] = l2 or 0.0
            return amounts
        known = {slots.effect.name(): slots.terms.ravel() for slots in self.layout.slots}
        known |= {name: np.array([term]) for term, name in enumerate(self.layout.names) if term}
        loosely = {name.replace(" ", "").casefold(): terms for name, terms in known.items()}
        found = {name: known.get(name, loosely.get(name.replace(" ", "").casefold())) for name in l2}
        if absent := [name for name, terms in found.items() if terms is None]:
            reason = "The intercept is never penalised." if "intercept" in absent else ""
            raise OptionError(
                f"--l2 names {listed(absent)}, which is not a term that can be penalised. "
                f"{reason or f'The terms are {listed(known, 20)}.'}"
            )
        for name in sorted(l2, key=lambda name: -np.asarray(found[name]).size):
            amounts[found[name]] = l2[name]
        return amounts


def _class_totals(family: Binary | Multinomial, block: Block) -> Floats:
    if isinstance(family, Binary) and block.weights is None:
        positives = np.count_nonzero(block.target)
        return np.array([block.rows - positives, positives], np.float64)
    return np.bincount(block.target, block.weights, family.classes).astype(np.float64)


def not_finite(rows: Rows, layout: Layout) -> DataError:
    """Why a sum over the rows was not finite: the first cell that is not, or else the largest one."""

    def worst(block: Block) -> list[tuple[float, int, int, float]]:
        cells = [(block.target[:, None], -1), (block.dense.read(), 1)]
        found: list[tuple[float, int, int, Any]] = []
        for values, first in cells:
            if values.size:
                sizes = np.nan_to_num(np.abs(values, dtype=np.float64), nan=np.inf, posinf=np.inf)
                row, column = np.unravel_index(sizes.argmax(), sizes.shape)
                found.append((-sizes[row, column], block.start + int(row), first + int(column), values[row, column]))
        if block.sparse and block.sparse.entries:
            stored = block.sparse.csr().tocoo()
            sizes = np.nan_to_num(np.abs(stored.data), nan=np.inf, posinf=np.inf)
            at = int(sizes.argmax())
            term = 1 + block.dense.width + int(stored.col[at])
            found.append((-sizes[at], block.start + int(stored.row[at]), term, stored.data[at]))
        return found

    _, row, term, value = min(rows.blocks.reduce(worst))
    name = "The target" if term < 0 else layout.names[term]
    if np.isnan(value) and term < 0:
        return DataError(f"The target is NaN in row {row + 1:,}. Drop such rows.")
    if np.isnan(value):
        return MissingValue(
            f"{name} is NaN in row {row + 1:,}. Fill or drop missing values, or pass a data frame to have them filled."
        )
    if np.isinf(value):
        return DataError(f"{name} reaches infinity in row {row + 1:,}. Correct the value, or rescale its column.")
    return DataError(f"{name} is {value:g} in row {row + 1:,}, too large to be squared. Rescale its column.")
