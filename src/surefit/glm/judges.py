"""Judges of a penalty: ways to find its out-of-sample loss, by leaving out rows, folds or clusters."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from math import inf
from typing import Any

import numpy as np

from surefit.arrays import Mask
from surefit.core.block import Block
from surefit.core.design import Design
from surefit.core.sources.parts import with_frequencies
from surefit.glm.fit import Control, GLMFit
from surefit.glm.folds import SEARCH_FOLDS, CrossValidation, Fold
from surefit.glm.influence import FEW_UNSOUND
from surefit.glm.path import Path
from surefit.glm.problem import Penalty, Problem
from surefit.records import record


@record
class Trial:
    loss: float
    df: float  # the share of the coefficients that the penalty leaves free; NaN if it is not known
    sound: bool


# From the exponent of a penalty to its out-of-sample loss.
Judge = Callable[[float], Trial]


def by_fits(
    problems: Sequence[Problem], penalty: Callable[[float], Penalty], allowed: Mask | None, folds: int, grouped: bool
) -> Judge:
    """Judge by a path of fits on each of so many folds or, with none, by leaving each row out of one."""
    halves = [_split(problem, fold) for problem in problems for fold in islice(_folds(problem, grouped), folds)]
    control = Control("rough" if halves else "trial", allowed=allowed)
    paths = [(Path(each, control=control), held) for each, held in halves or [(each, None) for each in problems]]

    def judge(exponent: float) -> Trial:
        fits = ((path.fit(penalty(10**exponent)), held) for path, held in paths)
        trials = [_leave_one_out(fit) if held is None else _held_out(fit, held) for fit, held in fits]
        if len(trials) == 1:
            return trials[0]
        loss, df, sound = zip(*(vars(trial).values() for trial in trials), strict=True)
        return Trial(sum(loss), float(np.mean(df)), all(sound))

    return judge


def by_count_of_terms(problems: Sequence[Problem]) -> Judge:
    """With many rows a term, every leverage is slight and only their sum matters: the number of terms in use.

    The leave-one-out loss is then that of generalised cross-validation, or for classes that of Akaike's criterion.
    """
    paths = [Path(problem, control=Control("rough")) for problem in problems]

    def left_out(fit: GLMFit) -> float:
        share = np.count_nonzero(fit.solution.theta) / fit.problem.rows
        if fit.family.class_count:
            return fit.loss + share * fit.problem.moments.weight
        return fit.loss / (1 - share) ** 2

    def judge(exponent: float) -> Trial:
        fits = [path.fit(Penalty(0.0, 10**exponent)) for path in paths]
        return Trial(sum(map(left_out, fits)), np.nan, all(fit.solution.converged for fit in fits))

    return judge


def _leave_one_out(fit: GLMFit) -> Trial:
    loss, unsound = fit.influence.loss_left_out()
    sound = unsound <= FEW_UNSOUND * fit.objective.design.shape.rows + 1
    return Trial(loss if loss < inf else inf, fit.influence.df / max(fit.influence.root.shape[1], 1), sound)


def _folds(problem: Problem, grouped: bool) -> Iterator[Fold]:
    responses, classes = problem.design.rows.responses, problem.family.class_count
    yield from CrossValidation(responses, classes, problem.counted, "clusters" if grouped else "rows").folds(
        SEARCH_FOLDS
    )


def _split(problem: Problem, fold: Fold) -> tuple[Problem, Design | None]:
    """Return the problem on a fold's training rows, and a copy of its held-out ones.

    The first copies nothing: the held-out rows have no weight in it, and the others make up for them.
    """

    def training(block: Block, place: Any) -> Block:
        frequencies = fold.training(block.response, place) * (SEARCH_FOLDS / (SEARCH_FOLDS - 1))
        return replace(block, response=block.response.with_frequencies(frequencies))

    def held_out(block: Block, place: Any) -> Block:
        return with_frequencies(block, fold.held_out(block.response, place))

    rows = problem.design.rows
    blocks, held = rows.blocks.map_with(training, fold.places), rows.only(rows.blocks.map_with(held_out, fold.places))
    without = problem.on(replace(rows, blocks=blocks.keep() if rows.kept else blocks))
    return without, Design(held, without.design.units, rows.shape.tuned)


def _held_out(fit: GLMFit, held: Design) -> Trial:
    coefficients, family = fit.objective.coefficients(fit.solution.theta), fit.family
    return Trial(held.reduce(lambda matrix: matrix.gradient(coefficients, family)[0]), np.nan, fit.solution.converged)
