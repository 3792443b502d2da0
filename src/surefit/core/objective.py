"""The objective m·J(θ) as reductions over the blocks. The penalty is added once, after merging."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from surefit.core.arrays import EPSILON, Array, Floats, Integers, Mask
from surefit.core.block import BLAS_COLUMNS
from surefit.core.design import Design
from surefit.core.factor import Factor, factorise
from surefit.core.families import Family, Linear, Multinomial
from surefit.core.matrix import Matrix
from surefit.core.survey import Survey

# A block to the weights of its rows, once for each of the family's contrasts.
Weighing = Callable[[Matrix], Iterable[Floats]]


@dataclass(frozen=True)
class Point:
    theta: Floats
    cost: float
    gradient: Floats


@dataclass(frozen=True)
class Objective:
    """θ is flat: the free terms in order, and within each term the family's free outputs."""

    survey: Survey
    family: Family
    terms: Integers  # the free terms, in the order that decides which of two collinear ones stays
    penalty: Floats  # l2 of every term, in working units
    precise: bool  # whether to end at rounding error, with a factor good enough for standard errors
    held: Mask | None = None  # entries of θ that stay at zero, and that the factor leaves out
    is_sample: bool = False
    _latest: list[tuple[Floats, Factor]] = field(default_factory=list, init=False, repr=False)

    @property
    def design(self) -> Design:
        return self.survey.design

    @cached_property
    def outputs(self) -> int:
        return self.family.basis.shape[1]

    @cached_property
    def size(self) -> int:
        return len(self.terms) * self.outputs

    @cached_property
    def has_intercept(self) -> bool:
        return bool(len(self.terms) and self.terms[0] == 0)

    @property
    def has_hessian(self) -> bool:
        return self.design.shape.has_hessian(self.outputs)

    @cached_property
    def ridge(self) -> Floats:
        return self.each(self.penalty)

    @property
    def all_penalised(self) -> bool:
        """Whether every term but the intercept is."""
        return bool(self.penalty[self.terms[self.has_intercept :]].all())

    @cached_property
    def sampled(self) -> "Objective | None":
        """The same objective, estimated from the survey's sample."""
        if self.survey.sample is None or not self.has_hessian:
            return None
        return replace(
            self, survey=replace(self.survey, design=self.survey.sample, sample=None), precise=False, is_sample=True
        )

    @cached_property
    def _is_whole(self) -> bool:
        """Whether θ is simply the coefficients."""
        return len(self.family.basis) == 1 and np.array_equal(self.terms, np.arange(self.design.shape.terms))

    def each(self, by_term: Array) -> Array:
        """A value for every term, as one for every entry of θ."""
        return by_term[self.terms].repeat(self.outputs)

    def coefficients(self, theta: Floats) -> Floats:
        """(the family's outputs, all terms). Not to be written to."""
        if self._is_whole:
            return theta[None]
        coefficients = np.zeros((len(self.family.basis), self.design.shape.terms))
        coefficients[:, self.terms] = self.family.basis @ theta.reshape(-1, self.outputs).T
        return coefficients

    def evaluate(self, theta: Floats, exactly: bool = False) -> Point:
        """`exactly` is for least squares, in double-double."""
        coefficients, family = self.coefficients(theta), self.family
        if exactly:
            loss, gradient = self.design.reduce(lambda matrix: matrix.exact_least_squares_gradient(coefficients))
        else:
            loss, gradient = self.design.reduce(lambda matrix: matrix.gradient(coefficients, family))
        pull = self.ridge * theta
        free = gradient[0] if self._is_whole else (gradient[:, self.terms].T @ self.family.basis).ravel()
        return Point(theta, loss + 0.5 * float(pull @ theta), free + pull)

    def distance(self, point: Point, decrement: float) -> float:
        """A Newton decrement gᵀH⁻¹g as a squared number of standard errors."""
        weight, rows = self.survey.moments.weight, self.design.shape.rows
        if not isinstance(self.family, Linear):
            return decrement / min(1.0, weight / rows)
        moments = self.survey.moments
        # Rounding θ to float64 leaves this much, even of a perfect fit.
        rounding = 8 * EPSILON if self.has_hessian else 1e-12
        resolution = rounding**2 * weight * point.theta**2 @ self.each(moments.variance + moments.mean**2)
        return 0.0 if decrement <= resolution else decrement / max(2 * point.cost / max(weight, rows), 1e-300)

    def curvature(self, theta: Floats) -> Factor:
        """The factorised Hessian."""
        # Scores that differ by less than this give a large fit the same Hessian for every purpose.
        if not self._latest or not self._is_near(theta, self._latest[0][0], 1e-5 if self.design.tuned else 0.0):
            self._latest.clear()
            self._latest.append((theta, self._factorised(theta)))
        return self._latest[0][1]

    def _is_near(self, theta: Floats, other: Floats, reach: float) -> bool:
        if isinstance(self.family, Linear) or theta is other:
            return True
        return self.reach(theta - other) <= reach if reach else bool((theta == other).all())

    def _factorised(self, theta: Floats) -> Factor:
        if not self.is_sample:
            return self.factor_of(self.weighing(theta), self._grams(theta))
        # A sample only steers. Single precision will do if it resolves every column, and a column that
        # even double precision leaves in doubt is dropped, for all the rows to settle.
        if self.design.shape.dense >= BLAS_COLUMNS and not self.design.shape.sparse:
            factor = self.factor_of(None, self._grams(theta, rough=True), 1e4)
            if not self.is_singular(factor):
                return factor
        return self.factor_of(None, self._grams(theta), 1e10)

    def is_singular(self, factor: Factor) -> bool:
        """Whether the factor dropped an entry of θ that is not held anyway."""
        return bool((factor.dropped if self.held is None else factor.dropped & ~self.held).any())

    def dropped_terms(self, factor: Factor) -> Mask:
        """The terms of which the factor dropped any entry."""
        dropped = np.zeros(self.design.shape.terms, bool)
        dropped[self.terms] = factor.dropped.reshape(-1, self.outputs).any(axis=1)
        return dropped

    def without(self, terms: Mask) -> "Objective":
        """Without the terms that the latest factor dropped. What is left of that factor serves on."""
        smaller = replace(self, terms=self.terms[~terms[self.terms]])
        kept = ~self.each(terms)
        for theta, factor in self._latest:
            if np.array_equal(kept, ~factor.dropped):
                root = np.asfortranarray(factor.root[np.ix_(kept, kept)])
                smaller._latest.append((theta[kept], Factor(root, ~kept[kept], root[:, :0], factor.amplification)))
        return smaller

    def hessian(self, theta: Floats) -> Floats:
        return self._with_ridge(self.assemble(self._grams(theta)))

    def weighing(self, theta: Floats) -> Weighing:
        coefficients, family = self.coefficients(theta), self.family
        return lambda matrix: map(matrix.weighted, family.curvature(matrix.linear_predictor(coefficients)))

    def _grams(self, theta: Floats, rough: bool = False) -> Floats:
        sloped = self.design.rows.has_offset or theta[self.outputs * self.has_intercept :].any()
        if isinstance(self.family, Linear) or not sloped:
            # Every row has the same curvature, so one Gram matrix serves all pairs of classes.
            weights = np.array(list(self.family.curvature(self.coefficients(theta)[:, :1])))
            gram = self.grams(lambda matrix: [matrix.block.weights], rough) if rough else self.design.gram
            return weights[:, :, None] * gram
        return self.grams(self.weighing(theta), rough)

    def grams(self, weighing: Callable[[Matrix], Iterable[Floats | None]], rough: bool = False) -> Floats:
        """XᵀUX for each contrast."""
        return self.design.reduce(
            lambda matrix: _stacked(list(map(matrix.rough_gram if rough else matrix.gram, weighing(matrix))))
        )

    def assemble(self, grams: Floats) -> Floats:
        """Σ XᵀUX ⊗ c·cᵀ over the contrasts c, on the entries of θ."""
        if not self._is_whole:
            grams = grams.take(self.terms, axis=1).take(self.terms, axis=2)
        if not isinstance(self.family, Multinomial):
            return grams[0]
        return self.family.over_pairs(grams).transpose(0, 2, 1, 3).reshape(self.size, self.size)

    @cached_property
    def _rounding(self) -> tuple[Floats, Floats]:
        """Each entry's grain and squared offset. A penalty makes an estimate unique, however coarse its term."""
        return self.each(self.survey.grain * (self.penalty == 0)), self.each(self.design.offsets**2)

    def _with_ridge(self, hessian: Floats) -> Floats:
        hessian.flat[:: self.size + 1] += self.ridge
        return hessian

    def factor_of(self, weighing: Weighing | None, grams: Floats, most_amplification: float = 0) -> Factor:
        weight = sum(grams[:, 0, 0].tolist())
        hessian = self._with_ridge(self.assemble(grams))
        grain, offsets = self._rounding
        noise = grain * np.sqrt(offsets * weight + hessian.diagonal())
        empty = np.zeros(self.size, bool) if self.held is None else self.held
        if self.outputs > 1:
            # A class that a term never meets has no curvature there, but for the rounding of the other classes'.
            by_term = hessian.diagonal().reshape(-1, self.outputs)
            empty = empty | (by_term <= 64 * EPSILON * by_term.max(axis=1, keepdims=True)).ravel()
        if empty.any():
            hessian[empty] = hessian[:, empty] = 0
        probe = weighing and partial(self._probe, weighing, empty)
        return factorise(hessian, noise, probe, most_amplification or (1e5 if self.precise else 1e10))

    def _probe(self, weighing: Weighing, empty: Mask, directions: Floats) -> tuple[Floats, Floats]:
        count = directions.shape[1]
        by_term = directions.reshape(len(self.terms), self.outputs, count)

        def summarise(matrix: Matrix) -> tuple[Floats, Floats]:
            cross, own = np.zeros(by_term.shape), np.zeros((count, count))
            coefficients = np.zeros((count, matrix.terms))
            for contrast, weights in zip(self.family.contrasts, weighing(matrix), strict=True):
                coefficients[:, self.terms] = (contrast @ by_term).T
                scores = matrix.scores(coefficients)
                heavy = scores * weights
                cross += matrix.transposed(heavy).T[self.terms, None, :] * contrast[:, None]
                own += heavy @ scores.T
            return cross.reshape(directions.shape), own

        cross, own = self.design.reduce(summarise)
        pull = self.ridge[:, None] * directions
        cross[empty] = 0
        return cross + pull, own + directions.T @ pull

    def reach(self, step: Floats) -> float:
        """A bound, from the terms' extremes alone, on how far a step moves any score against another."""
        moments = self.survey.moments
        if isinstance(self.family, Linear):
            return 0.0
        assert moments.low is not None and moments.high is not None
        moves = np.abs(self.coefficients(step)) @ np.maximum(moments.high, -moments.low)
        return float(moves.max()) * min(len(moves), 2)


def _stacked(grams: list[Floats]) -> Floats:
    return grams[0][None] if len(grams) == 1 else np.array(grams)
