"""The objective m·J(θ) as reductions over the blocks. The penalty is added once, after merging."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from operator import methodcaller
from typing import Any

import numpy as np

from surefit.arrays import EPSILON, Array, Floats, Integers, Mask
from surefit.core.block import BLAS_COLUMNS
from surefit.core.factor import Factor, cholesky, factorise
from surefit.core.matrix import Matrix
from surefit.core.summary import SINGLE_ROUNDING, Summary
from surefit.families import Family
from surefit.records import cached_property

# A block to the weights of its rows, once for each of the family's contrasts.
Weighing = Callable[[Matrix], Iterable[Floats]]
Grams = Callable[[Matrix, Iterable[Any]], Floats]


NEARLY_PERFECT = 1e-5  # of the target's sum of squares. A cost that is a smaller difference has under eleven digits.
_SAME_HESSIAN = 1e-5  # Linear predictors that differ by less give a large fit the same Hessian for every purpose.
_SINGLE_WORK = 100_000  # cells times outputs, from which single precision saves more than its copy takes
_SINGLE_ROW_WORK = 500  # and those in one row, from which BLAS on that copy outruns the kernels
_SINGLE_RANGE = 1e15  # of weights and weighted squares, whose sums float32 then holds with room to spare
_MOST_COPIED = 32_000_000  # cells: 128 MB
_LEAST_DISPERSION = 1e-10  # of a typical row's curvature. A perfect fit has none, and must still be able to converge.
# Weights count as observations up to this many. With more, the rounding of a gradient would exceed the goal of a fit.
_MOST_OBSERVATIONS = 1e10
# How much a factor may amplify rounding before its columns are looked at again: for standard errors, for any other
# use, and for one in single precision. Each leaves some digits that are right.
_FOR_INFERENCE, _FOR_STEERING, _IN_SINGLE_PRECISION = 1e5, 1e10, 1e4


def _exact_grams(matrix: Matrix, weights: Iterable[Floats | None]) -> Floats:
    return matrix.grams(weights)


@dataclass
class Point:
    theta: Floats
    cost: float
    gradient: Floats


@dataclass(eq=False)
class Objective:
    """The sum of the rows' weighted losses plus the ridge ½·Σ penalty·θ². It is never changed once it is made.

    θ is flat: the free terms in order, within each term the family's slopes, and at the end its thresholds.
    """

    summary: Summary
    family: Family
    terms: Integers  # the free terms, in the order that decides which of two collinear ones stays
    penalty: Floats  # the ridge of every term, in working units
    precise: bool  # whether to end at rounding error, with a factor good enough for standard errors
    held: Mask | None = None  # entries of θ that stay at zero, and that the factor leaves out
    stands_in: bool = False  # whether it only steers the descent of another, as a sample or in single precision
    expected: bool = False  # whether its Hessian is the Fisher information, as R's standard errors take it

    def __post_init__(self) -> None:
        terms, family, summary = self.terms, self.family, self.summary
        self.design, self.moments, shape, thresholds = (
            summary.design,
            summary.moments,
            summary.design.shape,
            family.thresholds,
        )
        self.outputs = family.slopes  # the number of entries of θ that each term has
        self.size = len(terms) * self.outputs + thresholds
        # The term of each run of `outputs` entries. A threshold belongs to the intercept.
        self.owners = np.append(terms, [0] * thresholds) if thresholds else terms
        self.has_intercept = len(terms) > 0 and not terms[0]
        self.has_hessian = shape.has_hessian(self.outputs)
        self.ridge = self.each(self.penalty)
        # Whether each term but the intercept has a ridge, which makes every estimate unique.
        unpenalised = self.size - int(np.count_nonzero(self.ridge))
        self.all_penalised = unpenalised <= self.outputs * self.has_intercept + thresholds
        self._in_order = len(terms) == shape.terms and not np.count_nonzero(terms[1:] < terms[:-1])
        self._one_output = self.outputs == 1 and not thresholds
        self._is_whole = self._in_order and self._one_output  # whether θ is simply the coefficients
        self._latest: tuple[Floats, Factor] | None = None

    @property
    def origin(self) -> Floats:
        """The θ with no slopes and no intercept. Thresholds may not coincide, so there they are 1 apart."""
        return np.append(np.zeros(len(self.terms) * self.outputs), np.ones(self.family.thresholds))

    @cached_property
    def sampled(self) -> "Objective | None":
        """The same objective, estimated from the summary's sample."""
        if self.summary.sample is None or not self.has_hessian:
            return None
        return replace(
            self, summary=replace(self.summary, design=self.summary.sample, sample=None), precise=False, stands_in=True
        )

    @cached_property
    def single(self) -> "Objective | None":
        """The same objective in single precision, where that is quicker and a row's derivatives are bounded."""
        design, shape, outputs = self.design, self.design.shape, len(self.family.basis)
        if self.stands_in or self.sampled or not self.family.class_count or design.rows.has_offset:
            return None
        moments = self.moments
        if not 1 / _SINGLE_RANGE < moments.weight / shape.rows < _SINGLE_RANGE / moments.magnitude.max() ** 2:
            return None
        copied = (
            design.rows.kept and shape.cells <= _MOST_COPIED and (not shape.sparse or shape.has_many_outputs(outputs))
        )
        if design.tuned:
            quicker = shape.has_many_outputs(outputs) or (
                copied and outputs * shape.dense >= _SINGLE_ROW_WORK and outputs > 2
            )
        else:
            quicker = shape.cells * outputs >= _SINGLE_WORK
        return self._in_single_precision(copied) if quicker and self.held is None and type(self) is Objective else None

    def _in_single_precision(self, copied: bool) -> "Objective":
        summary = replace(self.summary, design=self.design.in_single_precision(copied))
        return replace(self, summary=summary, precise=False, stands_in=True)

    def each(self, by_term: Array) -> Array:
        """Return a value for every term as one for every entry of θ."""
        return by_term[self.owners] if self.outputs == 1 else by_term[self.owners].repeat(self.outputs)

    def by_term(self, entries: Floats) -> Floats:
        """Return (θ, …) values as (free outputs, all terms, …), with 0 for the other terms."""
        full = np.zeros((self.family.basis.shape[1], self.design.shape.terms, *entries.shape[1:]))
        slopes, shape = len(self.terms) * self.outputs, (len(self.terms), self.outputs, *entries.shape[1:])
        full[: self.outputs, self.terms] = entries[:slopes].reshape(shape).swapaxes(0, 1)
        full[self.outputs :, 0] = entries[slopes:]
        return full

    def flat(self, by_term: Floats) -> Floats:
        """Return the entries of θ from (free outputs, all terms, …) values. This undoes `by_term`."""
        if self._is_whole:
            return by_term[0].copy()
        shape = len(self.terms) * self.outputs, *by_term.shape[2:]
        slopes = by_term[: self.outputs, self.terms].swapaxes(0, 1).reshape(shape)
        return np.concatenate([slopes, by_term[self.outputs :, 0]]) if self.family.thresholds else slopes

    def coefficients(self, theta: Floats) -> Floats:
        """Return θ as (the family's outputs, all terms). The result is not to be written to."""
        if self._is_whole:
            return theta[None]
        if self.family.thresholds:
            return self.family.basis @ self.by_term(theta)
        # A term's outputs stay side by side, as they are in θ and as a sparse product wants them.
        of_terms = theta.reshape(-1, self.outputs) @ self.family.basis.T
        if self._in_order:
            return of_terms.T
        full = np.zeros((self.design.shape.terms, of_terms.shape[1]))
        full[self.terms] = of_terms
        return full.T

    def _in_theta(self, gradient: Floats) -> Floats:
        """Return a gradient in the `coefficients` as one in θ."""
        if self.family.thresholds:
            return self.flat(self.family.basis.T @ gradient)
        return ((gradient.T if self._in_order else gradient.T.take(self.terms, 0)) @ self.family.basis).ravel()

    def evaluate(self, theta: Floats) -> Point:
        """Return the cost and its gradient, in one pass."""
        coefficients = theta[None] if self._is_whole else self.coefficients(theta)
        return self.penalised(theta, *self.design.reduce(methodcaller("gradient", coefficients, self.family)))

    def penalised(self, theta: Floats, loss: float, gradient: Floats) -> Point:
        """Return the point at which the rows have this loss, and this gradient in the `coefficients`."""
        slope = self.ridge * theta
        cost = loss + 0.5 * float(slope.dot(theta))
        slope += gradient[0] if self._is_whole else self._in_theta(gradient)
        return Point(theta, cost, slope)

    def by_normal_equation(self, theta: Floats) -> Point | None:
        """Return what `evaluate` does with no pass, unless the fit is so close that the cost would lose its digits."""
        if (equation := self.summary.normal) is None:
            return None
        moved, cross = theta.copy(), equation.cross[self.terms]
        moved[: self.has_intercept] -= equation.level
        gradient = self._constant_hessian @ moved - cross
        twice = equation.square + float(moved @ (gradient - cross))
        return Point(theta, twice / 2, gradient) if twice > NEARLY_PERFECT * equation.square else None

    def dispersion(self, point: Point) -> float:
        """Return the Newton decrement that amounts to one squared standard error.

        For a numeric target the mean deviance stands for the dispersion, so that units do not matter.
        """
        weight, rows = self.moments.weight, self.design.shape.rows
        observations = max(min(weight, _MOST_OBSERVATIONS), rows)
        if self.family.class_count:
            return weight / observations
        least = 0.0 if self.family.quadratic else _LEAST_DISPERSION * self.typical_curvature * weight / rows
        return max(2 * point.cost / observations, least, 1e-300)

    def distance(self, point: Point, decrement: float) -> float:
        """Return a Newton decrement gᵀH⁻¹g as a squared number of standard errors."""
        if self.family.quadratic:
            # Rounding θ to float64 leaves this much, even of a perfect fit.
            rounding = 8 * EPSILON if self.has_hessian else 1e-12
            if decrement <= rounding**2 * self.moments.weight * point.theta**2 @ self.each(self.moments.square):
                return 0.0
        return decrement / self.dispersion(point)

    @cached_property
    def typical_curvature(self) -> float:
        """That of a row of weight 1 that has the target's mean."""
        return 1.0 if self.summary.typical is None else self.family.slope_information(self.summary.typical)

    def curvature(self, theta: Floats) -> Factor:
        """Return the factorised Hessian. The latest one is kept."""
        if self._latest is None or not (self.family.quadratic or self._is_near(theta, self._latest[0])):
            self._latest = None  # Two may not fit in memory.
            self._latest = theta, self._factorised(theta)
        return self._latest[1]

    def _is_near(self, theta: Floats, other: Floats) -> bool:
        if self.design.shape.large or self.stands_in:
            return theta is other or self.reach(theta - other) <= _SAME_HESSIAN
        return theta.tobytes() == other.tobytes()

    def _factorised(self, theta: Floats) -> Factor:
        if not self.stands_in:
            return self.factor_of(weighing := self.weighing(theta), self._grams(theta, weighing))
        # A stand-in only steers, so a column that it leaves in doubt is dropped, for all the rows to settle.
        if self.design.single:
            return self.factor_of(None, self._grams(theta, self.weighing(theta)), _IN_SINGLE_PRECISION)
        if self.design.shape.dense >= BLAS_COLUMNS and not self.design.shape.sparse:
            factor = self._in_single_precision(False)._factorised(theta)
            if not self.is_singular(factor):
                return factor
        return self.factor_of(None, self._grams(theta, self.weighing(theta)), _FOR_STEERING)

    def is_singular(self, factor: Factor) -> bool:
        """Whether the factor dropped an entry of θ that is not held anyway."""
        return bool(np.count_nonzero(factor.dropped if self.held is None else factor.dropped & ~self.held))

    def dropped_terms(self, factor: Factor) -> Mask:
        """The terms of which the factor dropped any entry."""
        dropped = np.zeros(self.design.shape.terms, bool)
        dropped[self.terms] = factor.dropped.reshape(-1, self.outputs)[: len(self.terms)].any(axis=1)
        return dropped

    def without(self, terms: Mask) -> "Objective":
        """Without the terms that the latest factor dropped. What is left of that factor serves on."""
        smaller = replace(self, terms=self.terms[~terms[self.terms]])
        kept = ~self.each(terms)
        if self._latest and np.array_equal(kept, ~self._latest[1].dropped):
            theta, factor = self._latest
            root = np.asfortranarray(factor.root[np.ix_(kept, kept)])
            smaller._latest = theta[kept], Factor(root, ~kept[kept], root[:, :0], factor.amplification)
        return smaller

    def hessian(self, theta: Floats) -> Floats:
        """Return the penalised Hessian, which is not to be written to."""
        if self.family.quadratic:
            return self._constant_hessian
        return self._with_penalty(self.assemble(self._grams(theta, self.weighing(theta))))

    @cached_property
    def _constant_hessian(self) -> Floats:
        return self._with_penalty(self.assemble(self.design.gram[None].copy()))

    def weighing(self, theta: Floats) -> Weighing:
        """Return the function that gives a block's weights in the Hessian at θ."""
        return methodcaller("curvatures", self.coefficients(theta), self.family, self.expected)

    def _grams(self, theta: Floats, weighing: Weighing) -> Floats:
        if self.family.quadratic:
            return self.design.gram[None].copy()
        slopes = theta[self.outputs * self.has_intercept :]
        if self.family.canonical and not (self.design.rows.has_offset or np.count_nonzero(slopes)):
            # Every row has the same curvature, so one Gram matrix serves all contrasts.
            weights = np.array(list(self.family.information(self.coefficients(theta)[:, :1])))
            return weights[:, :, None] * self.design.gram
        if self._one_output:
            return self.design.reduce(lambda matrix: matrix.gram(*weighing(matrix)))[None]
        return self.grams(weighing)

    def grams(self, weighing: Callable[[Matrix], Iterable[Any]], grams: Grams = _exact_grams) -> Floats:
        """Return XᵀUX for each contrast, as (contrasts, terms, terms)."""
        return self.design.reduce(lambda matrix: self.grams_of(matrix, weighing(matrix), grams))

    def grams_of(self, matrix: Matrix, weights: Iterable[Any], grams: Grams) -> Floats:
        """Return those of one block.

        Outputs that share their slopes need only one. It is then bordered by a row and a column for each threshold.
        """
        if not self.family.thresholds:
            return grams(matrix, weights)
        by_contrast, slope, rest = np.array(list(weights)), self.family.contrasts[:, 0], self.family.contrasts[:, 1:]
        border, corner = matrix.transposed(rest.T * slope @ by_contrast), rest.T * by_contrast.sum(axis=1) @ rest
        return np.block([[grams(matrix, [slope**2 @ by_contrast])[0], border.T], [border, corner]])[None]

    def assemble(self, grams: Floats) -> Floats:
        """Return Σ XᵀUX ⊗ c·cᵀ over the contrasts c, on the entries of θ."""
        if self.family.thresholds or not self._in_order:
            places = np.append(self.terms, np.arange(self.design.shape.terms, grams.shape[1]))
            grams = grams.take(places, axis=1).take(places, axis=2)
        if self.outputs == 1:
            return grams[0]
        return self.family.combined(grams).transpose(0, 2, 1, 3).reshape(self.size, self.size)

    @cached_property
    def _squared_offsets(self) -> Floats:
        return self.each(np.square(self.design.offsets))

    def _with_penalty(self, hessian: Floats) -> Floats:
        hessian.flat[:: self.size + 1] = hessian.diagonal() + self.ridge
        return hessian

    def factor_of(self, weighing: Weighing | None, grams: Floats, most_amplification: float = 0) -> Factor:
        """Factorise the penalised Hessian of these `grams`. With their `weighing`, the rows settle doubtful columns."""
        most_amplification = most_amplification or (_FOR_INFERENCE if self.precise else _FOR_STEERING)
        weight, noise, empty = sum(grams[:, 0, 0].tolist()), None, self.held
        hessian = self._with_penalty(grams[0] if self._is_whole else self.assemble(grams))
        if self.outputs > 1 and not self.all_penalised:
            # A class that a term never meets has no curvature there, but for the rounding of the other classes'.
            by_term = hessian.diagonal().reshape(-1, self.outputs)
            unmet = (by_term <= 64 * EPSILON * by_term.max(axis=1, keepdims=True)).ravel()
            empty = unmet if empty is None else empty | unmet
        if empty is not None and np.count_nonzero(empty):
            hessian[empty] = hessian[:, empty] = 0
        if (plain := cholesky(hessian)) and plain.amplification < most_amplification:
            # A penalty makes an estimate unique, however coarse its term. Most others are so even in single precision.
            sizes = 0 if self.all_penalised else self.size + weight * self._squared_offsets.dot(1 / hessian.diagonal())
            if plain.amplification * sizes * SINGLE_ROUNDING**2 < 1:
                return plain
        if not self.all_penalised:
            grain = self.each(self.summary.pilot.grain * (self.penalty == 0))
            noise = grain * np.sqrt(self._squared_offsets * weight + hessian.diagonal())
        return factorise(hessian, noise, weighing and partial(self._probe, weighing, empty), most_amplification, plain)

    def _probe(self, weighing: Weighing, empty: Mask | None, directions: Floats) -> tuple[Floats, Floats]:
        """Return H·V and Vᵀ·H·V for the (θ, count) directions V, from the rows rather than from H."""
        count, by_term = directions.shape[1], self.by_term(directions)

        def summarise(matrix: Matrix) -> tuple[Floats, Floats]:
            cross, own = np.zeros(by_term.shape), np.zeros((count, count))
            for contrast, weights in zip(self.family.contrasts, weighing(matrix), strict=True):
                moves = matrix.times(np.tensordot(contrast, by_term, 1).T)
                heavy = moves * weights
                cross += matrix.transposed(heavy).T * contrast[:, None, None]
                own += heavy @ moves.T
            return self.flat(cross), own

        cross, own = self.design.reduce(summarise)
        of_penalty = self.ridge[:, None] * directions
        if empty is not None:
            cross[empty] = 0
        return cross + of_penalty, own + directions.T @ of_penalty

    def reach(self, step: Floats) -> float:
        """Bound, from the terms' extremes alone, how far a step moves any η in a way that changes the Hessian."""
        if self.family.quadratic:
            return 0.0
        moves = (np.abs(self.coefficients(step)) @ self.moments.magnitude).tolist()
        return max(moves) * min(len(moves), 2)
