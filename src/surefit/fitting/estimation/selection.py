"""Stepwise selection by AIC, a whole effect at a time, never leaving a product without its factors.

The quadratic model at the present fit predicts what every possible move would do, exactly so for least
squares. Only the moves that could be the best are refitted.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from surefit import progress
from surefit.arrays import Floats, Mask
from surefit.core.block import MOST_HESSIAN_SIDE
from surefit.core.factor import factorise
from surefit.errors import OptionError
from surefit.glm.dispersion import quasi_dispersion
from surefit.glm.fit import Control, GLMFit, fit_glm
from surefit.glm.problem import Problem
from surefit.glm.wald import wald
from surefit.terms.layout import Layout

_PERFECT = 1e-13  # A smaller share of the target's sum of squares is rounding error, in which no model is better.
Change = tuple[float, int]  # in twice the loss, and in the number of coefficients


@progress.step("selecting features")
def select(problems: Sequence[Problem], layout: Layout, backward: bool) -> Mask:
    """Return the terms that are kept."""
    if not problems[0].has_hessian:
        raise OptionError(f"--select takes up to {MOST_HESSIAN_SIDE:,} coefficients. Use --l1 auto.")
    effects = {slots.effect for slots in layout.wholes}
    chosen = {slots.effect: slots for slots in layout.wholes if backward}

    def fitted(allowed: Mask) -> list[GLMFit]:
        return [fit_glm(each, control=Control("trial", allowed=allowed)) for each in problems]

    allowed = layout.mask(chosen.values())
    parts = fitted(allowed)
    if any(part.terms.rescued.any() or part.objective.size >= part.problem.rows for part in parts):
        raise OptionError("--select backward needs more rows than terms. Use --select forward or --l1 auto.")
    while True:
        needed = {parent for effect in chosen for parent in effect.parents()}
        if backward:
            moves = [slots for effect, slots in chosen.items() if effect not in needed]
        else:
            spare = (slots for slots in layout.wholes if slots.effect not in chosen)
            moves = [s for s in spare if all(p in chosen or p not in effects for p in s.effect.parents())]
        if backward and len(chosen) == 1 and not layout.intercept:
            return allowed
        changes = [
            (_dropping if backward else _adding)(part, [layout.mask([each]) for each in moves]) for part in parts
        ]
        aic = partial(_aic, quasi_dispersion(parts[0]))
        predicted = [sum(map(aic, parts, each)) for each in zip(*changes, strict=True)]
        present = sum(map(aic, parts))
        # As in R, an effect that adds no coefficient of its own may go but never comes in.
        best, winner = present + (1e-7 if backward else -1e-7), None
        for index in np.argsort(predicted, kind="stable"):
            doubt = 0 if problems[0].family.quadratic else 2 + 0.5 * abs(predicted[index] - present)
            if predicted[index] - doubt >= best:
                break
            trial = fitted(allowed ^ layout.mask([moves[index]]))
            if (value := sum(map(aic, trial))) < best:
                best, winner = value - 1e-7, (moves[index], trial)
        if winner is None:
            return allowed
        move, parts = winner
        allowed ^= layout.mask([move])
        if chosen.pop(move.effect, None) is None:
            chosen[move.effect] = move


def _aic(dispersion: float, part: GLMFit, change: Change = (0.0, 0)) -> float:
    """Return the AIC up to a constant, after a predicted change.

    Where the likelihood does not allow for the `dispersion`, it is the quasi-AIC: the deviance over that.
    """
    rows, size, normal = part.problem.rows, part.objective.size + change[1], part.problem.summary.normal
    if size >= rows:
        return np.inf
    deviance = max(2 * part.loss + change[0], _PERFECT * normal.square if normal else 0.0, 1e-300)
    exact = part.family.minus_two_log_likelihood(deviance, rows) if part.family.dispersion == "estimated" else np.nan
    return (deviance / dispersion if np.isnan(exact) else exact) + 2 * size


def _dropping(part: GLMFit, moves: Sequence[Mask]) -> list[Change]:
    """By Wald's statistic. A collinear term may take a dropped one's place, which the null vectors allow for."""
    objective, terms = part.objective, part.terms
    whole = part.problem.objective(terms.l2, terms.active | terms.collinear, precise=False)
    theta = whole.flat(part.start)
    factor = (whole if terms.collinear.any() else objective).curvature(theta)
    lengths = whole.each(np.sqrt(whole.moments.variance + whole.moments.mean**2))
    changes = []
    for own in map(whole.each, moves):
        scale = lengths[own, None]
        statistic, count = wald(
            theta[own] * lengths[own], factor.root[own] * scale, _unit(factor.null * lengths[:, None])[own]
        )
        changes.append((statistic, -count))
    return changes


def _unit(columns: Floats) -> Floats:
    return columns / np.maximum(np.abs(columns).max(axis=0, initial=0), 1e-300)


def _adding(part: GLMFit, moves: Sequence[Mask]) -> list[Change]:
    """By Rao's score statistic."""
    terms = part.terms
    whole = part.problem.objective(terms.l2, np.any([terms.active, *moves], axis=0), precise=False)
    theta, inside = whole.flat(part.start), whole.each(terms.active)
    hessian, gradient = whole.hessian(theta), whole.evaluate(theta).gradient
    shared = hessian[:, inside] @ part.objective.curvature(part.solution.theta).root
    changes = []
    for own in map(whole.each, moves):
        square = hessian[np.ix_(own, own)]
        rest = factorise(square - shared[own] @ shared[own].T, 1e-5 * np.sqrt(np.diag(square)), None, 1e10)
        changes.append((-float(gradient[own] @ rest.solve(gradient[own])), int((~rest.dropped).sum())))
    return changes
