"""Each row's scores when it is left out: by one Newton step where that stands for a refit, and by a refit elsewhere."""

from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter

import numpy as np

from surefit import progress
from surefit.arrays import Floats, Integers, Mask
from surefit.core.matrix import Matrix
from surefit.core.sources.source import Source
from surefit.families import Family
from surefit.fitting.estimation.fit import Fit, fit_task
from surefit.fitting.setup.task import Task
from surefit.glm.fit import GLMFit
from surefit.glm.influence import LeftOut
from surefit.model.assessment import Scored
from surefit.response import Response

_TOLERANCE = 0.03  # the share of the total loss that the steps' errors may reach; they are mostly far less
# A row is refitted if leaving it out changes a column's scale enough to move its coefficient by so much.
_RESCALED = 0.1
# Under so many rows, a penalty or degree that all rows chose fits each of them noticeably better than a new one.
_FEW_FOR_A_SEARCH = 100
_MOST_PINNED = 0.02  # Passing over this share of the rows shifts the figures less than fitting to two thirds would.


@dataclass(frozen=True)
class _NewtonStep:
    """A block's scores after one Newton step without each row, which is approximate leave-one-out."""

    scored: Scored
    doubts: Floats  # by row, about how far its loss may be off; infinite where the step means nothing
    loss: float


def leave_one_out(task: Task, fitted: Fit, most_refits: int) -> Source[Scored] | None:
    """Return each row's scores without it, or None if more than `most_refits` rows would have to be refitted.

    Where a refit is costly, unpenalised least squares rather passes over those rows, if they are very few. So does a
    fit with absorbed effects.
    """
    searched = bool(fitted.task.chosen) and fitted.glm.observations < _FEW_FOR_A_SEARCH
    if searched and task.rows > most_refits:
        return None
    rescaling = list(map(_Rescaling.of, fitted.glm.parts))
    steps = fitted.glm.left_out().map(partial(_newton_step, task.family, rescaling)).keep()
    rows = np.arange(task.rows) if searched else _doubtful_rows(steps, 0 if fitted.absorbed else most_refits)
    if rows is None:
        # Under a penalty no row is pinned. Those in doubt are outliers, whose errors must count.
        plain = task.family.quadratic and not fitted.glm.terms.l2.any()
        passing = fitted.absorbed or (plain and fitted.is_costly)
        return _without_pinned(steps, task.rows) if passing else None
    scores = steps.map(attrgetter("scored"))
    if not len(rows):
        return scores
    with progress.step("refitting without single rows"):
        refitted = np.hstack([_refit_without(task, int(row)) for row in rows])
    return scores.map(partial(_with_refits, rows, refitted))


@dataclass(frozen=True)
class _Rescaling:
    """A penalty acts on scaled columns, and a row that holds much of a column's spread takes the scale with it."""

    terms: Integers  # the dense ones that could be affected
    means: Floats
    squares: Floats  # the weighted sum of each one's squared deviations
    shrinkage: Floats  # the share of each coefficient that the penalty takes
    counted: bool

    @staticmethod
    def of(part: GLMFit) -> "_Rescaling":
        objective, moments, root = part.objective, part.moments, part.influence.root
        shrinkage = np.zeros(part.problem.layout.terms)
        if part.terms.l2.any() and part.problem.scale != "none":
            shrinkage = objective.by_term(objective.ridge * np.square(root).sum(axis=1)).max(axis=0)
            # A column that is scaled by its largest value, as a flag is, keeps that scale or has no rows left.
            shrinkage *= ~part.problem.layout.indicators & (part.problem.largest == 0)
        terms = np.flatnonzero(shrinkage[: 1 + objective.design.shape.dense])
        squares = moments.weight * moments.variance[terms]
        return _Rescaling(terms, moments.mean[terms], squares, shrinkage[terms], part.problem.counted)

    def matters(self, matrix: Matrix) -> Mask:
        if not len(self.terms):
            return np.zeros(matrix.block.rows, bool)
        copies = matrix.response.one_copy(self.counted)[:, None]
        shares = (matrix.dense()[self.terms].T - self.means) ** 2 / self.squares * copies
        return (shares * (self.shrinkage + _RESCALED)).max(axis=1) > _RESCALED


def _newton_step(family: Family, rescaling: list[_Rescaling], block: tuple[Matrix, LeftOut]) -> _NewtonStep:
    """Of a step that moves η by d, the next term of the series is about d²/2, times the slope of the row's loss."""
    matrix, step = block
    doubts = np.zeros(matrix.block.rows)
    if not family.quadratic:
        moves = family.movement(step.moved - step.eta)
        doubts = matrix.weighted(np.abs(step.slopes).max(axis=0) * moves**2 / 2 * np.maximum(moves, 1))
    doubts[np.any([step.unsound, *(each.matters(matrix) for each in rescaling)], axis=0)] = np.inf
    return _NewtonStep(Scored.of(matrix.block, step.moved), doubts, matrix.response.total(step.losses))


def _doubtful_rows(steps: Source[_NewtonStep], most: int) -> Integers | None:
    """Return the fewest rows without which the others' doubts are within the tolerance, or None if over `most`."""

    def summarise(block: _NewtonStep) -> tuple[list[tuple[float, int]], float, float]:
        worst = np.argpartition(-block.doubts, min(most, len(block.doubts) - 1))[: most + 1]
        sound = np.isfinite(block.doubts)
        ranked = [(float(block.doubts[row]), block.scored.start + int(row)) for row in worst]
        return ranked, float(block.doubts[sound].sum()), float(np.nan_to_num(block.loss))

    ranked, total, loss = steps.reduce(summarise)
    rows = []
    for doubt, row in sorted(ranked, reverse=True):
        if np.isfinite(doubt) and total <= _TOLERANCE * loss:
            break
        rows.append(row)
        total -= doubt if np.isfinite(doubt) else 0.0
    return np.sort(np.array(rows, np.int64)) if len(rows) <= most else None


def _without_pinned(steps: Source[_NewtonStep], rows: int) -> Source[Scored] | None:
    """Return the scores of all but the rows that have a coefficient to themselves, if those are very few."""
    if steps.reduce(lambda block: int(np.isinf(block.doubts).sum())) > _MOST_PINNED * rows:
        return None
    return steps.map(lambda block: block.scored.take(np.flatnonzero(np.isfinite(block.doubts))))


def _refit_without(task: Task, row: int) -> Floats:
    """Return its (outputs, 1) scores from a fit without it. Of a row that stands for several, one copy is left out."""
    counted, features = task.counted, task.features

    def others(response: Response, start: int) -> Floats:
        frequencies, this = response.frequencies, np.arange(response.rows) == row - start
        return np.maximum(frequencies - this, 0) if counted else frequencies * ~this

    refit = fit_task(replace(task, features=features.subset(others, features.data.starts)), final=False)
    return next(iter(refit.scores(features.take(np.array([row]))))).eta


def _with_refits(rows: Integers, refitted: Floats, block: Scored) -> Scored:
    within = (rows >= block.start) & (rows < block.start + block.rows)
    eta = block.eta.copy()
    eta[:, rows[within] - block.start] = refitted[:, within]
    return replace(block, eta=eta)
