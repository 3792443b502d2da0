"""Whether the data support an unpenalised fit, for each goal.

To explain, they must determine something. To predict, they must determine everything, and well.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from surefit.core.arrays import Mask
from surefit.core.block import COSTLY_SIDE
from surefit.fitting.estimation.estimate import (
    Estimate,
    blamed,
    candidates,
    estimate,
    is_underdetermined,
    with_references,
)
from surefit.fitting.estimation.problem import Problem
from surefit.notes import Note, counted, listed
from surefit.stats.separation import Separated, absent_classes
from surefit.terms.effects import Effect

# With fewer rows of the rarest class for each term, logistic estimates are biased away from 0 and predict poorly.
EVENTS_A_TERM = 5
# Each coefficient adds about ½ to the total loss on new rows: a tenth of it, at a training loss of 5 a coefficient.
_LOSS_A_COEFFICIENT = 5
_ROWS_A_TERM = 2  # with fewer, the error of least squares on new rows is over twice the noise
_FEWEST_COEFFICIENTS = 10  # with fewer, that excess is smaller than the noise in choosing a penalty


class NeedsPenalty(Exception):
    def __init__(self, reason: Note) -> None:
        self.reason = reason


def unpenalised(problems: Sequence[Problem], allowed: Mask | None, final: bool) -> list[Estimate]:
    """Estimate each problem with no penalty, or raise `NeedsPenalty` if that cannot serve the goal.

    A trial fit, which is not `final`, names no terms, and to explain it may have more of them than rows.
    """
    first = problems[0]
    predicting, l2 = first.options.goal == "predict", first.by_term(None)
    if (final or predicting) and is_underdetermined(first, candidates(first, l2, allowed)):
        raise NeedsPenalty(Note("underdetermined", (), "There are more terms than rows"))
    if predicting and first.totals is None:
        terms = _slopes(first, allowed)
        if _FEWEST_COEFFICIENTS <= terms > first.rows / _ROWS_A_TERM:
            finding = f"There are {counted(round(first.rows, 1), 'row')} for {counted(terms, 'term')}"
            raise NeedsPenalty(Note("underdetermined", (), f"{finding}, under {_ROWS_A_TERM} for each"))
    if predicting and first.totals is not None and (scarce := few_events(problems, allowed)):
        raise NeedsPenalty(scarce)
    parts = []
    for problem in problems:
        separable: Literal["never", "partly", "wholly"] = "never"
        if not predicting and (problem.has_hessian or not final):
            # Shrinking a wholly separated model serves only to name what separates it, which is not worth seconds.
            separable = "partly" if len(problems) == 1 and problem.layout.terms > COSTLY_SIDE else "wholly"
        try:
            parts.append(estimate(problem, l2, final=final, allowed=allowed, separable=separable))
        except Separated as found:
            opening = "In some rows the classes are" if separable == "never" else "The classes are completely"
            whole = found if separable == "never" else replace(found, margins=first.survey.design.shape.rows)
            raise NeedsPenalty(_separation(problem, whole, opening, final)) from None
    if all(part.limit and part.limit.complete for part in parts):
        if final and (pure := _pure_categories(first)):
            columns = tuple(column for effect in pure for column in effect.columns)
            names = listed(effect.name() for effect in pure)
            raise NeedsPenalty(Note("separation", columns, f"The classes are completely separated by {names}"))
        objective, rows = parts[0].objective, first.survey.design.shape.rows
        whole = Separated(objective.coefficients(parts[0].solution.theta), 0.0, rows * max(objective.outputs, 1))
        raise NeedsPenalty(_separation(first, whole, "The classes are completely", final))
    if predicting and first.totals is not None and any(map(_nearly_separated, parts)):
        raise NeedsPenalty(Note("separation", (), "The classes are all but separated"))
    return parts


def few_events(problems: Sequence[Problem], allowed: Mask | None) -> Note | None:
    """The finding that the rarest class has too few rows for the terms, if it has."""
    terms = _slopes(problems[0], allowed)
    if (rows := min(problem.rarest for problem in problems)) >= EVENTS_A_TERM * terms:
        return None
    finding = f"The rarest class has {counted(round(rows, 1), 'row')} for {counted(terms, 'term')}"
    return Note("few_events", (), f"{finding}, under {EVENTS_A_TERM} for each")


def _slopes(problem: Problem, allowed: Mask | None) -> int:
    return int(with_references(problem.layout, candidates(problem, problem.by_term(None), allowed)).active[1:].sum())


def _nearly_separated(part: Estimate) -> bool:
    objective, problem = part.objective, part.problem
    slopes = objective.size - objective.outputs * objective.has_intercept
    loss = part.loss * problem.rows / problem.survey.moments.weight
    return part.solution.converged and slopes >= _FEWEST_COEFFICIENTS and loss < _LOSS_A_COEFFICIENT * slopes


def _pure_categories(problem: Problem) -> list[Effect]:
    """The categories that have only one class in each level. They may have too many terms to be named by those."""
    everything = problem.objective(problem.by_term(None), np.ones(problem.layout.terms, bool), precise=False)
    absent = absent_classes(everything)
    pure = absent.sum(axis=0) >= len(absent) - 1
    return [slots.effect for slots in problem.layout.categorical if pure[slots.terms].all()]


def _separation(problem: Problem, found: Separated, opening: str, named: bool) -> Note:
    terms, names = blamed(problem, found) if named else (np.zeros(problem.layout.terms, bool), "some terms")
    return Note("separation", problem.layout.columns(terms), f"{opening} separated by {names}")
