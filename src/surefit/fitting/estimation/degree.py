"""Choosing the degree of the polynomial by the leave-one-out loss."""

from dataclasses import replace

import numpy as np

from surefit import progress
from surefit.core.block import MOST_HESSIAN_SIDE
from surefit.errors import OptionError
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.estimation.folds import SEARCH_FOLDS, Dealer
from surefit.fitting.setup.task import Task
from surefit.terms.effects import MOST_DEGREE, count_products
from surefit.terms.features import TableFeatures

MOST_SEARCHED_TERMS = 1500
_PATIENCE = 3  # degrees without a gain; a symmetric curve gains only at every other one


def fit_task(task: Task, final: bool = True) -> Fit:
    if task.options.degree != "auto":
        return fit(task, final)
    assert isinstance(task.features, TableFeatures)
    numbers, outputs = task.features.numbers, max(len(task.target.classes) - 1, 1)
    first = fit(_at_degree(task, 1), final=False)
    if not first.parts[0].problem.has_hessian:
        raise OptionError(f"--degree auto takes up to {MOST_HESSIAN_SIDE:,} coefficients. Give a degree.")
    least, unsound_at_first = _out_of_sample(first)
    best, noise = first, 1e-12 * least
    for degree in range(2, MOST_DEGREE + 1):
        too_many = count_products(numbers, degree) * outputs > MOST_SEARCHED_TERMS
        if not numbers or too_many or degree > int(best.task.options.degree) + _PATIENCE:
            break
        with progress.step(f"trying degree {degree}"):
            found = fit(_at_degree(task, degree), final=False)
        loss, unsound = _out_of_sample(found)
        if unsound > unsound_at_first + (0 if task.kind == "linear" else 0.01 * task.rows):
            break
        if loss < least * (1 - 1e-9) - noise:
            best, least = found, loss
        elif _is_separated(found) and not _is_separated(first):
            break  # the classes are already told apart, and more powers only separate them again
    return fit(_at_degree(task, int(best.task.options.degree))) if final else best


def _is_separated(found: Fit) -> bool:
    return any(part.limit for part in found.parts) or any(note.kind == "separation" for note in found.task.notes)


def _out_of_sample(found: Fit) -> tuple[float, float]:
    """The loss, and for how many rows it is unsound. Clusters and periods are left out whole, in folds."""
    task = found.task
    if task.holdout != "rows":
        return held_out_loss(task)[0], 0
    loss, unsound = np.sum([part.leave_one_out() for part in found.parts], axis=0)
    return loss, unsound


def held_out_loss(task: Task) -> tuple[float, float]:
    """The sum of the rows' losses when their fold is held out, and that of their weights."""
    totals = np.zeros(2)
    for training, held in Dealer(task).split(SEARCH_FOLDS):
        found = fit(replace(task, features=training), final=False)
        totals += found.loss(found.scores(held))
    return totals[0], totals[1]


def _at_degree(task: Task, degree: int) -> Task:
    return replace(task, options=replace(task.options, degree=degree))
