"""Fitting again with fewer rows, another penalty or another degree, and the losses that follow."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from operator import truediv
from typing import Any

import numpy as np

from surefit.core.arrays import Floats, Integers
from surefit.errors import SurefitError
from surefit.fitting.estimation.degree import held_out_loss
from surefit.fitting.estimation.fit import Fit, fit
from surefit.fitting.estimation.folds import SEARCH_FOLDS, SEED, Dealer
from surefit.fitting.inference.coefficients import Reading
from surefit.fitting.setup.task import Task
from surefit.terms.features import Features

MOST_COEFFICIENTS = 1000
_MANY_COEFFICIENTS = 60  # past these, a curve is made from fewer fits


@dataclass(frozen=True)
class PenaltyPath:
    name: str  # l1 or l2
    amounts: Floats
    losses: Floats  # (amounts, 2): in training and out of sample
    estimates: Floats  # (amounts, outputs, terms), for one sd
    terms: list[str]


def changed(task: Task, **options: Any) -> Task:
    return replace(task, options=replace(task.options, firth=False, solver="auto", **options))


def _loss(found: Fit, features: Features) -> float:
    """The mean squared error, or the log loss."""
    return truediv(*found.loss(found.scores(features)))


def _reported(task: Task, losses: Any) -> Floats:
    return np.sqrt(losses) if task.kind == "linear" else np.asarray(losses)


def losses_of(found: Fit) -> Floats:
    """The RMSE or log loss in training, and with each row left out; or each fold, for clusters or a series."""
    task = found.task
    outside = held_out_loss(task) if task.holdout != "rows" else found.loss(found.left_out_scores()[0])
    return _reported(task, [_loss(found, task.features), truediv(*outside)])


def penalty_path(task: Task) -> PenaltyPath:
    options, outcome = task.options, task.features.outcome
    weight = task.rows if outcome.weights is None else float(outcome.weights.sum())
    name, own = ("l1", options.l1) if options.l1 else ("l2", options.l2)
    low, high = (0.01, 10 * weight) if task.target.classes or task.rows > 200 else (0.001, 10 * weight)
    if name == "l1":
        # On standardised terms, no term is left past rows × the target's sd.
        high = weight * (0.5 if task.target.classes else float(outcome.target.std()))
        low = high / 1000
    if isinstance(own, float) and own:
        low, high = min(low, own / 10), max(high, own * 10)
    amounts, losses, estimates = np.geomspace(low, high, 13), [], []
    for amount in amounts:
        found = fit(changed(task, **{name: float(amount)}), final=False)
        losses.append(losses_of(found))
        estimates.append(np.concatenate([Reading(found, part).standardised for part in found.parts]))
    return PenaltyPath(name, amounts, np.array(losses), np.array(estimates), found.encoding.layout.names)


def learning_curve(task: Task, coefficients: int) -> tuple[Floats, Floats]:
    """Numbers of training rows, and at each the (training, held-out) loss averaged over folds."""
    many = coefficients > _MANY_COEFFICIENTS
    task = changed(task.slightly_penalised())
    least = min(max(2 * len(task.target.classes), 3, task.rows // 20) / task.rows, 0.5)
    shares, random = np.geomspace(least, 1, 6 if many else 8), np.random.default_rng(SEED)
    figures = []
    for training, held in islice(Dealer(task).split(SEARCH_FOLDS), 2 if many else 5):
        order = _shuffled(training, bool(task.target.classes), random)
        figures.append(np.full((len(shares), 3), np.nan))
        for at, share in enumerate(shares):
            part = training.take(np.sort(order[: max(round(share * len(order)), len(task.target.classes), 1)]))
            with suppress(SurefitError):
                found = fit(replace(task, features=part), final=False)
                figures[-1][at] = [found.task.rows, *(_loss(found, rows) for rows in (part, held))]
    means = np.mean(figures, axis=0) if figures else np.empty((0, 3))
    means = means[np.isfinite(means).all(axis=1)]
    return means[:, 0], _reported(task, means[:, 1:])


def _shuffled(features: Features, classes: bool, random: np.random.Generator) -> Integers:
    """With one row of each class first."""
    order = random.permutation(len(features.outcome.target))
    firsts = np.unique(features.outcome.target[order], return_index=True)[1] if classes else order[:0]
    return np.concatenate([order[firsts], np.delete(order, firsts)])
