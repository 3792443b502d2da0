"""Newton's method on the slopes and the absorbed effects together, which ends with the terms within the levels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from surefit import progress
from surefit.arrays import Floats, Integers, Mask
from surefit.core.block import KEPT_CELLS, Block, Rows, Shape
from surefit.core.design import Design
from surefit.core.factor import ABSORBED, COLLINEAR, factorise
from surefit.core.matrix import Matrix, Units, weighted_square
from surefit.core.objective import Point
from surefit.core.sources.source import Source
from surefit.core.storage import Dense
from surefit.core.summary import Pilot
from surefit.errors import DataError, FitError
from surefit.families import Family
from surefit.families.gaussian import Gaussian
from surefit.glm.absorption.decided import Decided, added
from surefit.records import record
from surefit.response import Response
from surefit.solvers.crossings import Crossings
from surefit.solvers.elimination import Elimination
from surefit.solvers.newton import Convex, newton

# In squared standard errors: the step before the optimum is taken as reached, and one at which a row that still moves
# by the third has no finite η.
_ARRIVED, _NEAR, _ESCAPING = 1e-12, 1e-4, 0.5
_MARGIN = 100  # times the noise of one projection, from which what is left of a term is known well enough
_CERTAIN = 40.0  # such steps, each of about 1 in η, after which a mean is below the rounding error of the others


@record
class Absorption:
    rows: Rows  # of the terms within the levels, all dense, and without the rows that are decided
    absorbed_terms: Mask  # those of which nothing is left
    decided: Decided
    separated: int  # the further rows that were left out, since terms and levels together make them certain
    dfs: list[int]  # by category
    weights: Sequence[Floats]  # each level's working weight, which is 0 if it is decided
    taken: list[Floats]  # (slopes, levels): what each category took from each term
    _given: Rows
    _family: Family
    of_target: list[Floats]  # each category's part in η beside the terms within the levels
    sets: dict[tuple[int, int], tuple[Integers, Integers]]  # as `Crossings.separate_sets`, for all rows
    escape: "_Predictor | None" = None  # in the user's units: it makes the separated rows certain, and moves no other

    def effects(self, slopes: Floats, eta_of: Callable[[Block], Floats]) -> list[Floats]:
        """Return each category's effects beside these slopes, with any `escape`. `eta_of` gives the rest of η."""
        effects = [own - slopes @ taken for own, taken in zip(self.of_target, self.taken, strict=True)]
        effects = list(map(np.add, effects, self.escape.effects)) if self.escape else effects
        if self.rows.shape.rows == self._given.shape.rows:
            return effects
        left_out = _taking(self._given, lambda block: self.decided.rows(block.response))
        rows = left_out.blocks.map(lambda block: (eta_of(block), block.response)).keep()
        return self.decided.completed(effects, rows, self._family) if len(rows) else effects


@record
class _Predictor:
    """η in the working units of the terms. Any intercept is among the effects."""

    slopes: Floats
    effects: list[Floats]

    def of(self, matrix: Matrix) -> Floats:
        return matrix.times(np.append(0, self.slopes)[None])[0] + added(self.effects, matrix.response)

    def after(self, step: "_Predictor", length: float = 1.0) -> "_Predictor":
        effects = [own + length * more for own, more in zip(self.effects, step.effects, strict=True)]
        return _Predictor(self.slopes + length * step.slopes, effects)

    @property
    def theta(self) -> Floats:
        return np.concatenate([self.slopes, *self.effects])


class _Working(NamedTuple):
    """A block as one step of weighted least squares takes it."""

    response: Response
    loss: float
    weights: Floats | None  # W
    columns: Floats  # (terms, rows), with the working residual z in the intercept's place


@record
class _Quadratic:
    """The loss near a point, as weighted least squares of the working residual z."""

    family: Family
    point: _Predictor
    mean: float | None  # of the target, at the first step. That is taken from halfway to it, as R's `glm` has it.

    def at(self, matrix: Matrix) -> _Working:
        family, target, offset = self.family, matrix.response.target, matrix.response.offset
        eta = (0.0 if self.mean is not None else self.point.of(matrix)) + (0.0 if offset is None else offset)
        columns = matrix.all_dense()
        columns = columns if matrix.block.sparse and not matrix.is_slight else columns.copy()
        if family.quadratic:
            columns[0] = target - eta
            return _Working(matrix.response, 0.0, matrix.response.weights, columns)
        near = np.atleast_2d(eta if self.mean is None else family.link((target + self.mean) / 2))
        losses, derivatives = family.losses(near, target)
        information = np.maximum(next(family.information(near)), 1e-300)
        columns[0] = near - eta - derivatives / information
        return _Working(matrix.response, matrix.response.total(losses), matrix.weighted(information), columns)


