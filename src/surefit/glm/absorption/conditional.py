"""Conditional logistic regression, as `survival::clogit`: the likelihood given the number of events in each level.

That leaves out the levels' own effects, which a few rows each would estimate so badly as to bias every slope. Take a
level's rows in turn. Given how many of its events are still to come, a row is one with a chance q that a recursion over
the later rows gives. So the likelihood is that of independent logistic rows whose log-odds are those of q, and its
Hessian is the sum of those rows' information over every number of events that could still be to come.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.special import expit

from surefit.arrays import Floats, Integers, frozen
from surefit.core.block import Block, Rows, Shape
from surefit.core.design import Design
from surefit.core.factor import Factor, factorise
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective, Point
from surefit.core.sources.parts import Parts
from surefit.core.sources.source import Source
from surefit.core.storage import Dense
from surefit.errors import FitError
from surefit.families.base import LARGEST_EXPONENT
from surefit.glm.fit import GLMFit
from surefit.glm.influence import Conditional
from surefit.records import record
from surefit.solvers.descent import EXACT
from surefit.solvers.newton import Convex, newton

_CACHED_CELLS = 500_000  # of the recursion at a time, so that it stays in the processor's cache
_MOST_STEPS, _LONGEST_STEP = 100, 2.0  # of Newton's method on each level's effect alone, which takes about five


@record
class _Sets:
    """Levels of one size. Where most rows of a level are events, its other rows are counted, with the signs turned."""

    rows: Integers  # (size, levels): their places in the table
    x: Floats  # (size, slopes, levels)
    offset: Floats  # (size, levels)
    events: Integers

    def path(self, slopes: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each row's log-odds given the earlier rows, the gradients of those, and the Hessian."""
        eta = slopes @ self.x + self.offset
        odds = np.exp(np.maximum(eta - eta.max(axis=0), -LARGEST_EXPONENT))
        to_come = np.cumsum(self.events[::-1], axis=0)[::-1]
        (size, width, count), most = self.x.shape, int(to_come[0].max())
        # By the number of events that are to come: the ratio of the later rows' total odds to that with one event
        # fewer, and the expected sum of those events' terms.
        ratio, expected = np.zeros((most, count)), np.zeros((width, most + 1, count))
        chances, against, gradients = *np.empty((2, size, most, count)), np.empty((width, size, most, count))
        for row in reversed(range(size)):
            total = ratio + odds[row]
            chances[row], against[row] = odds[row] / total, ratio / total
            gradients[:, row] = self.x[row][:, None] + expected[:, :-1] - expected[:, 1:]
            expected[:, 1:] += chances[row] * gradients[:, row]
            ratio = total
            ratio[1:] *= against[row, :-1]
        state, weights = 1.0 * (np.arange(1, most + 1)[:, None] == to_come[0]), chances * against
        for row in range(size):
            weights[row] *= state
            state, taken = state * against[row], state * chances[row]
            state[:-1] += taken[1:]
        seen = np.arange(size)[:, None], np.maximum(to_come - 1, 0), np.arange(count)
        logits = np.where(to_come > 0, np.log(chances[seen] / against[seen]), -np.inf)
        columns = gradients.reshape(width, weights.size)
        hessian = columns * weights.ravel() @ columns.T
        return logits.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT), gradients[(slice(None), *seen)], hessian

    def derivatives(self, slopes: Floats) -> tuple[float, Floats, Floats]:
        """Return the loss, its gradient and its Hessian."""
        logits, gradients, hessian = self.path(slopes)
        signs = 1 - 2 * self.events
        chances = expit(-signs * logits)  # of what happened
        return float(-np.log(chances).sum()), np.tensordot(gradients, signs * (1 - chances)), hessian


@dataclass
class _Point(Point):
    hessian: Floats


class _Likelihood(Convex):
    def __init__(self, sets: Source[_Sets]) -> None:
        self.sets = sets

    def evaluate(self, theta: Floats) -> Point:
        return _Point(theta, *self.sets.reduce(partial(_Sets.derivatives, slopes=theta)))

    def step(self, point: Point) -> Floats:
        assert isinstance(point, _Point)
        self.factor = factorise(point.hessian.copy(), None, None, np.inf)
        return -self.factor.solve(point.gradient)


