"""Whether the data support an unpenalised fit, for each goal.

To explain, they must determine something. To predict, they must determine everything, and well.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from surefit.arrays import Floats, Mask
from surefit.core.block import COSTLY_SIDE, MOST_HESSIAN_OUTPUTS
from surefit.errors import FitError
from surefit.glm import Control, GLMFit, Penalty, Problem, fit_glm
from surefit.glm.aliasing import TermStatus, candidates, is_underdetermined, with_references
from surefit.glm.separation import Separated, open_recessions, responsible
from surefit.notes import Note, counted, listed
from surefit.terms.effects import Effect
from surefit.terms.layout import Layout

# With fewer rows of the rarest class for each term, logistic estimates are biased away from 0 and predict poorly.
EVENTS_A_TERM = 5
# Each coefficient adds about ½ to the total loss on new rows: a tenth of it, at a training loss of 5 a coefficient.
_LOSS_A_COEFFICIENT = 5
_ROWS_A_TERM = 2  # with fewer, the error of least squares on new rows is over twice the noise
_FEWEST_COEFFICIENTS = 10  # with fewer, that excess is smaller than the noise in choosing a penalty


class NeedsPenalty(Exception):
    def __init__(self, reason: Note) -> None:
        self.reason = reason


def penalised(
    problems: Sequence[Problem],
    layout: Layout,
    penalty: Penalty,
    control: Control,
    starts: Sequence[Floats | None],
    forbidden: bool,
) -> list[GLMFit]:
    """Fit each problem under the user's penalty. If any other is `forbidden`, separation is an error."""
    control, parts = replace(control, separable="never", rescue=False) if forbidden else control, []
    for problem, start in zip(problems, starts, strict=True):
        try:
            parts.append(fit_glm(problem, penalty, start, control))
        except Separated as separation:
            finding = _separation(
                problem, layout, separation, problem.family.words.separable.capitalize(), True
            ).message
            remedy = " or use --firth" * ("firth" in problem.family.options)
            raise FitError(f"{finding}, so no finite unpenalised estimate exists. Leave out --l2 0{remedy}.") from None
    return parts


def unpenalised(problems: Sequence[Problem], layout: Layout, control: Control, predicting: bool) -> list[GLMFit]:
    """Fit each problem with no penalty, or raise `NeedsPenalty` if that cannot serve the goal.

    A trial fit names no terms, and to explain it may have more of them than rows.
    """
    first, final, allowed = problems[0], control.final, control.allowed
    subject, classes = first.family.words.separable, first.family.class_count
    if first.family.slopes > MOST_HESSIAN_OUTPUTS:
        raise NeedsPenalty(Note("separation", (), f"{classes:,} classes are too many to look for separation among"))
    # A category's references are costly to find, and can only lessen the terms.
    crowded = layout.terms * _ROWS_A_TERM > first.rows
    if crowded and (final or predicting) and is_underdetermined(first, _candidates(first, allowed)):
        raise NeedsPenalty(Note("underdetermined", (), "There are more terms than rows"))
    if (
        crowded
        and predicting
        and not classes
        and _FEWEST_COEFFICIENTS <= (terms := _slopes(first, allowed)) > first.rows / _ROWS_A_TERM
    ):
        finding = f"There are {counted(round(first.rows, 1), 'row')} for {counted(terms, 'term')}"
        raise NeedsPenalty(Note("underdetermined", (), f"{finding}, under {_ROWS_A_TERM} for each"))
    if predicting and (scarce := few_events(problems, allowed)):
        raise NeedsPenalty(scarce)
    separable: Literal["never", "partly", "wholly"] = "never"
    if not predicting and (first.has_hessian or not final):
        # Shrinking a wholly separated model serves only to name what separates it, which is not worth seconds.
        separable = "partly" if len(problems) == 1 and first.layout.terms > COSTLY_SIDE else "wholly"
    parts, completely = [], f"{subject.capitalize()} completely"
    for problem in problems:
        try:
            parts.append(fit_glm(problem, control=Control(control.accuracy, control.settings, allowed, separable)))
        except Separated as some:
            opening = f"In some rows {subject}" if separable == "never" else completely
            whole = some if separable == "never" else replace(some, margins=first.design.shape.rows)
            raise NeedsPenalty(_separation(problem, layout, whole, opening, final)) from None
    if all(part.limit and part.limit.complete for part in parts):
        if final and (pure := _pure_categories(first, layout)):
            columns = tuple(column for effect in pure for column in effect.columns)
            names = listed(effect.name() for effect in pure)
            raise NeedsPenalty(Note("separation", columns, f"{completely} separated by {names}"))
        objective, rows = parts[0].objective, first.design.shape.rows
        whole = Separated(objective.coefficients(parts[0].solution.theta), 0.0, rows * max(objective.outputs, 1))
        raise NeedsPenalty(_separation(first, layout, whole, completely, final))
    if predicting and classes and any(map(_nearly_separated, parts)):
        raise NeedsPenalty(Note("separation", (), f"{subject.capitalize()} all but separated"))
    return parts


def few_events(problems: Sequence[Problem], allowed: Mask | None) -> Note | None:
    """Return the finding that the rarest class has too few rows for the terms, or the counts too few events, if so."""
    events, words = min(problem.events for problem in problems), problems[0].family.words
    if events >= EVENTS_A_TERM * problems[0].layout.terms or events >= EVENTS_A_TERM * (
        terms := _slopes(problems[0], allowed)
    ):
        return None
    finding = f"{words.events.format(counted(round(events, 1), words.event))} for {counted(terms, 'term')}"
    return Note("few_events", (), f"{finding}, under {EVENTS_A_TERM} for each")


def _candidates(problem: Problem, allowed: Mask | None) -> TermStatus:
    return candidates(problem, np.zeros(problem.layout.terms), allowed)


def _slopes(problem: Problem, allowed: Mask | None) -> int:
    return int(with_references(problem.layout, _candidates(problem, allowed)).active[1:].sum())


def _nearly_separated(part: GLMFit) -> bool:
    objective, problem = part.objective, part.problem
    slopes = objective.size - objective.outputs * objective.has_intercept
    loss = part.loss * problem.rows / problem.moments.weight
    return part.solution.converged and slopes >= _FEWEST_COEFFICIENTS and loss < _LOSS_A_COEFFICIENT * slopes


def _pure_categories(problem: Problem, layout: Layout) -> list[Effect]:
    """The categories that have only one class in each level. They may have too many terms to be named by those."""
    everything = problem.objective(np.zeros(problem.layout.terms), np.ones(problem.layout.terms, bool), precise=False)
    absent = open_recessions(everything)
    pure = absent.sum(axis=0) >= len(absent) - 1
    return [slots.effect for slots in layout.categorical if pure[slots.terms].all()]


def _separation(problem: Problem, layout: Layout, separation: Separated, opening: str, named: bool) -> Note:
    """Return the finding, with the terms that are responsible if they are to be `named`."""
    if not named:
        return Note("separation", (), f"{opening} separated by some terms")
    everything = _candidates(problem, None)
    terms, enough = responsible(problem.objective(everything.l2, everything.active, precise=False), separation)
    names = listed([*layout.named(terms), *["other terms"] * (not enough)])
    return Note("separation", layout.columns(terms), f"{opening} separated by {names}")
