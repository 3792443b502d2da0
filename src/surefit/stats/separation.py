"""Separation: a direction in which the coefficients can grow for ever while no row's loss rises.

It is never inferred from a large coefficient or a small cost. A direction is proposed, and then checked
against every row, so a strong effect or a rare event cannot be mistaken for it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from surefit.core.arrays import Floats, Integers, Mask
from surefit.core.design import Design
from surefit.core.families import Linear
from surefit.core.matrix import Matrix
from surefit.core.objective import Objective
from surefit.core.subset import narrowed
from surefit.solvers.choice import Settings, solve
from surefit.solvers.solution import Solution

_DECIDED = 12.0  # a margin at which a row's loss is below 1e-5
FEW_TERMS = 500  # of a design too wide for a Hessian, how many are examined together


@dataclass
class Separated(Exception):
    strength: Floats  # each term's share in the direction, 0 for those with none
    margins: int  # how many rows, against how many other classes, the direction decides


def one_sided_terms(objective: Objective) -> Mask:
    """Unpenalised flags, counts and levels that never occur with some class. Each separates by itself."""
    moments, shape = objective.survey.moments, objective.design.shape
    assert moments.low is not None and moments.high is not None
    suspects = np.zeros(shape.terms, bool)
    suspects[objective.terms] = True
    suspects &= (objective.penalty == 0) & ((moments.low == 0) != (moments.high == 0))
    for design in filter(None, (objective.survey.sample, objective.design)):
        if suspects.any():
            suspects &= (_sums_by_class(design, max(len(objective.family.basis), 2)) == 0).any(axis=0)
    return suspects


def _sums_by_class(design: Design, classes: int) -> Floats:
    numbers = np.arange(classes)[:, None]
    return design.reduce(lambda matrix: matrix.transposed((matrix.block.target == numbers).astype(np.float64)))


def check_separation(objective: Objective, theta: Floats, step: Floats) -> None:
    """Raise `Separated` if the Newton step, or θ itself, leads to a separating direction."""
    free = objective.penalty[objective.terms] == 0
    unpenalised = replace(objective, terms=objective.terms[free])
    here, change = objective.coefficients(theta), objective.coefficients(step)
    theta, step = (vector[np.repeat(free, objective.outputs)] for vector in (theta, step))
    decided, undone, total = _count_margins(unpenalised, theta, 0.0)
    if decided == total:
        raise Separated(_strength(unpenalised, theta), decided)
    if not objective.has_hessian:
        # The strongest terms are few enough for a Hessian, and are where a separation would show.
        if _count_margins(unpenalised, theta, 2 * _DECIDED)[0]:
            strength = _strength(unpenalised, theta)
            strongest = np.argsort(-strength, kind="stable")[
                : min(np.count_nonzero(strength), FEW_TERMS // objective.outputs)
            ]
            check_among(objective, strongest)
        return
    refuted: list[tuple[Floats, float]] = []

    def overlapping(matrix: Matrix) -> Iterator[Floats]:
        """1 where a row is taken to lie among the other class, so that a direction must leave it be."""
        tried = [_margins(objective, matrix, coefficients) for coefficients, _ in refuted]
        for margin, gain, *others in zip(
            _margins(objective, matrix, here), _margins(objective, matrix, change), *tried, strict=True
        ):
            held = (margin < _DECIDED) & (gain < 0.1)
            for other, (_, zero) in zip(others, refuted, strict=True):
                held |= other < -zero
            yield held.astype(np.float64)

    for _ in range(8):
        factor = unpenalised.factor_of(overlapping, unpenalised.grams(overlapping))
        if not factor.dropped.any():
            return
        for proposal in (theta, step):
            direction = factor.null @ proposal[factor.dropped]
            strength = _strength(unpenalised, direction)
            zero = 1e-8 * float(strength.max())
            decided, undone, _ = _count_margins(unpenalised, direction, zero)
            if decided and not undone:
                raise Separated(strength, decided)
            if undone:
                refuted.append((unpenalised.coefficients(direction), zero))
        if not refuted:
            return


def check_among(objective: Objective, terms: Integers) -> None:
    """Raise `Separated` if these terms separate by themselves, beside any intercept."""
    terms = np.concatenate([objective.terms[: objective.has_intercept], terms])
    few = replace(objective, terms=terms, penalty=0 * objective.penalty, precise=False)
    independent = few
    if not objective.has_hessian:
        few = narrowed(few, terms)
        independent = few.without(few.dropped_terms(few.curvature(np.zeros(few.size))))
    try:
        solve_watched(independent, np.zeros(independent.size))
    except Separated as found:
        strength = np.zeros(objective.design.shape.terms)
        strength[terms] = found.strength[few.terms]
        raise Separated(strength, found.margins) from None


def solve_watched(objective: Objective, start: Floats) -> Solution:
    """The optimum, by the quickest solver; or `Separated`."""
    return solve(objective, start, Settings(), watch=partial(check_separation, objective))


def _margins(objective: Objective, matrix: Matrix, coefficients: Floats) -> Iterator[Floats]:
    assert not isinstance(objective.family, Linear)
    return objective.family.margins(matrix.scores(coefficients), matrix.block.target)


def _count_margins(objective: Objective, direction: Floats, zero: float) -> tuple[int, int, int]:
    """How many margins the direction widens, how many it narrows, and how many there are."""
    coefficients = objective.coefficients(direction)

    def count(matrix: Matrix) -> Floats:
        margins = _margins(objective, matrix, coefficients)
        return np.sum([[(m > zero).sum(), (m < -zero).sum(), (m == m).sum()] for m in margins], axis=0)

    widened, narrowed, total = objective.design.reduce(count)
    return int(widened), int(narrowed), int(total)


def _strength(objective: Objective, direction: Floats) -> Floats:
    moments = objective.survey.moments
    spread = np.sqrt(np.where(moments.variance > 0, moments.variance, moments.mean**2))
    strength = np.linalg.norm(objective.coefficients(direction), axis=0) * spread
    strength[0] = 0
    return np.where(strength > 1e-7 * strength.max(), strength, 0.0)
