"""Choosing the degree of the polynomial by the leave-one-out loss."""

from copy import deepcopy

import numpy as np

from surefit import progress
from surefit.choices import MOST_DEGREE
from surefit.core.block import MOST_HESSIAN_SIDE
from surefit.core.sources.source import Source
from surefit.errors import OptionError
from surefit.fitting.estimation.fit import Fit, fit, fit_task
from surefit.fitting.setup.task import Task
from surefit.glm.folds import SEARCH_FOLDS
from surefit.glm.influence import FEW_UNSOUND
from surefit.model.assessment import Scored, Scores
from surefit.terms.effects import count_products
from surefit.terms.features import TableFeatures

MOST_SEARCHED_TERMS = 1500  # Each further degree would take several seconds.
_PATIENCE = 3  # degrees without a gain; a symmetric curve gains only at every other one


def at_best_degree(task: Task, final: bool) -> Fit:
    """Return the fit at the degree of least out-of-sample loss."""
    assert isinstance(task.features, TableFeatures)
    numbers, outputs = task.features.numbers, task.family.slopes
    first = fit(task.with_options(degree=1), final=False)
    if not first.glm.problem.has_hessian:
        raise OptionError(f"--degree auto takes up to {MOST_HESSIAN_SIDE:,} coefficients. Give a degree.")
    least, unsound_at_first = _out_of_sample(first)
    best, noise = first, 1e-12 * least
    for degree in range(2, MOST_DEGREE + 1):
        too_many = count_products(numbers, degree) * outputs > MOST_SEARCHED_TERMS
        if not numbers or too_many or degree > int(best.task.options.degree) + _PATIENCE:
            break
        with progress.step(f"trying degree {degree}"):
            fitted = fit(task.with_options(degree=degree), final=False)
        loss, unsound = _out_of_sample(fitted)
        if unsound > unsound_at_first + (0 if task.family.quadratic else FEW_UNSOUND * task.rows):
            break
        if loss < least * (1 - 1e-9) - noise:
            best, least = fitted, loss
        elif _is_separated(fitted) and not _is_separated(first):
            break  # the classes are already told apart, and more powers only separate them again
    return fit(task.with_options(degree=int(best.task.options.degree))) if final else best


def _is_separated(fitted: Fit) -> bool:
    return any(part.limit for part in fitted.glm.parts) or any(note.kind == "separation" for note in fitted.task.notes)


def _out_of_sample(fitted: Fit) -> tuple[float, float]:
    """The loss, and for how many rows it is unsound. Clusters and periods are left out whole, in folds."""
    task = fitted.task
    if task.holdout != "rows":
        return sum(fitted.loss(scores)[0] for scores in held_out_scores(task, SEARCH_FOLDS)), 0
    loss, unsound = np.sum([part.influence.loss_left_out() for part in fitted.glm.parts], axis=0)
    return loss, unsound


def held_out_scores(task: Task, folds: int) -> Scores:
    """Return the scores of each fold's rows, from a fit to the other rows that redoes every step."""
    scores: list[Source[Scored]] = []
    for training, held in task.split(folds):
        with progress.step(f"validating, fold {len(scores) + 1} of {folds}"):
            fitted = fit_task(training, final=False)
            # A target that is a copy does not hold the fold's columns in their store.
            scores.append(fitted.scores(held).map(deepcopy).keep())
        # Or two folds' copies of the rows would be held at once.
        del fitted, training, held
    return scores