@progress.step("absorbing effects")
def absorb(given: Rows, sizes: Sequence[int], family: Family, counted: bool, candidates: Integers) -> Absorption:
    """Absorb the categories whose `levels` the rows' responses have, the largest first.

    `candidates` are the terms that may get a slope, in the order in which the later of two collinear ones gives way.
    """
    rows, separated, steps = given, 0, list[_Predictor]()
    while True:
        decided = Decided.of(rows.responses, sizes, family, counted)
        kept = _taking(rows, partial(_is_undecided, decided)) if any(map(np.any, decided.levels)) else rows
        if not kept.shape.rows:
            raise DataError(
                "Every row is alone in its level of an absorbed effect, or in one whose target never varies, so "
                "nothing is left to learn from. Absorb a column that has several rows a level."
            )
        likelihood = _Likelihood(kept, sizes, family, candidates)
        try:
            likelihood.maximise()
        except _Escaping as found:
            escaping = partial(_is_escaping, found.step, likelihood.design)
            steps.append(likelihood.in_users_units(found.step))
        else:
            absorption = likelihood.absorption(given, decided, separated)
            return replace(absorption, escape=likelihood.escape(steps) if steps else None)
        rows = _taking(rows, lambda block: ~escaping(block) | decided.rows(block.response))  # noqa: B023
        separated = given.shape.rows - rows.shape.rows
        if not rows.shape.rows:
            raise FitError(
                "With the absorbed effects, the terms give every row's outcome for certain, so no effect has a finite "
                "estimate. Use fewer terms, or absorb a column that has more rows a level."
            )


def _is_undecided(decided: Decided, block: Block) -> Mask:
    return ~decided.rows(block.response)


def _taking(rows: Rows, chosen: Callable[[Block], Mask]) -> Rows:
    return rows.only(rows.blocks.map(lambda block: block.take(np.flatnonzero(chosen(block)))))


@dataclass
class _Escaping(Exception):
    """Some rows are on their way to certainty, and this step takes them there."""

    step: _Predictor


@dataclass
class _Point(Point):
    """It holds the sums of the pass that gave its cost, from which Newton's step follows."""

    model: _Quadratic
    working: Source[_Working]
    crossings: Crossings
    sums: tuple[Floats, ...]  # Vᵀ·W·D of the working columns V, by category
    squares: Floats  # the diagonal of Vᵀ·W·V


