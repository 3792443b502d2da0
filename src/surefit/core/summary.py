"""The first read of the rows: working units, moments, and either the normal equation or a sample."""

from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from surefit.arrays import EPSILON, Array, Floats, Integers, Mask
from surefit.core.block import Block, Rows, gather
from surefit.core.design import Design
from surefit.core.matrix import ColumnSums, Matrix, Units
from surefit.core.sources.parts import spread_rows
from surefit.core.storage import Dense
from surefit.records import cached_property, record

PILOT_ROWS = 2048  # enough for a typical value and a spread, and too few to take any time
_USUAL_PILOT_ROWS, _FEWEST_PILOT_ROWS, _PILOT_CELLS = 128, 16, 100_000  # fewer rows of a wide design, to the same end
SAMPLE_ROWS = 60_000  # a Hessian of so many is within a few percent for a hundred terms
_SAMPLE_CELLS = 10_000_000  # 40 MB, which bounds the sample of a wide design
_LARGEST_EXPONENT = 1000  # of a power of two that float64 holds with room to spare
_NO_ENTRIES = np.empty(0)
ROUNDING, SINGLE_ROUNDING = 4 * EPSILON, 2.0**-24  # what a few operations in float64, or storage in float32, may cost


class NotFinite(Exception):
    """A sum over the rows was not finite. The caller knows the names with which to say why."""


@record
class Moments:
    """By term, in working units. The extremes are None where a Gram matrix stood in for the summary."""

    weight: float
    mean: Floats
    variance: Floats
    low: Floats | None = None
    high: Floats | None = None

    @cached_property
    def square(self) -> Floats:
        """The mean square."""
        return self.variance + self.mean**2

    @cached_property
    def magnitude(self) -> Floats:
        assert self.low is not None and self.high is not None
        return np.maximum(self.high, -self.low)

    @staticmethod
    def of_sums(first: Floats, second: Floats, *extremes: Floats) -> "Moments":
        # Shifts lie within a standard deviation of the mean, so the subtraction loses nothing.
        mean, square = first / first[0], second / first[0]
        if not isfinite(np.add.reduce(square)):
            raise NotFinite
        variance = square - mean * mean
        variance[variance <= 64 * EPSILON * square] = 0
        return Moments(float(first[0]), mean, variance, *extremes)


@record
class Summary:
    """What one read of the rows tells, before any coefficient is tried."""

    design: Design
    moments: Moments
    constant: Mask
    pilot: "Pilot"
    sample: Design | None = None  # weighted to stand for all rows
    normal: "NormalEquation | None" = None
    typical: Floats | None = None  # (outputs, 1): η of the target's mean, unless the family is quadratic
    trials: float = 1.0  # the weight of an observation, on average


@record
class NormalEquation:
    """Xᵀ(y − level) and Σ(y − level)², beside the design's Gram matrix."""

    level: float
    cross: Floats
    square: float