def conditioned(part: GLMFit, levels: int) -> tuple[GLMFit, Floats]:
    """From the plain fit beside one absorbed category, return the conditional one, and what each effect moves by."""
    objective, design = part.objective, part.objective.design
    whole = Matrix(Block.join(list(design.rows.blocks)), design.units)
    columns, theta = whole.dense()[objective.terms[1:]], part.solution.theta.copy()
    sets = Source.of(_sets(whole, columns, theta[1:]))
    # The plain slopes of levels of n rows are about n / (n − 1) times too large, which is exact for pairs.
    start = theta[1:] * (1 - np.count_nonzero(np.bincount(whole.response.grouping(-1))) / part.problem.moments.weight)
    found = newton(likelihood := _Likelihood(sets), start, EXACT)
    if not found.converged:
        raise FitError("The conditional fit does not converge. Look for rows with extreme values.")
    theta[1:], factor = found.theta, likelihood.factor
    null_loss = sets.reduce(lambda each: replace(each, x=each.x[:, :0]).derivatives(start[:0])[0])
    moves = _effects(whole, objective.coefficients(theta), levels)

    def moved(block: Block) -> Block:
        assert block.absorbed is not None
        return replace(block, absorbed=block.absorbed + np.outer(moves[block.response.grouping(-1)], [1, 0]))

    def on(rows: Rows) -> Objective:
        return replace(objective, summary=replace(objective.summary, design=Design(rows, design.units, design.tuned)))

    root = np.pad(factor.root, ((1, 0), (0, 0)))
    of_slopes = Factor(root, factor.dropped, root[:, :0], factor.amplification)
    in_turn = on(_in_turn(whole, sets, theta[1:], objective.terms[1:]))
    conditional = Conditional(in_turn, 0 * theta, of_slopes, True, 2 * found.costs[-1], 2 * null_loss)
    solution = replace(part.solution, name="newton", theta=theta, costs=found.costs, path=())
    rows = replace(design.rows, blocks=design.rows.blocks.map(moved).keep())
    return replace(part, objective=on(rows), solution=solution, conditional=conditional), moves


def _sets(whole: Matrix, columns: Floats, near: Floats) -> Iterator[_Sets]:
    """Yield the levels by size, with a row for each count and trial.

    Their rows are in the order of their η at the slopes `near`, so that the table's own order changes nothing.
    """
    response = whole.response
    copies = np.rint(response.prior_weights).astype(np.intp)
    rows = np.repeat(np.arange(response.rows), copies)
    events = np.arange(len(rows)) - (np.cumsum(copies) - copies)[rows] < np.rint(copies * response.target)[rows]
    offset, levels = (
        np.zeros(response.rows) if response.offset is None else response.offset,
        response.grouping(-1)[rows],
    )
    order, sizes, eta = np.argsort(levels), np.bincount(levels), (near @ columns + offset)[rows]
    starts = np.cumsum(sizes) - sizes
    for size in np.unique(sizes[sizes > 0]):
        members = order[starts[sizes == size] + np.arange(size)[:, None]]
        members = np.take_along_axis(members, np.lexsort((events[members], eta[members]), axis=0), axis=0)
        for some in np.array_split(members, 1 + members.size * size * len(columns) // _CACHED_CELLS, axis=1):
            if some.size:
                turned, places = 2 * events[some].sum(axis=0) > size, rows[some]
                x = np.ascontiguousarray(columns[:, places].swapaxes(0, 1)) * (1 - 2 * turned)
                yield _Sets(places, x, offset[places] * (1 - 2 * turned), 1 * (events[some] ^ turned))


def _in_turn(whole: Matrix, sets: Source[_Sets], slopes: Floats, terms: Integers) -> Rows:
    """Return the independent logistic rows that have the conditional scores, at coefficients of 0."""

    def of_sets(each: _Sets) -> Block:
        logits, gradients, _ = each.path(slopes)
        values, response = np.zeros((whole.terms - 1, logits.size)), whole.response.take(each.rows.ravel())
        values[terms - 1] = gradients.reshape(len(terms), logits.size)
        values /= whole.units.factor[:, None]
        values += whole.units.shift[:, None]
        target, offset = frozen(each.events.ravel().astype(response.target.dtype)), frozen(logits.ravel())
        response = replace(response, target=target, offset=offset, weights=None, trials=None)
        return Block(Dense.of_array(values.T), None, response)

    parts = Parts.of(sets.map(of_sets).keep())
    return Rows(parts.source, Shape(parts.rows, whole.terms - 1), has_offset=True)


def _effects(whole: Matrix, coefficients: Floats, count: int) -> Floats:
    """Return what must be added to each level's effect for it to expect as many events as it has."""
    eta, levels, moves = whole.linear_predictor(coefficients), whole.response.grouping(-1), np.zeros(count)
    for _ in range(_MOST_STEPS):
        chances = expit(eta[0] + moves[levels])
        by_row = chances - whole.response.target, chances * (1 - chances)
        slope, curvature = (np.bincount(levels, whole.weighted(each), count) for each in by_row)
        moves -= (step := np.nan_to_num(slope / curvature).clip(-_LONGEST_STEP, _LONGEST_STEP))
        if (step**2 * curvature).max() < EXACT**0.5:  # The next step would be about the square of this one.
            break
    return moves