class _Likelihood(Convex):
    """The likelihood of the slopes and the effects, whose Newton step comes from eliminating the effects."""

    def __init__(self, rows: Rows, sizes: Sequence[int], family: Family, candidates: Integers) -> None:
        self.rows, self.sizes, self.family, self.slopes = rows, sizes, family, candidates
        self.design = Design(rows, Pilot.of(rows).units, tuned=False)
        self.long_steps = 0

    def maximise(self) -> None:
        """Go to the optimum, whose `model`, `crossings` and projection are kept."""
        total, weight = self.rows.responses.reduce(lambda each: (each.total(each.target), each.total()))
        origin = self._predictor(np.zeros(self.rows.shape.terms - 1 + sum(self.sizes)))
        self._solve(self._summarised(_Quadratic(self.family, origin, total / weight)))
        if not self.family.quadratic and not newton(self, self.last.theta, _ARRIVED).converged:
            raise FitError("The fit with absorbed effects does not converge. Look for rows with extreme values.")

    def _predictor(self, theta: Floats) -> _Predictor:
        slopes, *effects = np.split(theta, np.cumsum([self.rows.shape.terms - 1, *self.sizes[:-1]]))
        return _Predictor(slopes, effects)

    def evaluate(self, theta: Floats) -> Point:
        return self._summarised(_Quadratic(self.family, self._predictor(theta), None))

    def _summarised(self, model: _Quadratic) -> _Point:
        working, shape = self.design.map(model.at), self.rows.shape
        if self.rows.kept and shape.rows * shape.terms <= KEPT_CELLS:
            working = working.keep()
        loss, crossings, sums, squares, scores = working.reduce(partial(_summary, self.sizes, shape.rows))
        gradient = -np.concatenate([scores, *(own[0] for own in sums)])
        return _Point(model.point.theta, loss, gradient, model, working, crossings, sums, squares)

    def distance(self, point: Point, decrement: float) -> float:
        """The mean deviance stands for the dispersion. A perfect fit has none, and must still be able to converge."""
        return decrement / max(2 * point.cost / self.rows.shape.rows, 1e-10)

    def step(self, point: Point) -> Floats:
        """One long step is no proof of separation, since any step moves a row with an extreme value far. Three are."""
        assert isinstance(point, _Point)
        if point.model is not self.model:
            self._solve(point)
        step, decrement = self.last, -float(point.gradient @ self.last.theta)
        if (distance := self.distance(point, decrement)) > _ARRIVED and max(decrement, distance) < _NEAR:
            self.long_steps += self.design.reduce(lambda matrix: bool((np.abs(step.of(matrix)) > _ESCAPING).any()), max)
            if self.long_steps > 2:
                raise _Escaping(step)
        return step.theta

    def _solve(self, point: _Point) -> None:
        """Project the levels out of the working columns, which overwrites those, and keep Newton's step as `last`."""
        self.model, working, crossings, sums, squares = (
            point.model,
            point.working,
            point.crossings,
            point.sums,
            point.squares,
        )
        weight, total, slopes = crossings.weights[0].sum(), sums[0].sum(axis=1), self.slopes
        means = total / weight
        centred = [own - np.outer(means, weights) for own, weights in zip(sums, crossings.weights, strict=True)]
        spread = np.maximum(squares - total * means, 1e-14 * squares)
        self.crossings, self.taken = crossings, crossings.solve(centred, spread)
        _centre(self.taken, crossings)
        within = partial(_within_levels, [self.taken[0] + means[:, None], *self.taken[1:]])
        gram = (working := working.map(within)).reduce(_gram)
        left_of, noise = gram.diagonal()[slopes], ABSORBED * np.sqrt(spread[slopes])
        if (left_of < (_MARGIN * noise) ** 2).any():
            # What little is left of a term may be the projection's own error, so it is projected once more.
            noise, working = COLLINEAR * np.sqrt(spread[slopes]), self.design.map(self.model.at).map(within)
            more = crossings.solve(working.reduce(partial(_level_sums, self.sizes)), gram.diagonal())
            gram = working.map(partial(_within_levels, more)).reduce(_gram)
            means, self.taken = means + _centre(more, crossings), list(map(np.add, self.taken, more))
        factor = factorise(gram[np.ix_(slopes, slopes)], noise, None, np.inf)
        self.dropped, moves = np.zeros(len(gram), bool), np.zeros(len(gram))
        taken = [self.taken[0] + means[:, None], *self.taken[1:]]
        elimination = Elimination(crossings, [own[slopes] for own in taken], factor)
        effects, moves[slopes] = elimination.substitute([own[0] for own in taken], gram[slopes, 0])
        self.dropped[slopes], self.last = factor.dropped, _Predictor(moves[1:], effects)

    def absorption(self, given: Rows, decided: Decided, separated: int) -> Absorption:
        point, weights, factors = self.model.point, self.crossings.weights, self.design.factors[1:, None]
        whole = np.append(1, point.slopes)
        of_target = [own + whole @ taken for own, taken in zip(point.effects, self.taken, strict=True)]
        of_target = [own - each @ own / each.sum() for own, each in zip(of_target, weights, strict=True)]
        of_terms = [taken[1:] / factors for taken in self.taken]
        inverses = [1 / np.maximum(each, 1e-300) for each in weights]
        blocks = self.design.map(
            partial(_within, self.model, of_target, of_terms, self.dropped[1:], inverses, weights[0].sum())
        )
        shape, dfs = Shape(self.rows.shape.rows, self.rows.shape.terms - 1), self.crossings.degrees_of_freedom()
        blocks = blocks.keep() if (keeping := shape.cells <= KEPT_CELLS) else blocks
        rows = Rows(blocks, shape, kept=keeping and not blocks.streamed, has_offset=True, absorbed=sum(dfs))
        crossings, sizes, count = self.crossings, self.sizes, self.rows.shape.rows
        if len(self.sizes) > 1 and self.rows.shape.rows < given.shape.rows:
            left_out = given.responses.reduce(lambda each: [_levels(each)[decided.rows(each)]])
            crossings += Crossings.of(np.vstack(left_out), None, sizes, count)
        found = rows, self.dropped, decided, separated, dfs, weights, of_terms
        return Absorption(*found, given, self.family, of_target, crossings.separate_sets)

    def in_users_units(self, step: _Predictor) -> _Predictor:
        """Return the same η for the terms as they are stored."""
        shift = self.design.offsets[1:] @ step.slopes
        return _Predictor(step.slopes * self.design.factors[1:], [step.effects[0] - shift, *step.effects[1:]])

    def escape(self, steps: Sequence[_Predictor]) -> _Predictor:
        """Return what takes the rows that these steps separated to certainty.

        The steps still move the other rows a little, so the least squares fit of that is taken off.
        """
        total = _Predictor(0 * steps[0].slopes, [0 * own for own in steps[0].effects])
        for step in steps:
            total = step.after(total, _CERTAIN)  # An earlier step must outweigh what a later one does to its rows.
        raw = Units(0 * self.design.units.shift, np.ones(self.rows.shape.dense))

        def moved(block: Block) -> Block:
            return replace(block, response=Response(total.of(Matrix(block, raw)), levels=block.response.levels))

        others = _Likelihood(
            replace(self.rows, blocks=self.rows.blocks.map(moved)), self.sizes, Gaussian(), self.slopes
        )
        others.maximise()
        return total.after(total, _CERTAIN - 1).after(others.in_users_units(others.last), -_CERTAIN)