@record
class Pilot:
    """A glance at rows from all over the source, which fixes the working units."""

    units: Units
    values: Floats  # (dense columns, rows), as they are stored
    entries: Floats  # some of those that the sparse columns store
    sparse: int
    level: float  # a typical target

    @cached_property
    def emphasis(self) -> Floats:
        """1 / (columns · mean square) in working units, so that an ordinary row lies at distance 1."""
        working = (self.values - self.units.shift[:, None]) * self.units.factor[:, None]
        return 1 / np.maximum(np.square(working).mean(axis=1) * len(working), 1e-200)

    @cached_property
    def grain(self) -> Floats:
        """By term, what a stored value may be off by, relative to its size."""
        sparse = np.full(self.sparse, _grain(self.entries) if len(self.entries) else 0.0)
        return np.concatenate([[0], _grain(self.values[:, :_USUAL_PILOT_ROWS]), sparse])

    def only(self, dense: Integers, sparse: int) -> "Pilot":
        """Return that of these dense columns, and of so many sparse ones."""
        units = Units(self.units.shift[dense], self.units.factor[dense])
        return Pilot(units, self.values[dense], self.entries, sparse, self.level)

    def __reduce__(self) -> tuple[Any, ...]:
        # What goes to a cluster's workers with an objective holds no rows.
        return Pilot, (self.units, self.values[:, :0], self.entries[:0], self.sparse, self.level)

    @staticmethod
    def of(rows: Rows) -> "Pilot":
        shape = rows.shape
        # The same rows however the blocks are cut, so that storage cannot change the course of a fit.
        affordable = max(_PILOT_CELLS // (shape.dense + 1), _FEWEST_PILOT_ROWS)
        seen = spread_rows(shape.rows, min(PILOT_ROWS, max(shape.rows // 64, min(affordable, _USUAL_PILOT_ROWS))))
        read = gather if shape.tuned and rows.kept else Dense.read

        def glance(block: Block) -> list[tuple[Array, Array]]:
            """Return the block's share of those rows, as (dense columns and the target, rows), and some entries."""
            chosen, stored = seen, _NO_ENTRIES
            if block.rows < shape.rows:
                chosen = seen[slice(*seen.searchsorted([block.start, block.start + block.rows]))] - block.start
            if block.sparse and block.sparse.values is not None:
                stored = block.sparse.values[block.sparse.starts[0] : block.sparse.starts[-1]][:256].astype(np.float64)
            # Element by element, NumPy is quick only along a long run of memory.
            values = np.empty((shape.dense + 1, len(chosen)), order="F" if shape.dense > len(seen) else "C")
            values[:-1], values[-1] = read(block.dense, chosen).T, block.response.target[chosen]
            if (offset := block.offset) is not None:
                values[-1] -= offset[chosen, 0]
            return [(values, stored)]

        (values, stored), *others = glances = rows.blocks.reduce(glance)
        if others:
            values, stored = map(np.hstack, zip(*glances, strict=True))
        # The median is one of the values, so flags and whole numbers stay exact.
        ordered = values.copy()
        ordered.sort()
        middle = ordered[:, (len(seen) - 1) // 2].copy()
        extent = ordered[:, -1] - ordered[:, 0]
        if np.count_nonzero(extent) < len(extent):
            extent = np.where(extent > 0, extent, middle)
        factor = np.ldexp(1.0, np.minimum(-np.frexp(extent[:-1])[1], _LARGEST_EXPONENT))
        return Pilot(Units(middle[:-1], factor), values[:-1], stored, shape.sparse, float(middle[-1]))


def _grain(values: Floats) -> Floats:
    """Whether values were rounded to float32 is told from the values, so that their storage cannot matter.

    Whole numbers, halves and their like fit in a float32 too, but are exact.
    """
    single = (values.astype(np.float32) == values).all(axis=-1)
    if single.any():
        single &= (np.rint(values * 256) != values * 256).any(axis=-1)
    return np.where(single, SINGLE_ROUNDING, ROUNDING)


def summarise_rows(
    rows: Rows, *, intercept: bool, normal: bool, extremes: bool, class_totals: Floats | None = None
) -> Summary:
    """Read the rows once, where that is enough.

    `normal` asks for the normal equation, `extremes` for each term's range, and `class_totals` for a sample
    if the rows are too many for exact Hessians.
    """
    pilot = Pilot.of(rows)
    # Each class's probability in each row takes about as long as a sparse entry.
    classes = 0 if class_totals is None or len(class_totals) < 3 else len(class_totals)
    work = replace(rows.shape, entries=rows.shape.entries + classes * rows.shape.rows) if classes else rows.shape
    design = Design(rows, pilot.units, work.tuned)
    moments = drawn = equation = None
    if extremes or not normal or not intercept:
        moments, drawn = _moments_and_sample(design, pilot, class_totals)
    offsets = design.offsets
    if moments and not intercept:
        # Without an intercept a shift would change the model.
        design = Design(rows, Units(np.zeros(rows.shape.dense), pilot.units.factor), design.tuned)
        design.passes = 1
        assert moments.low is not None and moments.high is not None
        moved = (moments.mean + offsets, moments.variance, moments.low + offsets, moments.high + offsets)
        moments = Moments(moments.weight, *moved)
    if normal:
        equation = _normal_equation(design, pilot.level if intercept else 0.0)
        moments = moments or Moments.of_sums(design.gram[0], design.gram.diagonal())
    assert moments is not None
    constant = moments.variance <= np.square(ROUNDING * offsets)
    sample = _as_design(drawn, pilot.units, design) if drawn else None
    return Summary(design, moments, constant, pilot, sample, equation)


def _as_design(sample: Rows, drawn_in: Units, whole: Design) -> Design:
    """The sample in the working units of the whole."""
    shift = (whole.units.shift - drawn_in.shift) * drawn_in.factor
    design = Design(sample, Units(shift, np.ones(len(shift))), whole.tuned)
    design.offsets = whole.offsets
    return design


def _normal_equation(design: Design, level: float) -> NormalEquation:
    whole = design.reduce(lambda matrix: matrix.gram(matrix.response.weights, matrix.block.less_offset - level))
    if not isfinite(whole.trace()):
        raise NotFinite
    design.gram = whole[:-1, :-1]
    return NormalEquation(level, whole[-1, :-1], float(whole[-1, -1]))


def sample_rows(design: Design) -> int:
    """Enough rows for a Hessian that shrinks the error some tenfold an iteration."""
    shape = design.shape
    # Where a pass costs a hundred such samples, a larger one pays for itself in the passes that it saves.
    ample = min(shape.rows // 64, _SAMPLE_CELLS * shape.rows // shape.cells)
    return max(min(SAMPLE_ROWS, shape.rows // 8), ample, 8 * (1 + shape.dense) + 60 * shape.sparse)


def _moments_and_sample(design: Design, pilot: Pilot, totals: Floats | None) -> tuple[Moments, Rows | None]:
    rates = None
    if totals is not None and design.shape.large and 3 * sample_rows(design) <= design.shape.rows:
        # Half of the sample is shared equally among the classes, and half goes to rows that lie far out.
        balance = (1 + totals.mean() / totals) / 2
        rates = balance * sample_rows(design) / totals.sum() / (2 if design.shape.dense else 1)
    # A column that was constant in the pilot is about that rare where it differs.
    rare_distance = 2 * pilot.values.shape[1] / max(design.shape.dense, 1)

    emphasis = None if rates is None else pilot.emphasis

    def summarise(matrix: Matrix) -> tuple[ColumnSums, list[Block]]:
        sums, distances = matrix.sums(emphasis)
        return sums, [] if rates is None else [matrix.draw(distances, rates, rare_distance)]

    sums, parts = design.reduce(summarise, lambda a, b: (a[0].merge(b[0]), a[1] + b[1]))
    moments = Moments.of_sums(sums.first, sums.second, sums.low, sums.high)
    # A value beyond float32 would spoil the sample, and exact Hessians do without one.
    usable = parts and max(sums.high.max(), -sums.low.min()) < 1e30
    return moments, Block.join(parts).split() if usable else None
