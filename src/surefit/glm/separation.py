"""Separation: a direction in which the coefficients can grow for ever while no row's loss rises.

It is never inferred from a large coefficient or a small cost. A direction is proposed, and then checked
against every row, so a strong effect or a rare event cannot be mistaken for it. A row's margin is what its loss
falls with: the lead of its own class over another, or −η for a count of 0. Those already ruled out do not count.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefit.arrays import EPSILON, Floats, Integers, Mask
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.families.base import INFINITE
from surefit.solvers.choice import solve
from surefit.solvers.descent import AUTOMATIC, CLOSE, Solution

_GAINING = 0.1  # A Newton step adds about 1 to the margin of a separated row, and next to nothing to any other's.
_MOST_PROPOSALS = 8  # rounds of proposing a direction. Each holds the rows that refuted the last, and few are needed.
_DECIDED, _CERTAIN = 6e-6, 4e-11  # a row's loss: the first is plainly on its way to 0, and the second all but there
_FEW_TERMS = 500  # of a design too wide for a Hessian, how many are examined together
_MOST_BLAMED = 6  # terms. Each costs a fit on no more than these, which bounds the work of naming them.


@dataclass
class Separated(Exception):
    """A separating direction, as the (outputs, terms) `coefficients`. It decides the margins that exceed `zero`."""

    coefficients: Floats
    zero: float
    margins: int | None  # how many it decides; None if each of its terms separates by itself


def open_recessions(objective: Objective) -> Mask:
    """Return (recessions, terms): for each unpenalised flag, count and level, those that none of its rows blocks.

    One is open to a level in which a class never occurs, or in which every count is 0.
    """
    moments, family = objective.moments, objective.family
    assert moments.low is not None and moments.high is not None
    unblocked = np.zeros((len(family.recessions), objective.design.shape.terms), bool)
    unblocked[:, objective.terms] = ((objective.penalty == 0) & ((moments.low == 0) != (moments.high == 0)))[
        objective.terms
    ]
    for design in filter(None, (objective.summary.sample, objective.design)):
        if np.count_nonzero(unblocked):
            unblocked &= design.reduce(lambda matrix: matrix.transposed(family.events(matrix.response.target))) == 0
    return unblocked


def check_one_sided(objective: Objective) -> None:
    """Raise `Separated` for the terms that have an open direction of recession. Each separates by itself."""
    if np.count_nonzero(unblocked := open_recessions(objective)):
        signs = np.where(objective.moments.low == 0, 1.0, -1.0)
        raise Separated(objective.family.recessions.T @ (signs * unblocked), 0.0, None)


def check_separation(objective: Objective, theta: Floats, step: Floats) -> None:
    """Raise `Separated` if the Newton step, or θ itself, leads to a separating direction."""
    free = objective.each(objective.penalty == 0)
    unpenalised = replace(
        objective,
        terms=objective.terms[objective.penalty[objective.terms] == 0],
        held=None if objective.held is None else objective.held[free],
    )
    here, change = objective.coefficients(theta), objective.coefficients(step)
    direction = unpenalised.coefficients(theta[free])
    clear, certain = -objective.family.link(np.array([_DECIDED, _CERTAIN]))  # the margins that have those losses
    decided, undone, total = _count_margins(unpenalised, direction, 0.0)
    if decided == total:
        raise Separated(direction, 0.0, decided)
    if not objective.has_hessian:
        # The strongest terms are few enough for a Hessian, and are where a separation would show.
        if _count_margins(unpenalised, direction, certain)[0]:
            _check_among(objective, _by_strength(objective, direction)[: _FEW_TERMS // objective.outputs])
        return
    refuted: list[tuple[Floats, float]] = []

    def overlapping(matrix: Matrix) -> Iterator[Floats]:
        """1 where a row is taken to lie among the other class, so that a direction must leave it be."""
        tried = [_margins(objective, matrix, coefficients) for coefficients, _ in refuted]
        for margin, gain, *others in zip(
            _margins(objective, matrix, here, at_fit=True), _margins(objective, matrix, change), *tried, strict=True
        ):
            held = (margin < clear) & (gain < _GAINING)
            for other, (_, zero) in zip(others, refuted, strict=True):
                held |= other < -zero
            yield held.astype(np.float64)

    for _ in range(_MOST_PROPOSALS):
        factor = unpenalised.factor_of(overlapping, unpenalised.grams(overlapping))
        if not unpenalised.is_singular(factor):
            break
        for proposal in (theta[free], step[free]):
            direction = unpenalised.coefficients(factor.null @ proposal[factor.dropped])
            zero = 1e-8 * float(max(_strength(objective, direction).max(), np.abs(direction[:, 0]).max()))
            decided, undone, _ = _count_margins(unpenalised, direction, zero)
            if decided and not undone:
                raise Separated(direction, zero, decided)
            if undone:
                refuted.append((direction, zero))
        if not refuted:
            break
    curvature = objective.curvature(theta)
    flat = objective.is_singular(curvature) or curvature.amplification * EPSILON > 1
    if flat and -objective.evaluate(theta).gradient @ step < CLOSE:
        # The optimum may be finite, but the only rows that hold it are certain to within rounding.
        decided = _count_margins(objective, here, certain)[0]
        if decided:
            raise Separated(here, certain, decided)


def _check_among(objective: Objective, terms: Integers) -> None:
    """Raise `Separated` if these terms separate by themselves, beside any intercept."""
    from surefit.core.subset import narrowed

    terms = np.concatenate([objective.terms[: objective.has_intercept], terms])
    few = narrowed(replace(objective, penalty=0 * objective.penalty, precise=False), terms)
    independent = few.without(few.dropped_terms(few.curvature(few.origin)))
    try:
        solve_watched(independent, independent.origin)
    except Separated as separation:
        coefficients = np.zeros((len(separation.coefficients), objective.design.shape.terms))
        coefficients[:, terms] = separation.coefficients[:, few.terms]
        raise replace(separation, coefficients=coefficients) from None


def solve_watched(objective: Objective, start: Floats) -> Solution:
    """Return the optimum, by the quickest solver, or raise `Separated`."""
    return solve(objective, start, AUTOMATIC, watch=partial(check_separation, objective))


def responsible(objective: Objective, separation: Separated) -> tuple[Mask, bool]:
    """Return the fewest of a direction's terms that decide as many margins, and whether they do so by themselves.

    Only the strongest few are tried. If those do not suffice, they are the answer all the same.
    """
    ranked = _by_strength(objective, separation.coefficients)

    def suffice(terms: Integers) -> bool:
        try:
            _check_among(objective, terms)
        except Separated as again:
            return (again.margins or 0) >= (separation.margins or 0)
        return False

    needed, enough = ranked[:_MOST_BLAMED], True
    if separation.margins is None or len(ranked) == 1:
        needed = ranked
    elif suffice(ranked[:1]):
        needed = ranked[:1]
    elif enough := len(ranked) == len(needed) or suffice(needed):
        for term in needed[::-1]:
            if len(others := needed[needed != term]) and suffice(others):
                needed = others
    return np.isin(np.arange(objective.design.shape.terms), needed), enough


def _margins(objective: Objective, matrix: Matrix, coefficients: Floats, at_fit: bool = False) -> Iterator[Floats]:
    """Yield the rows' margins along each contrast, with NaN for one that is already decided.

    Unless the coefficients are those `at_fit`, they are a direction, in which the user's offset has no part.
    """
    ruled_out = matrix.block.ruled_out
    eta = matrix.linear_predictor(coefficients) if at_fit else matrix.times(coefficients)
    for margins in objective.family.margins(
        eta if at_fit or ruled_out is None else eta + ruled_out.T, matrix.response.target
    ):
        yield margins if ruled_out is None else np.where(margins > INFINITE / 2, np.nan, margins)


def _count_margins(objective: Objective, direction: Floats, zero: float) -> tuple[int, int, int]:
    """How many margins the direction widens, how many it narrows, and how many there are."""

    def count(matrix: Matrix) -> Floats:
        margins = _margins(objective, matrix, direction)
        return np.sum([[(m > zero).sum(), (m < -zero).sum(), (m == m).sum()] for m in margins], axis=0)

    wider, narrower, total = objective.design.reduce(count)
    return int(wider), int(narrower), int(total)


def _strength(objective: Objective, direction: Floats) -> Floats:
    """How far one standard deviation of each term moves the scores: 0 for the intercept, and for rounding error."""
    moments = objective.moments
    spread = np.sqrt(np.where(moments.variance > 0, moments.variance, moments.mean**2))
    strength = np.linalg.norm(direction, axis=0) * spread
    strength[0] = 0
    return np.where(strength > 1e-7 * strength.max(), strength, 0.0)


def _by_strength(objective: Objective, direction: Floats) -> Integers:
    """The terms that have a part in the direction, the strongest first."""
    strength = _strength(objective, direction)
    return np.argsort(-strength, kind="stable")[: np.count_nonzero(strength)]