def _levels(response: Response) -> Integers:
    assert response.levels is not None
    return response.levels


def _summary(sizes: Sequence[int], rows: int, block: _Working) -> tuple[Any, ...]:
    """Return the loss, Dᵀ·W·D, Dᵀ·W·V, the weighted squares of the columns V, and the terms' scores."""
    (response, loss, weights, columns) = block
    squares = np.einsum("ij,ij->i", columns, columns) if weights is None else np.square(columns) @ weights
    scores = columns[1:] @ (columns[0] if weights is None else columns[0] * weights)
    return loss, Crossings.of(_levels(response), weights, sizes, rows), _level_sums(sizes, block), squares, scores


def _level_sums(sizes: Sequence[int], block: _Working) -> tuple[Any, ...]:
    heavy = block.columns if block.weights is None else block.columns * block.weights
    by_category = zip(_levels(block.response).T, sizes, strict=True)
    return tuple(np.array([np.bincount(own, each, size) for each in heavy]) for own, size in by_category)


def _centre(effects: list[Floats], crossings: Crossings) -> Floats:
    """Make each category's effects average 0, as an unseen level's does, and return what that took off."""
    means = [own @ weights / weights.sum() for own, weights in zip(effects, crossings.weights, strict=True)]
    for own, mean in zip(effects, means, strict=True):
        own -= mean[:, None]
    return np.sum(means, axis=0)


def _within_levels(taken: list[Floats], block: _Working) -> _Working:
    """This overwrites the block's columns."""
    _take_off(block.columns, taken, block.response)
    return block


def _gram(block: _Working) -> Floats:
    return weighted_square(block.columns, block.weights)


def _take_off(columns: Floats, effects: list[Floats], response: Response) -> None:
    """One column at a time, which stays in the cache."""
    for at, column in enumerate(columns):
        column -= added([own[at] for own in effects], response)


def _is_escaping(step: _Predictor, design: Design, block: Block) -> Mask:
    return np.abs(step.of(Matrix(block, design.units))) > _ESCAPING


def _within(
    model: _Quadratic,
    of_target: list[Floats],
    of_terms: list[Floats],
    dropped: Mask,
    inverses: list[Floats],
    total: float,
    matrix: Matrix,
) -> Block:
    """Return the block with its terms less the effects' part in them, in the user's units.

    A row's leverage from the effects is taken as 1 − Π(1 − its share of its level's weight). That is exact for one
    category, and for two that are balanced.
    """
    block, response = matrix.block, matrix.response
    terms = np.zeros((matrix.terms - 1, block.rows))
    terms[: block.dense.width] = block.dense.read().T
    if block.sparse:
        block.sparse.write_out(terms[block.dense.width :])
    _take_off(terms, of_terms, response)
    terms[dropped] = 0
    working, free = response.weights if model.family.quadratic else model.at(matrix).weights, np.ones(block.rows)
    weights = 1.0 if working is None else working
    for inverse, levels in zip(inverses, _levels(response).T, strict=True):
        free *= 1 - weights * inverse.take(levels)
    absorbed = np.array([added(of_target, response), (1 - free) / weights - 1 / total]).T
    return Block(Dense.of_array(terms.T), None, response, block.start, absorbed=absorbed)
